package pace

import (
	"math"
	"time"
)

// A round is about a second of a scope's sends. A send that was not refused counts
// as passed without waiting for its reply, or slow calls would look like a limit of zero.
type round struct {
	sent, refused int
	length        time.Duration
	held          bool // a refusal paused the whole scope
	newCallPassed bool // one that had never been refused
}

func (r round) passed() int       { return r.sent - r.refused }
func (r round) sendRate() float64 { return float64(r.sent) / r.length.Seconds() }
func (r round) passRate() float64 { return float64(r.passed()) / r.length.Seconds() }
func (r round) share() float64    { return float64(r.refused) / float64(r.sent) }

// passesAsMuchAs reports whether r sent far less than an earlier round, and yet about as much passed.
// The earlier round must have been nearly all refused, since chance alone can do this after any other.
func (r round) passesAsMuchAs(earlier round) bool {
	// A few retries of locked objects can fill a small round. Those let a new call pass, which so low a limit seldom does.
	if earlier.sent < largeRound && (r.newCallPassed || earlier.newCallPassed) {
		return false
	}
	return earlier.share() > maxNormal && r.sendRate() < farLess*earlier.sendRate() && r.passRate() >= asMuch*earlier.passRate()
}

// A plan is how fast a scope sends during one round. The rule is: after a round
// with refusals, send as much as passed, and after one without, try a little more.
//
// That alone would slow to nothing if the refusals do not depend on the rate. So if
// they go on well below the rate that first passed, the plan goes back to that rate
// and takes their share as normal. But if as much passes at a far lower rate, there
// is a real limit, and what first passed was only the burst that it allows.
type plan struct {
	rate   float64 // sends a second, or zero for no limit
	step   float64 // by what share the rate grows next
	normal float64 // the share of sends that is refused at any rate
	anchor float64 // what passed when the present refusals began, or zero
}

const (
	tolerance   = 0.015 // refusals up to this share above normal do not count
	minRefusals = 3     // fewer in a round do not start pacing
	margin      = 0.98  // a cut aims this far below what passed, to allow for jitter
	deepestCut  = 0.5
	pointless   = 0.6  // refusals at this share of the anchor show that slowing down does not help
	maxNormal   = 0.75 // beyond this, a round says little about any limit
	surePasses  = 40   // so many with no refusal show that slowing down did help
	largeRound  = 12   // so many sends are seldom nearly all refused by chance
	spareRate   = 3    // pacing ends when the rate is this many times the demand

	farLess, asMuch = 0.7, 0.75 // shares of an earlier round's rates of sends and of passes

	// The step doubles in each round without refusals. It starts small when the limit is well known.
	stepAfterCut, stepAfterHold, stepAtStart, boldStep, maxStep = 0.01, 0.1, 0.25, 0.5, 2
)

// next returns the plan that follows the last round, which ran under p.
func (p plan) next(before, last round) plan {
	switch {
	case p.rate == 0:
		return p.start(before, last)
	case last.held && last.passed() == 0:
		return p // the pause says when to go on, and nothing about how fast
	case last.held:
		return plan{rate: max(last.passRate(), p.rate*deepestCut), step: stepAfterHold}
	case last.passed() == 0:
		p.step = max(p.step, boldStep) // slowing down has not helped at all
		return p.grow(last)
	case p.tolerates(last):
		return p.grow(last)
	case last.passesAsMuchAs(before):
		p = p.cut(last)
		p.anchor = last.passRate()
		return p
	case p.anchor >= 2 && max(p.rate, last.sendRate()) < pointless*p.anchor: // lower rates give too few sends to tell
		share := min(last.share(), maxNormal)
		return plan{rate: p.anchor / (1 - share), step: boldStep, normal: max(p.normal, share)}
	default:
		return p.cut(last)
	}
}

// tolerates reports whether a round had no more refusals than chance explains, at two standard deviations.
func (p plan) tolerates(r round) bool {
	return r.share() <= p.normal+tolerance+2*math.Sqrt(p.normal*(1-p.normal)/float64(r.sent))
}

// start follows a round that had no limit.
func (p plan) start(before, last round) plan {
	// A burst and the wait that follows it count as one second.
	switch {
	case last.held:
		p.rate = float64(max(last.passed(), before.passed()))
	case last.refused >= minRefusals && !p.tolerates(last):
		p.rate = float64(last.passed()) / (1 - p.normal)
		p.anchor = p.rate
	}
	p.step = stepAtStart
	return p
}

func (p plan) grow(last round) plan {
	if p.rate > spareRate*last.sendRate() {
		return plan{normal: p.normal}
	}
	if last.refused == 0 && last.sent >= surePasses {
		p.anchor = 0
	}
	step := max(p.step, 0.25/float64(max(last.sent, 4))) // at least a quarter of a send, or 6 % at the lowest rates
	p.rate, p.step = p.rate*(1+step), min(2*step, maxStep)
	return p
}

func (p plan) cut(last round) plan {
	p.normal /= 2 // there is a real limit after all, which may explain those refusals too
	p.rate = max(margin*last.passRate()/(1-p.normal), deepestCut*min(p.rate, last.sendRate()))
	p.step, p.anchor = stepAfterCut, max(p.anchor, p.rate)
	return p
}
