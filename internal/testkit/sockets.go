package testkit

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
)

// This file has the servers for tests that need real sockets. All listen on loopback.

// QuickRetries makes the waits between attempts negligible on the real clock.
func QuickRetries() sursa.Option {
	return sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: time.Microsecond})
}

// Site is a TLS server, and a pooled transport that trusts it.
type Site struct {
	URL  string
	Pool *http.Transport
}

// Client returns a client of the site that retries quickly.
func (s Site) Client(t *testing.T, opts ...sursa.ClientOption) *sursa.Client {
	return NewClient(t, s.Pool, append([]sursa.ClientOption{sursa.WithBaseURL(s.URL), QuickRetries()}, opts...)...)
}

// StartSite starts the server with TLS, and closes it when the test ends.
func StartSite(t *testing.T, server *httptest.Server) Site {
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	pool := sursa.NewPooledTransport()
	pool.Proxy, pool.TLSClientConfig = nil, server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	t.Cleanup(func() { pool.CloseIdleConnections(); server.CloseClientConnections(); server.Close() })
	return Site{server.URL, pool}
}

// OverBothVersions runs a subtest over HTTP/1.1 and one over HTTP/2. Each gets a function that starts a server.
func OverBothVersions(t *testing.T, name string, f func(t *testing.T, serve func(http.Handler) Site)) {
	for major, version := range map[int]string{1: "HTTP1", 2: "HTTP2"} {
		t.Run(name+" over "+version, func(t *testing.T) {
			f(t, func(handler http.Handler) Site {
				server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					expect.Equal(t, "HTTP version", r.ProtoMajor, major)
					handler.ServeHTTP(w, r)
				}))
				server.EnableHTTP2 = major == 2
				return StartSite(t, server)
			})
		})
	}
}

// InTurn gives its nth request to its nth step, repeats the last step, and counts the requests.
type InTurn struct {
	Steps Steps
	count atomic.Int32
}

func (s *InTurn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	s.Steps[min(int(s.count.Add(1)), len(s.Steps))-1](w, r)
}

// Requests counts the requests so far.
func (s *InTurn) Requests() int { return int(s.count.Load()) }
