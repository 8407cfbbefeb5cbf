package sursa

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/journal"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/write"
)

// Outcome says whether the write of a failed call happened. It is
// [OutcomeNotApplied], [OutcomeApplied] or [OutcomeUnknown].
//
// It covers the attempts of that call only. If the call was made with
// [WithReceipt], or under a key that you gave or a name in a [Journal], it covers
// the earlier calls too.
type Outcome int

const (
	// OutcomeUnknown means that the write may have happened. To send it again,
	// use its name in a [Journal], or pass its [Receipt] to [WithReceipt]. If it is not retryable, look it up
	// with [Settle].
	OutcomeUnknown = Outcome(judge.Unknown)
	// OutcomeNotApplied means that the write did not happen, because nothing
	// was sent or the server refused every attempt. A call that only reads has
	// this outcome too.
	OutcomeNotApplied = Outcome(judge.NotApplied)
	// OutcomeApplied means that the write happened, although its reply could
	// not be used. Do not send it again.
	OutcomeApplied = Outcome(judge.Applied)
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
// wrap a [*CallError], or joins those of several calls that disagree.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return OutcomeApplied
	}
	calls := callsIn(err)
	if len(calls) == 0 || slices.ContainsFunc(calls, func(e *CallError) bool { return e.Outcome != calls[0].Outcome }) {
		return OutcomeUnknown
	}
	return calls[0].Outcome
}

// callsIn returns the outermost CallError of each branch of err. One that it wraps is out of date, as after Settle.
func callsIn(err error) (calls []*CallError) {
	switch err := err.(type) { //nolint:errorlint // it walks the tree itself
	case *CallError:
		if err != nil {
			return []*CallError{err}
		}
	case interface{ Unwrap() []error }:
		for _, branch := range err.Unwrap() {
			calls = append(calls, callsIn(branch)...)
		}
	case interface{ Unwrap() error }:
		return callsIn(err.Unwrap())
	default:
		if e, ok := errors.AsType[*CallError](err); ok { // by an As method
			return []*CallError{e}
		}
	}
	return slices.Compact(calls)
}

// These are the failures that the SDK detects itself. Match them with [errors.Is].
var (
	// ErrInvalidArgument means that an argument or option is not valid. The
	// call sent nothing.
	ErrInvalidArgument = cause.ErrInvalidArgument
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
	//
	// A reply may have up to 32 MiB once it is decompressed, and its JSON must
	// be UTF-8. A typed method also refuses JSON whose decoding would take over
	// 8 MiB and over 12 times its size, such as a million empty objects.
	ErrUnexpectedResponse = errors.New("unexpected response")
	// ErrKeyExpired means that the write may have happened, and the server is
	// about to forget its idempotency key. Another attempt could repeat the
	// write, so none is made. A key counts as expired after 23/24 of its
	// lifetime, which at Sursa is 23 hours after the first attempt. Neither this error
	// nor the next stops a write that the protocol calls Repeatable.
	ErrKeyExpired = write.ErrKeyExpired
	// ErrKeyScopeChanged means that a [Receipt], or a name in a [Journal], is for a
	// write that may have happened under another API key, [Route] Account or
	// address. Its idempotency key would not protect the write under this one, so
	// nothing is sent.
	ErrKeyScopeChanged = write.ErrScopeChanged
	// ErrRequestChanged means that a [Receipt], or a name in a [Journal], belongs to a different
	// request that may have been applied. Nothing is sent, and the outcome is unknown.
	ErrRequestChanged = write.ErrRequestChanged
	// ErrStreamIncomplete means that a stream began but did not reach its end.
	ErrStreamIncomplete = errors.New("the stream ended early")
	// ErrStreamDiverged means that a stream was cut off, and the answer to the
	// retry did not start with the text that had already been delivered.
	ErrStreamDiverged = errors.New("the resumed stream gave a different answer: discard the text so far, and ask again")
)

// IsRetryable reports whether the call could succeed if it is sent again later.
// Send the same request, under its name in a [Journal] or with [WithReceipt].
// If err joins the errors of
// several calls, all of them must be retryable.
func IsRetryable(err error) bool {
	calls := callsIn(err)
	return len(calls) > 0 && !slices.ContainsFunc(calls, func(e *CallError) bool { return !e.Retryable })
}

// CallError is the error that every failed call returns. Get it with
// [errors.As] or [errors.AsType].
type CallError struct {
	// Operation, Method and Path identify the call, as they do in [Call].
	Operation, Method, Path string

	// IdempotencyKey is the key of the call's first attempt, or is empty if the
	// call has none. Later attempts have the same key, except after
	// [ActionRetryNewKey], or a refusal that was replayed to a call with a receipt
	// or a name in a [Journal].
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

	ledger  judge.Ledger  // the one that gave Outcome and Retryable
	bareKey bool          // the caller gave the key and no receipt, so an earlier call may have made the write
	name    *journal.Name // of the write, if a journal keeps it
}

// These name an operation that has no name of its own.
const (
	operationDo        = "Do"
	operationTransport = "Transport"
	operationTrack     = "Track"
)

// failure is the only place where an error gets its outcome.
func (r result) failure() *CallError {
	onlyKeyInDoubt := !r.invalid && r.record.DoubtBareKey()
	if r.record.FirstSent.IsZero() {
		r.record.FirstSent = time.Now().UTC()
	}
	ledger := r.record.Ledger
	e := &CallError{
		Operation: r.info.Operation, Method: r.info.Method, Path: r.info.Path, Err: r.cause,
		IdempotencyKey: r.key, Receipt: receiptOf(r.record), Attempts: r.attempts,
		Outcome: Outcome(ledger.Outcome()), Retryable: ledger.Retryable(),
		ledger: ledger, bareKey: r.record.HasBareKey(), name: r.name,
	}
	if onlyKeyInDoubt {
		e.Err = cause.Join(e.Err, errBareKey)
	}
	return e
}

var errBareKey = errors.New("this call made no write, but an earlier one under the same key may have: to say that a key is new, pass WithReceipt(Receipt{Key: key})")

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
	var text string
	switch last := e.ledger.LastReply(); e.Outcome {
	case OutcomeUnknown:
		if e.IdempotencyKey != "" {
			text = " under idempotency key " + e.IdempotencyKey
		}
		if e.Retryable && e.name != nil {
			return text + ": it is safe to make the same call again"
		} else if e.Retryable {
			return text + ": to send it again, pass the error's Receipt to WithReceipt"
		}
		return text + adviceOn(last.Lacks)
	case OutcomeNotApplied:
		if e.bareKey {
			text = " by this call"
		}
		if !e.Retryable && e.IdempotencyKey != "" && last.SpentKey() && e.name == nil {
			text += ": fix the request and send it with a new idempotency key, or with the error's Receipt"
		}
	}
	return text
}

// adviceOn says what would have made an unknown outcome exact.
func adviceOn(lack judge.Lack) string {
	switch lack {
	case judge.LacksAtomic:
		return ": if this API saves nothing of a request that it refuses, set Protocol.Atomic, and give its errors a Code with Protocol.DecodeError"
	case judge.LacksMark:
		return ": nothing shows that the reply is the API's, as the header named in Protocol.Mark would"
	case judge.LacksFirstRun:
		return ": a proxy may have sent the request twice, and this may be the answer to the second"
	}
	return ""
}

// setUpError reports a bad argument of a function that makes no call.
func setUpError(reason error) error { return packageError(cause.Invalid(reason)) }

// packageError names this package in an error that is no CallError. It returns nil for nil.
func packageError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sursa: %w", err)
}

// These errors match an [*APIError] by its HTTP status, whatever its code or body.
// Use them with [errors.Is]. ErrServer matches any 5xx.
var (
	ErrBadRequest           = error(statusRange{400, 400})
	ErrUnauthorized         = error(statusRange{401, 401})
	ErrPaymentRequired      = error(statusRange{402, 402})
	ErrForbidden            = error(statusRange{403, 403})
	ErrNotFound             = error(statusRange{404, 404})
	ErrConflict             = error(statusRange{409, 409})
	ErrGone                 = error(statusRange{410, 410})
	ErrTooLarge             = error(statusRange{413, 413})
	ErrUnsupportedMediaType = error(statusRange{415, 415})
	ErrUnprocessable        = error(statusRange{422, 422})
	ErrRateLimited          = error(statusRange{429, 429})
	ErrServer               = error(statusRange{500, 599})
)

type statusRange struct{ first, last int }

func (s statusRange) Error() string { return strings.ToLower(http.StatusText(s.first)) }

// Code is the API's own name for the reason of an [APIError], such as
// "validation.failed". Unlike the message, it does not change. A Code is also
// an error, so you can match it with [errors.Is].
type Code string

// Error returns the code.
func (c Code) Error() string { return string(c) }

// APIError is an error reply from the API, or from a gateway in front of it.
// Get it from a call's error with [errors.As] or [errors.AsType].
type APIError struct {
	StatusCode int
	Code       Code            // empty if the body gave none
	Message    string          // meant for people; the server may reword it at any time
	Details    json.RawMessage // its shape depends on Code
	Fields     []FieldError    // the fields that failed validation, up to the first 1,000

	RequestID  string // quote it to the vendor's support
	DocURL     string
	RetryAfter time.Duration // from Retry-After, or from a rate limit's reset that the SDK believes; otherwise zero
	Replayed   bool          // whether the server had saved this reply under the key, and replayed it

	// IdempotencyKey is the key that the request carried, or empty if it had none.
	IdempotencyKey string

	// Header and Body are what the server sent, except that the API key is redacted.
	Header http.Header
	Body   []byte
}

// FieldError is one field of a request that failed validation.
type FieldError struct {
	Path    string // such as "body.tags.0"
	Message string
	Type    string // such as "string_too_short"
}

// Is lets [errors.Is] match the error's [Code], the Type of any of its Fields as
// a Code, and the error for its status, such as [ErrNotFound].
func (e *APIError) Is(target error) bool {
	switch target := target.(type) {
	case Code:
		isType := func(f FieldError) bool { return f.Type == string(target) }
		return target != "" && (target == e.Code || slices.ContainsFunc(e.Fields, isType))
	case statusRange:
		return target.first <= e.StatusCode && e.StatusCode <= target.last
	}
	return false
}

// Error returns one line with the status, code, message, failed fields and
// request ID. If there is no message, it shows the start of the body instead,
// unless the body is HTML.
func (e *APIError) Error() string {
	const maxFields = 10
	text := strings.TrimSpace(fmt.Sprintf("%d %s", e.StatusCode, cmp.Or(cause.Clip(string(e.Code)), http.StatusText(e.StatusCode))))
	if e.Message != "" {
		text += ": " + cause.Clip(e.Message)
	}
	text += e.excerpt()
	for _, f := range e.Fields[:min(len(e.Fields), maxFields)] {
		text += fmt.Sprintf(" [%s: %s]", cause.Clip(f.Path), cause.Clip(cmp.Or(f.Message, f.Type)))
	}
	if more := len(e.Fields) - maxFields; more > 0 {
		text += fmt.Sprintf(" [and %d more]", more)
	}

	var notes []string
	if e.Replayed {
		notes = append(notes, "the server replayed a saved answer")
	}
	if e.RetryAfter > 0 {
		notes = append(notes, "retry after "+e.RetryAfter.Round(time.Millisecond).String())
	}
	if e.RequestID != "" {
		notes = append(notes, "request ID "+cause.Clip(e.RequestID))
	}
	if len(notes) > 0 {
		text += " (" + strings.Join(notes, "; ") + ")"
	}
	return cause.OneLine(text)
}

// excerpt is the start of a body in which the protocol found no message. An HTML page starts with nothing of use.
func (e *APIError) excerpt() string {
	const length = 200
	body := bytes.TrimSpace(e.Body)
	if e.Message != "" || len(body) == 0 || content.IsPage(body, e.Header) {
		return ""
	}
	text := strings.ToValidUTF8(string(body[:min(len(body), length)]), "")
	if len(body) > length {
		text += "…"
	}
	return cause.OneLine(": the body is " + text)
}

// redact applies to each text that DecodeError may have taken from the reply.
func (e *APIError) redact(redact func(string) string) {
	e.Code, e.Message, e.RequestID, e.DocURL = Code(redact(string(e.Code))), redact(e.Message), redact(e.RequestID), redact(e.DocURL)
	for i, f := range e.Fields {
		e.Fields[i] = FieldError{redact(f.Path), redact(f.Message), redact(f.Type)}
	}
}
