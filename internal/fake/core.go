// Package fake is what the vendors' fake servers share: the key store, fault
// injection, the request log and the clock.
package fake

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/sursa-go/sursa"
)

// Vendor is what differs from one fake to the next. Its functions, like the
// routes, run under the Core's lock.
type Vendor struct {
	ReplayHeader string
	KeyLifetime  time.Duration

	// Refuse answers a request before its key is looked at, or returns nil.
	Refuse func(*Call) *Reply
	// Fingerprint is equal for two requests that the vendor takes for the same.
	Fingerprint func(*Call) string
	// InProgress and Mismatch answer a request whose key is taken.
	InProgress, Mismatch Reply
	// ErrorBody renders an error. It is also given the ID of the request that first got it.
	ErrorBody func(e *Error, requestID, firstRequestID string) any
}

// Route is one endpoint.
type Route struct {
	Pattern string             // as for http.ServeMux
	Key     func(*Call) string // nil, or returning "", if the reply is not saved
	Run     func(*Call) Reply
	Streams bool // its replies have Events
}

// Call is a request whose body has been read.
type Call struct {
	*http.Request
	Data   []byte
	APIKey string
	Now    time.Time
}

// HeaderKey is a Route.Key.
func HeaderKey(c *Call) string { return c.Header.Get("Idempotency-Key") }

// Request is an entry of the log. sursatest.Request documents it.
type Request = struct {
	Method, Path   string
	Query          string
	Header         http.Header
	Body           []byte
	IdempotencyKey string
	Status         int
	Executed       bool
	Applied        bool
	Replayed       bool
}

// Core is an http.Handler. Its lock also guards the state of the vendor's routes.
type Core struct {
	vendor Vendor
	mux    *http.ServeMux
	own    *http.ServeMux // the user's routes, which come first
	closed chan struct{}

	mu     sync.Mutex
	skew   time.Duration
	keys   map[scopedKey]*record
	faults faults
	limit  rateLimit
	log    []*Request

	tenants map[string]*Core // by API key; nil for one that this Core serves
	adopted []*Core
	revoked *sync.Map // of API keys, shared with the tenants
}

// New returns a server for routes, one of which should match "/".
func New(vendor Vendor, routes []Route) *Core {
	c := &Core{vendor: vendor, mux: http.NewServeMux(), own: http.NewServeMux(), closed: make(chan struct{}), keys: map[scopedKey]*record{}, tenants: map[string]*Core{}, revoked: new(sync.Map)}
	for _, route := range routes {
		c.mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, route) })
	}
	return c
}

func (c *Core) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var tenant *Core
	c.Locked(func() { tenant = c.tenants[apiKeyOf(r)] })
	if tenant != nil {
		tenant.ServeHTTP(w, r)
	} else if _, pattern := c.own.Handler(r); pattern != "" {
		c.own.ServeHTTP(w, r)
	} else {
		c.mux.ServeHTTP(w, r)
	}
}

// Adopt makes a new Core a tenant, which shares this one's clock and revoked keys. The caller holds the lock.
func (c *Core) Adopt(tenant *Core) {
	tenant.closed, tenant.skew, tenant.revoked = c.closed, c.skew, c.revoked
	c.adopted = append(c.adopted, tenant)
}

// Delegate has a tenant serve the requests that come under apiKey. The caller holds the lock.
func (c *Core) Delegate(apiKey string, tenant *Core) { c.tenants[apiKey] = tenant }

// Revoke has the requests under apiKey refused.
func (c *Core) Revoke(apiKey string) { c.revoked.Store(apiKey, true) }

// Handle adds a route of the user's, behind the key store and the faults. The handler runs without the lock.
func (c *Core) Handle(pattern string, key func(*Call) string, h http.Handler) {
	route := Route{Key: key, Run: func(call *Call) Reply {
		recorder := httptest.NewRecorder()
		call.Body = io.NopCloser(bytes.NewReader(call.Data))
		c.Unlocked(func() { h.ServeHTTP(recorder, call.Request) })
		return Reply{Status: recorder.Code, Header: recorder.Header().Clone(), Body: recorder.Body.Bytes()}
	}}
	c.own.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, route) })
}

// Locked runs f while no route does.
func (c *Core) Locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// Unlocked lets a route run f, which may block or call the fake, without the lock.
func (c *Core) Unlocked(f func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	f()
}

// Advance moves the clock of the server and its tenants, and not the client's.
func (c *Core) Advance(d time.Duration) {
	c.Locked(func() {
		c.skew += d
		for _, tenant := range c.adopted {
			tenant.Advance(d)
		}
	})
}

func (c *Core) now() time.Time { return time.Now().Add(c.skew) }

// Requests returns a copy of the log.
func Requests[R ~Request](c *Core) []R {
	c.mu.Lock()
	defer c.mu.Unlock()
	log := make([]R, len(c.log))
	for i, entry := range c.log {
		r := *entry
		r.Header, r.Body = r.Header.Clone(), slices.Clone(r.Body)
		log[i] = R(r)
	}
	return log
}

// Reply is what a route answers. At most one of Body, Events and Error is set.
type Reply struct {
	Status     int
	Header     http.Header // replaces the usual headers of the same names
	Body       []byte
	Events     []Event
	Error      *Error
	RetryAfter time.Duration
}

// Event is a server-sent event.
type Event struct {
	Type string
	Data []byte
}

// Error is an error in no vendor's shape.
type Error struct {
	Code    sursa.Code
	Message string
	Details json.RawMessage
}

// JSON is a success. It encodes v now, so a replay does not show later changes.
func JSON[T any](status int, v T) Reply { return Reply{Status: status, Body: Encode(v)} }

// Fail is an error.
func Fail(status int, code sursa.Code, message string) Reply {
	return Reply{Status: status, Error: &Error{Code: code, Message: message}}
}

// Encode encodes a value of the fake's own, which cannot fail.
func Encode[T any](v T) []byte {
	data, _ := json.Marshal(v)
	return data
}

// Clone returns a deep copy of a value that came from JSON.
func Clone[T any](v T) (clone T) {
	_ = json.Unmarshal(Encode(v), &clone)
	return clone
}
