package scenarios_test

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pipenet"
	"github.com/sursa-go/sursa/internal/testkit"
)

func TestRefusedConnectionIsNotApplied(t *testing.T) {
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }
	for name, r := range map[string]struct {
		via     http.RoundTripper
		outcome sursa.Outcome
	}{
		"net/http shows that nothing was sent": {&http.Transport{DialContext: refuse}, testkit.NotApplied},
		"another transport shows nothing": {testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) {
			return nil, syscall.ECONNREFUSED
		}), testkit.Unknown},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			_, err := testkit.NewClient(t, r.via).Cards.CreateText(t.Context(), testkit.Refunds())
			expect.Is(t, err, syscall.ECONNREFUSED)
			expect.Equal(t, "errno", expect.As[syscall.Errno](t, err), syscall.ECONNREFUSED)
			expect.Equal(t, "attempts", expect.As[*sursa.CallError](t, err).Attempts, 5)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
		})
	}
}

// When a reused connection dies, net/http sends a keyed request again by itself.
func TestHiddenResendMakesTheOutcomeUnknown(t *testing.T) {
	for _, then := range []string{"refused", "401"} {
		testkit.Bubble(t, then, func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Created, testkit.Drop, testkit.Failure(401))
			s.Transport.DisableKeepAlives = false
			dial := s.Transport.DialContext
			s.Transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				if then == "refused" && len(s.Requests()) > 0 {
					return nil, syscall.ECONNREFUSED
				}
				return dial(ctx, network, addr)
			}
			client := testkit.NewClient(t, s.Transport, testkit.MaxAttempts(1))
			_, err := client.Cards.CreateText(t.Context(), testkit.Refunds())
			expect.NoError(t, err)
			synctest.Wait()

			_, err = client.Cards.CreateText(t.Context(), testkit.Refunds())
			expect.Says(t, err, then)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
		})
	}
}

func TestAttemptTimeoutIsTheShorterOfOursAndTheHTTPClients(t *testing.T) {
	for _, r := range []struct{ ours, theirs time.Duration }{{2 * time.Second, 0}, {2 * time.Second, time.Hour}, {time.Hour, 2 * time.Second}} {
		testkit.Bubble(t, fmt.Sprint(r), func(t *testing.T) {
			via, start := &http.Client{Transport: testkit.NewScript(t, testkit.Partly(200, testkit.Stall)).Transport, Timeout: r.theirs}, time.Now()
			client := testkit.NewClient(t, nil, sursa.WithHTTPClient(via), sursa.WithAttemptTimeout(r.ours), testkit.MaxAttempts(1))
			_, err := client.Cards.CreateText(t.Context(), testkit.Refunds())
			expect.Is(t, err, sursa.ErrAttemptTimeout)
			expect.IsNot(t, err, context.DeadlineExceeded, context.Canceled)
			expect.Equal(t, "time taken", time.Since(start), 2*time.Second)
			expect.Equal(t, "their Timeout", via.Timeout, r.theirs)
			expect.Equal(t, "their CheckRedirect is set", via.CheckRedirect != nil, false)
		})
	}
}

func TestTransportsOwnTimeoutIsNotTheCallersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Stall)
		s.Transport.ResponseHeaderTimeout = time.Second
		_, err := testkit.NewClient(t, s.Transport).Cards.CreateText(t.Context(), testkit.Refunds())
		expect.Equal(t, "timeout", expect.As[net.Error](t, err).Timeout(), true)
		expect.IsNot(t, err, context.DeadlineExceeded)
	})
}

func TestRedirectsAreNeverFollowed(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		s := testkit.NewScript(t, testkit.Reply(status, "", "Location", "/elsewhere"), testkit.Reply(200, testkit.CardJSON))
		_, err := testkit.NewClient(t, s.Transport).Cards.CreateText(t.Context(), testkit.Refunds())
		expect.Says(t, err, fmt.Sprint(status), "/elsewhere")
		expect.Equal(t, "requests", len(s.Requests()), 1)
	}
}

func TestCertificateErrorIsFinal(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(testkit.Created))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithAPIKey(testkit.APIKey), sursa.WithBaseURL(server.URL))
	expect.NoError(t, err)

	pinned := server.Client().Transport.(*http.Transport).Clone()
	pinned.TLSClientConfig.VerifyConnection = func(s tls.ConnectionState) error {
		return s.PeerCertificates[0].VerifyHostname("pinned.invalid") // a bare x509.HostnameError
	}
	for name, client := range map[string]*sursa.Client{
		"standard verification": client,
		"the caller's own":      testkit.NewClient(t, pinned, sursa.WithBaseURL(server.URL)),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := client.Cards.CreateText(t.Context(), testkit.Refunds())
			expect.Says(t, expect.As[*tls.CertificateVerificationError](t, err), "certificate")
			expect.Equal(t, "attempts", expect.As[*sursa.CallError](t, err).Attempts, 1)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
			expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
		})
	}
}

func TestRefusalOverHTTP2IsNotApplied(t *testing.T) {
	server := httptest.NewUnstartedServer(testkit.Failure(422))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	client := testkit.NewClient(t, server.Client().Transport, sursa.WithBaseURL(server.URL))
	for _, connection := range []string{"new", "reused"} {
		_, err := client.Cards.CreateText(t.Context(), testkit.Refunds())
		expect.Is(t, err, sursa.ErrUnprocessable)
		expect.Equal(t, "outcome on a "+connection+" connection", sursa.OutcomeOf(err), testkit.NotApplied)
	}
}

func TestReplyOver32MiBIsRefusedUnread(t *testing.T) {
	const limit = 32 << 20
	for name, r := range map[string]struct {
		status   int
		declared bool
		gzip     bool
		match    error
	}{
		"declared": {200, true, false, sursa.ErrUnexpectedResponse},
		"chunked":  {200, false, false, sursa.ErrUnexpectedResponse},
		"inflated": {200, false, true, sursa.ErrUnexpectedResponse},
		"503":      {503, false, false, sursa.ErrServer},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			var sent atomic.Int64
			s := testkit.NewScript(t, func(w http.ResponseWriter, _ *http.Request) {
				var out io.Writer = w
				if r.declared {
					w.Header().Set("Content-Length", fmt.Sprint(4*limit))
				}
				if r.gzip {
					w.Header().Set("Content-Encoding", "gzip")
					out, _ = gzip.NewWriterLevel(w, gzip.BestSpeed)
				}
				w.WriteHeader(r.status)
				for chunk := make([]byte, 1<<20); sent.Load() < 4*limit; sent.Add(1 << 20) {
					if _, err := out.Write(chunk); err != nil {
						return
					}
				}
			})
			_, err := testkit.NewClient(t, s.Transport).Cards.CreateText(t.Context(), testkit.Refunds())
			expect.Is(t, err, r.match)
			expect.Says(t, err, "32 MiB")
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
			expect.Equal(t, "requests", len(s.Requests()), 1)
			synctest.Wait()
			if n := sent.Load(); n >= 2*limit || r.declared && n > 0 {
				t.Errorf("the server sent %d bytes before it was cut off", n)
			}
		})
	}
	t.Run("exactly 32 MiB is read", func(t *testing.T) {
		var body []byte
		client := testkit.NewClient(t, testkit.NewScript(t, testkit.Reply(200, strings.Repeat("x", limit))).Transport)
		expect.NoError(t, client.Do(t.Context(), "GET", "/v1/export", nil, &body))
		expect.Equal(t, "length", len(body), limit)
	})
}

// defaultClient starts handler on loopback and returns a client with the default
// transport, and the number of connections that it has opened.
func defaultClient(t *testing.T, handler http.HandlerFunc) (*sursa.Client, *atomic.Int32) {
	var opened atomic.Int32
	server := httptest.NewUnstartedServer(handler)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	client, err := sursa.NewClient(sursa.WithAPIKey(testkit.APIKey), sursa.WithBaseURL(server.URL),
		sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: time.Microsecond}))
	expect.NoError(t, err)
	return client, &opened
}

func TestRetriesAndFailuresKeepTheirConnection(t *testing.T) {
	var n atomic.Int32
	client, opened := defaultClient(t, func(w http.ResponseWriter, r *http.Request) {
		if n.Add(1)%2 == 1 || r.Method == http.MethodGet {
			testkit.Reply(503, strings.Repeat("bulky ", 20_000))(w, r)
		} else {
			testkit.Created(w, r)
		}
	})
	before := runtime.NumGoroutine()
	for range 200 {
		_, err := client.Cards.CreateText(t.Context(), testkit.Refunds())
		expect.NoError(t, err)
	}
	for range 10 {
		_, err := client.Cards.Get(t.Context(), "a")
		expect.Is(t, err, sursa.ErrServer)
	}
	if grown := runtime.NumGoroutine() - before; opened.Load() > 3 || grown > 15 {
		t.Errorf("opened %d connections and left %d goroutines", opened.Load(), grown)
	}
}

func TestDefaultPoolKeepsAConnectionForEachCaller(t *testing.T) {
	const callers, rounds = 64, 4
	var arrived [rounds]sync.WaitGroup
	var round atomic.Int32
	client, opened := defaultClient(t, func(w http.ResponseWriter, r *http.Request) {
		arrived[round.Load()].Done()
		arrived[round.Load()].Wait()
		testkit.Created(w, r)
	})
	for i := range int32(rounds) {
		round.Store(i)
		arrived[i].Add(callers)
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() { _, _ = client.Cards.CreateText(t.Context(), testkit.Refunds()) })
		}
		wg.Wait()
	}
	if n := opened.Load(); n < callers || n >= 2*callers {
		t.Errorf("opened %d connections for %d callers", n, callers)
	}
}

// forgetful is the default transport, over pipes, behind a load balancer that
// can silently forget the connections made so far.
func forgetful(t *testing.T) (via *http.Transport, forget func()) {
	server := pipenet.Serve(http.HandlerFunc(testkit.Created))
	var epoch atomic.Int32
	via = sursa.NewPooledTransport()
	via.Proxy = nil
	via.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := server.Dial(ctx, network, addr)
		born := epoch.Load()
		return forgottenConn{conn, func() bool { return epoch.Load() != born }}, err
	}
	t.Cleanup(func() { via.CloseIdleConnections(); server.Close() })
	return via, func() { epoch.Add(1) }
}

type forgottenConn struct {
	net.Conn
	forgotten func() bool
}

func (c forgottenConn) Write(p []byte) (int, error) {
	if c.forgotten() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestDeadHTTP2ConnectionIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		via, forget := forgetful(t)
		via.Protocols = new(http.Protocols)
		via.Protocols.SetUnencryptedHTTP2(true)
		client := testkit.NewClient(t, via)
		_, err := client.Cards.CreateText(t.Context(), testkit.Refunds())
		expect.NoError(t, err)
		synctest.Wait()

		forget()
		var resp sursa.Response
		_, err = client.Cards.CreateText(t.Context(), testkit.Refunds(), sursa.WithResponseInto(&resp))
		expect.NoError(t, err)
		expect.Equal(t, "attempts", resp.Attempts, 2)
	})
}

func TestIdleConnectionsAreLetGoWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		via, forget := forgetful(t)
		client := testkit.NewClient(t, via, testkit.MaxAttempts(1))
		for range 2 {
			_, err := client.Cards.CreateText(t.Context(), testkit.Refunds())
			expect.NoError(t, err)
			time.Sleep(59 * time.Second)
			forget()
		}
	})
}

func TestCookieJarIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(503, "Set-Cookie", "node=b"), testkit.Failure(503), testkit.Created)
		jar, err := cookiejar.New(nil)
		expect.NoError(t, err)
		_, err = testkit.NewClient(t, nil, sursa.WithHTTPClient(&http.Client{Transport: s.Transport, Jar: jar})).Cards.Get(t.Context(), "a")
		expect.NoError(t, err)
		expect.Equal(t, "cookies", s.Requests()[2].Header.Get("Cookie"), "node=b")
	})
}

func TestCarelessTransportCausesNoPanic(t *testing.T) {
	for name, resp := range map[string]*http.Response{"no response": nil, "no body or header": {StatusCode: 500}} {
		client := testkit.NewClient(t, testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) { return resp, nil }), testkit.MaxAttempts(1))
		_, err := client.Cards.CreateText(t.Context(), testkit.Refunds())
		expect.Equal(t, name+": outcome", expect.As[*sursa.CallError](t, err).Outcome, testkit.Unknown)
	}
}
