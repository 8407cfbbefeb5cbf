package rejoin_test

import (
	"strings"
	"testing"

	"github.com/sursa-go/sursa/internal/rejoin"
)

// attempt feeds the pieces to s, and returns the new parts. "!" marks a piece that differs.
func attempt(s *rejoin.Stream, pieces ...string) string {
	s.Restart()
	var parts []string
	for _, piece := range pieces {
		fresh, ok := s.Text(piece)
		if !ok {
			fresh = "!"
		}
		parts = append(parts, fresh)
	}
	return strings.Join(parts, "|")
}

func TestTextIsGivenOnceHoweverItIsSplit(t *testing.T) {
	var s rejoin.Stream
	for _, r := range []struct {
		pieces []string
		want   string
		behind bool
	}{
		{[]string{"ab", "c"}, "ab|c", false},
		{[]string{"a"}, "", true},
		{[]string{"a", "bcd", "e"}, "|d|e", false},
		{[]string{"abX"}, "!", true},
	} {
		if got := attempt(&s, r.pieces...); got != r.want || s.Behind() != r.behind {
			t.Errorf("%q gave %q and behind %t, want %q and %t", r.pieces, got, s.Behind(), r.want, r.behind)
		}
	}
}

func TestEventIsFreshUntilThatOccurrenceIsDelivered(t *testing.T) {
	var s rejoin.Stream
	ping := func(want bool) rejoin.Event {
		t.Helper()
		e, fresh := s.Event("ping", "1")
		if fresh != want {
			t.Errorf("fresh = %t, want %t", fresh, want)
		}
		return e
	}
	s.Delivered(ping(true))
	ping(true)
	s.Restart()
	ping(false)
	ping(true)
}
