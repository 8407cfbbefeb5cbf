// Package surfaistest is a stateful fake of the Surfais API, with the faults of
// package sursatest. Use [NewServer] in tests and [New] in programs.
//
// It follows Surfais's table of what is saved under a key, ignores the order of
// JSON keys when it compares requests, and gives a replayed error the new
// request's ID. It accepts any API key. Surfais does not publish a key's
// lifetime; the fake's is 24 hours. Undocumented error codes start with "fake.".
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

// The fake's one organisation, brand and webhook endpoint. Any other ID gets a 404.
const (
	OrgID      = "org_1"
	BrandID    = "brand_1"
	EndpointID = "endpoint_1"
)

// Fault is [sursatest.Fault]. The error of one is never saved, as Surfais's
// refusals are not. For an error that is saved, use [Fake.FailWrites].
type Fault = sursatest.Fault

// Request is [sursatest.Request].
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

// Advance moves the fake's clock, by which keys expire, and not the client's.
func (f *Fake) Advance(d time.Duration) { f.core.Advance(d) }

// Inject is as [sursatest.Fake.Inject].
func (f *Fake) Inject(fault Fault) { f.core.Inject(fake.Fault(fault)) }

// SetFaultRate is as [sursatest.Fake.SetFaultRate].
func (f *Fake) SetFaultRate(rate float64, seed uint64) { f.core.SetFaultRate(rate, seed) }

// SetRateLimit is as [sursatest.Fake.SetRateLimit].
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

// NewServer is as [sursatest.NewServer].
func NewServer(t testing.TB) *Server {
	t.Helper()
	f := New()
	return &Server{Fake: f, URL: "http://surfais.test", t: t, http: f.core.Start(t)}
}

// Client returns a client of the server, with default settings and then opts.
func (s *Server) Client(opts ...sursa.ClientOption) *surfais.Client {
	s.t.Helper()
	return fake.NewClient(s.t, surfais.NewClient, s.URL, s.http, opts)
}

// HTTPClient returns an HTTP client that reaches the server.
func (s *Server) HTTPClient() *http.Client { return s.http }
