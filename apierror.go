package sursa

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/content"
)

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
