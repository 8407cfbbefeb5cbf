package sursa

import (
	"errors"
	"fmt"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/judge"
)

// These are the failures that the SDK detects itself. Match them with [errors.Is].
var (
	// ErrInvalidArgument means that an argument or option is not valid. The
	// call sent nothing.
	ErrInvalidArgument = errors.New("invalid argument")
	// ErrNotSent is for your own code to wrap when it fails before it has sent
	// anything, as when no token can be fetched. Return it from a transport below
	// the SDK, or from the function of [Track]. The call then ends, and is not
	// retryable. A [*CallError] matches it only if its write is not applied.
	ErrNotSent = errors.New("the request was not sent")
	// ErrAttemptTimeout means that an attempt took longer than
	// [WithAttemptTimeout] or the HTTP client's Timeout allows.
	ErrAttemptTimeout = errors.New("attempt timed out")
	// ErrUnexpectedResponse means that the reply was a 2xx but could not be
	// used. The write may have happened, so check [OutcomeOf].
	ErrUnexpectedResponse = errors.New("unexpected response")
	// ErrKeyExpired means that the write may have happened, and the server is
	// about to forget its idempotency key. Another attempt could repeat the
	// write, so none is made. A key counts as expired after 23/24 of its
	// lifetime, which at Sursa is 23 hours after the first attempt.
	ErrKeyExpired = errors.New("the idempotency key is too old to send again: check whether the write happened")
	// ErrKeyScopeChanged means that a [Receipt] is for a write that may have
	// happened under another API key, [Route] Account or address. Its
	// idempotency key would not protect the write under this one, so nothing is
	// sent.
	ErrKeyScopeChanged = errors.New("the write may have been sent under another API key or address, so its idempotency key does not protect it here: " +
		"send it with the original ones, or check whether the write happened")
	// ErrStreamIncomplete means that a stream began but did not reach its end.
	ErrStreamIncomplete = errors.New("the stream ended early")
	// ErrStreamDiverged means that a stream was cut off, and the answer to the
	// retry did not start with the text that had already been delivered.
	ErrStreamDiverged = errors.New("the resumed stream gave a different answer: discard the text so far, and ask again")
)

// IsRetryable reports whether the call could succeed if it is sent again later.
// Send it with the same request and [WithReceipt].
func IsRetryable(err error) bool {
	e, ok := errors.AsType[*CallError](err)
	return ok && e.Retryable
}

// CallError is the error that every failed call returns. Get it with
// [errors.As] or [errors.AsType].
type CallError struct {
	// Operation, Method and Path identify the call, as they do in [Call].
	Operation, Method, Path string

	// IdempotencyKey is the key of the call's first attempt, or is empty if the
	// call has none. Later attempts have the same key, except after
	// [ActionRetryNewKey].
	IdempotencyKey string
	// Receipt lets [WithReceipt] send the call again safely. It is zero for a read.
	Receipt Receipt
	// Attempts is how many attempts the call made, which may be none. It includes
	// those that were answered "in progress", so it can be more than MaxAttempts.
	Attempts int
	// Outcome says whether the write happened.
	Outcome Outcome
	// Retryable is true if the call could succeed when it is sent again later.
	Retryable bool
	// Err is the cause. It wraps the last [*APIError], the last network error and
	// the context's error, if the call had them.
	Err error

	ledger judge.Ledger // the one that gave Outcome and Retryable
	alone  bool         // the caller gave the key and no receipt, so an earlier call may have made the write
}

// newCallError is the only place where an error gets its outcome.
func newCallError(call Call, ledger judge.Ledger, reason error) *CallError {
	return &CallError{
		Operation: call.Operation, Method: call.Method, Path: call.Path, Err: reason,
		Outcome: Outcome(ledger.Outcome()), Retryable: ledger.Retryable(), ledger: ledger,
	}
}

// Unwrap returns Err. If the write may have happened, the result does not match [ErrNotSent].
func (e *CallError) Unwrap() error {
	if e.Outcome != OutcomeNotApplied && errors.Is(e.Err, ErrNotSent) {
		return cause.Hide(e.Err, ErrNotSent)
	}
	return e.Err
}

// Timeout reports whether the call ended because its deadline passed, or because
// its last attempt timed out. [os.IsTimeout] and [net/url.Error] ask this method.
func (e *CallError) Timeout() bool {
	return cause.AnyRecent(e.Err, func(err error) bool {
		var t interface{ Timeout() bool }
		return errors.Is(err, ErrAttemptTimeout) || errors.As(err, &t) && t.Timeout()
	})
}

// Error returns one line with the operation, the causes and the number of
// attempts. For a write it adds the outcome and, where it can, what to do next.
func (e *CallError) Error() string {
	operation := e.Operation
	if operation == operationDo || operation == operationTransport {
		operation += " " + e.Method + " " + cause.Clip(e.Path)
	}
	attempts := fmt.Sprintf("%d attempts", e.Attempts)
	if e.Attempts == 1 {
		attempts = "1 attempt"
	}
	text := fmt.Sprintf("sursa: %s: %v; %s", operation, e.Err, attempts)
	if e.ledger.Writes() {
		text += fmt.Sprintf(", outcome %v%s", e.Outcome, e.advice())
	}
	return cause.OneLine(text)
}

func (e *CallError) advice() string {
	var underKey string
	if e.IdempotencyKey != "" {
		underKey = " under idempotency key " + e.IdempotencyKey
	}
	switch {
	case e.Outcome == OutcomeUnknown && e.Retryable:
		return underKey + ": to send it again, pass the error's Receipt to WithReceipt"
	case e.Outcome == OutcomeUnknown:
		return underKey
	case e.Outcome != OutcomeNotApplied:
		return ""
	}
	var text string
	if e.alone {
		text = " by this call"
	}
	if !e.Retryable && underKey != "" && e.ledger.LastReply().SpentKey() {
		text += ": fix the request and send it with a new idempotency key"
	}
	return text
}

func invalid(reason error) error { return fmt.Errorf("%w: %w", ErrInvalidArgument, reason) }

// libraryError names this package in an error that is no CallError.
func libraryError(err error) error { return fmt.Errorf("sursa: %w", err) }
