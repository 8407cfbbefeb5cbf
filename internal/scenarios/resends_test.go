package scenarios_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// write is one kind of write, and how often one attempt of it may reach the server.
type write struct {
	method string
	body   any
	keyed  bool
	limit  int
}

func (w write) String() string {
	return fmt.Sprintf("%s with body %v and key %t", w.method, w.body, w.keyed)
}

func everyWrite() (all []write) {
	for _, body := range []any{1, nil} {
		all = append(all, write{"POST", body, true, 2}, write{"DELETE", body, true, 2}, write{"PUT", body, false, 2},
			write{"DELETE", body, false, 2}, write{"POST", body, false, 1}, write{"PATCH", body, false, 1})
	}
	return all
}

func (w write) send(t *testing.T, s testkit.Site, opts ...sursa.ClientOption) (resp sursa.Response, err error) {
	keyMethod := w.method
	if !w.keyed {
		keyMethod = map[bool]string{true: "POST", false: "PUT"}[w.method == "PUT"]
	}
	p := sursa.Protocol{KeyMethods: []string{keyMethod}, Repeatable: sursa.DefaultProtocol().Repeatable}
	client := s.Client(t, append(opts, sursa.WithProtocol(p))...)
	err = client.Do(t.Context(), w.method, "/things", w.body, nil, sursa.WithResponseInto(&resp))
	return resp, err
}

func TestResendsOverHTTP1AreBounded(t *testing.T) {
	for _, w := range everyWrite() {
		t.Run(w.String(), func(t *testing.T) {
			server := &testkit.InTurn{Steps: testkit.Steps{testkit.Drop}}
			// net/http resends a request that has this header, whatever the protocol makes of it.
			_, err := w.send(t, deadPool(t, 8, server, server), testkit.MaxAttempts(1), sursa.WithHeader("X-Idempotency-Key", "k"))
			testkit.AtMost(t, "requests", server.Requests(), w.limit)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
		})
	}
}

// net/http resends after REFUSED_STREAM, which HAProxy says even when the write has run.
// Before Go 1.27 it does so after a PROTOCOL_ERROR too.
func TestResendsOverHTTP2AreBounded(t *testing.T) {
	afterHints := func(stream uint32) []byte { return append(status("103")(stream), refusedStream(stream)...) }
	for _, w := range everyWrite() {
		for name, reset := range map[string]frames{"REFUSED_STREAM": refusedStream, "that after a 103": afterHints, "PROTOCOL_ERROR": protocolError} {
			t.Run(w.String()+" meets "+name, func(t *testing.T) {
				t.Parallel() // net/http waits a second before its second resend
				s, requests := rawHTTP2(t, reset, reset, reset, status("204"))
				_, err := w.send(t, s, testkit.MaxAttempts(3-w.limit))
				expect.Between(t, "requests", int(requests.Load()), 1, w.limit)
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
			})
		}
	}
}

func TestRefusedStreamIsNoProof(t *testing.T) {
	for _, w := range everyWrite() {
		t.Run(w.String(), func(t *testing.T) {
			s, requests := rawHTTP2(t, refusedStream, status("401"))
			_, err := w.send(t, s)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
			expect.Equal(t, "requests", int(requests.Load()), w.limit)
		})
	}
}

func TestWriteThatTheServerDeclinedUnreadIsSentAgain(t *testing.T) {
	for _, w := range everyWrite() {
		t.Run(w.String()+" meets GOAWAY", func(t *testing.T) {
			s, requests := rawHTTP2(t, goAway, status("204"))
			_, err := w.send(t, s)
			if w.limit == 1 && w.body == nil { // net/http gives no way to tell this from a REFUSED_STREAM
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
				expect.Equal(t, "requests", requests.Load(), 1)
			} else {
				expect.NoError(t, err)
			}
		})
	}
}

func TestDeadPoolCostsAtMostOneAttempt(t *testing.T) {
	for _, w := range everyWrite() {
		for _, wrapped := range []bool{false, true} {
			if w.limit == 1 {
				continue
			}
			t.Run(fmt.Sprint(w, ", wrapped ", wrapped), func(t *testing.T) {
				s := deadPool(t, 8, &testkit.InTurn{Steps: testkit.Steps{testkit.Drop}}, http.HandlerFunc(testkit.Created))
				via := &http.Client{Transport: s.Pool}
				if wrapped {
					via.Transport = testkit.RoundTripFunc(s.Pool.RoundTrip)
				}
				resp, err := w.send(t, s, sursa.WithHTTPClient(via))
				expect.NoError(t, err)
				testkit.AtMost(t, "attempts", resp.Attempts, 2)
			})
		}
	}
}

// The transport here has no pings, so only the SDK can find that the connection is dead.
func TestSilentPoolCostsOneAttempt(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		testkit.Bubble(t, fmt.Sprint("HTTP2 ", http2), func(t *testing.T) {
			via, forget := forgetful(t)
			via.HTTP2, via.Protocols = nil, new(http.Protocols)
			via.Protocols.SetUnencryptedHTTP2(http2)
			via.Protocols.SetHTTP1(!http2)
			client := testkit.NewClient(t, via, sursa.WithAttemptTimeout(time.Second))
			testkit.InParallel(20, 20, func(int) error { return testkit.ErrOf(client.Cards.Get(t.Context(), "a")) })
			time.Sleep(time.Second)

			forget()
			var resp sursa.Response
			expect.NoError(t, testkit.ErrOf(client.Cards.CreateText(t.Context(), testkit.Refunds(), sursa.WithResponseInto(&resp))))
			expect.Equal(t, "attempts", resp.Attempts, 2)
		})
	}
}

func TestTokenFetchBelowIsNotTakenForASend(t *testing.T) {
	for _, w := range everyWrite() {
		testkit.OverBothVersions(t, w.String(), func(t *testing.T, serve func(http.Handler) testkit.Site) {
			server := &testkit.InTurn{Steps: testkit.Steps{testkit.Failure(401)}}
			s, tokens := serve(server), serve(testkit.Reply(200, "token"))
			_, err := w.send(t, s, sursa.WithHTTPClient(&http.Client{Transport: testkit.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
				fetch, err := http.NewRequestWithContext(r.Context(), "POST", tokens.URL, strings.NewReader("grant"))
				expect.NoError(t, err)
				resp, err := s.Pool.RoundTrip(fetch)
				expect.NoError(t, err)
				_, _ = io.Copy(io.Discard, resp.Body)
				expect.NoError(t, resp.Body.Close())
				return s.Pool.RoundTrip(r)
			})}))
			expect.Is(t, err, sursa.ErrUnauthorized)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
			expect.Equal(t, "requests", server.Requests(), 1)
		})
	}
}

func TestSetUpFaultIsNotRetried(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(testkit.Created))
	defer server.Close()
	pool := sursa.NewPooledTransport()
	pool.Proxy = nil
	for address, want := range map[string]string{
		strings.Replace(server.URL, "http:", "https:", 1): http.ErrSchemeMismatch.Error(),
		"http://127.0.0.1:99999":                          "invalid port",
	} {
		_, err := testkit.Site{URL: address, Pool: pool}.Client(t).Cards.CreateText(t.Context(), testkit.Refunds())
		expect.Says(t, err, want)
		if strings.HasPrefix(address, "https") {
			expect.Is(t, err, http.ErrSchemeMismatch)
		}
		expect.Equal(t, "attempts", expect.As[*sursa.CallError](t, err).Attempts, 1)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
		expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
	}
}
