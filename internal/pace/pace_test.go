package pace_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa/internal/pace"
)

func TestHoldDelaysOnlyItsScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := pace.New(), time.Now()
		send := func(path string, hold *pace.Hold, want time.Duration) {
			ticket := pace.Ticket{Scope: strings.ToLower, Path: path, MaxWait: time.Hour, AttemptsLeft: 5}
			if _, err := p.Wait(t.Context(), &ticket); err != nil || time.Since(start) != want {
				t.Errorf("%s was sent after %v with error %v, want %v", path, time.Since(start), err, want)
			}
			p.Done(&ticket, hold == nil, hold)
		}
		send("a", &pace.Hold{RetryAfter: time.Minute}, 0)
		send("b", nil, 0)
		send("a", nil, time.Minute)
	})
}
