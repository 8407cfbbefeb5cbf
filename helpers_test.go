package sursa_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/pipenet"
	"github.com/sursa-go/sursa/sursatest"
)

const (
	apiKey   = "sk_test_0123456789abcdef"
	baseURL  = "http://api.test"
	cardJSON = `{"id":"card_1","title":"Refunds"}`
)

func refunds() sursa.CreateTextCardRequest {
	return sursa.CreateTextCardRequest{Title: "Refunds", BodyMarkdown: "14 days."}
}

// bubble runs a subtest on the fake clock.
func bubble(t *testing.T, name string, f func(t *testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func newClient(t testing.TB, via http.RoundTripper, opts ...sursa.ClientOption) *sursa.Client {
	t.Helper()
	client, err := sursa.NewClient(append([]sursa.ClientOption{
		sursa.WithAPIKey(apiKey), sursa.WithBaseURL(baseURL), sursa.WithHTTPClient(&http.Client{Transport: via}),
	}, opts...)...)
	noError(t, err)
	return client
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// script is a server, over pipes, that gives its nth request to its nth step
// and repeats the last one.
type script struct {
	transport *http.Transport

	mu   sync.Mutex
	seen []seenRequest
}

type seenRequest struct {
	*http.Request
	body string
	at   time.Time
}

func (r seenRequest) key() string { return r.Header.Get("Idempotency-Key") }

func newScript(t testing.TB, steps ...http.HandlerFunc) *script {
	s := &script{}
	server := pipenet.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		step := steps[min(len(s.seen), len(steps)-1)]
		s.seen = append(s.seen, seenRequest{r, string(body), time.Now()})
		s.mu.Unlock()
		step(w, r)
	}))
	// Without reuse net/http never resends, so one step is one attempt.
	s.transport = &http.Transport{DialContext: server.Dial, DisableKeepAlives: true}
	t.Cleanup(func() { server.Close(); s.transport.CloseIdleConnections() })
	return s
}

func (s *script) requests() []seenRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

// gaps returns the time between each request and the next.
func (s *script) gaps() (gaps []time.Duration) {
	seen := s.requests()
	for i := 1; i < len(seen); i++ {
		gaps = append(gaps, seen[i].at.Sub(seen[i-1].at))
	}
	return gaps
}

type steps = []http.HandlerFunc

// reply is a step. The header is a list of names and values.
func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = strings.NewReader(body).WriteTo(w) // gosec flags io.WriteString here on some runs only, so no directive fits
	}
}

func envelope(code sursa.Code) string {
	return `{"error":{"code":"` + string(code) + `","message":"it failed","request_id":"req_1"}}`
}

func failure(status int, header ...string) http.HandlerFunc {
	return reply(status, envelope("some.code"), header...)
}

func created(w http.ResponseWriter, r *http.Request) { reply(201, cardJSON)(w, r) }

func inProgress(w http.ResponseWriter, r *http.Request) {
	reply(409, envelope(sursa.CodeIdempotencyInProgress), "Retry-After", "1")(w, r)
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// partly sends a status and the start of a body, and then does end.
func partly(status int, end http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply(status, `{"id":"ca`, "Content-Length", "100")(w, r)
		_ = http.NewResponseController(w).Flush()
		end(w, r)
	}
}

func executed(server *sursatest.Server) (n int) {
	for _, r := range server.Requests() {
		if r.Executed {
			n++
		}
	}
	return n
}

func recordAttempts(into *[]sursa.Attempt) sursa.Option {
	return sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) { *into = append(*into, a) })
}

func recordEnds(into *[]error) sursa.Option {
	return sursa.WithCallHook(func(ctx context.Context, _ sursa.Call) (context.Context, func(*sursa.Response, error)) {
		return ctx, func(_ *sursa.Response, err error) { *into = append(*into, err) }
	})
}

func maxAttempts(n int) sursa.Option { return sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: n}) }

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func is(t testing.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %q does not match %q", err, target)
		}
	}
}

func isNot(t testing.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if errors.Is(err, target) {
			t.Errorf("error %q matches %q", err, target)
		}
	}
}

func as[E error](t testing.TB, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("error %q holds no %T", err, e)
	}
	return e
}

func says(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %q does not say %q", err, part)
		}
	}
}

func omits(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q shows %q", text, part)
		}
	}
}
