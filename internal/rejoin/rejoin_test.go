package rejoin_test

import (
	"strconv"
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

func TestOldEventsAreForgottenOnlyOnceThereAreTooMany(t *testing.T) {
	for events, wantForgotten := range map[int]bool{1000: false, 300_000: true} {
		var s rejoin.Stream
		for _, eventType := range []string{"first", "second"} {
			for i := range events {
				e, _ := s.Event(eventType, strconv.Itoa(i))
				s.Delivered(e)
			}
			s.Restart()
		}
		_, firstIsFresh := s.Event("first", "0")
		_, secondIsFresh := s.Event("second", "0")
		if firstIsFresh != wantForgotten || secondIsFresh {
			t.Errorf("after two attempts of %d events, the first's are forgotten: %t, and the second's: %t", events, firstIsFresh, secondIsFresh)
		}
	}
}
