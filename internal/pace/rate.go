package pace

import (
	"cmp"
	"time"
)

const (
	// A round lasts a second. At a low rate it lasts two, unless it has had minSends by then.
	shortRound, longRound = time.Second, 2 * time.Second
	minSends              = 2
	// So many refusals in a row start pacing before their round is over.
	alarmingRun = 16
)

// controller divides a scope's sends into rounds, and keeps a plan for each. It
// counts all the time, since the sends that show a limit come before the first refusal.
type controller struct {
	number                int           // of the current round
	began                 time.Duration // its first send
	before, last, current round
	lastPlan, plan        plan

	refusedInARow int
	earlyRate     float64 // for the rest of a round that began with no limit
}

// advance ends the current round if that is due.
func (c *controller) advance(now time.Duration) {
	length := now - c.began
	if c.current.sent == 0 || length < shortRound || c.plan.rate > 0 && c.current.sent < minSends && length < longRound {
		return
	}
	c.current.length = length
	c.number, c.earlyRate = c.number+1, 0
	c.before, c.last, c.current, c.lastPlan = c.last, c.current, round{}, c.plan
	c.plan = c.lastPlan.next(c.before, c.last)
}

// sent counts a send, and returns the number of its round.
func (c *controller) sent(now time.Duration) int {
	c.advance(now)
	if c.current.sent++; c.current.sent == 1 {
		c.began = now
	}
	return c.number
}

// passed notes a send that passed, in the round in which it left.
func (c *controller) passed(number int, wasRefused bool) {
	c.refusedInARow = 0
	switch {
	case wasRefused:
	case number == c.number:
		c.current.newCallPassed = true
	case number == c.number-1:
		c.last.newCallPassed = true
	}
}

// refused counts a refusal in the round of its send. One that is older than the last round is ignored.
func (c *controller) refused(number int, held bool) {
	c.refusedInARow++
	switch number {
	case c.number:
		c.current.refused++
		c.current.held = c.current.held || held
		if c.plan.rate == 0 && (c.refusedInARow >= alarmingRun || c.earlyRate > 0) {
			c.earlyRate = float64(max(c.current.passed(), c.last.passed()))
		}
	case c.number - 1: // the plan was made without this refusal, so it is made again
		c.last.refused++
		c.last.held = c.last.held || held
		c.plan = c.lastPlan.next(c.before, c.last)
	}
}

// gap is the time between sends, or zero if there is no limit.
func (c *controller) gap() time.Duration {
	if rate := cmp.Or(c.plan.rate, c.earlyRate); rate > 0 {
		return time.Duration(float64(time.Second) / rate)
	}
	return 0
}
