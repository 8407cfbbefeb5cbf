package fake

import (
	"net/http"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/pipenet"
)

// APIKey is the one that the tests' clients send.
const APIKey = "fake-api-key" //nolint:gosec // the fakes take any

// Start serves c in memory until the test ends, and then fails the test if a
// fault never fired. The client that it returns reaches c at any http address.
func (c *Core) Start(t testing.TB) *http.Client {
	t.Helper()
	server := pipenet.Serve(c)
	t.Cleanup(func() {
		t.Helper()
		close(c.closed)
		server.Close()
		if err := c.Unfired(); err != nil {
			t.Errorf("%v", err)
		}
	})
	// net/http resends unseen when a reused connection drops. Without reuse,
	// one injected fault is one failed attempt.
	return &http.Client{Transport: &http.Transport{DialContext: server.Dial, DisableKeepAlives: true}}
}

// NewClient calls a vendor's constructor with what reaches a started server, and then opts.
func NewClient[C any](t testing.TB, newClient func(...sursa.ClientOption) (C, error), url string, via *http.Client, opts []sursa.ClientOption) C {
	t.Helper()
	client, err := newClient(append([]sursa.ClientOption{
		sursa.WithAPIKey(APIKey), sursa.WithBaseURL(url), sursa.WithHTTPClient(via),
	}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	return client
}
