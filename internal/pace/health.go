package pace

import "time"

// An outage is at least this many failures in a row, over at least this long.
const (
	outageFailures = 32
	outageLength   = time.Second
	probeInterval  = 500 * time.Millisecond
)

// health is what a scope's replies say about the server: whether it is down,
// whether it has asked for a pause, and how long it takes. It only does arithmetic.
type health struct {
	// The current run of failures.
	failures    int
	first, last time.Duration // when they came
	slowest     time.Duration // how long one took
	nextProbe   time.Duration

	resets credit

	holdUntil time.Duration
	holdAfter uint64 // the number of the last send before the hold

	// The time to the headers of sends that passed, smoothed as TCP does it.
	mean, deviation time.Duration
}

func (h *health) failed(now, took time.Duration) {
	if h.failures == 0 {
		h.first, h.slowest = now, 0
	}
	h.failures++
	h.last, h.slowest = now, max(h.slowest, took)
}

// hold pauses the scope. Sends up to the given number have already left.
func (h *health) hold(until time.Duration, sends uint64) {
	if until > h.holdUntil {
		h.holdUntil, h.holdAfter = until, sends
	}
}

func (h *health) held(now time.Duration) bool { return now < h.holdUntil }

// passed ends any outage, and also a hold if the send left after that began.
func (h *health) passed(send uint64) {
	h.failures = 0
	if send > h.holdAfter {
		h.holdUntil = 0
		h.resets.passed()
	}
}

func (h *health) timed(took time.Duration) {
	if h.mean == 0 {
		h.mean = took
	}
	h.deviation += ((took - h.mean).Abs() - h.deviation) / 8
	h.mean += (took - h.mean) / 8
}

// usualTime is how long calls have lately taken. It errs on the long side, so that most calls fit in it.
func (h *health) usualTime() time.Duration { return h.mean + h.deviation*3/2 }

// down reports whether the server seems to be down. The oldest send in flight has been out for oldest.
func (h *health) down(now, oldest time.Duration) bool {
	switch {
	case h.failures < outageFailures || h.last-h.first < outageLength:
		return false
	case h.last < h.holdUntil && !h.held(now):
		return false // the server said that it would be back by now, and has not been tried since
	default:
		// Quick refusals arrive before slow successes, so a send that is taking longer may yet pass.
		return oldest <= h.failsWithin()
	}
}

func (h *health) failsWithin() time.Duration { return h.slowest + h.slowest/2 + 10*time.Millisecond }

// probe reports whether a retry may be sent during an outage.
func (h *health) probe(now time.Duration) bool {
	if now < h.nextProbe {
		return false
	}
	if h.nextProbe = now + probeInterval; h.held(now) {
		h.nextProbe += probeInterval // the server has asked for a pause
	}
	return true
}
