// Package surfaistest is a fake Surfais API for your tests. It keeps state, and
// can inject the same faults as package sursatest. Use [NewServer] in tests and
// [New] in programs.
//
// It saves the replies that Surfais's documentation says are saved. It ignores
// the order of JSON keys when it compares two requests, and gives a replayed
// error the ID of the new request. It accepts any API key.
//
// Surfais does not publish how long it remembers an idempotency key, and the
// fake uses 24 hours. Error codes that Surfais does not document start with
// "fake.".
package surfaistest

import (
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/sursatest"
)

// The fake has one organisation, one brand and one webhook endpoint. Any other ID gets a 404.
const (
	OrgID      = "org_1"
	BrandID    = "brand_1"
	EndpointID = "endpoint_1"
)

// Fault makes requests go wrong, as described at [sursatest.Fault]. Its error
// is never saved under the idempotency key. For an error that is saved, use
// [Fake.FailWrites].
type Fault = sursatest.Fault

// Request is one request that the fake received. See [sursatest.Request].
type Request = sursatest.Request

// Fake is the API as an [http.Handler]. It is safe for concurrent use.
type Fake struct {
	core *fake.Core

	// Guarded by the core's lock.
	created  int
	prompts  []surfais.Prompt
	scans    []surfais.ScanRequest
	secrets  []string
	failures []fake.Reply
}

// New returns a fake with no prompts.
func New() *Fake {
	f := &Fake{}
	f.core = fake.New(vendor(), []fake.Route{
		f.write("POST /v1/orgs/{org}/prompts", f.createPrompt),
		f.write("DELETE /v1/orgs/{org}/prompts/{id}", f.deletePrompt),
		f.write("POST /v1/orgs/{org}/brands/{brand}/scan-requests", f.createScan),
		f.write("POST /v1/webhook-endpoints/{id}/rotate-secret", f.rotateSecret),
		{Pattern: "/", Run: func(*fake.Call) fake.Reply { return notFound("route") }},
	})
	return f
}

// ServeHTTP implements [http.Handler]. It needs a real [http.Server] to drop a connection.
func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) { f.core.ServeHTTP(w, r) }

// Advance moves only the fake's clock forward, so that it forgets idempotency keys.
// The client still takes those keys to be live, so a resend by receipt repeats the
// write, where real time would give [sursa.ErrKeyExpired]. To test that, call [time.Sleep]
// inside [testing/synctest.Test], which moves both clocks.
func (f *Fake) Advance(d time.Duration) { f.core.Advance(d) }

// Inject adds a fault. See [sursatest.Fake.Inject].
func (f *Fake) Inject(fault Fault) { f.core.Inject(fake.Fault(fault)) }

// SetFaultRate makes a share of the requests fail at random. See
// [sursatest.Fake.SetFaultRate].
func (f *Fake) SetFaultRate(rate float64, seed uint64) { f.core.SetFaultRate(rate, seed) }

// SetRateLimit limits the requests in each second. See
// [sursatest.Fake.SetRateLimit].
func (f *Fake) SetRateLimit(perSecond int) { f.core.SetRateLimit(perSecond) }

// Requests returns every request so far, in the order of arrival.
func (f *Fake) Requests() []Request { return fake.Requests[Request](f.core) }

// Server is a [Fake] that is served in memory for one test.
type Server struct {
	*Fake
	// URL is the base URL. Only [Server.HTTPClient] can reach it.
	URL string

	t    testing.TB
	http *http.Client
}

// NewServer serves a fake in memory until the test ends. See
// [sursatest.NewServer].
func NewServer(t testing.TB) *Server {
	t.Helper()
	f := New()
	return &Server{Fake: f, URL: "http://surfais.test", t: t, http: f.core.Start(t)}
}

// Client returns a client that calls this server. It has the default settings,
// except for those that opts change.
func (s *Server) Client(opts ...sursa.ClientOption) *surfais.Client {
	s.t.Helper()
	return fake.NewClient(s.t, surfais.NewClient, s.URL, s.http, opts)
}

// HTTPClient returns an HTTP client that reaches the server.
func (s *Server) HTTPClient() *http.Client { return s.http }
