package sursa_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// inParallel makes calls from that many goroutines, and returns the errors.
func inParallel(calls, goroutines int, call func(i int) error) (errs []error) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	for first := range goroutines {
		wg.Go(func() {
			for i := first; i < calls; i += goroutines {
				if err := call(i); err != nil {
					mu.Lock()
					errs = append(errs, err)
					mu.Unlock()
				}
			}
		})
	}
	wg.Wait()
	return errs
}

// createCards makes the calls against a server that is latency away.
func createCards(t *testing.T, server *sursatest.Server, latency time.Duration, calls, goroutines int, opts ...sursa.ClientOption) []error {
	client := newClient(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
		time.Sleep(latency / 2)
		defer time.Sleep(latency / 2)
		return server.HTTPClient().Transport.RoundTrip(r)
	}), opts...)
	return inParallel(calls, goroutines, func(int) error { return errOf(client.Cards.CreateText(t.Context(), refunds())) })
}

func TestLoadAgainstARateLimit(t *testing.T) {
	for _, load := range []struct {
		calls, goroutines int
		requestsPerCall   float64
	}{{600, 64, 1.35}, {1000, 1000, 2.3}} {
		for _, latency := range []time.Duration{0, 20 * time.Millisecond} {
			bubble(t, fmt.Sprint(load.calls, " calls at ", latency), func(t *testing.T) {
				server, start := sursatest.NewServer(t), time.Now()
				server.SetRateLimit(100)
				equal(t, "failures", len(createCards(t, server, latency, load.calls, load.goroutines)), 0)
				equal(t, "cards", len(server.Cards()), load.calls)
				perCall := float64(len(server.Requests())) / float64(load.calls)
				t.Logf("%.2f requests a call, in %v", perCall, time.Since(start))
				equal(t, "few enough requests", perCall <= load.requestsPerCall, true)
				least := time.Duration(load.calls/100-1) * time.Second
				between(t, "time taken", time.Since(start), least, least*5/4)
			})
		}
	}
	bubble(t, "fails without pacing", func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.SetRateLimit(100)
		equal(t, "many failures", len(createCards(t, server, 0, 1000, 1000, sursa.WithoutPacing())) > 300, true)
	})
	bubble(t, "of one a second fails no call", func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.SetRateLimit(1)
		equal(t, "failures", len(createCards(t, server, 20*time.Millisecond, 100, 100)), 0)
	})
}

func TestUsedUpQuotaEndsEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, start := sursatest.NewServer(t), time.Now()
		server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Minute, Times: -1})
		errs := createCards(t, server, 20*time.Millisecond, 1000, 1000)
		equal(t, "failures", len(errs), 1000)
		between(t, "time taken", time.Since(start), 4*time.Minute, 5*time.Minute)
		equal(t, "few probes", len(server.Requests()) < 1020, true)

		seen := map[string]bool{}
		for _, err := range errs {
			e := as[*sursa.APIError](t, err)
			equal(t, "error", fmt.Sprint(e.StatusCode, e.RetryAfter, sursa.OutcomeOf(err), sursa.IsRetryable(err)), "429 1m0s not applied true")
			equal(t, "another call has request ID "+e.RequestID, seen[e.RequestID], false)
			seen[e.RequestID] = e.RequestID != ""
		}
	})
}

// heldClient returns a client whose cards are held back for a minute from now.
func heldClient(t *testing.T, opts ...sursa.ClientOption) (*sursa.Client, *sursatest.Server) {
	server := sursatest.NewServer(t)
	server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Minute})
	client := server.Client(opts...)
	is(t, errOf(client.Cards.CreateText(t.Context(), refunds(), maxAttempts(1))), sursa.ErrRateLimited)
	return client, server
}

func TestHeldCall(t *testing.T) {
	bubble(t, "waits, and spends no attempt", func(t *testing.T) {
		client, _ := heldClient(t)
		var attempts []sursa.Attempt
		noError(t, errOf(client.Cards.CreateText(t.Context(), refunds(), recordAttempts(&attempts))))
		equal(t, "attempt", fmt.Sprint(len(attempts), attempts[0].Paced), "1 1m0s")
	})
	bubble(t, "reports the wait for its own 429 once", func(t *testing.T) {
		var attempts []sursa.Attempt
		client := newClient(t, newScript(t, failure(429, "Retry-After", "7"), created).transport, recordAttempts(&attempts))
		noError(t, errOf(client.Cards.CreateText(t.Context(), refunds())))
		equal(t, "waits", fmt.Sprint(attempts[0].Wait, attempts[1].Paced, attempts[1].Start.Sub(attempts[0].Start)), "7s 0s 7s")
	})
	for name, r := range map[string]struct {
		deadline, cancelAfter, maxRetryAfter, took time.Duration
		says                                       string
	}{
		"leaves at once when cancelled":     {time.Hour, time.Second, 0, time.Second, "context canceled"},
		"fails now if its deadline is near": {time.Minute, time.Hour, 0, 0, "deadline"},
		"keeps to its own MaxRetryAfter":    {time.Hour, time.Hour, time.Second, 0, "MaxRetryAfter"},
	} {
		bubble(t, name, func(t *testing.T) {
			client, server := heldClient(t)
			start := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), r.deadline)
			defer time.AfterFunc(r.cancelAfter, cancel).Stop()
			_, err := client.Cards.CreateText(ctx, refunds(), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxRetryAfter: r.maxRetryAfter}))
			says(t, err, r.says, "429", "0 attempts, outcome not applied")
			equal(t, "request ID", as[*sursa.APIError](t, err).RequestID, "")
			equal(t, "time taken", time.Since(start), r.took)
			equal(t, "requests", len(server.Requests()), 1)
			noError(t, errOf(client.Cards.CreateText(t.Context(), refunds())))
		})
	}
	bubble(t, "fails when a second 429 passes its deadline", func(t *testing.T) {
		server, start := sursatest.NewServer(t), time.Now()
		server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Minute, Times: -1})
		client := server.Client()
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		errs := inParallel(50, 50, func(int) error { return errOf(client.Cards.CreateText(ctx, refunds())) })
		equal(t, "failures", len(errs), 50)
		for _, err := range errs {
			says(t, err, "would pass the context's deadline", "429")
		}
		equal(t, "time taken", time.Since(start), time.Minute)
	})
	bubble(t, "is not sent once its key has expired", func(t *testing.T) {
		client, server := heldClient(t)
		_, err := client.Cards.CreateText(t.Context(), refunds(), sursa.WithIdempotencyKey("k"), sursa.WithResend(time.Now().Add(time.Second-23*time.Hour)))
		is(t, err, sursa.ErrKeyExpired)
		equal(t, "requests", len(server.Requests()), 1)
	})
}

func TestCallsThatAreNotHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := heldClient(t)
		unpaced, _ := heldClient(t, sursa.WithoutPacing())
		start := time.Now()
		noError(t, errOf(client.Webhooks.List(t.Context(), sursa.ListWebhooksParams{})))
		noError(t, errOf(client.Cards.CreateText(t.Context(), refunds(), maxAttempts(1))))
		noError(t, errOf(unpaced.Cards.CreateText(t.Context(), refunds())))

		for _, first := range (steps{failure(429), failure(429, "Retry-After", "3600"), failure(503, "Retry-After", "60")}) {
			client := newClient(t, newScript(t, first, created).transport)
			says(t, errOf(client.Cards.Get(t.Context(), "a", maxAttempts(1))), "it failed")
			noError(t, errOf(client.Cards.Get(t.Context(), "a")))
		}
		equal(t, "time taken", time.Since(start), 0)
	})
}

// startTimes makes n calls that take a minute each, begun in order, and returns when each was sent.
func startTimes(t *testing.T, client *sursa.Client, server *sursatest.Server, n int) []time.Duration {
	server.Inject(sursatest.Fault{Hold: time.Minute, Times: n})
	sent, start := make([]time.Duration, n), time.Now()
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			_, _ = client.Cards.CreateText(t.Context(), refunds(), sursa.WithAttemptTimeout(time.Hour),
				sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) { sent[i] = a.Start.Sub(start) }))
		})
		synctest.Wait()
	}
	wg.Wait()
	return sent
}

func TestHeldCallsResumeGraduallyOldestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := heldClient(t)
		sent := startTimes(t, client, server, 64)
		equal(t, "times", fmt.Sprint(sent), "["+strings.Repeat("1m0s ", 16)+strings.Repeat("1m1s ", 16)+strings.Repeat("1m2s ", 31)+"1m2s]")
	})
}

func TestIdleScopeIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scopes := 0
		s := newScript(t, failure(429, "Retry-After", "1"), created)
		client := newClient(t, s.transport, sursa.WithProtocol(sursa.Protocol{PacingScope: func(string) string { scopes++; return "all" }}))
		noError(t, client.Do(t.Context(), "GET", "/x", nil, nil))
		equal(t, "the scope was looked up", scopes > 0, true)

		time.Sleep(15 * time.Second)
		scopes = 0
		noError(t, client.Do(t.Context(), "GET", "/x", nil, nil))
		equal(t, "look-ups once there is no gate", scopes, 0)
	})
}

func TestOpenStreamHoldsNoPlaceInTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Second})
		client, start := server.Client(), time.Now()
		is(t, errOf(client.Chat.Ask(t.Context(), question(), maxAttempts(1))), sursa.ErrRateLimited)
		errs := inParallel(100, 100, func(int) error {
			for _, err := range client.Chat.Stream(t.Context(), question()) {
				time.Sleep(time.Hour)
				return err
			}
			return nil
		})
		equal(t, "failures", len(errs), 0)
		equal(t, "time taken", time.Since(start), time.Hour+time.Second)
	})
}
