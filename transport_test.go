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
	"github.com/sursa-go/sursa/sursatest"
)

const things = baseURL + "/v1/things"

// above returns an HTTP client whose Transport follows p at baseURL.
func above(t testing.TB, p sursa.Protocol, via http.RoundTripper, opts ...sursa.ClientOption) *http.Client {
	t.Helper()
	transport, err := sursa.NewTransport(p, append([]sursa.ClientOption{sursa.WithBaseURL(baseURL), sursa.WithHTTPClient(&http.Client{Transport: via})}, opts...)...)
	noError(t, err)
	return &http.Client{Transport: transport}
}

func through(t testing.TB, via http.RoundTripper, opts ...sursa.ClientOption) *http.Client {
	return above(t, sursa.DefaultProtocol(), via, opts...)
}

// unkeyed is Sursa's protocol with no route that takes a key.
func unkeyed() sursa.Protocol {
	p := sursa.DefaultProtocol()
	p.Keyed = func(string, string) bool { return false }
	return p
}

// request has the API key. The header is a list of names and values.
func request(ctx context.Context, method, url, body string, header ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	check(err)
	req.Header.Set("Authorization", "Bearer "+apiKey)
	for i := 0; i+1 < len(header); i += 2 {
		req.Header[header[i]] = []string{header[i+1]}
	}
	return req
}

// fetch returns the status and the body, as "201 text".
func fetch(client *http.Client, req *http.Request) (string, error) {
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(body)), err
}

func typed(label string, status int, body string) http.HandlerFunc {
	return reply(status, body, "Content-Type", label)
}

func zipped(status int, label, body string) http.HandlerFunc {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = io.WriteString(w, body)
	_ = w.Close()
	return reply(status, buf.String(), "Content-Type", label, "Content-Encoding", "gzip")
}

func TestTransportReturnsTheLastReplyUnlessItWouldMislead(t *testing.T) {
	const page, failed = "<html>Sign in</html>", "an error"
	ok, refusal := typed("application/json", 201, "{}"), envelope("some.code")
	cut := func(label string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", label)
			partly(200, drop)(w, r)
		}
	}
	for name, r := range map[string]struct {
		method   string
		steps    steps
		requests int
		want     string
	}{
		"a lost reply":              {"POST", steps{failure(502), ok}, 2, "201 {}"},
		"cut JSON":                  {"POST", steps{cut("application/vnd.api+json"), ok}, 2, "201 {}"},
		"cut XML":                   {"GET", steps{cut("text/xml; charset=utf-8"), ok}, 2, "201 {}"},
		"a cut error":               {"POST", steps{partly(429, drop), ok}, 2, "201 {}"},
		"a refusal":                 {"POST", steps{reply(401, apiKey)}, 1, "401 " + apiKey},
		"503 each time":             {"POST", steps{failure(503)}, 5, "503 " + refusal},
		"a 503, and then no reply":  {"PUT", steps{failure(503), partly(503, drop)}, 5, failed},
		"a 303":                     {"POST", steps{reply(303, "see")}, 1, "303 see"},
		"a 401 after a 502":         {"POST", steps{failure(502), failure(401)}, 2, failed},
		"a 429 after a 502":         {"POST", steps{failure(502), failure(429)}, 5, failed},
		"a replayed 400":            {"POST", steps{failure(502), failure(400, "Idempotency-Replayed", "true")}, 2, "400 " + refusal},
		"a read's 401 after a 502":  {"GET", steps{failure(502), failure(401)}, 2, "401 " + refusal},
		"a delete that worked":      {"DELETE", steps{failure(502), failure(404)}, 2, "404 " + refusal},
		"a page":                    {"POST", steps{typed("text/html", 200, page)}, 5, failed},
		"a page labelled JSON":      {"POST", steps{typed("application/json", 200, page), ok}, 2, "201 {}"},
		"a page labelled as bytes":  {"DELETE", steps{typed("application/octet-stream", 200, "\n"+page), ok}, 2, "201 {}"},
		"a page labelled a stream":  {"POST", steps{typed("text/event-stream", 200, page), ok}, 2, "201 {}"},
		"a compressed page":         {"POST", steps{zipped(200, "text/html", page), ok}, 2, "201 {}"},
		"a compressed error's code": {"POST", steps{zipped(409, "application/json", envelope(sursa.CodeIdempotencyInProgress)), ok}, 2, "201 {}"},
		"a page that was read":      {"GET", steps{typed("text/html", 200, page)}, 1, "200 " + page},
		"ok labelled as HTML":       {"POST", steps{typed("text/html", 200, "ok")}, 1, "200 ok"},
		"no content":                {"POST", steps{reply(204, "")}, 1, "204 "},
	} {
		overBothVersions(t, name, func(t *testing.T, serve func(http.Handler) site) {
			server := &inTurn{steps: r.steps}
			s := serve(server)
			got, err := fetch(through(t, s.pool, sursa.WithBaseURL(s.url), quickRetries()), request(t.Context(), r.method, s.url+"/v1/x", "in", "Accept-Encoding", "gzip"))
			if err != nil {
				got = failed
				equal(t, "outcome", as[*sursa.CallError](t, err).Outcome, unknown)
			}
			equal(t, "result", got, r.want)
			equal(t, "requests", server.requests(), r.requests)
		})
	}
}

func TestTransportRetriesJSONThatEndsEarlyWithItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, reply(200, `{"id":`, "Content-Type", "application/json", "Transfer-Encoding", "identity"), created)
		got, err := fetch(through(t, s.transport), request(t.Context(), "POST", things, ""))
		noError(t, err)
		equal(t, "result", got, "201 "+cardJSON)
	})
}

func TestTransportFailsWhenTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(2*second, cancel)
		_, err := fetch(through(t, newScript(t, failure(503)).transport), request(ctx, "POST", things, ""))
		is(t, err, context.Canceled, sursa.ErrServer)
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
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, failure(429), created)
			req := request(t.Context(), r.method, baseURL+r.path, "in", r.header...)
			req.Host = "virtual.test"
			before := fmt.Sprint(req)
			noError(t, errOf(fetch(above(t, p, s.transport), req)))
			equal(t, "the caller's request", fmt.Sprint(req), before)
			equal(t, "requests", len(s.requests()), 2)
			for _, seen := range s.requests() {
				equal(t, "request", fmt.Sprint(seen.Host, seen.RequestURI, seen.Header["Idempotency-Key"], seen.body), "virtual.test"+r.path+r.want+"in")
			}
		})
	}
	bubble(t, "a random one outlasts a followed 307", func(t *testing.T) {
		s := newScript(t, failure(503), reply(307, "", "Location", "/v1/moved"), failure(429), created)
		client := through(t, s.transport)
		client.Timeout = time.Hour // which wraps the response's body
		noError(t, errOf(fetch(client, request(t.Context(), "POST", things, "in"))))
		equal(t, "length", len(s.requests()[0].key()), 36)
		equal(t, "last request", s.requests()[3].URL.Path+s.requests()[3].key(), "/v1/moved"+s.requests()[0].key())
	})
}

func TestTransportPassesOtherRequestsThrough(t *testing.T) {
	for _, req := range []*http.Request{
		request(t.Context(), "POST", "http://other.test/v1/x", ""), request(t.Context(), "POST", "https://api.test/v1/x", ""),
		request(t.Context(), "POST", baseURL+":81/v1/x", ""), request(t.Context(), "POST", baseURL+"/v10/x", ""),
		request(t.Context(), "GET", things, "", "Upgrade", "websocket"),
	} {
		var seen []*http.Request
		got, err := fetch(through(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
			seen = append(seen, r)
			return &http.Response{StatusCode: 503, Body: http.NoBody}, nil
		})), req)
		noError(t, err)
		equal(t, req.URL.String(), fmt.Sprint(got, len(seen), seen[0] == req), "503 1 true")
	}
	s := newScript(t, created)
	noError(t, errOf(fetch(through(t, s.transport), request(t.Context(), "POST", "http://API.test:80/v1/x", ""))))
	equal(t, "length of the key at another spelling of the address", len(s.requests()[0].key()), 36)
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
	const limit = 32 << 20
	for name, r := range map[string]struct {
		body    io.Reader
		length  int64
		getBody bool
		header  []string
		want    string // part of the error
	}{
		"of unknown length":      {io.LimitReader(zeros{}, 2<<20), 0, false, nil, ""},
		"large, with GetBody":    {io.LimitReader(zeros{}, 2<<20), 2 << 20, true, nil, ""},
		"endless":                {zeros{}, 0, false, nil, "set the request's GetBody"},
		"declared too large":     {iotest.ErrReader(io.ErrNoProgress), limit + 1, false, nil, "over 32 MiB"},
		"unreadable":             {iotest.ErrReader(io.ErrNoProgress), 0, false, nil, io.ErrNoProgress.Error()},
		"shorter than declared":  {strings.NewReader("a"), 2, false, nil, "ContentLength is 2"},
		"under a key that's bad": {strings.NewReader("a"), 1, false, []string{"Idempotency-Key", "ключ"}, "printable ASCII"},
		"with a bad header":      {strings.NewReader("a"), 1, false, []string{"X-A", "a\nb"}, "control character"},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, failure(503), created)
			var closed atomic.Int32
			req := request(t.Context(), "POST", things, "", r.header...)
			req.Body, req.ContentLength, req.GetBody = source{r.body, &closed}, r.length, nil
			if r.getBody {
				req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.LimitReader(zeros{}, r.length)), nil }
			}
			_, err := fetch(through(t, s.transport), req)
			equal(t, "closes", closed.Load(), 1)
			if r.want == "" {
				noError(t, err)
				equal(t, "bytes of the retry", len(s.requests()[1].body), 2<<20)
				return
			}
			is(t, err, sursa.ErrInvalidArgument)
			says(t, err, r.want)
			equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
			equal(t, "requests", len(s.requests()), 0)
		})
	}
	bubble(t, "whose GetBody stops working", func(t *testing.T) {
		s, req := newScript(t, failure(503)), request(t.Context(), "POST", things, strings.Repeat("x", 2<<20))
		get := req.GetBody
		req.GetBody = func() (io.ReadCloser, error) {
			if len(s.requests()) > 0 {
				return nil, io.ErrClosedPipe
			}
			return get()
		}
		err := sursa.Track(t.Context(), func(ctx context.Context) error { return errOf(fetch(through(t, s.transport), req.WithContext(ctx))) })
		is(t, err, io.ErrClosedPipe, sursa.ErrServer)
		equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), len(s.requests())), "unknown false 1")
	})
}

// slowly sends the headers at once, and each piece after an hour.
func slowly(label string, pieces ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", label)
		for _, piece := range pieces {
			_ = http.NewResponseController(w).Flush()
			select {
			case <-time.After(time.Hour):
				_, _ = io.WriteString(w, piece)
			case <-r.Context().Done():
			}
		}
	}
}

func TestTransportHandsOtherRepliesOver(t *testing.T) {
	for name, r := range map[string]struct {
		method, label string
		wait          time.Duration
	}{
		"a download":       {"GET", "application/zip", 0},
		"a write's events": {"POST", "text/event-stream", 0},
		"a write's NDJSON": {"POST", "application/x-ndjson", 100 * ms},
	} {
		bubble(t, name, func(t *testing.T) {
			s, start, ended := newScript(t, slowly(r.label, "a", "b")), time.Now(), 0
			hook := sursa.WithCallHook(func(ctx context.Context, _ sursa.Call) (context.Context, func(*sursa.Response, error)) {
				ctx, cancel := context.WithCancel(ctx)
				return ctx, func(*sursa.Response, error) { ended++; cancel() }
			})
			resp, err := through(t, s.transport, hook).Do(request(t.Context(), r.method, things, ""))
			noError(t, err)
			equal(t, "time to the response", time.Since(start), r.wait)
			body, err := io.ReadAll(resp.Body)
			noError(t, err)
			noError(t, resp.Body.Close())
			equal(t, "body, requests and ends", fmt.Sprint(string(body), len(s.requests()), ended), "ab1 1")
		})
	}
	bubble(t, "large JSON", func(t *testing.T) {
		large := strings.Repeat("1", 3<<20)
		got, err := fetch(through(t, newScript(t, typed("application/json", 200, large)).transport), request(t.Context(), "POST", things, ""))
		noError(t, err)
		equal(t, "length", len(got), len("200 "+large))
	})
	bubble(t, "a page that is late and mislabelled", func(t *testing.T) {
		client := through(t, newScript(t, slowly("text/plain", "<html>Sign in</html>")).transport)
		err := sursa.Track(t.Context(), posting(client, things, ""))
		is(t, err, sursa.ErrUnexpectedResponse)
		equal(t, "outcome", sursa.OutcomeOf(err), unknown)
	})
}

func download(t testing.TB, size int64) (allocatedBytes int) {
	client := through(t, roundTripFunc(func(*http.Request) (*http.Response, error) {
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: 200, Header: header, ContentLength: -1, Body: io.NopCloser(io.LimitReader(zeros{}, size))}, nil
	}))
	return allocated(func() {
		resp, err := client.Do(request(t.Context(), "GET", things, ""))
		noError(t, err)
		defer resp.Body.Close()
		n, err := io.Copy(io.Discard, resp.Body)
		noError(t, err)
		equal(t, "bytes", n, size)
	})
}

func TestDownloadOfAGibibyteTakesConstantMemory(t *testing.T) {
	atMost(t, "bytes allocated", download(t, 1<<30), 8<<20)
}

func TestTransportCredentials(t *testing.T) {
	p := sursa.DefaultProtocol()
	p.Authorize = func(h http.Header, key string) { h.Set("X-Token", "Key "+key) }
	bubble(t, "are redacted, and give a Client's key scope", func(t *testing.T) {
		var logged bytes.Buffer
		s := newScript(t, reply(503, `{"detail":"`+apiKey+` and another-secret"}`))
		client := above(t, p, s.transport, debugLogger(&logged))
		scopeOf := func(header ...string) string {
			err := sursa.Track(t.Context(), func(ctx context.Context) error {
				got, err := fetch(client, request(ctx, "POST", things, "", header...))
				return fmt.Errorf("%s: %w", got, err)
			})
			omits(t, err.Error()+logged.String(), apiKey)
			return receiptOf(t, err).KeyScope
		}
		equal(t, "scope", scopeOf("Authorization", "", "x-token", "Key "+apiKey), newClient(t, nil).KeyScope())
		logged.Reset()
		// Users store this in receipts. Never change it.
		equal(t, "scope of two headers", scopeOf("X-Token", "Key another-secret"),
			sursa.DeriveIdempotencyKey("key-scope", baseURL, "Authorization", "Bearer "+apiKey, "X-Token", "Key another-secret"))
		omits(t, logged.String(), "another-secret")
	})
	bubble(t, "have their own pacing", func(t *testing.T) {
		client, start := through(t, newScript(t, limited("60"), created).transport), time.Now()
		noError(t, errOf(fetch(client, request(within(t, second), "POST", things, ""))))
		noError(t, errOf(fetch(client, request(t.Context(), "POST", things, "", "Authorization", "Bearer other"))))
		equal(t, "time for another", time.Since(start), 0)
		noError(t, errOf(fetch(client, request(t.Context(), "POST", things, ""))))
		equal(t, "time for the same", time.Since(start), time.Minute)
	})
}

func TestNewTransportRefuses(t *testing.T) {
	t.Setenv("SURSA_API_KEY", "from-the-environment")
	for want, opt := range map[string]sursa.ClientOption{
		"WithAPIKey": sursa.WithAPIKey("k"), "WithProtocol": sursa.WithProtocol(sursa.Protocol{}), "carries the API key": sursa.WithHeader("Authorization", "k"),
	} {
		_, err := sursa.NewTransport(sursa.DefaultProtocol(), opt)
		is(t, err, sursa.ErrInvalidArgument)
		says(t, err, want)
	}
	is(t, errOf(fetch(&http.Client{Transport: new(sursa.Transport)}, request(t.Context(), "GET", things, ""))), sursa.ErrInvalidArgument)

	s, req := newScript(t, created), request(t.Context(), "GET", things, "")
	req.Header.Del("Authorization")
	noError(t, errOf(fetch(through(t, s.transport), req)))
	equal(t, "Authorization", s.requests()[0].Header.Get("Authorization"), "")
}

func TestTransportIsSafeForConcurrentUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.SetFaultRate(0.3, 1)
		client := through(t, server.HTTPClient().Transport, maxAttempts(20))
		equal(t, "failures", len(inParallel(200, 20, func(i int) error {
			return errOf(fetch(client, request(t.Context(), "POST", baseURL+"/v1/cards/text", `{"title":"T"}`, "Authorization", fmt.Sprint("Bearer ", i%3))))
		})), 0)
		equal(t, "cards", len(server.Cards()), 200)
	})
}

func TestProtocolIsACopy(t *testing.T) {
	client := newClient(t, nil)
	client.Protocol().KeyMethods[0] = "PUT"
	equal(t, "protocol", fmt.Sprint(client.Protocol().KeyMethods, client.Protocol().KeyLifetime), "[POST PATCH] 24h0m0s")
}

func TestRouteThatIsNotKeyedGetsNoKeyAndNoRetry(t *testing.T) {
	s := newScript(t, drop)
	err := creates(sursa.WithIdempotencyKey("k"))(t, newClient(t, s.transport, sursa.WithProtocol(unkeyed())))
	equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), len(s.requests()), s.requests()[0].key()), "unknown false 1")
}
