package sursatest

import (
	"net/http"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
)

const address = "http://sursa.test"

// Server is a [Fake] that is served in memory for one test.
type Server struct {
	*Fake
	// URL is the base URL. Only [Server.HTTPClient] can reach it.
	URL string

	t    testing.TB
	http *http.Client
}

// NewServer serves a fake until the test ends, and fails the test if an injected
// fault never fired. It speaks real HTTP over pipes, so it works inside
// [testing/synctest], where minutes of backoff take no time.
func NewServer(t testing.TB) *Server {
	t.Helper()
	f := New()
	return &Server{Fake: f, URL: address, t: t, http: f.core.Start(t)}
}

// Client returns a client that calls this server. It has the default settings,
// except for those that opts change.
func (s *Server) Client(opts ...sursa.ClientOption) *sursa.Client {
	s.t.Helper()
	return fake.NewClient(s.t, sursa.NewClient, s.URL, s.http, opts)
}

// HTTPClient returns an HTTP client that reaches the server, for code that makes
// its own [sursa.Client] or its own requests.
func (s *Server) HTTPClient() *http.Client { return s.http }
