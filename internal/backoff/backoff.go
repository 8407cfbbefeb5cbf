// Package backoff says whether a call has any of its retry policy left, and how
// long it waits. It only does arithmetic.
package backoff

import (
	"errors"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/judge"
)

// Policy is converted from sursa.RetryPolicy, which documents it.
type Policy struct {
	MaxAttempts                                           int
	BaseDelay, MaxDelay, MaxRetryAfter, MaxInProgressWait time.Duration
}

// Failure is an attempt after which the judge allows another.
type Failure struct {
	Step       judge.Step
	Replayed   bool
	RetryAfter time.Duration
	Took       time.Duration
	Limited    bool // a rate limit refused the call's last send
}

// Decision is what follows a Failure.
type Decision struct {
	Retry         bool
	Wait          time.Duration
	SpendsAttempt bool // the retry is no poll of a key in progress, and follows no replayed answer

	Reason error // why there is no retry, unless the attempts simply ran out
}

// Budget is what a call has spent of its Policy. Its zero value is ready to use.
type Budget struct {
	attempts   int
	polls      int           // "in progress" answers
	inProgress time.Duration // spent on those
	successors int           // keys tried after the first
	faults     int           // attempts that no rate limit refused
	extended   bool          // it has gone past MaxAttempts
}

const (
	maxSuccessors = 100
	maxExtended   = 50 // attempts
)

var (
	errRetryAfterTooLong = errors.New("the call was not retried, since Retry-After is longer than MaxRetryAfter")
	errPastDeadline      = errors.New("the call was not retried, since the wait would pass the context's deadline")
	errStillInProgress   = errors.New("the first request is still in progress after MaxInProgressWait, so its idempotency key may be stuck; a new key could repeat the write")
	errChainTooLong      = errors.New("the call was not retried, since it has already tried 100 successor keys")
)

// Spend counts a failure, and says whether to retry and when. The call's context
// has left to live, and jitter is in [0, 1). It asks worthWaiting whether a call that a rate limit holds up may go past MaxAttempts.
func (b *Budget) Spend(p Policy, f Failure, left time.Duration, jitter float64, worthWaiting func() bool) Decision {
	if f.Step == judge.RetryNewKey {
		b.successors++
		if b.successors > maxSuccessors {
			return Decision{Reason: errChainTooLong}
		}
		if f.Replayed { // an earlier call has already waited after this answer
			return Decision{Retry: true}
		}
	}

	polling := f.Step == judge.Wait
	var soonest, spread time.Duration
	if polling {
		// No jitter: only the holders of one key wait, and it would eat their budget.
		b.polls++
		b.inProgress += f.Took
		soonest, _ = p.waitRange(f.RetryAfter, b.polls)
	} else {
		if b.attempts++; !f.Limited {
			b.faults++
		}
		soonest, spread = p.waitRange(f.RetryAfter, b.attempts)
	}
	if !polling && b.attempts >= p.MaxAttempts {
		// Once the call has gone on, a lost reply must not end it while it has met few such faults.
		b.extended = (f.Limited || b.extended && b.faults < p.MaxAttempts) && b.attempts < maxExtended && worthWaiting()
		if !b.extended {
			return Decision{}
		}
		soonest, spread = p.extendedRange(f.RetryAfter, b.attempts-p.MaxAttempts+1)
	}

	switch {
	case p.MaxAttempts == 1:
		return Decision{}
	case f.RetryAfter > p.MaxRetryAfter:
		return Decision{Reason: cause.Temporary(errRetryAfterTooLong)}
	case polling && soonest > p.MaxInProgressWait-b.inProgress:
		return Decision{Reason: cause.Temporary(errStillInProgress)}
	case soonest >= left:
		return Decision{Reason: cause.Temporary(errPastDeadline)}
	case polling:
		b.inProgress += soonest
	}
	// Near the deadline the jitter shrinks, to leave the next attempt time to run.
	spread = min(spread, (left-soonest)/2)
	return Decision{Retry: true, SpendsAttempt: !polling, Wait: soonest + time.Duration(jitter*float64(spread))}
}

// waitRange returns the shortest wait after the nth failure, and how much longer it may be.
func (p Policy) waitRange(retryAfter time.Duration, n int) (soonest, spread time.Duration) {
	if retryAfter > 0 {
		return retryAfter, retryAfter / 5
	}
	delay := p.MaxDelay
	if doublings := n - 1; p.BaseDelay <= delay>>doublings { // compared so that nothing overflows
		delay = p.BaseDelay << doublings
	}
	return delay - delay/5, delay / 5 * 2
}

// extendedRange is waitRange for the nth attempt past MaxAttempts. The waits grow by even steps,
// since doubling ones leave the limit unused, and flat ones send many requests in vain.
func (p Policy) extendedRange(retryAfter time.Duration, n int) (soonest, spread time.Duration) {
	delay := p.MaxDelay
	if p.BaseDelay <= delay/time.Duration(n) {
		delay = p.BaseDelay * time.Duration(n)
	}
	if retryAfter >= delay-delay/5 {
		return retryAfter, retryAfter / 5
	}
	return delay - delay/5, delay / 5 * 2
}
