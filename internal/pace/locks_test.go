package pace

import (
	"strings"
	"testing"
	"time"
)

func TestLocks(t *testing.T) {
	// A letter is a reply. A new call passes (n) or is refused (N), and so does a refused call (r, R).
	overtakes := func(n int) string { return strings.Repeat("Rn", n) }
	for name, r := range map[string]struct {
		replies string
		later   time.Duration
		want    bool
	}{
		"new calls keep overtaking":         {overtakes(6), 0, true},
		"too seldom to tell":                {overtakes(5), 0, false},
		"a window opens once":               {"RRRRRRRRnnnnnnnn", 0, false},
		"new calls are refused too":         {strings.Repeat("RNn", 9), 0, false},
		"no refused call has been sent":     {strings.Repeat("Nn", 9), 0, false},
		"a refused call passes":             {overtakes(9) + "r", 0, false},
		"the count then starts again":       {overtakes(5) + "r" + overtakes(5), 0, false},
		"the last sign is no longer recent": {overtakes(9), staleAfter, false},
	} {
		var l locks
		for _, reply := range r.replies {
			if wasRefused := reply == 'r' || reply == 'R'; reply == 'n' || reply == 'r' {
				l.passed(wasRefused, 0)
			} else {
				l.refused(wasRefused, 0)
			}
		}
		if got := l.refused(false, r.later); got != r.want {
			t.Errorf("%s: locks explain the next refusal = %t, want %t", name, got, r.want)
		}
	}
}
