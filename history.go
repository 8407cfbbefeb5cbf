package sursa

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// history is what a call's attempts add up to.
type history struct {
	firstSent time.Time
	succeeded bool
	unknown   bool // some send may have been applied; nothing clears it
	applied   bool
	retryable bool
	midStream bool // a stream began, and none has finished

	reply     *APIError // the last that there was
	fault     error     // likewise
	replyLast bool      // the reply came after the fault
	stopped   error     // why the call ended, if its last attempt does not say
}

func (h *history) record(v verdict, start time.Time) {
	if h.firstSent.IsZero() || start.Before(h.firstSent) {
		h.firstSent = start
	}
	h.retryable = v.retryable()
	if h.succeeded = v.reply == nil && v.fault == nil; h.succeeded {
		return
	}
	h.unknown = h.unknown || v.outcome == OutcomeUnknown
	if h.applied = v.outcome == OutcomeApplied; h.applied {
		h.reply = nil // the server has since accepted the request
	}
	if h.replyLast = v.reply != nil; h.replyLast {
		h.reply = v.reply
	}
	if v.fault != nil && !errors.As(v.fault, new(interruption)) {
		h.fault = v.fault
	}
}

func (h *history) stop(reason error, retryable bool) {
	h.stopped, h.retryable = reason, retryable
}

func (h *history) outcome() Outcome {
	switch {
	case h.applied:
		return OutcomeApplied
	case h.unknown:
		return OutcomeUnknown
	default:
		return OutcomeNotApplied
	}
}

// cause returns every reason for the failure, the latest first.
func (h *history) cause() error {
	latest, older := h.fault, error(nil)
	if h.reply != nil {
		if older = h.reply; h.replyLast || latest == nil {
			latest, older = older, latest
		}
	}
	if older != nil {
		older = fmt.Errorf("also: %w", older)
	}
	err := joinCauses(h.stopped, latest, older)
	if h.midStream && !errors.Is(err, ErrStreamIncomplete) {
		return joinCauses(ErrStreamIncomplete, err)
	}
	return err
}

// forgetCauses leaves a stream's final error as the only one to match.
func (h *history) forgetCauses() { h.reply, h.fault, h.midStream = nil, nil, false }

// causes is like the result of errors.Join, on one line.
type causes []error

func (c causes) Unwrap() []error { return c }

func (c causes) Error() string {
	texts := make([]string, len(c))
	for i, err := range c {
		texts[i] = err.Error()
	}
	return strings.Join(texts, "; ")
}

func joinCauses(errs ...error) error {
	var all causes
	for _, err := range errs {
		if err != nil {
			all = append(all, err)
		}
	}
	if len(all) == 1 {
		return all[0]
	}
	return all
}

// interruption marks an attempt that the caller's context ended. It does not
// replace the network's last error in the history.
type interruption struct{ err error }

func (i interruption) Error() string { return i.err.Error() }
func (i interruption) Unwrap() error { return i.err }

// contextError matches ctx.Err(), and the cause that the caller gave, if any.
func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return joinCauses(err, cause)
}
