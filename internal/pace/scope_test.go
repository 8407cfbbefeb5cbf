package pace

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
)

// A real timer often fires late, which at 1,000 sends a second would cost a quarter of the rate.
// The fake clock's timers are never late, so this test gives dispatch the late time itself.
func TestLateTimerIsMadeUpForWithinBounds(t *testing.T) {
	for late, sends := range map[time.Duration]int{0: 1, 5 * time.Millisecond: 6, time.Second: 21} {
		synctest.Test(t, func(t *testing.T) {
			s := &scope{lock: new(sync.Mutex), born: time.Now()}
			s.rate.plan.rate = 1000
			const calls = 100
			for age := range uint64(calls) {
				s.waiting.add(&Ticket{age: age, deadline: never, answered: make(chan struct{})})
			}
			s.dispatch(s.nextTurn(0) + late)
			expect.Equal(t, "sends when the timer is late by "+late.String(), calls-len(s.waiting), sends)
		})
	}
}
