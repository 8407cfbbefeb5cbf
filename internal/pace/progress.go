package pace

import "time"

// remembered is how long a send that passed counts as a sign of a limit. It outlasts a window of a minute.
const remembered = 2 * time.Minute

// progress tells a limit that lets calls through, which is worth waiting for, from refusals
// that never end. That other calls pass is not enough: one locked object is refused while they do.
type progress struct {
	passedUntil    time.Duration // something has passed, and is remembered until then
	recoveredUntil time.Duration // likewise a call that had been refused
	lastPassed     uint64        // the number of the latest send that passed

	// Since the last send that passed.
	refusedCall   uint64 // the age of the first call that was refused
	othersRefused bool
	gaveUp        bool
}

func (p *progress) passed(t *Ticket, now time.Duration) {
	if p.passedUntil = now + remembered; t.wasRefused() {
		p.recoveredUntil = p.passedUntil
	}
	p.lastPassed = max(p.lastPassed, t.send)
	p.refusedCall, p.othersRefused, p.gaveUp = 0, false, false
}

// refused notes a refusal that came when that many sends had left.
func (p *progress) refused(t *Ticket, sends uint64) {
	if !t.wasRefused() {
		t.refusedAfter = sends
	}
	if p.refusedCall == 0 {
		p.refusedCall = t.age
	}
	p.othersRefused = p.othersRefused || p.refusedCall != t.age
}

// letsThrough reports whether waiting has worked for another call, or everything stopped at once, as it does when a window is used up.
func (p *progress) letsThrough(t *Ticket, now time.Duration) bool {
	windowIsSpent := now < p.passedUntil && p.othersRefused && p.lastPassed <= t.refusedAfter && !p.gaveUp
	return now < p.recoveredUntil || windowIsSpent
}

// matters reports whether a call that is between attempts may yet ask letsThrough, and get a yes.
func (p *progress) matters(now time.Duration) bool {
	return now < p.recoveredUntil || now < p.passedUntil && p.refusedCall != 0
}
