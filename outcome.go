package sursa

import (
	"errors"
	"time"
)

// Outcome says whether the write of a failed call happened. It covers the
// attempts of that call only. If the call was made with [WithReceipt] or
// [WithResend], it covers the earlier calls too.
type Outcome int

const (
	// OutcomeUnknown means that the write may have happened. To send it again,
	// pass its [Receipt] to [WithReceipt].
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
	// KeyScope is the [Client.KeyScope] under which the write was sent.
	KeyScope string `json:"key_scope,omitempty"`
}

func (r Receipt) isZero() bool { return r.Key == "" && r.FirstSent.IsZero() && r.KeyScope == "" }

// history is what a call's attempts add up to.
type history struct {
	firstSent time.Time
	succeeded bool
	unknown   bool // some send may have been applied; nothing clears it
	applied   bool
	retryable bool
	skipped   bool // the pacer skipped the retries since the last attempt
	midStream bool // a stream began, and none has finished

	apiErr     *APIError // the last that there was
	fault      error     // likewise
	apiErrLast bool      // apiErr came after the fault
	stopped    error     // why the call ended, if its last attempt does not say
}

// begin notes that an earlier call may have sent the write, unless firstSent is zero.
func (h *history) begin(firstSent time.Time) { h.firstSent, h.unknown = firstSent, !firstSent.IsZero() }

func (h *history) record(v verdict, start time.Time) {
	if h.firstSent.IsZero() || start.Before(h.firstSent) {
		h.firstSent = start
	}
	if h.midStream = h.midStream || v.streamed; v.streamed && v.action == ActionFail {
		// A stream's final error is the only one that a caller should match.
		h.apiErr, h.fault, h.midStream = nil, nil, false
	}
	h.retryable = v.retryable()
	if h.succeeded = v.apiErr == nil && v.fault == nil; h.succeeded {
		return
	}
	h.unknown = h.unknown || v.outcome == OutcomeUnknown
	if h.applied = v.outcome == OutcomeApplied; h.applied {
		h.apiErr = nil // the server has since accepted the request
	}
	if h.apiErrLast = v.apiErr != nil; h.apiErrLast {
		h.apiErr = v.apiErr
	}
	if v.fault != nil && !errors.As(v.fault, new(*interruption)) {
		h.fault = v.fault
	}
}

// abandon ends a call that a panic cut short, perhaps in the middle of a send.
func (h *history) abandon(sent bool, start time.Time) {
	if !h.succeeded && sent {
		h.record(verdict{fault: errPanicked, action: ActionFail, outcome: OutcomeUnknown}, start)
	} else {
		h.stop(errPanicked, false)
	}
}

var errPanicked = errors.New("the call was ended by a panic")

func (h *history) stop(reason error, retryable bool) {
	h.stopped, h.retryable = reason, retryable
}

func (h *history) outcome() Outcome {
	switch {
	case h.applied, h.succeeded:
		return OutcomeApplied
	case h.unknown:
		return OutcomeUnknown
	default:
		return OutcomeNotApplied
	}
}

// summary describes a call that has ended. Its Err is nil if the call succeeded.
func (h *history) summary(r *request, attempts int) *CallError {
	err := &CallError{
		Operation: r.info.Operation, Method: r.info.Method, Path: r.info.Path,
		IdempotencyKey: r.key,
		Attempts:       attempts,
		Outcome:        OutcomeNotApplied,
		Retryable:      h.retryable && (!h.unknown || r.repeatable()),
	}
	if !h.succeeded {
		err.Err = h.cause()
	}
	if err.onlyReads = !r.writes; r.writes {
		err.Outcome, err.Receipt = h.outcome(), r.receipt
	}
	if err.Outcome != OutcomeNotApplied && err.Receipt.FirstSent.IsZero() {
		err.Receipt.FirstSent = h.firstSent.UTC()
	}
	return err
}

// cause returns every reason for the failure, the latest first.
func (h *history) cause() error {
	latest, older := h.fault, error(nil)
	if h.apiErr != nil {
		if older = h.apiErr; h.apiErrLast || latest == nil {
			latest, older = older, latest
		}
	}
	if older != nil {
		older = &earlierCause{older}
	}
	var skipped error
	if h.skipped {
		skipped = errSkipped
	}
	err := joinCauses(h.stopped, latest, older, skipped)
	if h.midStream && !errors.Is(err, ErrStreamIncomplete) {
		return joinCauses(ErrStreamIncomplete, err)
	}
	return err
}
