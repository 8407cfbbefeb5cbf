package sursa

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

// Protocol holds all that differs from one API with idempotency keys to the
// next. An empty field gets the common convention, and never Sursa's address or
// environment variables. Its functions may be called concurrently.
type Protocol struct {
	// BaseURL is the address, unless BaseURLEnv or [WithBaseURL] gives another.
	BaseURL string
	// APIKeyEnv and BaseURLEnv name the environment variables to read, if any.
	APIKeyEnv, BaseURLEnv string
	// PathPrefix, such as "/v1", is trimmed from the base URL and required of
	// every path.
	PathPrefix string

	// KeyHeader carries the idempotency key. The default is Idempotency-Key.
	KeyHeader string
	// ReplayHeader is "true" on a saved answer. By default there is none.
	ReplayHeader string
	// RequestIDHeader identifies a reply. The default is X-Request-Id.
	RequestIDHeader string
	// KeyMethods are sent with a key. The default is POST and PATCH. A POST or
	// PATCH with no key is never sent again after an unknown outcome.
	KeyMethods []string
	// Keyed narrows KeyMethods to the routes on which the server honours a key. If
	// it is nil, that is all of them. The path is as in [Call]. If it claims a
	// route that the server does not protect, a retry there repeats the write.
	Keyed func(method, path string) bool
	// KeyLifetime is how long the server remembers a key. If it is zero, no
	// call ends in [ErrKeyExpired].
	KeyLifetime time.Duration

	// FormatKey turns a key into the value of KeyHeader, such as by quoting it.
	FormatKey func(key string) string
	// Authorize sets the headers that carry the API key. It is called once for
	// each API key, and not for each request. [NewTransport] calls it with a
	// placeholder, to learn the headers' names. The default is a Bearer token.
	Authorize func(h http.Header, apiKey string)
	// DecodeError fills in an error's Code, Message and so on from its Body.
	DecodeError func(*APIError)
	// Classify says what to do about a 4xx or 5xx, after DecodeError.
	//
	// On many servers a 409 to a keyed request means "in progress", and a 422
	// means that the key was used for a different request. So a keyed 409, and a
	// 422 under a key that the caller gave, have an unknown outcome unless
	// Classify returns something other than ActionDefault for them.
	Classify func(*APIError) Action
	// PacingScope names the rate limit that an escaped path falls under. The
	// default is its first segment after PathPrefix.
	PacingScope func(path string) string
}

// Action is what a [Protocol] wants done about an error reply.
type Action int

const (
	// ActionDefault retries a 429, a 5xx that is not a replay, and a 408, 421 or
	// 425 that has no code. It fails on any other status.
	ActionDefault Action = iota
	// ActionFail ends the call. The status decides the outcome.
	ActionFail
	// ActionFailUnknown ends the call with an unknown outcome. It is for
	// "mismatch": another request ran under this key.
	ActionFailUnknown
	// ActionRetry sends again under the same key, and spends an attempt.
	ActionRetry
	// ActionWait sends again under the same key, spends MaxInProgressWait and
	// makes the outcome unknown. It is for "in progress".
	ActionWait
	// ActionRetryNewKey is for an answer that proves that nothing was done, but
	// that the server has saved, so the same key would only replay it. The retry
	// goes under DeriveIdempotencyKey("successor", key). A restarted job thus
	// walks the same chain of keys, for up to 100 links, to the same one write.
	// A replayed link costs no wait and no attempt.
	ActionRetryNewKey
)

// complete returns a checked copy of p with the conventions filled in.
func (p Protocol) complete() (Protocol, error) {
	p.PathPrefix = strings.TrimSuffix(p.PathPrefix, "/")
	p.KeyHeader = http.CanonicalHeaderKey(cmp.Or(p.KeyHeader, "Idempotency-Key"))
	p.ReplayHeader = http.CanonicalHeaderKey(p.ReplayHeader)
	p.RequestIDHeader = http.CanonicalHeaderKey(cmp.Or(p.RequestIDHeader, "X-Request-Id"))
	if p.KeyMethods = slices.Clone(p.KeyMethods); len(p.KeyMethods) == 0 {
		p.KeyMethods = []string{http.MethodPost, http.MethodPatch}
	}
	if p.FormatKey == nil {
		p.FormatKey = func(key string) string { return key }
	}
	if p.Authorize == nil {
		p.Authorize = func(h http.Header, apiKey string) { h.Set("Authorization", "Bearer "+apiKey) }
	}
	if prefix := p.PathPrefix + "/"; p.PacingScope == nil {
		p.PacingScope = func(path string) string {
			first, _, _ := strings.Cut(strings.TrimPrefix(path, prefix), "/")
			return first
		}
	}
	return p, p.check()
}

func (p *Protocol) takesKey(method, path string) bool {
	return slices.Contains(p.KeyMethods, method) && (p.Keyed == nil || p.Keyed(method, path))
}

func (p *Protocol) check() error {
	for _, h := range []wire.Field{
		{Name: "Protocol.KeyHeader", Value: p.KeyHeader},
		{Name: "Protocol.ReplayHeader", Value: p.ReplayHeader},
		{Name: "Protocol.RequestIDHeader", Value: p.RequestIDHeader},
	} {
		if h.Value != "" && !wire.IsHeaderName(h.Value) {
			return fmt.Errorf("%s is %q, which is not a valid header name: use letters, digits and hyphens", h.Name, h.Value)
		}
	}
	for _, method := range p.KeyMethods {
		if !wire.IsWriteMethod(method) {
			return fmt.Errorf("Protocol.KeyMethods has %q: list only POST, PUT, PATCH and DELETE, in upper case", method)
		}
	}
	if p.PathPrefix != "" && p.PathPrefix[0] != '/' {
		return fmt.Errorf(`Protocol.PathPrefix is %q: start it with "/"`, p.PathPrefix)
	}
	if p.KeyLifetime < 0 {
		return fmt.Errorf("Protocol.KeyLifetime is %v: leave it zero if it is not known", p.KeyLifetime)
	}
	return nil
}
