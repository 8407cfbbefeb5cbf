package sursa

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/pace"
)

// RetryPolicy limits the retries of a call. A field that is zero leaves the
// current setting unchanged, and a negative one is an error. By default, a call
// that keeps failing waits about 1, 2, 4 and 8 s between its five attempts.
type RetryPolicy struct {
	// MaxAttempts is the number of attempts, including the first. The default
	// is 5. With 1, the client neither retries nor waits. Even then, net/http
	// may send a write once more if a reused connection turns out to be dead
	// and the write is safe to repeat.
	MaxAttempts int
	// BaseDelay is the wait before the first retry. Each later wait is twice as
	// long, and each varies at random by up to 20 %. The default is 1 s.
	BaseDelay time.Duration
	// MaxDelay is the longest of those waits, before the random variation. The
	// default is 60 s.
	MaxDelay time.Duration
	// MaxRetryAfter is the longest Retry-After that a call waits for. If the
	// server asks for more, the call fails at once. The default is 2 minutes.
	MaxRetryAfter time.Duration
	// MaxInProgressWait is the total time that a call waits while the server
	// says that an earlier request with its key is still in progress. Those
	// requests do not count against MaxAttempts. The default is 2 minutes.
	MaxInProgressWait time.Duration
}

func defaultPolicy() RetryPolicy {
	return RetryPolicy{
		MaxAttempts:       5,
		BaseDelay:         time.Second,
		MaxDelay:          time.Minute,
		MaxRetryAfter:     2 * time.Minute,
		MaxInProgressWait: 2 * time.Minute,
	}
}

func (p *RetryPolicy) override(with RetryPolicy) error {
	return cmp.Or(
		overrideField("MaxAttempts", &p.MaxAttempts, with.MaxAttempts),
		overrideField("BaseDelay", &p.BaseDelay, with.BaseDelay),
		overrideField("MaxDelay", &p.MaxDelay, with.MaxDelay),
		overrideField("MaxRetryAfter", &p.MaxRetryAfter, with.MaxRetryAfter),
		overrideField("MaxInProgressWait", &p.MaxInProgressWait, with.MaxInProgressWait),
	)
}

func overrideField[T int | time.Duration](name string, field *T, value T) error {
	if value < 0 {
		return fmt.Errorf("RetryPolicy.%s is negative: make it positive, or zero to keep the current setting", name)
	}
	*field = cmp.Or(value, *field)
	return nil
}

// verdict is what one attempt came to. The zero value is success.
type verdict struct {
	apiErr  *APIError // the server's error, if it sent one
	fault   error     // what went wrong on the way, if anything did
	action  Action    // never ActionDefault on a failure
	outcome Outcome   // of this send alone

	rest       func() verdict // set while a stream is still to be read; it gives the final verdict
	ownFault   bool           // the request was at fault, and not the network or the server
	unanswered bool           // no reply came at all
	streamed   bool           // the reply was a stream
}

func (v verdict) err() error {
	if v.apiErr != nil {
		return joinCauses(v.apiErr, v.fault)
	}
	return v.fault
}

func (v verdict) retryable() bool {
	return v.action == ActionRetry || v.action == ActionWait || v.action == ActionRetryNewKey
}

// forPacer says what the verdict shows about the server.
func (v verdict) forPacer(p RetryPolicy) pace.Report {
	e := v.apiErr
	switch {
	case v.ownFault, v.fault != nil && errors.As(v.fault, new(*interruption)):
		return pace.Report{Result: pace.Abandoned}
	case v.action != ActionRetry && !v.unanswered:
		return pace.Report{Result: pace.Passed}
	case e == nil || v.fault != nil:
		return pace.Report{Result: pace.Failed}
	case e.StatusCode == http.StatusTooManyRequests, e.StatusCode == http.StatusServiceUnavailable && e.RetryAfter > 0:
		if e.RetryAfter > p.MaxRetryAfter {
			return pace.Report{Result: pace.Refused}
		}
		return pace.Report{Result: pace.Refused, RetryAfter: e.RetryAfter}
	case e.StatusCode/100 == 5 || isGatewayRetry(e):
		return pace.Report{Result: pace.Failed}
	default:
		return pace.Report{Result: pace.Passed}
	}
}

// keyOrigin is where a request's key came from.
type keyOrigin int

const (
	noKey    keyOrigin = iota
	freshKey           // this call made it, so no other request can have used it
	givenKey           // the caller gave it
)

// judge gives the verdict on a complete reply that is not a 2xx.
func judge(e *APIError, classify func(*APIError) Action, key keyOrigin) verdict {
	asked := ActionDefault
	if classify != nil && e.StatusCode >= 400 {
		asked = classify(e)
	}
	v := verdict{apiErr: e, action: asked, outcome: OutcomeUnknown}
	if provesNotApplied(e, asked, key) {
		v.outcome = OutcomeNotApplied
	}

	switch asked {
	case ActionDefault:
		if v.action = ActionFail; e.StatusCode == http.StatusTooManyRequests || e.StatusCode/100 == 5 || isGatewayRetry(e) {
			v.action = ActionRetry
		}
	case ActionFail, ActionRetry:
	case ActionRetryNewKey:
		if key == noKey {
			v.action = ActionRetry
		}
	case ActionWait:
		v.outcome = OutcomeUnknown
	default:
		v.action, v.outcome = ActionFailUnknown, OutcomeUnknown
	}
	if e.Replayed && e.StatusCode/100 == 5 && v.action != ActionRetryNewKey {
		v.action = ActionFailUnknown // a saved answer cannot change
	}
	return v
}

// provesNotApplied reports whether an error reply shows that the write did not happen.
func provesNotApplied(e *APIError, asked Action, key keyOrigin) bool {
	switch e.StatusCode {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true // but not 302 or 303, which are how a server says "done, now look here"
	case http.StatusRequestTimeout:
		return e.Code != "" // a gateway may have passed the request on before it gave up
	case http.StatusConflict:
		// In the IETF's draft this is "in progress", so the protocol must say that it is not.
		return key == noKey || asked != ActionDefault && (e.Code != "" || e.Replayed)
	case http.StatusUnprocessableEntity:
		// In the draft this is "mismatch", which a fresh key cannot meet.
		return key != givenKey || asked != ActionDefault
	default:
		return e.StatusCode/100 == 4
	}
}

// isGatewayRetry reports whether a gateway, and not the API, asks for the request again.
func isGatewayRetry(e *APIError) bool {
	s := e.StatusCode
	return e.Code == "" && !e.Replayed && (s == http.StatusRequestTimeout || s == http.StatusMisdirectedRequest || s == http.StatusTooEarly)
}

// budget is what a call has spent of its RetryPolicy.
type budget struct {
	attempts   int
	polls      int           // "in progress" answers
	inProgress time.Duration // spent on those
	successors int           // keys tried after the first
}

const maxSuccessors = 100

type decision struct {
	retry         bool
	wait          time.Duration
	spendsAttempt bool  // the retry is no poll of a key in progress, and follows no replayed answer
	reason        error // why not, unless the attempts simply ran out
	final         bool  // a later call under this key would fare no better
}

var (
	errRetryAfterTooLong = errors.New("the call was not retried, since Retry-After is longer than MaxRetryAfter")
	errPastDeadline      = errors.New("the call was not retried, since the wait would pass the context's deadline")
	errStillInProgress   = errors.New("the first request is still in progress after MaxInProgressWait, so its idempotency key may be stuck; a new key could repeat the write")
	errChainTooLong      = errors.New("the call was not retried, since it has already tried 100 successor keys")
	errTooLate           = errors.New("the call was not retried, since the context's deadline leaves less time than recent calls have needed")
	errSkipped           = errors.New("retries were skipped, since the server seems to be down")
	errNotRepeatable     = errors.New("the call was not retried, since this API takes no idempotency key on this request")
)

// decide says whether to retry after a retryable verdict, and when. The attempt
// lasted took, the context has left to live, and jitter is in [0, 1).
func decide(p RetryPolicy, spent budget, v verdict, took, left time.Duration, jitter float64) (decision, budget) {
	if v.action == ActionRetryNewKey {
		if spent.successors++; spent.successors > maxSuccessors {
			return decision{reason: errChainTooLong, final: true}, spent
		}
		if v.apiErr.Replayed { // an earlier call has already waited after this answer
			return decision{retry: true}, spent
		}
	}

	var retryAfter time.Duration
	if v.apiErr != nil {
		retryAfter = v.apiErr.RetryAfter
	}

	var soonest, spread time.Duration
	if v.action == ActionWait {
		// No jitter: only the holders of one key wait, and it would eat their budget.
		spent.polls++
		soonest, _ = waitRange(p, retryAfter, spent.polls)
		spent.inProgress += took
	} else {
		spent.attempts++
		soonest, spread = waitRange(p, retryAfter, spent.attempts)
	}

	switch {
	case spent.attempts >= p.MaxAttempts, p.MaxAttempts == 1:
		return decision{}, spent
	case retryAfter > p.MaxRetryAfter:
		return decision{reason: errRetryAfterTooLong}, spent
	case v.action == ActionWait && soonest > p.MaxInProgressWait-spent.inProgress:
		return decision{reason: errStillInProgress}, spent
	case soonest >= left:
		return decision{reason: errPastDeadline}, spent
	}
	if v.action == ActionWait {
		spent.inProgress += soonest
	}
	// Near the deadline the jitter shrinks, to leave the next attempt time to run.
	spread = min(spread, (left-soonest)/2)
	return decision{retry: true, spendsAttempt: v.action != ActionWait, wait: soonest + time.Duration(jitter*float64(spread))}, spent
}

// waitRange returns the shortest wait after the nth failure, and how much longer it may be.
func waitRange(p RetryPolicy, retryAfter time.Duration, n int) (soonest, spread time.Duration) {
	if retryAfter > 0 {
		return retryAfter, retryAfter / 5
	}
	delay := p.MaxDelay
	if doublings := n - 1; p.BaseDelay <= delay>>doublings { // compared so that nothing overflows
		delay = p.BaseDelay << doublings
	}
	return delay - delay/5, delay / 5 * 2
}
