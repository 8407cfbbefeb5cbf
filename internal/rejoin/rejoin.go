// Package rejoin joins the streams of several attempts into one. A stream that
// was cut is asked for again from its start, and a [Stream] says which parts of
// the new one the caller has already been given.
package rejoin

import (
	"hash/maphash"
	"strings"
)

// Stream remembers what was delivered. Its zero value is ready to use.
type Stream struct {
	text     strings.Builder // all that was delivered
	position int             // how much text the current attempt has given

	// Events without text are told apart by a hash, and repeats of one by counting.
	seed      maphash.Seed
	delivered map[uint64]int
	seen      map[uint64]int // in the current attempt
}

// Restart begins a new attempt.
func (s *Stream) Restart() {
	s.position = 0
	clear(s.seen)
}

// Position is the length of the text that the current attempt has given.
func (s *Stream) Position() int { return s.position }

// Behind reports whether the current attempt has yet to repeat some delivered text.
func (s *Stream) Behind() bool { return s.position < s.text.Len() }

// Text takes the next piece of text, and returns the part of it that is new.
// It reports false if the piece differs from what was delivered in its place.
func (s *Stream) Text(piece string) (fresh string, ok bool) {
	owed := s.text.String()[s.position:]
	n := min(len(piece), len(owed))
	if piece[:n] != owed[:n] {
		return "", false
	}
	s.text.WriteString(piece[n:])
	s.position += len(piece)
	return piece[n:], true
}

// Event is one occurrence of an event that has no text.
type Event struct {
	hash       uint64
	occurrence int
}

// Event counts an event of the current attempt, and reports whether it is yet to be delivered.
func (s *Stream) Event(eventType, data string) (e Event, fresh bool) {
	if s.seen == nil {
		s.seed, s.delivered, s.seen = maphash.MakeSeed(), map[uint64]int{}, map[uint64]int{}
	}
	e.hash = maphash.Comparable(s.seed, [2]string{eventType, data})
	s.seen[e.hash]++
	e.occurrence = s.seen[e.hash]
	return e, e.occurrence > s.delivered[e.hash]
}

// Delivered notes that the caller was given e.
func (s *Stream) Delivered(e Event) { s.delivered[e.hash] = e.occurrence }
