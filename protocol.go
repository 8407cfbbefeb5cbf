package sursa

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/judge"
)

// Protocol describes how one API uses idempotency keys and reports errors. It
// states what the API promises, and the SDK relies on nothing else. It must say
// something about keys: for an API that has none, start from protocols.NoKeys.
// The functions may be called concurrently.
type Protocol struct {
	// Name says which API this is, for code that knows its routes, as the outbox knows Sursa's. It may be empty.
	Name string
	// BaseURL is the API's address, unless BaseURLEnv or [WithBaseURL] gives
	// another.
	BaseURL string
	// APIKeyEnv and BaseURLEnv name the environment variables to read, if any.
	APIKeyEnv, BaseURLEnv string
	// PathPrefix is what every path must start with, such as "/v1". If the base
	// URL ends in it too, it is not sent twice.
	PathPrefix string

	// KeyHeader is the header that carries the idempotency key. The default is
	// Idempotency-Key.
	KeyHeader string
	// ReplayHeader is the header that the server sets to "true" when it replays
	// a saved reply. By default there is none.
	ReplayHeader string
	// RequestIDHeader is the header in which the server gives its ID for a
	// request. The default is X-Request-Id.
	RequestIDHeader string
	// KeyMethods are the HTTP methods that are sent with a key. The default is
	// POST and PATCH.
	KeyMethods []string
	// Keyed reports whether the server honours a key on a route. It is asked
	// only about KeyMethods, and the path is escaped and has no query. If Keyed
	// is nil, every route counts.
	//
	// If it returns true for a route on which the server ignores the key, a
	// retry there repeats the write.
	Keyed func(method, path string) bool
	// KeyLifetime is how long the server remembers a key. The default is
	// 5 minutes, the shortest that a vendor publishes. A write in doubt is not sent
	// again after that, unless it is Repeatable.
	KeyLifetime time.Duration

	// Repeatable reports whether sending a request twice does no more than sending it
	// once, with no key. If it is nil, no write is, since real servers create on a PUT. A
	// write that may have been applied is sent again only if it is Repeatable or has a live key.
	Repeatable func(method, path string) bool
	// Atomic says that the API saves nothing of a request that it refuses with a 4xx.
	// A 4xx that has a Code, or is a replay, then proves that the write was not applied.
	Atomic bool
	// Mark is a header that the API puts on every reply. A 200 to a write that lacks it
	// is taken for a gateway's, unless a typed method or [WithCheck] finds its value there.
	Mark string
	// Accept is the Accept header of a [Client]'s requests. The default is application/json.
	Accept string

	// FormatKey turns a key into the value of KeyHeader, for example by quoting
	// it.
	FormatKey func(key string) string
	// Authorize sets the headers that carry the API key. The default sets a
	// Bearer token. It is called once for each API key, and not for each
	// request. [NewTransport] calls it with a placeholder, to learn the names
	// of the headers.
	Authorize func(h http.Header, apiKey string)
	// DecodeError reads the Body of an error reply, and fills in its Code,
	// Message and other fields. The SDK takes a reply that has a Code to come
	// from the API, and not from a gateway, so give one to every error that is
	// surely the API's.
	DecodeError func(*APIError)
	// Classify says what to do about a 4xx, a 5xx, or a 2xx that Failed has
	// reported. It is called after DecodeError.
	//
	// On many servers a 409 to a keyed request means "in progress", and a 422
	// means that the key was used for a different request. So a keyed 409, and a
	// 422 under a key that the caller gave, have an unknown outcome unless
	// Classify returns something other than ActionDefault for them.
	Classify func(*APIError) Action
	// PacingScope names the rate limit that applies to a path. Calls with the
	// same name slow down together. The path is escaped, and the default name
	// is its first segment after PathPrefix.
	PacingScope func(path string) string

	// Describe tells the SDK what a method and a path cannot, such as a key in
	// the body, or which POSTs only read. It is asked once for each call. The
	// request has the credential and the headers of [WithHeader], and under
	// [Track] a POST, PUT, PATCH or DELETE has those of Track's options too.
	//
	// Describe must not change req or body, or read req.Body. The body is nil
	// unless it is held in memory, which an [Upload] is not, and nor is one of
	// over 1 MiB that has a GetBody.
	Describe func(req *http.Request, body []byte) Route
	// Failed reports whether a 2xx is a failure. It is asked about a POST, PUT, PATCH or
	// DELETE, and about a GET whose Route is ReadOnly. If it is one, DecodeError and Classify see it, and by default it is final with
	// an unknown outcome. Such a reply is read whole for Failed, unless its
	// [Route] is a Stream. One over 32 MiB has an unknown outcome.
	Failed func(*Response) bool
}

// Route is what [Protocol.Describe] says about one request, where its method and
// path do not tell enough. The zero Route changes nothing.
type Route struct {
	// Name is the operation, such as "CreateSecret". It names the call, unless
	// [WithOperation] or a typed method does. Under [Track], a request with
	// another Name is a second write.
	Name string
	// ReadOnly marks a POST that only reads, such as a query or a request for a
	// client-credentials token. It is always safe to retry, and under Track it
	// is not the write. A request that uses up a refresh token or an
	// authorization code is not ReadOnly. On a GET, it has [Protocol.Failed] see the reply.
	ReadOnly bool
	// Key is the idempotency key that the request carries itself, for example
	// in its body. The SDK then adds no key, and Keyed is not asked. Set it only
	// if the server honours the key for this operation.
	//
	// If the call was given a key, or a receipt with a FirstSent, a request that
	// carries another key is refused. Under Track, take the key from [KeyFrom].
	Key string
	// Account says whose request it is. It takes the credential's place in the
	// key scope and in pacing, so a receipt outlives a new token or signature.
	// It is never shown. Leave it empty if the server keeps the keys of each
	// token apart. Under Track, a request with another Account is a second write.
	Account string
	// PacingScope is used in place of [Protocol.PacingScope].
	PacingScope string
	// Stream makes a [Transport] hand a 2xx over as it arrives, whatever its
	// Content-Type. [Protocol.Failed] does not see such a reply.
	Stream bool
}

// Action is what [Protocol.Classify] tells the SDK to do about an error reply.
// It is [ActionDefault], or one of the constants that follow that.
type Action int

const (
	// ActionDefault applies the usual rules. They retry a 429 or a 5xx that is
	// not a replay, and a 408, 421 or 425 that has no code. Any other status
	// fails the call.
	ActionDefault = Action(judge.ActionDefault)
	// ActionFail fails the call. The outcome depends on the status, and on Atomic.
	ActionFail = Action(judge.ActionFail)
	// ActionFailUnknown fails the call with an unknown outcome. Use it when the
	// server says that the key was used for a different request.
	ActionFailUnknown = Action(judge.ActionFailUnknown)
	// ActionRetry sends the request again under the same key. That counts
	// against MaxAttempts.
	ActionRetry = Action(judge.ActionRetry)
	// ActionWait is for a reply that says that an earlier request with the key
	// is still in progress. The call waits and asks again under the same key,
	// for up to MaxInProgressWait. If it then fails, its outcome is unknown.
	ActionWait = Action(judge.ActionWait)
	// ActionRetryNewKey is for a reply that proves that nothing was done, but
	// that the server has saved under the key. A retry with the same key would
	// only get that reply again. The proof needs no Atomic.
	//
	// The retry uses a successor key, DeriveIdempotencyKey("successor", key). A
	// restarted job therefore tries the same keys in the same order, and makes
	// the write only once. If the server replays a saved conflict, the next key
	// is tried at once, and that does not count against MaxAttempts. A call
	// tries at most 100 successor keys. Its receipt moves past each key whose conflict
	// was replayed, since the server may be about to forget that one.
	//
	// The key changes only on a reply that is the API's, and only if the SDK puts
	// it in the header. With a key in the body, the API's reply fails the call.
	// In any other case this acts as ActionRetry.
	ActionRetryNewKey = Action(judge.ActionRetryNewKey)
	// ActionApplied is for a reply that says "already created under this key".
	// The call ends, and a [Client] returns an error whose outcome is applied. It
	// counts only on the API's reply to a keyed request, and otherwise acts as
	// ActionFailUnknown. Do not use it for a conflict that a rival's write could
	// have caused.
	ActionApplied = Action(judge.ActionApplied)
	// ActionReject says that nothing was done, whatever the status. The call
	// fails. It does not clear the doubt about an earlier attempt.
	ActionReject = Action(judge.ActionReject)
	// ActionThrottle says that nothing was done, whatever the status, because of
	// a rate limit. The call is retried even if it has no key, and is paced as
	// after a 429. Use it, for example, for a 503 that you know is nginx's limit_req.
	ActionThrottle = Action(judge.ActionThrottle)
)

// complete returns a checked copy of p with the defaults filled in.
func (p Protocol) complete() (Protocol, error) {
	if p.Keyed == nil && p.FormatKey == nil && len(p.KeyMethods) == 0 && p.KeyHeader == "" && p.ReplayHeader == "" && p.KeyLifetime == 0 {
		return p, errors.New("the Protocol says nothing about idempotency keys: start from protocols.NoKeys if the API has none, or else set its KeyHeader and Keyed")
	}
	p.KeyLifetime, p.Accept = cmp.Or(p.KeyLifetime, 5*time.Minute), cmp.Or(p.Accept, jsonType)
	p.Mark = http.CanonicalHeaderKey(p.Mark)
	p.PathPrefix = strings.TrimSuffix(p.PathPrefix, "/")
	p.KeyHeader = http.CanonicalHeaderKey(cmp.Or(p.KeyHeader, "Idempotency-Key"))
	p.ReplayHeader = http.CanonicalHeaderKey(p.ReplayHeader)
	p.RequestIDHeader = http.CanonicalHeaderKey(cmp.Or(p.RequestIDHeader, "X-Request-Id"))
	p.KeyMethods = slices.Clone(p.KeyMethods)
	if len(p.KeyMethods) == 0 {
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

func (p *Protocol) authorizer() credential.Authorizer {
	return credential.Authorizer{Authorize: p.Authorize, KeyHeader: p.KeyHeader}
}

func (p *Protocol) check() error {
	for _, h := range []headers.Field{
		{Name: "Protocol.KeyHeader", Value: p.KeyHeader},
		{Name: "Protocol.ReplayHeader", Value: p.ReplayHeader},
		{Name: "Protocol.Mark", Value: p.Mark},
		{Name: "Protocol.RequestIDHeader", Value: p.RequestIDHeader},
	} {
		if h.Value != "" && !headers.IsName(h.Value) {
			return fmt.Errorf("%s is %q, which is not a valid header name: use letters, digits and hyphens", h.Name, h.Value)
		}
	}
	for _, method := range p.KeyMethods {
		if !headers.IsWriteMethod(method) {
			return fmt.Errorf("Protocol.KeyMethods has %q: list only POST, PUT, PATCH and DELETE, in upper case", method)
		}
	}
	if p.PathPrefix != "" && p.PathPrefix[0] != '/' {
		return fmt.Errorf(`Protocol.PathPrefix is %q: start it with "/"`, p.PathPrefix)
	}
	if p.KeyLifetime < 0 {
		return fmt.Errorf("Protocol.KeyLifetime is %v: leave it zero if it is not known", p.KeyLifetime)
	}
	return unless(headers.IsValue(p.Accept), "Protocol.Accept has a control character: remove it")
}
