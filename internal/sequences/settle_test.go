package sequences

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sursa-go/sursa"
)

// lag is exactly how long a late request takes, so a Settle that gives up any sooner misses it.
const lag = 300 * time.Millisecond

var errLookup = errors.New("the look-up is down")

// settlement is what Settle made of a call's error.
type settlement struct {
	err     error
	wasDone bool // the server had made the write when Settle returned
	// unproven is what Settle returned for look-ups that can prove nothing. The application does not act on those.
	unproven []error
}

// settle looks the last call's write up, and returns what the application knows after that.
func (a *application) settle(r *run) call {
	ctx := a.t.Context()
	c := &r.calls[len(r.calls)-1]
	s := new(settlement)
	c.settlement = s

	s.err = sursa.Settle(ctx, c.err, sursa.Lookup{Lag: lag, Find: func(context.Context) (bool, error) {
		r.serveLate(time.Now())
		return r.server.done, nil
	}})
	s.wasDone = r.server.done
	if c.outcome == sursa.OutcomeUnknown {
		r.settled, r.keyInDoubt = c.end, false
		s.unproven = []error{
			sursa.Settle(ctx, c.err, sursa.Lookup{Find: func(context.Context) (bool, error) { return false, nil }}),
			sursa.Settle(ctx, c.err, sursa.Lookup{Lag: 1, Find: func(context.Context) (bool, error) { return false, errLookup }}),
		}
	}
	return told(s.err)
}

// checkSettle compares what Settle returned with the server's ledger.
func checkSettle(r *run, c call) string {
	s := c.settlement
	if s == nil {
		return ""
	}
	for _, err := range s.unproven {
		if sursa.OutcomeOf(err) != sursa.OutcomeUnknown || receiptOf(err) != receiptOf(c.err) || sursa.IsRetryable(err) != c.retryable {
			return fmt.Sprintf("wrong Settle: a look-up that proved nothing changed the outcome, the receipt or Retryable: %v", err)
		}
	}
	switch outcome := sursa.OutcomeOf(s.err); {
	case c.outcome != sursa.OutcomeUnknown:
		if s.err != c.err { //nolint:errorlint // It must be the very same error.
			return "wrong Settle: it changed an error whose outcome was known"
		}
	case outcome == sursa.OutcomeUnknown:
		return `needless "unknown": Settle had a Lag, and its look-up worked`
	case outcome == sursa.OutcomeNotApplied && writes(r.sends[:c.end]) > 0:
		return `false "not applied" from Settle: the write was made`
	case outcome == sursa.OutcomeNotApplied:
		return checkNotFound(r, c)
	case !s.wasDone:
		return `false "applied" from Settle: the write had not been made`
	case s.err != nil:
		return "needless error: Settle found the write"
	}
	return ""
}

// checkNotFound checks how Settle's "not applied" lets the application go on.
func checkNotFound(r *run, c call) string {
	var last reply
	if c.first < c.end {
		if s := r.sends[c.end-1]; s.step.fault == nil || s.step.fault.breakage == intact {
			last = s.reply
		}
	}
	// Every set-up that settles has a DecodeError, so a reply is the API's only if it has a code or is a replay.
	refused := last.status/100 == 4 && (last.replayed || last.hasCode())
	mayPass := slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests, 499}, last.status)
	if want := c.retryable || !refused || mayPass; sursa.IsRetryable(c.settlement.err) != want {
		return fmt.Sprintf("wrong Retryable from Settle: it should be %t", want)
	}

	receipt := receiptOf(c.settlement.err)
	if !receipt.FirstSent.IsZero() {
		return "wrong receipt from Settle: it is still in doubt"
	}
	spent := last.replayed || refused && last.status != http.StatusTooManyRequests
	if kept := receipt.Key == receiptOf(c.err).Key; r.keyed() && kept == spent {
		return fmt.Sprintf("wrong receipt from Settle: it should be %t that it keeps the key", !spent)
	}
	return ""
}
