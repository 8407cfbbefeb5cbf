package sursa_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

func zipped(status int, label, body string) http.HandlerFunc {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = io.WriteString(w, body)
	_ = w.Close()
	return testkit.Reply(status, buf.String(), "Content-Type", label, "Content-Encoding", "gzip")
}

func TestTransportReturnsTheLastReplyUnlessItWouldMislead(t *testing.T) {
	const page, failed = "<html>Sign in</html>", "an error"
	ok, refusal := testkit.Typed("application/json", 201, "{}"), testkit.Envelope("some.code")
	cut := func(label string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", label)
			testkit.Partly(200, testkit.Drop)(w, r)
		}
	}
	for name, r := range map[string]struct {
		method   string
		steps    testkit.Steps
		requests int
		want     string
	}{
		"a lost reply":              {"POST", testkit.Steps{testkit.Failure(502), ok}, 2, "201 {}"},
		"cut JSON":                  {"POST", testkit.Steps{cut("application/vnd.api+json"), ok}, 2, "201 {}"},
		"cut XML":                   {"GET", testkit.Steps{cut("text/xml; charset=utf-8"), ok}, 2, "201 {}"},
		"a cut error":               {"POST", testkit.Steps{testkit.Partly(429, testkit.Drop), ok}, 2, "201 {}"},
		"a refusal":                 {"POST", testkit.Steps{testkit.Reply(401, testkit.APIKey)}, 1, "401 " + testkit.APIKey},
		"503 each time":             {"POST", testkit.Steps{testkit.Failure(503)}, 5, "503 " + refusal},
		"a 503, and then no reply":  {"PUT", testkit.Steps{testkit.Failure(503), testkit.Partly(503, testkit.Drop)}, 5, failed},
		"a 303":                     {"POST", testkit.Steps{testkit.Reply(303, "see")}, 1, "303 see"},
		"a 401 after a 502":         {"POST", testkit.Steps{testkit.Failure(502), testkit.Failure(401)}, 2, failed},
		"a 429 after a 502":         {"POST", testkit.Steps{testkit.Failure(502), testkit.Failure(429)}, 5, failed},
		"a replayed 400":            {"POST", testkit.Steps{testkit.Failure(502), testkit.Failure(400, "Idempotency-Replayed", "true")}, 2, "400 " + refusal},
		"a read's 401 after a 502":  {"GET", testkit.Steps{testkit.Failure(502), testkit.Failure(401)}, 2, "401 " + refusal},
		"a delete's 404":            {"DELETE", testkit.Steps{testkit.Failure(404)}, 1, "404 " + refusal},
		"that after a 502":          {"DELETE", testkit.Steps{testkit.Failure(502), testkit.Failure(404)}, 2, failed},
		"a page":                    {"POST", testkit.Steps{testkit.Typed("text/html", 200, page)}, 5, failed},
		"a page labelled JSON":      {"POST", testkit.Steps{testkit.Typed("application/json", 200, page), ok}, 2, "201 {}"},
		"a page labelled as bytes":  {"DELETE", testkit.Steps{testkit.Typed("application/octet-stream", 200, "\n"+page), ok}, 2, "201 {}"},
		"a page labelled a stream":  {"POST", testkit.Steps{testkit.Typed("text/event-stream", 200, page), ok}, 2, "201 {}"},
		"a compressed page":         {"POST", testkit.Steps{zipped(200, "text/html", page), ok}, 2, "201 {}"},
		"a compressed error's code": {"POST", testkit.Steps{zipped(409, "application/json", testkit.Envelope(sursa.CodeIdempotencyInProgress)), ok}, 2, "201 {}"},
		"a page that was read":      {"GET", testkit.Steps{testkit.Typed("text/html", 200, page)}, 1, "200 " + page},
		"ok labelled as HTML":       {"POST", testkit.Steps{testkit.Typed("text/html", 200, "ok")}, 1, "200 ok"},
		"no content":                {"POST", testkit.Steps{testkit.Reply(204, "")}, 1, "204 "},
	} {
		testkit.OverBothVersions(t, name, func(t *testing.T, serve func(http.Handler) testkit.Site) {
			server := &testkit.InTurn{Steps: r.steps}
			s := serve(testkit.Marked(server.ServeHTTP))
			got, err := testkit.Fetch(testkit.Through(t, s.Pool, sursa.WithBaseURL(s.URL), testkit.QuickRetries()), testkit.Request(t.Context(), r.method, s.URL+"/v1/x", "in", "Accept-Encoding", "gzip"))
			if err != nil {
				got = failed
				expect.Equal(t, "outcome", expect.As[*sursa.CallError](t, err).Outcome, testkit.Unknown)
			}
			expect.Equal(t, "result", got, r.want)
			expect.Equal(t, "requests", server.Requests(), r.requests)
		})
	}
}

func TestTransportRetriesJSONThatEndsEarlyWithItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Marked(testkit.Reply(200, `{"id":`, "Content-Type", "application/json", "Transfer-Encoding", "identity")), testkit.Created)
		got, err := testkit.Fetch(testkit.Through(t, s.Transport), testkit.Request(t.Context(), "POST", testkit.Things, ""))
		expect.NoError(t, err)
		expect.Equal(t, "result", got, "201 "+testkit.CardJSON)
	})
}

func TestTransportFailsWhenTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(2*time.Second, cancel)
		_, err := testkit.Fetch(testkit.Through(t, testkit.NewScript(t, testkit.Failure(503)).Transport), testkit.Request(ctx, "POST", testkit.Things, ""))
		expect.Is(t, err, context.Canceled, sursa.ErrServer)
	})
}

func TestTransportKeys(t *testing.T) {
	p := sursa.DefaultProtocol()
	p.FormatKey, p.Keyed = strconv.Quote, func(method, path string) bool { return method+path != "POST/v1/a%2Fb" }
	for name, r := range map[string]struct {
		method, path string
		header       []string
		want         string
	}{
		"its own":              {"POST", "/v1/x", []string{"Idempotency-Key", "k"}, `["k"]`},
		"its own, misspelled":  {"PATCH", "/v1/x", []string{"idempotency-key", "k"}, `["k"]`},
		"on an unkeyed route":  {"POST", "/v1/a%2Fb?q=1", []string{"Idempotency-Key", "k"}, `[k]`},
		"on an unkeyed method": {"PUT", "/v1/x", []string{"Idempotency-Key", "k"}, `[k]`},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Failure(429), testkit.Created)
			req := testkit.Request(t.Context(), r.method, testkit.BaseURL+r.path, "in", r.header...)
			req.Host = "virtual.test"
			before := fmt.Sprint(req)
			expect.NoError(t, testkit.ErrOf(testkit.Fetch(testkit.Above(t, p, s.Transport), req)))
			expect.Equal(t, "the caller's request", fmt.Sprint(req), before)
			expect.Equal(t, "requests", len(s.Requests()), 2)
			for _, seen := range s.Requests() {
				expect.Equal(t, "request", fmt.Sprint(seen.Host, seen.RequestURI, seen.Header["Idempotency-Key"], seen.Payload), "virtual.test"+r.path+r.want+"in")
			}
		})
	}
	testkit.Bubble(t, "a random one outlasts a followed 307", func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(503), testkit.Reply(307, "", "Location", "/v1/moved"), testkit.Failure(429), testkit.Created)
		client := testkit.Through(t, s.Transport)
		client.Timeout = time.Hour // which wraps the response's body
		expect.NoError(t, testkit.ErrOf(testkit.Fetch(client, testkit.Request(t.Context(), "POST", testkit.Things, "in"))))
		expect.Equal(t, "length", len(s.Requests()[0].Key()), 36)
		expect.Equal(t, "last request", s.Requests()[3].URL.Path+s.Requests()[3].Key(), "/v1/moved"+s.Requests()[0].Key())
	})
}

func TestTransportPassesOtherRequestsThrough(t *testing.T) {
	for _, req := range []*http.Request{
		testkit.Request(t.Context(), "POST", "http://other.test/v1/x", ""), testkit.Request(t.Context(), "POST", "https://api.test/v1/x", ""),
		testkit.Request(t.Context(), "POST", testkit.BaseURL+":81/v1/x", ""), testkit.Request(t.Context(), "POST", testkit.BaseURL+"/v10/x", ""),
		testkit.Request(t.Context(), "GET", testkit.Things, "", "Upgrade", "websocket"),
	} {
		var seen []*http.Request
		got, err := testkit.Fetch(testkit.Through(t, testkit.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			seen = append(seen, r)
			return &http.Response{StatusCode: 503, Body: http.NoBody}, nil
		})), req)
		expect.NoError(t, err)
		expect.Equal(t, req.URL.String(), fmt.Sprint(got, len(seen), seen[0] == req), "503 1 true")
	}
	s := testkit.NewScript(t, testkit.Created)
	expect.NoError(t, testkit.ErrOf(testkit.Fetch(testkit.Through(t, s.Transport), testkit.Request(t.Context(), "POST", "http://API.test:80/v1/x", ""))))
	expect.Equal(t, "length of the key at another spelling of the address", len(s.Requests()[0].Key()), 36)
}

// source counts how often it is closed.
type source struct {
	io.Reader
	closed *atomic.Int32
}

func (s source) Close() error { s.closed.Add(1); return nil }

// zeros never ends.
type zeros struct{}

func (zeros) Read(p []byte) (int, error)            { clear(p); return len(p), nil }
func (zeros) ReadAt(p []byte, _ int64) (int, error) { clear(p); return len(p), nil }

func TestTransportBodies(t *testing.T) {
	for name, r := range map[string]struct {
		body    io.Reader
		length  int64
		getBody bool
		header  []string
		want    string // part of the error
	}{
		"of unknown length":      {io.LimitReader(zeros{}, 2<<20), 0, false, nil, ""},
		"large, with GetBody":    {io.LimitReader(zeros{}, 2<<20), 2 << 20, true, nil, ""},
		"unreadable":             {iotest.ErrReader(io.ErrNoProgress), 0, false, nil, io.ErrNoProgress.Error()},
		"shorter than declared":  {strings.NewReader("a"), 2, false, nil, "ContentLength is 2"},
		"under a key that's bad": {strings.NewReader("a"), 1, false, []string{"Idempotency-Key", "ключ"}, "printable ASCII"},
		"with a bad header":      {strings.NewReader("a"), 1, false, []string{"X-A", "a\nb"}, "control character"},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Failure(503), testkit.Created)
			var closed atomic.Int32
			req := testkit.Request(t.Context(), "POST", testkit.Things, "", r.header...)
			req.Body, req.ContentLength, req.GetBody = source{r.body, &closed}, r.length, nil
			if r.getBody {
				req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.LimitReader(zeros{}, r.length)), nil }
			}
			_, err := testkit.Fetch(testkit.Through(t, s.Transport), req)
			expect.Equal(t, "closes", closed.Load(), 1)
			if r.want == "" {
				expect.NoError(t, err)
				expect.Equal(t, "bytes of the retry", len(s.Requests()[1].Payload), 2<<20)
				return
			}
			expect.Is(t, err, sursa.ErrInvalidArgument)
			expect.Says(t, err, r.want)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
			expect.Equal(t, "requests", len(s.Requests()), 0)
		})
	}
	for name, length := range map[string]int64{"too large": 0, "declared too large": 40 << 20} {
		testkit.Bubble(t, name+", with a receipt", func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Created)
			var closed atomic.Int32
			err := sursa.Track(t.Context(), func(ctx context.Context) error {
				req := testkit.Request(ctx, "POST", testkit.Things, "")
				req.Body, req.ContentLength, req.GetBody = source{io.LimitReader(zeros{}, 40<<20), &closed}, length, nil
				return testkit.ErrOf(testkit.Fetch(testkit.Through(t, s.Transport), req))
			}, testkit.NewKey("k"))
			expect.Is(t, err, sursa.ErrInvalidArgument)
			expect.Says(t, err, "GetBody")
			expect.Equal(t, "outcome, requests and closes", fmt.Sprint(sursa.OutcomeOf(err), len(s.Requests()), closed.Load()), "not applied 0 1")
		})
	}
	testkit.Bubble(t, "whose GetBody stops working", func(t *testing.T) {
		s, req := testkit.NewScript(t, testkit.Failure(503)), testkit.Request(t.Context(), "POST", testkit.Things, strings.Repeat("x", 2<<20))
		get := req.GetBody
		req.GetBody = func() (io.ReadCloser, error) {
			if len(s.Requests()) > 0 {
				return nil, io.ErrClosedPipe
			}
			return get()
		}
		err := sursa.Track(t.Context(), func(ctx context.Context) error {
			return testkit.ErrOf(testkit.Fetch(testkit.Through(t, s.Transport), req.WithContext(ctx)))
		})
		expect.Is(t, err, io.ErrClosedPipe, sursa.ErrServer)
		expect.Equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), len(s.Requests())), "unknown false 1")
	})
}

func TestTransportHandsOtherRepliesOver(t *testing.T) {
	for name, r := range map[string]struct {
		method, label string
		wait          time.Duration
	}{
		"a download":       {"GET", "application/zip", 0},
		"a write's events": {"POST", "text/event-stream", 0},
		"a write's NDJSON": {"POST", "application/x-ndjson", 100 * time.Millisecond},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s, start, ended := testkit.NewScript(t, testkit.Marked(testkit.Slowly(r.label, "a", "b"))), time.Now(), 0
			hook := sursa.WithCallHook(func(ctx context.Context, _ sursa.Call) (context.Context, func(*sursa.Response, error)) {
				ctx, cancel := context.WithCancel(ctx)
				return ctx, func(*sursa.Response, error) { ended++; cancel() }
			})
			resp, err := testkit.Through(t, s.Transport, hook).Do(testkit.Request(t.Context(), r.method, testkit.Things, ""))
			expect.NoError(t, err)
			expect.Equal(t, "time to the response", time.Since(start), r.wait)
			body, err := io.ReadAll(resp.Body)
			expect.NoError(t, err)
			expect.NoError(t, resp.Body.Close())
			expect.Equal(t, "body, requests and ends", fmt.Sprint(string(body), len(s.Requests()), ended), "ab1 1")
		})
	}
	testkit.Bubble(t, "large JSON", func(t *testing.T) {
		large := strings.Repeat("1", 3<<20)
		got, err := testkit.Fetch(testkit.Through(t, testkit.NewScript(t, testkit.Marked(testkit.Typed("application/json", 200, large))).Transport), testkit.Request(t.Context(), "POST", testkit.Things, ""))
		expect.NoError(t, err)
		expect.Equal(t, "length", len(got), len("200 "+large))
	})
	testkit.Bubble(t, "a page that is late and mislabelled", func(t *testing.T) {
		client := testkit.Through(t, testkit.NewScript(t, testkit.Marked(testkit.Slowly("text/plain", "<html>Sign in</html>"))).Transport)
		err := sursa.Track(t.Context(), testkit.Posting(client, testkit.Things, ""))
		expect.Is(t, err, sursa.ErrUnexpectedResponse)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
	})
}

func download(t testing.TB, size int64) (allocatedBytes int) {
	client := testkit.Through(t, testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) {
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: 200, Header: header, ContentLength: -1, Body: io.NopCloser(io.LimitReader(zeros{}, size))}, nil
	}))
	return testkit.Allocated(func() {
		resp, err := client.Do(testkit.Request(t.Context(), "GET", testkit.Things, ""))
		expect.NoError(t, err)
		defer resp.Body.Close()
		n, err := io.Copy(io.Discard, resp.Body)
		expect.NoError(t, err)
		expect.Equal(t, "bytes", n, size)
	})
}

func TestDownloadOfAGibibyteTakesConstantMemory(t *testing.T) {
	testkit.AtMost(t, "bytes allocated", download(t, 1<<30), 8<<20)
}

func TestTransportCredentials(t *testing.T) {
	p := sursa.DefaultProtocol()
	p.Authorize = func(h http.Header, key string) { h.Set("X-Token", "Key "+key) }
	testkit.Bubble(t, "are redacted, and give a Client's key scope", func(t *testing.T) {
		var logged bytes.Buffer
		s := testkit.NewScript(t, testkit.Reply(503, `{"detail":"`+testkit.APIKey+` and another-secret"}`))
		client := testkit.Above(t, p, s.Transport, testkit.DebugLogger(&logged))
		scopeOf := func(header ...string) string {
			err := sursa.Track(t.Context(), func(ctx context.Context) error {
				got, err := testkit.Fetch(client, testkit.Request(ctx, "POST", testkit.Things, "", header...))
				return fmt.Errorf("%s: %w", got, err)
			})
			expect.Omits(t, err.Error()+logged.String(), testkit.APIKey)
			return receiptOf(t, err).KeyScope
		}
		expect.Equal(t, "scope", scopeOf("Authorization", "", "x-token", "Key "+testkit.APIKey), testkit.NewClient(t, nil).KeyScope())
		logged.Reset()
		// Users store this in receipts. Never change it.
		expect.Equal(t, "scope of two headers", scopeOf("X-Token", "Key another-secret"),
			sursa.DeriveIdempotencyKey("key-scope", testkit.BaseURL, "Authorization", "Bearer "+testkit.APIKey, "X-Token", "Key another-secret"))
		expect.Omits(t, logged.String(), "another-secret")
	})
	testkit.Bubble(t, "have their own pacing", func(t *testing.T) {
		client, start := testkit.Through(t, testkit.NewScript(t, testkit.Limited("60"), testkit.Created).Transport), time.Now()
		expect.NoError(t, testkit.ErrOf(testkit.Fetch(client, testkit.Request(testkit.Within(t, time.Second), "POST", testkit.Things, ""))))
		expect.NoError(t, testkit.ErrOf(testkit.Fetch(client, testkit.Request(t.Context(), "POST", testkit.Things, "", "Authorization", "Bearer other"))))
		expect.Equal(t, "time for another", time.Since(start), 0)
		expect.NoError(t, testkit.ErrOf(testkit.Fetch(client, testkit.Request(t.Context(), "POST", testkit.Things, ""))))
		expect.Equal(t, "time for the same", time.Since(start), time.Minute)
	})
}

func TestNewTransportRefuses(t *testing.T) {
	t.Setenv("SURSA_API_KEY", "from-the-environment")
	for want, opt := range map[string]sursa.ClientOption{
		"WithAPIKey": sursa.WithAPIKey("k"), "WithProtocol": sursa.WithProtocol(sursa.Protocol{}), "carries the API key": sursa.WithHeader("Authorization", "k"),
	} {
		_, err := sursa.NewTransport(sursa.DefaultProtocol(), opt)
		expect.Is(t, err, sursa.ErrInvalidArgument)
		expect.Says(t, err, want)
	}
	expect.Is(t, testkit.ErrOf(testkit.Fetch(&http.Client{Transport: new(sursa.Transport)}, testkit.Request(t.Context(), "GET", testkit.Things, ""))), sursa.ErrInvalidArgument)

	s, req := testkit.NewScript(t, testkit.Created), testkit.Request(t.Context(), "GET", testkit.Things, "")
	req.Header.Del("Authorization")
	expect.NoError(t, testkit.ErrOf(testkit.Fetch(testkit.Through(t, s.Transport), req)))
	expect.Equal(t, "Authorization", s.Requests()[0].Header.Get("Authorization"), "")
}

func TestTransportIsSafeForConcurrentUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.SetFaultRate(0.3, 1)
		client := testkit.Through(t, server.HTTPClient().Transport, testkit.MaxAttempts(20))
		expect.Equal(t, "failures", len(testkit.InParallel(200, 20, func(i int) error {
			return testkit.ErrOf(testkit.Fetch(client, testkit.Request(t.Context(), "POST", testkit.BaseURL+"/v1/cards/text", `{"title":"T"}`, "Authorization", fmt.Sprint("Bearer ", i%3))))
		})), 0)
		expect.Equal(t, "cards", len(server.Cards()), 200)
	})
}

func TestProtocolIsACopy(t *testing.T) {
	client := testkit.NewClient(t, nil)
	client.Protocol().KeyMethods[0] = "PUT"
	expect.Equal(t, "protocol", fmt.Sprint(client.Protocol().KeyMethods, client.Protocol().KeyLifetime), "[POST PATCH] 24h0m0s")
}

func TestRouteThatIsNotKeyedGetsNoKeyAndNoRetry(t *testing.T) {
	s := testkit.NewScript(t, testkit.Drop)
	err := testkit.Creates()(t, testkit.NewClient(t, s.Transport, sursa.WithProtocol(testkit.Unkeyed())))
	expect.Equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), len(s.Requests()), s.Requests()[0].Key()), "unknown false 1")
}
