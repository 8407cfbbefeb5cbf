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

// Failures found on the client's side. Match them with [errors.Is].
var (
	// ErrInvalidArgument is bad input, found before anything was sent.
	ErrInvalidArgument = errors.New("invalid argument")
	// ErrAttemptTimeout is an attempt that outlasted [WithAttemptTimeout] or
	// the Timeout of the HTTP client.
	ErrAttemptTimeout = errors.New("attempt timed out")
	// ErrUnexpectedResponse is a 2xx that could not be used. The write may well
	// have happened: see [OutcomeOf].
	ErrUnexpectedResponse = errors.New("unexpected response")
	// ErrKeyExpired ends a call whose outcome is unknown once 23/24 of its key's
	// lifetime has passed since the first send. Another could repeat the write.
	ErrKeyExpired = errors.New("the idempotency key is too old to send again: check whether the write happened")
	// ErrKeyScopeChanged is a [Receipt] of a write that may have been applied under
	// another API key or address. Its key protects nothing here, so nothing is sent.
	ErrKeyScopeChanged = errors.New("the write may have been sent under another API key or address, where its idempotency key belongs: " +
		"send it with those, or check whether the write happened")
	// ErrStreamIncomplete is a stream that began and was never read to its end.
	ErrStreamIncomplete = errors.New("the stream ended early")
	// ErrStreamDiverged is a resumed stream that does not repeat the text that
	// was already delivered.
	ErrStreamDiverged = errors.New("the resumed stream gave a different answer: discard the text so far, and ask again")
)

// IsRetryable reports whether the same call, under the same key, could succeed later.
func IsRetryable(err error) bool {
	e, ok := errors.AsType[*CallError](err)
	return ok && e.Retryable
}

// CallError is the error of every failed call.
type CallError struct {
	Operation, Method, Path string // as in [Call]

	// IdempotencyKey is the call's key, or empty if it has none. If the call
	// moved on to other keys (see [ActionRetryNewKey]), this is the first.
	IdempotencyKey string
	// Receipt lets [WithReceipt] send the call again safely. It is zero for a read.
	Receipt Receipt
	// Attempts is 0 if nothing was tried. Waits on a key count, so it may pass MaxAttempts.
	Attempts  int
	Outcome   Outcome
	Retryable bool // see [IsRetryable]
	// Err matches the last [*APIError], the transport's last error and the
	// context's error, whichever there were.
	Err error

	onlyReads bool
}

// Unwrap returns Err.
func (e *CallError) Unwrap() error { return e.Err }

// Error is one line: the operation, the causes, the attempts, the outcome and what to do.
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
