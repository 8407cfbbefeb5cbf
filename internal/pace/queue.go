package pace

import (
	"container/heap"
	"slices"
)

// queue holds the calls that wait for a turn, with the oldest call first. It is
// a heap and not a list, because a retry joins it in its call's original place.
type queue []*Ticket

func (q *queue) add(t *Ticket)    { heap.Push(q, t) }
func (q *queue) remove(t *Ticket) { heap.Remove(q, t.place) }
func (q *queue) oldest() *Ticket  { return (*q)[0] }

// those returns the calls for which match is true.
func (q *queue) those(match func(*Ticket) bool) []*Ticket {
	return slices.DeleteFunc(slices.Clone(*q), func(t *Ticket) bool { return !match(t) })
}

// These methods are for container/heap.

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return (*q)[i].age < (*q)[j].age }

func (q *queue) Swap(i, j int) {
	s := *q
	s[i], s[j] = s[j], s[i]
	s[i].place, s[j].place = i, j
}

func (q *queue) Push(x any) {
	t := x.(*Ticket)
	t.place, *q = len(*q), append(*q, t)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	(*q)[last], *q = nil, (*q)[:last]
	return nil
}

// flight lists the sends that have no reply yet, in the order in which they left.
// It links the tickets themselves, so that a send allocates nothing.
type flight struct{ oldest, newest *Ticket }

func (f *flight) add(t *Ticket) {
	if t.older, t.newer = f.newest, nil; f.newest == nil {
		f.oldest = t
	} else {
		f.newest.newer = t
	}
	f.newest = t
}

func (f *flight) remove(t *Ticket) {
	if t.older == nil {
		f.oldest = t.newer
	} else {
		t.older.newer = t.newer
	}
	if t.newer == nil {
		f.newest = t.older
	} else {
		t.newer.older = t.older
	}
	t.older, t.newer = nil, nil
}
