// Package rejoin joins the streams of several attempts into one. A stream that
// was cut is asked for again from its start, and a [Stream] says which parts of
// the new one the caller has already been given.
package rejoin

import "strings"

// Stream remembers what was delivered. Its zero value is ready to use.
type Stream struct {
	text     strings.Builder // all that was delivered
	position int             // how much text the current attempt has given
}

// Restart begins a new attempt.
func (s *Stream) Restart() { s.position = 0 }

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
