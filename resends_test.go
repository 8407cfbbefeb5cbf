package sursa_test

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

func (w write) send(t *testing.T, s site, opts ...sursa.ClientOption) (resp sursa.Response, err error) {
	keyMethod := w.method
	if !w.keyed {
		keyMethod = map[bool]string{true: "POST", false: "PUT"}[w.method == "PUT"]
	}
	client := s.client(t, append(opts, sursa.WithProtocol(sursa.Protocol{KeyMethods: []string{keyMethod}}))...)
	err = client.Do(t.Context(), w.method, "/things", w.body, nil, sursa.WithResponseInto(&resp))
	return resp, err
}

func atMost(t testing.TB, what string, got, limit int) {
	t.Helper()
	if got > limit {
		t.Errorf("%s = %d, want at most %d", what, got, limit)
	}
}

func TestResendsOverHTTP1AreBounded(t *testing.T) {
	for _, w := range everyWrite() {
		t.Run(w.String(), func(t *testing.T) {
			server := &inTurn{steps: steps{drop}}
			// net/http resends a request that has this header, whatever the protocol makes of it.
			_, err := w.send(t, deadPool(t, 8, server, server), maxAttempts(1), sursa.WithHeader("X-Idempotency-Key", "k"))
			atMost(t, "requests", server.requests(), w.limit)
			equal(t, "outcome", sursa.OutcomeOf(err), unknown)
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
				_, err := w.send(t, s, maxAttempts(3-w.limit))
				expect.Between(t, "requests", int(requests.Load()), 1, w.limit)
				equal(t, "outcome", sursa.OutcomeOf(err), unknown)
			})
		}
	}
}

func TestRefusedStreamIsNoProof(t *testing.T) {
	for _, w := range everyWrite() {
		t.Run(w.String(), func(t *testing.T) {
			s, requests := rawHTTP2(t, refusedStream, status("400"))
			_, err := w.send(t, s)
			equal(t, "outcome", sursa.OutcomeOf(err), unknown)
			equal(t, "requests", int(requests.Load()), w.limit)
		})
	}
}

func TestWriteThatTheServerDeclinedUnreadIsSentAgain(t *testing.T) {
	for _, w := range everyWrite() {
		t.Run(w.String()+" meets GOAWAY", func(t *testing.T) {
			s, requests := rawHTTP2(t, goAway, status("204"))
			_, err := w.send(t, s)
			if w.limit == 1 && w.body == nil { // net/http gives no way to tell this from a REFUSED_STREAM
				equal(t, "outcome", sursa.OutcomeOf(err), unknown)
				equal(t, "requests", requests.Load(), 1)
			} else {
				noError(t, err)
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
				s := deadPool(t, 8, &inTurn{steps: steps{drop}}, http.HandlerFunc(created))
				via := &http.Client{Transport: s.pool}
				if wrapped {
					via.Transport = roundTripFunc(s.pool.RoundTrip)
				}
				resp, err := w.send(t, s, sursa.WithHTTPClient(via))
				noError(t, err)
				atMost(t, "attempts", resp.Attempts, 2)
			})
		}
	}
}

// The transport here has no pings, so only the SDK can find that the connection is dead.
func TestSilentPoolCostsOneAttempt(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		bubble(t, fmt.Sprint("HTTP2 ", http2), func(t *testing.T) {
			via, forget := forgetful(t)
			via.HTTP2, via.Protocols = nil, new(http.Protocols)
			via.Protocols.SetUnencryptedHTTP2(http2)
			via.Protocols.SetHTTP1(!http2)
			client := newClient(t, via, sursa.WithAttemptTimeout(time.Second))
			inParallel(20, 20, func(int) error { return errOf(client.Cards.Get(t.Context(), "a")) })
			time.Sleep(time.Second)

			forget()
			var resp sursa.Response
			noError(t, errOf(client.Cards.CreateText(t.Context(), refunds(), sursa.WithResponseInto(&resp))))
			equal(t, "attempts", resp.Attempts, 2)
		})
	}
}

func TestTokenFetchBelowIsNotTakenForASend(t *testing.T) {
	for _, w := range everyWrite() {
		overBothVersions(t, w.String(), func(t *testing.T, serve func(http.Handler) site) {
			server := &inTurn{steps: steps{failure(400)}}
			s, tokens := serve(server), serve(reply(200, "token"))
			_, err := w.send(t, s, sursa.WithHTTPClient(&http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
				fetch, err := http.NewRequestWithContext(r.Context(), "POST", tokens.url, strings.NewReader("grant"))
				noError(t, err)
				resp, err := s.pool.RoundTrip(fetch)
				noError(t, err)
				_, _ = io.Copy(io.Discard, resp.Body)
				noError(t, resp.Body.Close())
				return s.pool.RoundTrip(r)
			})}))
			is(t, err, sursa.ErrBadRequest)
			equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
			equal(t, "requests", server.requests(), 1)
		})
	}
}

func TestSetUpFaultIsNotRetried(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(created))
	defer server.Close()
	pool := sursa.NewPooledTransport()
	pool.Proxy = nil
	for address, want := range map[string]string{
		strings.Replace(server.URL, "http:", "https:", 1): http.ErrSchemeMismatch.Error(),
		"http://127.0.0.1:99999":                          "invalid port",
	} {
		_, err := site{address, pool}.client(t).Cards.CreateText(t.Context(), refunds())
		says(t, err, want)
		if strings.HasPrefix(address, "https") {
			is(t, err, http.ErrSchemeMismatch)
		}
		equal(t, "attempts", as[*sursa.CallError](t, err).Attempts, 1)
		equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
		equal(t, "retryable", sursa.IsRetryable(err), false)
	}
}
