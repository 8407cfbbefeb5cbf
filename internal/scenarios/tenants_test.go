package scenarios_test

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
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/surfais"
)

func tenantKey(i int) string { return fmt.Sprintf("tenant-key-%05d", i) }

func with(t testing.TB, client *sursa.Client, opts ...sursa.ClientOption) *sursa.Client {
	t.Helper()
	derived, err := client.With(opts...)
	expect.NoError(t, err)
	return derived
}

func TestTenantsShareAPoolAndNothingElse(t *testing.T) {
	const tenants, concurrency = 10_000, 16
	base, opened := defaultClient(t, func(w http.ResponseWriter, r *http.Request) {
		testkit.Reply(403, r.Header.Get("Authorization")+" for "+r.URL.Path+".")(w, r)
	})
	var logged bytes.Buffer
	base = with(t, base, testkit.DebugLogger(&logged))
	testkit.InParallel(tenants, concurrency, func(i int) error {
		tenant, err := base.With(sursa.WithAPIKey(tenantKey(i)))
		if err == nil {
			err = tenant.Cards.Delete(t.Context(), fmt.Sprint(i))
		}
		expect.Says(t, err, fmt.Sprintf("Bearer [redacted] for /v1/cards/%d.", i)) // only its own key is redacted
		return nil
	})
	testkit.AtMost(t, "connections", int(opened.Load()), 4*concurrency)
	expect.Omits(t, logged.String(), "tenant-key", testkit.APIKey)

	before := opened.Load()
	base.CloseIdleConnections()
	expect.Says(t, base.Cards.Delete(t.Context(), "a"), "[redacted]")
	expect.Equal(t, "new connections after CloseIdleConnections", opened.Load()-before, 1)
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
		base, before := testkit.NewClient(t, testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: 429, Header: http.Header{"Retry-After": {"5"}}}, nil
		}), testkit.MaxAttempts(1)), live()
		for i := range 10_000 {
			expect.Is(t, deletes(t, with(t, base, sursa.WithAPIKey(tenantKey(i)))), sursa.ErrRateLimited)
		}
		time.Sleep(2 * time.Minute)
		testkit.AtMost(t, "bytes left", live()-before, 256<<10)
		runtime.KeepAlive(base)
	})
}

func TestClientsSharePacingOnlyWithinAKeyScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base, server := heldClient(t)
		start, other := time.Now(), with(t, base, sursa.WithAPIKey("other"))
		for _, free := range []*sursa.Client{other, with(t, base, sursa.WithBaseURL("http://other.test")), with(t, base, sursa.WithoutPacing()), server.Client()} {
			expect.NoError(t, testkit.Creates()(t, free))
		}
		expect.Equal(t, "time for the others", time.Since(start), 0)
		expect.NoError(t, testkit.Creates()(t, with(t, other, sursa.WithAPIKey("fake-api-key"))))
		expect.Equal(t, "time for the same API key", time.Since(start), time.Minute)
	})
}

func TestWithKeepsWhatItIsNotGiven(t *testing.T) {
	t.Setenv("SURSA_API_KEY", "from-the-environment")
	s := testkit.NewScript(t, testkit.Created)
	base := testkit.NewClient(t, s.Transport, sursa.WithHeader("X-A", "base"), sursa.WithHeader("X-B", "base"))
	for _, client := range []*sursa.Client{with(t, base, sursa.WithHeader("X-B", "own")), base} {
		expect.NoError(t, testkit.Creates()(t, client))
		expect.Equal(t, "key scope", client.KeyScope(), base.KeyScope())
	}
	for i, want := range []string{"base own", "base base"} {
		h := s.Requests()[i].Header
		expect.Equal(t, "headers", h.Get("X-A")+" "+h.Get("X-B")+h.Get("Authorization"), want+"Bearer "+testkit.APIKey)
	}
	for want, opt := range map[string]sursa.ClientOption{
		"WithProtocol": sursa.WithProtocol(sursa.Protocol{}), "no API key": sursa.WithAPIKey(" "), "http or https": sursa.WithBaseURL("x"),
		"WithIdempotencyKey": sursa.WithHeader("Idempotency-Key", "k"), "WithCallTimeout": sursa.WithCallTimeout(0),
	} {
		expect.Is(t, testkit.ErrOf(base.With(opt)), sursa.ErrInvalidArgument)
		expect.Says(t, testkit.ErrOf(base.With(opt)), want)
	}
	expect.Says(t, testkit.ErrOf(new(sursa.Client).With()), "NewClient")
	new(sursa.Client).CloseIdleConnections()
}

// closable counts the calls of CloseIdleConnections.
type closable struct {
	http.RoundTripper
	closes int
}

func (c *closable) CloseIdleConnections() { c.closes++ }

func TestSurfaisAndTransportHaveTheSameMethods(t *testing.T) {
	s := testkit.NewScript(t, testkit.Reply(204, ""))
	via := &closable{RoundTripper: s.Transport}
	base, err := surfais.NewClient(sursa.WithAPIKey(testkit.APIKey), sursa.WithBaseURL(testkit.BaseURL), sursa.WithHTTPClient(&http.Client{Transport: via}))
	expect.NoError(t, err)
	tenant, err := base.With(sursa.WithAPIKey("other"))
	expect.NoError(t, err)
	expect.NoError(t, tenant.Prompts.Delete(t.Context(), "o", "p", sursa.WithIdempotencyKey("k")))
	expect.Equal(t, "request", s.Requests()[0].Header.Get("Authorization")+s.Requests()[0].Key(), "Bearer otherk")
	expect.Is(t, testkit.ErrOf(base.With(sursa.WithProtocol(surfais.Protocol()))), sursa.ErrInvalidArgument)

	tenant.CloseIdleConnections()
	testkit.Through(t, via).CloseIdleConnections()
	expect.Equal(t, "closes", via.closes, 2)
}

func TestCallTimeoutActsAsADeadline(t *testing.T) {
	testkit.Bubble(t, "in an attempt", func(t *testing.T) {
		start := time.Now()
		err := testkit.Creates()(t, testkit.NewClient(t, testkit.NewScript(t, testkit.Stall).Transport, sursa.WithCallTimeout(45*time.Second)))
		expect.Is(t, err, context.DeadlineExceeded)
		expect.Equal(t, "time taken", time.Since(start), 45*time.Second)
	})
	testkit.Bubble(t, "before a wait", func(t *testing.T) {
		expect.Says(t, testkit.Creates(sursa.WithCallTimeout(time.Second))(t, testkit.NewClient(t, testkit.NewScript(t, testkit.Limited("5")).Transport)), "would pass", "1 attempt")
	})
	testkit.Bubble(t, "on a body that is handed over", func(t *testing.T) {
		client := testkit.Through(t, testkit.NewScript(t, testkit.Slowly("text/plain", "a", "b")).Transport, sursa.WithCallTimeout(90*time.Minute))
		got, err := testkit.Fetch(client, testkit.Request(t.Context(), "GET", testkit.Things, ""))
		expect.Is(t, err, context.DeadlineExceeded)
		expect.Equal(t, "result", got, "200 a")
	})
}

func TestWithOperation(t *testing.T) {
	var logged bytes.Buffer
	via, name := testkit.Replying(400, testkit.Envelope("c")), sursa.WithOperation("Orders.Create")
	client := testkit.NewClient(t, via, testkit.DebugLogger(&logged))
	expect.Says(t, testkit.Does("POST", nil, name)(t, client), "sursa: Orders.Create: 400")
	expect.Says(t, sursa.Track(t.Context(), testkit.Posting(testkit.Through(t, via, testkit.DebugLogger(&logged)), testkit.Things, ""), name), "sursa: Orders.Create: 400")
	expect.Says(t, testkit.Creates(name)(t, client), "sursa: Cards.CreateText: 400")
	expect.Equal(t, "records", strings.Count(logged.String(), "operation=Orders.Create"), 2)
	for _, bad := range []string{"", "a\nb"} {
		expect.Is(t, testkit.Does("POST", nil, sursa.WithOperation(bad))(t, client), sursa.ErrInvalidArgument)
	}
}

func TestFailureThatNeedsAttentionIsLoggedOnce(t *testing.T) {
	viaTransport := func(t *testing.T, via http.RoundTripper, opts ...sursa.ClientOption) {
		_, _ = testkit.Fetch(testkit.Through(t, via, opts...), testkit.Request(t.Context(), "POST", testkit.Things, ""))
	}
	calling := func(call testkit.Action) func(*testing.T, http.RoundTripper, ...sursa.ClientOption) {
		return func(t *testing.T, via http.RoundTripper, opts ...sursa.ClientOption) {
			_ = call(t, testkit.NewClient(t, via, opts...))
		}
	}
	closesChat := func(t *testing.T, c *sursa.Client) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range c.Chat.Stream(ctx, testkit.Question()) {
			cancel()
		}
		return nil
	}
	for name, r := range map[string]struct {
		call func(*testing.T, http.RoundTripper, ...sursa.ClientOption)
		step http.HandlerFunc
		want string
	}{
		"unknown":         {calling(testkit.Creates()), testkit.Reply(303, ""), "outcome=unknown"},
		"out of attempts": {calling(testkit.Creates()), testkit.Failure(429), `outcome="not applied"`},
		"an expired key": {calling(func(t *testing.T, c *sursa.Client) error {
			return testkit.Creates(testkit.SentAt(c, time.Unix(1, 0)))(t, c)
		}), testkit.Created, "outcome=unknown"},
		"a read":            {calling(testkit.Does("GET", nil)), testkit.Failure(503), "attempts=1"},
		"under a Transport": {viaTransport, testkit.Failure(503), "outcome=unknown"},
		"a refusal":         {calling(testkit.Creates()), testkit.Failure(422), ""},
		"a closed chat":     {calling(closesChat), testkit.Events(testkit.Deltas("a"), testkit.Stall), ""},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			var logged bytes.Buffer
			r.call(t, testkit.NewScript(t, r.step).Transport, testkit.MaxAttempts(1), sursa.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))
			if text := logged.String(); strings.Count(text, "level=WARN") != min(len(r.want), 1) || !strings.Contains(text, r.want) {
				t.Errorf("logged %q, want one warning with %q, or none if that is empty", text, r.want)
			}
		})
	}
}
