package sursa

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

// These are the failures that the SDK detects itself. Match them with [errors.Is].
var (
	// ErrInvalidArgument means that an argument or option is not valid. The
	// call sent nothing.
	ErrInvalidArgument = errors.New("invalid argument")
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
	// happened under another API key or address. Its idempotency key would not
	// protect the write under this one, so nothing is sent.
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

	onlyReads bool
}

// Unwrap returns Err.
func (e *CallError) Unwrap() error { return e.Err }

// Error returns one line with the operation, the causes and the number of
// attempts. For a write it adds the outcome and, where it can, what to do next.
func (e *CallError) Error() string {
	operation := e.Operation
	if operation == operationDo || operation == operationTransport {
		operation += " " + e.Method + " " + clip(e.Path)
	}
	attempts := fmt.Sprintf("%d attempts", e.Attempts)
	if e.Attempts == 1 {
		attempts = "1 attempt"
	}
	text := fmt.Sprintf("sursa: %s: %v; %s", operation, e.Err, attempts)
	if !e.onlyReads {
		text += fmt.Sprintf(", outcome %v%s", e.Outcome, e.advice())
	}
	return oneLine(text)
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
	case e.Outcome == OutcomeNotApplied && !e.Retryable && underKey != "" && endedInSaved4xx(e.Err):
		return ": fix the request and send it with a new idempotency key"
	}
	return ""
}

// endedInSaved4xx reports whether the last attempt got an answer that the server
// may have saved under the key. That is any 4xx but a 401, which has no account to be saved in.
func endedInSaved4xx(cause error) bool {
	if earlier, ok := errors.AsType[*earlierCause](cause); ok && errors.As(earlier, new(*APIError)) {
		return false
	}
	e, ok := errors.AsType[*APIError](cause)
	return ok && e.StatusCode/100 == 4 && e.StatusCode != http.StatusUnauthorized
}

func invalid(cause error) error { return fmt.Errorf("%w: %w", ErrInvalidArgument, cause) }

// libraryError names this package in an error that is no CallError.
func libraryError(err error) error { return fmt.Errorf("sursa: %w", err) }

// oneLine keeps text from a server or a user from forging a log line.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, text)
}

// clip bounds what a server or a user adds to an error's text.
func clip(text string) string {
	const limit = 300
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// causes is like the result of errors.Join, on one line. It is used through a
// pointer, since errors must be comparable and slices are not.
type causes []error

func (c *causes) Unwrap() []error { return *c }

func (c *causes) Error() string {
	var texts []string
	for _, err := range *c {
		if text := err.Error(); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "; ")
}

// joinCauses leaves out the errors that are nil. At least one must not be.
func joinCauses(errs ...error) error {
	all := causes(slices.DeleteFunc(errs, func(err error) bool { return err == nil }))
	if len(all) == 1 {
		return all[0]
	}
	return &all
}

// earlierCause is what went wrong in an attempt before the last.
type earlierCause struct{ err error }

func (e *earlierCause) Error() string { return "also: " + e.err.Error() }
func (e *earlierCause) Unwrap() error { return e.err }

// interruption is the error of a context that has ended. It does not replace
// the network's last error in the history.
type interruption struct{ err error }

func (i *interruption) Error() string { return i.err.Error() }
func (i *interruption) Unwrap() error { return i.err }

// contextError matches ctx.Err(), and the cause that the caller gave, if any.
func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return joinCauses(err, cause)
}
