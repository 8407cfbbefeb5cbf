package sursa

import (
	"context"
	"errors"
	"fmt"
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

	// IdempotencyKey makes sending the call again safe. It is the first of any
	// chain of successor keys, and empty if the call has no key.
	IdempotencyKey string
	// Attempts is 0 if nothing was tried. Waits on a key count, so it may pass MaxAttempts.
	Attempts  int
	Outcome   Outcome
	Retryable bool // see [IsRetryable]
	// Err matches the last [*APIError], the transport's last error and the
	// context's error, whichever there were.
	Err error
}

// Unwrap returns Err.
func (e *CallError) Unwrap() error { return e.Err }

// Error is one line: the operation, the causes, the attempts, the outcome and what to do.
func (e *CallError) Error() string {
	operation := e.Operation
	if operation == operationDo {
		operation += " " + e.Method + " " + clip(e.Path)
	}
	attempts := fmt.Sprintf("%d attempts", e.Attempts)
	if e.Attempts == 1 {
		attempts = "1 attempt"
	}
	return oneLine(fmt.Sprintf("sursa: %s: %v; %s, outcome %v%s", operation, e.Err, attempts, e.Outcome, e.advice()))
}

func (e *CallError) advice() string {
	reply, _ := errors.AsType[*APIError](e.Err)
	switch {
	case e.IdempotencyKey == "":
	case e.Outcome == OutcomeUnknown && e.Retryable:
		return ": send it again under idempotency key " + e.IdempotencyKey
	case e.Outcome == OutcomeUnknown:
		return " under idempotency key " + e.IdempotencyKey
	case e.Outcome == OutcomeNotApplied && !e.Retryable && reply != nil && reply.isSaved():
		return ": once mended, the request needs a new key"
	}
	return ""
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
