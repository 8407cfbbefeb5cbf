package pace

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

const (
	steadyWindow = 32 // as far as answers alone widen a window
	openSeconds  = 10 // after which a gate with no queue is forgotten
)

// The reasons why a call may not wait for its turn.
var (
	ErrQuotaUsedUp  = errors.New("held back by a rate limit that let no call through")
	ErrTooLong      = errors.New("not retried, since Retry-After is longer than MaxRetryAfter")
	ErrPastDeadline = errors.New("not retried, since the wait would pass the context's deadline")
)

// gate paces one scope after a 429. It is closed until Retry-After, and then lets
// a growing window of calls be in flight. Its pacer's lock guards it.
type gate struct {
	queue            []*waiter // by the order in which their calls began
	window, inFlight int

	closed   bool
	opensAt  time.Time
	sweptFor time.Time // the opensAt that the queue was last checked against
	hold     *Hold

	openings int  // so far
	openFor  int  // whole seconds of this one
	progress bool // some call got through since the gate last closed
	timer    *time.Timer
}

// Hold is the 429 that closed a gate.
type Hold struct {
	RetryAfter time.Duration
	Cause      error // for the calls that it holds back
}

// waiter is a call at a gate.
type waiter struct {
	sequence      uint64
	deadline      time.Time // zero if there is none
	maxRetryAfter time.Duration
	attemptsLeft  int

	// Set before decided is closed.
	decided chan struct{}
	opening int   // in which it was let in
	refusal error // or why it was not
}

func bySequence(w *waiter, sequence uint64) int { return cmp.Compare(w.sequence, sequence) }

func (g *gate) join(w *waiter) {
	if g.refuse(w) {
		return
	}
	i, _ := slices.BinarySearchFunc(g.queue, w.sequence, bySequence)
	g.queue = slices.Insert(g.queue, i, w)
	g.letIn()
}

// leave takes w out of the queue, and reports whether it was still there.
func (g *gate) leave(w *waiter) bool {
	i, queued := slices.BinarySearchFunc(g.queue, w.sequence, bySequence)
	if queued {
		g.queue = slices.Delete(g.queue, i, i+1)
	}
	return queued
}

func (g *gate) letIn() {
	for !g.closed && g.inFlight < g.window && len(g.queue) > 0 {
		w := g.queue[0]
		g.queue[0], g.queue = nil, g.queue[1:]
		g.inFlight++
		w.opening = g.openings
		close(w.decided)
	}
}

// refuse turns w away, and says so, if it cannot last until the gate opens.
func (g *gate) refuse(w *waiter) bool {
	switch {
	case !g.closed:
		return false
	case w.attemptsLeft <= 0:
		w.refusal = ErrQuotaUsedUp
	case time.Until(g.opensAt) > w.maxRetryAfter:
		w.refusal = ErrTooLong
	case !w.deadline.IsZero() && !g.opensAt.Before(w.deadline):
		w.refusal = ErrPastDeadline
	default:
		return false
	}
	close(w.decided)
	return true
}

// pass records an answer that was no 429.
func (g *gate) pass() {
	g.progress = true
	if g.window < steadyWindow {
		g.window++
	}
}

// shut records a 429 to a request that was let in during the given opening, or
// 0 if it was sent without waiting.
func (g *gate) shut(by *Hold, opening int) {
	g.window = max(min(g.window, steadyWindow)/2, 1)
	if opensAt := time.Now().Add(by.RetryAfter); !g.closed || opensAt.After(g.opensAt) {
		g.opensAt, g.hold = opensAt, by
		g.timer.Reset(by.RetryAfter)
	}
	if !g.closed {
		// Without this charge, a used-up quota would fail the queue one call at a time, for hours.
		if !g.progress && opening == g.openings {
			for _, w := range g.queue {
				w.attemptsLeft--
			}
		}
		g.closed, g.progress, g.sweptFor = true, false, time.Time{}
	}
	// The 429s of one burst each move opensAt a little. One sweep serves them all.
	if g.opensAt.Sub(g.sweptFor) >= time.Second {
		g.queue, g.sweptFor = slices.DeleteFunc(g.queue, g.refuse), g.opensAt
	}
}

// tick opens the gate when that is due, and then doubles its window each second.
// It reports whether the gate is still needed.
func (g *gate) tick() bool {
	switch {
	case g.closed && time.Now().Before(g.opensAt):
		g.timer.Reset(time.Until(g.opensAt))
		return true
	case g.closed:
		g.closed, g.openFor = false, 0
		g.openings++
	case g.openFor >= openSeconds && len(g.queue) == 0:
		return false
	default:
		g.openFor++
		g.window = min(g.window*2, 1<<20)
	}
	g.letIn()
	g.timer.Reset(time.Second)
	return true
}
