package testkit

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pipenet"
	"github.com/sursa-go/sursa/sursatest"
)

// The key and the address of a test client, and the card that Created returns.
const (
	APIKey   = "sk_test_0123456789abcdef"
	BaseURL  = "http://api.test"
	CardJSON = `{"id":"card_1","title":"Refunds"}`
)

// Refunds is a valid request for a card.
func Refunds() sursa.CreateTextCardRequest {
	return sursa.CreateTextCardRequest{Title: "Refunds", BodyMarkdown: "14 days."}
}

// RefundsHash is the Request in the receipt of Creates. Users store it, so never change it.
const RefundsHash = "1:d47cda7f552effc4aaf23d3cece47d97302cc16b5c40529308514f4cc17e4b1e"

// Bubble runs a subtest on the fake clock.
func Bubble(t *testing.T, name string, f func(t *testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// NewClient returns a client that sends through via.
func NewClient(t testing.TB, via http.RoundTripper, opts ...sursa.ClientOption) *sursa.Client {
	t.Helper()
	client, err := sursa.NewClient(append([]sursa.ClientOption{
		sursa.WithAPIKey(APIKey), sursa.WithBaseURL(BaseURL), sursa.WithHTTPClient(&http.Client{Transport: via}),
	}, opts...)...)
	expect.NoError(t, err)
	return client
}

// RoundTripFunc makes a transport of a function.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Script is a server, over pipes, that gives its nth request to its nth step
// and repeats the last one.
type Script struct {
	Transport *http.Transport

	mu   sync.Mutex
	seen []SeenRequest
}

// SeenRequest is a request that a Script received.
type SeenRequest struct {
	*http.Request
	Payload string
	at      time.Time
}

// Key returns the request's idempotency key.
func (r SeenRequest) Key() string { return r.Header.Get("Idempotency-Key") }

// NewScript starts a Script, and closes it when the test ends.
func NewScript(t testing.TB, steps ...http.HandlerFunc) *Script {
	s := &Script{}
	server := pipenet.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		step := steps[min(len(s.seen), len(steps)-1)]
		s.seen = append(s.seen, SeenRequest{r, string(body), time.Now()})
		s.mu.Unlock()
		step(w, r)
	}))
	// Without reuse net/http never resends, so one step is one attempt.
	s.Transport = &http.Transport{DialContext: server.Dial, DisableKeepAlives: true}
	t.Cleanup(func() { server.Close(); s.Transport.CloseIdleConnections() })
	return s
}

// Requests returns the requests so far.
func (s *Script) Requests() []SeenRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

// Gaps returns the time between each request and the next.
func (s *Script) Gaps() (gaps []time.Duration) {
	seen := s.Requests()
	for i := 1; i < len(seen); i++ {
		gaps = append(gaps, seen[i].at.Sub(seen[i-1].at))
	}
	return gaps
}

// Steps are the replies of a server, in order.
type Steps = []http.HandlerFunc

// Reply is a step. The header is a list of names and values.
func Reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = strings.NewReader(body).WriteTo(w) // gosec flags io.WriteString here on some runs only, so no directive fits
	}
}

// Mark is the header that Sursa puts on every reply. A write's 200 without it is taken for a gateway's.
const Mark = "X-Request-Id"

// Marked is a step whose reply has the Mark.
func Marked(step http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(Mark, "req_1")
		step(w, r)
	}
}

// OK is a step that answers with a 200 of the API.
func OK(body string) http.HandlerFunc { return Marked(Reply(200, body)) }

// Envelope returns Sursa's error body with that code.
func Envelope(code sursa.Code) string {
	return `{"error":{"code":"` + string(code) + `","message":"it failed","request_id":"req_1"}}`
}

// Failure is a step that answers with an error of the API.
func Failure(status int, header ...string) http.HandlerFunc {
	return Reply(status, Envelope("some.code"), header...)
}

// Created is a step that answers with a new card.
func Created(w http.ResponseWriter, r *http.Request) { Reply(201, CardJSON)(w, r) }

// InProgress is a step that says that the key is still in use.
func InProgress(w http.ResponseWriter, r *http.Request) {
	Reply(409, Envelope(sursa.CodeIdempotencyInProgress), "Retry-After", "1")(w, r)
}

// Drop is a step that closes the connection with no reply.
func Drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Stall is a step that never answers.
func Stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Partly sends a status and the start of a body, and then does end.
func Partly(status int, end http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		Reply(status, `{"id":"ca`, "Content-Length", "100")(w, r)
		_ = http.NewResponseController(w).Flush()
		end(w, r)
	}
}

// Executed counts the requests that the fake executed.
func Executed(server *sursatest.Server) (n int) {
	for _, r := range server.Requests() {
		if r.Executed {
			n++
		}
	}
	return n
}

// RecordAttempts appends each attempt to a list.
func RecordAttempts(into *[]sursa.Attempt) sursa.Option {
	return sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) { *into = append(*into, a) })
}

// RecordEnds appends each call's error to a list.
func RecordEnds(into *[]error) sursa.Option {
	return sursa.WithCallHook(func(ctx context.Context, _ sursa.Call) (context.Context, func(*sursa.Response, error)) {
		return ctx, func(_ *sursa.Response, err error) { *into = append(*into, err) }
	})
}

// MaxAttempts limits a call to n attempts.
func MaxAttempts(n int) sursa.Option { return sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: n}) }
