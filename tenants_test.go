package sursa_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais"
)

func tenantKey(i int) string { return fmt.Sprintf("tenant-key-%05d", i) }

func with(t testing.TB, client *sursa.Client, opts ...sursa.ClientOption) *sursa.Client {
	t.Helper()
	derived, err := client.With(opts...)
	noError(t, err)
	return derived
}

func TestTenantsShareAPoolAndNothingElse(t *testing.T) {
	const tenants, concurrency = 10_000, 16
	base, opened := defaultClient(t, func(w http.ResponseWriter, r *http.Request) {
		reply(403, r.Header.Get("Authorization")+" for "+r.URL.Path+".")(w, r)
	})
	var logged bytes.Buffer
	base = with(t, base, debugLogger(&logged))
	inParallel(tenants, concurrency, func(i int) error {
		tenant, err := base.With(sursa.WithAPIKey(tenantKey(i)))
		if err == nil {
			err = tenant.Cards.Delete(t.Context(), fmt.Sprint(i))
		}
		says(t, err, fmt.Sprintf("Bearer [redacted] for /v1/cards/%d.", i)) // only its own key is redacted
		return nil
	})
	atMost(t, "connections", int(opened.Load()), 4*concurrency)
	omits(t, logged.String(), "tenant-key", apiKey)

	before := opened.Load()
	base.CloseIdleConnections()
	says(t, base.Cards.Delete(t.Context(), "a"), "[redacted]")
	equal(t, "new connections after CloseIdleConnections", opened.Load()-before, 1)
}

func TestDroppedTenantsLeaveNoMemory(t *testing.T) {
	live := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc) //nolint:gosec // far below the limit
	}
	synctest.Test(t, func(t *testing.T) {
		base, before := newClient(t, roundTripFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: 429, Header: http.Header{"Retry-After": {"5"}}}, nil
		}), maxAttempts(1)), live()
		for i := range 10_000 {
			is(t, deletes(t, with(t, base, sursa.WithAPIKey(tenantKey(i)))), sursa.ErrRateLimited)
		}
		time.Sleep(2 * time.Minute)
		atMost(t, "bytes left", live()-before, 256<<10)
		runtime.KeepAlive(base)
	})
}

func TestClientsSharePacingOnlyWithinAKeyScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base, server := heldClient(t)
		start, other := time.Now(), with(t, base, sursa.WithAPIKey("other"))
		for _, free := range []*sursa.Client{other, with(t, base, sursa.WithBaseURL("http://other.test")), with(t, base, sursa.WithoutPacing()), server.Client()} {
			noError(t, creates()(t, free))
		}
		equal(t, "time for the others", time.Since(start), 0)
		noError(t, creates()(t, with(t, other, sursa.WithAPIKey("fake-api-key"))))
		equal(t, "time for the same API key", time.Since(start), time.Minute)
	})
}

func TestWithKeepsWhatItIsNotGiven(t *testing.T) {
	t.Setenv("SURSA_API_KEY", "from-the-environment")
	s := newScript(t, created)
	base := newClient(t, s.transport, sursa.WithHeader("X-A", "base"), sursa.WithHeader("X-B", "base"))
	for _, client := range []*sursa.Client{with(t, base, sursa.WithHeader("X-B", "own")), base} {
		noError(t, creates()(t, client))
		equal(t, "key scope", client.KeyScope(), base.KeyScope())
	}
	for i, want := range []string{"base own", "base base"} {
		h := s.requests()[i].Header
		equal(t, "headers", h.Get("X-A")+" "+h.Get("X-B")+h.Get("Authorization"), want+"Bearer "+apiKey)
	}
	for want, opt := range map[string]sursa.ClientOption{
		"WithProtocol": sursa.WithProtocol(sursa.Protocol{}), "no API key": sursa.WithAPIKey(" "), "http or https": sursa.WithBaseURL("x"),
		"WithIdempotencyKey": sursa.WithHeader("Idempotency-Key", "k"), "WithCallTimeout": sursa.WithCallTimeout(0),
	} {
		is(t, errOf(base.With(opt)), sursa.ErrInvalidArgument)
		says(t, errOf(base.With(opt)), want)
	}
	says(t, errOf(new(sursa.Client).With()), "NewClient")
	new(sursa.Client).CloseIdleConnections()
}

// closable counts the calls of CloseIdleConnections.
type closable struct {
	http.RoundTripper
	closes int
}

func (c *closable) CloseIdleConnections() { c.closes++ }

func TestSurfaisAndTransportHaveTheSameMethods(t *testing.T) {
	s := newScript(t, reply(204, ""))
	via := &closable{RoundTripper: s.transport}
	base, err := surfais.NewClient(sursa.WithAPIKey(apiKey), sursa.WithBaseURL(baseURL), sursa.WithHTTPClient(&http.Client{Transport: via}))
	noError(t, err)
	tenant, err := base.With(sursa.WithAPIKey("other"))
	noError(t, err)
	noError(t, tenant.Prompts.Delete(t.Context(), "o", "p", sursa.WithIdempotencyKey("k")))
	equal(t, "request", s.requests()[0].Header.Get("Authorization")+s.requests()[0].key(), "Bearer otherk")
	is(t, errOf(base.With(sursa.WithProtocol(surfais.Protocol()))), sursa.ErrInvalidArgument)

	tenant.CloseIdleConnections()
	through(t, via).CloseIdleConnections()
	equal(t, "closes", via.closes, 2)
}

func TestCallTimeoutActsAsADeadline(t *testing.T) {
	bubble(t, "in an attempt", func(t *testing.T) {
		start := time.Now()
		err := creates()(t, newClient(t, newScript(t, stall).transport, sursa.WithCallTimeout(45*second)))
		is(t, err, context.DeadlineExceeded)
		equal(t, "time taken", time.Since(start), 45*second)
	})
	bubble(t, "before a wait", func(t *testing.T) {
		says(t, creates(sursa.WithCallTimeout(second))(t, newClient(t, newScript(t, limited("5")).transport)), "would pass", "1 attempt")
	})
	bubble(t, "on a body that is handed over", func(t *testing.T) {
		client := through(t, newScript(t, slowly("text/plain", "a", "b")).transport, sursa.WithCallTimeout(90*time.Minute))
		got, err := fetch(client, request(t.Context(), "GET", things, ""))
		is(t, err, context.DeadlineExceeded)
		equal(t, "result", got, "200 a")
	})
}

func TestWithOperation(t *testing.T) {
	var logged bytes.Buffer
	via, name := replying(400, ""), sursa.WithOperation("Orders.Create")
	client := newClient(t, via, debugLogger(&logged))
	says(t, does("POST", nil, name)(t, client), "sursa: Orders.Create: 400")
	says(t, sursa.Track(t.Context(), posting(through(t, via, debugLogger(&logged)), things, ""), name), "sursa: Orders.Create: 400")
	says(t, creates(name)(t, client), "sursa: Cards.CreateText: 400")
	equal(t, "records", strings.Count(logged.String(), "operation=Orders.Create"), 2)
	for _, bad := range []string{"", "a\nb"} {
		is(t, does("POST", nil, sursa.WithOperation(bad))(t, client), sursa.ErrInvalidArgument)
	}
}

func TestFailureThatNeedsAttentionIsLoggedOnce(t *testing.T) {
	viaTransport := func(t *testing.T, via http.RoundTripper, opts ...sursa.ClientOption) {
		_, _ = fetch(through(t, via, opts...), request(t.Context(), "POST", things, ""))
	}
	calling := func(call action) func(*testing.T, http.RoundTripper, ...sursa.ClientOption) {
		return func(t *testing.T, via http.RoundTripper, opts ...sursa.ClientOption) {
			_ = call(t, newClient(t, via, opts...))
		}
	}
	closesChat := func(t *testing.T, c *sursa.Client) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range c.Chat.Stream(ctx, question()) {
			cancel()
		}
		return nil
	}
	for name, r := range map[string]struct {
		call func(*testing.T, http.RoundTripper, ...sursa.ClientOption)
		step http.HandlerFunc
		want string
	}{
		"unknown":           {calling(creates()), reply(303, ""), "outcome=unknown"},
		"out of attempts":   {calling(creates()), failure(429), `outcome="not applied"`},
		"an expired key":    {calling(creates(sursa.WithIdempotencyKey("k"), sursa.WithResend(time.Unix(1, 0)))), created, "outcome=unknown"},
		"a read":            {calling(does("GET", nil)), failure(503), "attempts=1"},
		"under a Transport": {viaTransport, failure(503), "outcome=unknown"},
		"a refusal":         {calling(creates()), failure(422), ""},
		"a closed chat":     {calling(closesChat), events(deltas("a"), stall), ""},
	} {
		bubble(t, name, func(t *testing.T) {
			var logged bytes.Buffer
			r.call(t, newScript(t, r.step).transport, maxAttempts(1), sursa.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))
			if text := logged.String(); strings.Count(text, "level=WARN") != min(len(r.want), 1) || !strings.Contains(text, r.want) {
				t.Errorf("logged %q, want one warning with %q, or none if that is empty", text, r.want)
			}
		})
	}
}
