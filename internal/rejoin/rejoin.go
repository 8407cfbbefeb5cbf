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
	seed   maphash.Seed
	events map[uint64]counts
}

// counts says how often one event has come in the current attempt, and how often it was delivered in all.
type counts struct{ seen, delivered int32 }

// maxRemembered is how many distinct events are kept from attempts before the last. It
// bounds the memory that a server can take by sending other events in each attempt.
const maxRemembered = 1 << 19

// Restart begins a new attempt. The caller must limit how much one attempt gives.
func (s *Stream) Restart() {
	s.position = 0
	isFull := len(s.events) > maxRemembered
	for hash, n := range s.events {
		if n.delivered == 0 || isFull && n.seen == 0 {
			delete(s.events, hash)
		} else {
			s.events[hash] = counts{delivered: n.delivered}
		}
	}
}

// HasText reports whether any attempt has given text.
func (s *Stream) HasText() bool { return s.text.Len() > 0 }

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
	occurrence int32
}

// Event counts an event of the current attempt, and reports whether it is yet to be delivered.
func (s *Stream) Event(eventType, data string) (e Event, fresh bool) {
	if s.events == nil {
		s.seed, s.events = maphash.MakeSeed(), map[uint64]counts{}
	}
	hash := maphash.Comparable(s.seed, [2]string{eventType, data})
	n := s.events[hash]
	n.seen++
	s.events[hash] = n
	return Event{hash, n.seen}, n.seen > n.delivered
}

// Delivered notes that the caller was given e.
func (s *Stream) Delivered(e Event) {
	s.events[e.hash] = counts{seen: s.events[e.hash].seen, delivered: e.occurrence}
}
