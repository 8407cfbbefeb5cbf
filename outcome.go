package sursa

import (
	"errors"
	"time"

	"github.com/sursa-go/sursa/internal/judge"
)

// Outcome says whether the write of a failed call happened. It covers the
// attempts of that call only. If the call was made with [WithReceipt] or
// [WithResend], it covers the earlier calls too.
type Outcome int

const (
	// OutcomeUnknown means that the write may have happened. To send it again,
	// pass its [Receipt] to [WithReceipt]. If it is not retryable, look it up
	// with [Settle].
	OutcomeUnknown Outcome = iota
	// OutcomeNotApplied means that the write did not happen, because nothing
	// was sent or the server refused every attempt. A call that only reads has
	// this outcome too.
	OutcomeNotApplied
	// OutcomeApplied means that the write happened, although its reply could
	// not be used. Do not send it again.
	OutcomeApplied
)

// String returns "unknown", "not applied" or "applied".
func (o Outcome) String() string {
	switch o {
	case OutcomeNotApplied:
		return "not applied"
	case OutcomeApplied:
		return "applied"
	default:
		return "unknown"
	}
}

// OutcomeOf says whether the write of the call that returned err happened. It
// returns [OutcomeApplied] if err is nil, and [OutcomeUnknown] if err does not
// wrap a [*CallError].
func OutcomeOf(err error) Outcome {
	if err == nil {
		return OutcomeApplied
	}
	if e, ok := errors.AsType[*CallError](err); ok {
		return e.Outcome
	}
	return OutcomeUnknown
}

// Receipt holds what is needed to send a failed call again safely. Take it from
// [CallError.Receipt] and pass it to [WithReceipt], in this process or another.
// It contains no secret. You can store it as JSON, and every later release will
// read it.
type Receipt struct {
	// Key is the call's idempotency key. It is empty if the route takes none.
	Key string `json:"key,omitempty"`
	// FirstSent is when the write was first sent. It is zero if the write is
	// known not to have happened.
	FirstSent time.Time `json:"first_sent,omitzero"`
	// KeyScope is a hash of the address and the API key under which the write
	// was sent. It equals [Client.KeyScope], unless the request's [Route] has an
	// Account, which takes the API key's place, or a Key.
	KeyScope string `json:"key_scope,omitempty"`
}

func (r Receipt) isZero() bool { return r.Key == "" && r.FirstSent.IsZero() && r.KeyScope == "" }

// ledger opens the ledger of a request that starts from the receipt.
func (r Receipt) ledger(kind judge.Request) judge.Ledger {
	ledger := judge.Open(kind)
	if !r.FirstSent.IsZero() {
		ledger.Doubt()
	}
	return ledger
}

// after returns the receipt as a ledger leaves it. The write was first sent at the given time, unless r knows better.
func (r Receipt) after(ledger judge.Ledger, firstSent time.Time) Receipt {
	if ledger.MayHaveHappened() && r.FirstSent.IsZero() {
		r.FirstSent = firstSent.UTC()
	}
	return r
}
