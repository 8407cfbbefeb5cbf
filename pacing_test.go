package sursa_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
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

// upstream is a server with no network, for tests with many calls. It must be used on the fake clock.
type upstream struct {
	latency time.Duration
	answer  func(r *http.Request, at time.Duration) http.HandlerFunc // called under the lock; nil is success

	start time.Time
	mu    sync.Mutex
	sent  []time.Duration // when each request arrived
}

func newUpstream(latency time.Duration, answer func(*http.Request, time.Duration) http.HandlerFunc) *upstream {
	return &upstream{latency: latency, answer: answer, start: time.Now()}
}

func (u *upstream) now() time.Duration { return time.Since(u.start) }

func (u *upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	u.mu.Lock()
	u.sent = append(u.sent, u.now())
	step := u.answer(r, u.now())
	u.mu.Unlock()
	if step == nil {
		step = created
	}
	recorder := httptest.NewRecorder()
	step(recorder, r)
	select {
	case <-time.After(u.latency + 1):
		return recorder.Result(), nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

// requests counts those that arrived in a period.
func (u *upstream) requests(from, to time.Duration) (n int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, at := range u.sent {
		if from <= at && at < to {
			n++
		}
	}
	return n
}

func (u *upstream) total() int { return u.requests(0, math.MaxInt64) }

type answers = func(*http.Request, time.Duration) http.HandlerFunc

// perSecond admits that many requests in each second of the clock.
func perSecond(limit int, refusal http.HandlerFunc) answers {
	used := map[time.Duration]int{}
	return func(_ *http.Request, at time.Duration) http.HandlerFunc {
		if used[at/time.Second]++; used[at/time.Second] > limit {
			return refusal
		}
		return nil
	}
}

// until gives the answers up to a time, and success after it.
func until(end time.Duration, inner answers) answers {
	return func(r *http.Request, at time.Duration) http.HandlerFunc {
		if at < end {
			return inner(r, at)
		}
		return nil
	}
}

func always(step http.HandlerFunc) answers {
	return func(*http.Request, time.Duration) http.HandlerFunc { return step }
}

// inOrder gives each request the next step, and then success.
func inOrder(all ...http.HandlerFunc) answers {
	return func(*http.Request, time.Duration) (step http.HandlerFunc) {
		if len(all) > 0 {
			step, all = all[0], all[1:]
		}
		return step
	}
}

const (
	ms     = time.Millisecond
	second = time.Second
)

func limited(retryAfter string) http.HandlerFunc { return failure(429, "Retry-After", retryAfter) }

func bulk(t *testing.T, client *sursa.Client, calls, goroutines int) []error {
	return inParallel(calls, goroutines, func(int) error { return creates()(t, client) })
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestSteadyLimitIsLearned(t *testing.T) {
	for name, refusal := range map[string]http.HandlerFunc{"429": limited("1"), "429 alone": failure(429), "503": failure(503, "Retry-After", "1")} {
		bubble(t, name, func(t *testing.T) {
			var logged bytes.Buffer
			u := newUpstream(20*ms, perSecond(100, refusal))
			client := newClient(t, u, debugLogger(&logged))
			equal(t, "failures", len(bulk(t, client, 3000, 64)), 0)
			atMost(t, "requests", u.total(), 3250)
			expect.Between(t, "time taken", u.now(), 29*second, 33*second)
			atMost(t, "requests in a tenth of a second", u.requests(10*second, 10*second+100*ms), 13)

			time.Sleep(20 * second)
			noError(t, creates()(t, client))
			equal(t, "records of the start", strings.Count(logged.String(), "slowing down"), 1)
			equal(t, "records of the end", strings.Count(logged.String(), "full speed"), 1)
		})
	}
	bubble(t, "of one a second", func(t *testing.T) {
		u := newUpstream(20*ms, perSecond(1, limited("1")))
		equal(t, "failures", len(bulk(t, newClient(t, u, maxAttempts(8)), 100, 100)), 0)
		atMost(t, "requests", u.total(), 250)
	})
	bubble(t, "and calls fail without pacing", func(t *testing.T) {
		u := newUpstream(20*ms, perSecond(100, limited("1")))
		equal(t, "failures with pacing", len(bulk(t, newClient(t, u), 1000, 1000)), 0)
		atMost(t, "successes without", 1000-len(bulk(t, newClient(t, u, sursa.WithoutPacing()), 1000, 1000)), 700)
	})
}

func TestLiftedLimitIsForgottenWithinSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUpstream(100*ms, until(10*second, perSecond(20, limited("1"))))
		equal(t, "failures", len(bulk(t, newClient(t, u), 5000, 20)), 0)
		atMost(t, "requests short of full speed", 200-u.requests(21*second, 22*second), 1)
	})
}

func TestRefusalsThatSlowingDownDoesNotStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		took := func(opts ...sursa.ClientOption) time.Duration {
			u := newUpstream(40*ms, func(r *http.Request, _ time.Duration) http.HandlerFunc {
				return map[bool]http.HandlerFunc{true: limited("1")}[strings.HasSuffix(r.URL.Path, "7")]
			})
			client := newClient(t, u, opts...)
			var next atomic.Int32
			inParallel(64, 64, func(int) error {
				for i := next.Add(1); i <= 6000; i = next.Add(1) {
					_ = client.Cards.Delete(t.Context(), fmt.Sprint(i))
				}
				return nil
			})
			return u.now()
		}
		expect.Between(t, "time with a tenth of the objects locked", took(), 0, 2*took(sursa.WithoutPacing()))
	})
}

// heldClient returns a client whose cards are held back for a minute from now.
func heldClient(t *testing.T, opts ...sursa.ClientOption) (*sursa.Client, *sursatest.Server) {
	server := sursatest.NewServer(t)
	server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Minute})
	client := server.Client(opts...)
	is(t, creates(maxAttempts(1))(t, client), sursa.ErrRateLimited)
	return client, server
}

func TestHold(t *testing.T) {
	bubble(t, "delays a call, which spends no attempt", func(t *testing.T) {
		client, _ := heldClient(t)
		var attempts []sursa.Attempt
		noError(t, creates(recordAttempts(&attempts))(t, client))
		equal(t, "attempt", fmt.Sprint(len(attempts), attempts[0].Paced), "1 1m0s")
	})
	bubble(t, "is not counted twice for the call that met it", func(t *testing.T) {
		var attempts []sursa.Attempt
		noError(t, creates(recordAttempts(&attempts))(t, newClient(t, newScript(t, limited("7"), created).transport)))
		expect.Between(t, "wait", attempts[0].Wait, 7*second, 8400*ms)
		equal(t, "paced", attempts[1].Paced, 0)
	})
	bubble(t, "ends when a later request passes", func(t *testing.T) {
		client, _ := heldClient(t)
		start := time.Now()
		time.AfterFunc(second, func() { _ = creates(maxAttempts(1))(t, client) })
		noError(t, creates()(t, client))
		expect.Between(t, "time taken", time.Since(start), second, 2*second)
	})
	bubble(t, "outlasts an earlier request that passes", func(t *testing.T) {
		client := newClient(t, newScript(t, func(w http.ResponseWriter, r *http.Request) { time.Sleep(second); created(w, r) }, limited("60"), created).transport)
		start := time.Now()
		go func() { _ = creates()(t, client) }()
		synctest.Wait()
		is(t, creates(maxAttempts(1))(t, client), sursa.ErrRateLimited)
		noError(t, creates()(t, client))
		equal(t, "time taken", time.Since(start), time.Minute)
	})
	bubble(t, "lets a cancelled call leave at once", func(t *testing.T) {
		client, server := heldClient(t)
		start := time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(second, cancel)
		_, err := client.Cards.CreateText(ctx, refunds())
		says(t, err, "context canceled", "0 attempts, outcome not applied")
		isNot(t, err, sursa.ErrRateLimited)
		equal(t, "time taken", time.Since(start), second)
		equal(t, "requests", len(server.Requests()), 1)
	})
	bubble(t, "does not let an expired key be sent", func(t *testing.T) {
		client, server := heldClient(t)
		is(t, creates(sursa.WithIdempotencyKey("k"), sursa.WithResend(time.Now().Add(second-23*time.Hour)))(t, client), sursa.ErrKeyExpired)
		equal(t, "requests", len(server.Requests()), 1)
	})
	bubble(t, "releases the oldest call first", func(t *testing.T) {
		u := newUpstream(0, inOrder(nil, nil, limited("60")))
		client := newClient(t, u)
		for range 3 {
			_ = creates(maxAttempts(1))(t, client)
		}
		attempts := make([][]sursa.Attempt, 8)
		var wg sync.WaitGroup
		for i := range attempts {
			wg.Go(func() { _ = creates(recordAttempts(&attempts[i]))(t, client) })
			synctest.Wait()
		}
		wg.Wait()
		for i := 1; i < len(attempts); i++ {
			expect.Between(t, "gap", attempts[i][0].Start.Sub(attempts[i-1][0].Start), 100*ms, 500*ms)
		}
	})
}

func TestCallsThatAreNotHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		for _, call := range []action{
			does("GET", nil), // in another scope
			creates(maxAttempts(1)),
			func(t *testing.T, c *sursa.Client) error {
				return errOf(c.Cards.CreateText(within(t, 100*second), refunds()))
			},
		} {
			client, _ := heldClient(t)
			isNot(t, call(t, client), sursa.ErrRateLimited)
		}
		unpaced, _ := heldClient(t, sursa.WithoutPacing())
		noError(t, creates()(t, unpaced))

		for _, first := range (steps{failure(429), limited("1"), limited("3600"), failure(500, "Retry-After", "60")}) {
			client := newClient(t, newScript(t, first, created).transport)
			says(t, creates(maxAttempts(1))(t, client), "it failed")
			noError(t, creates()(t, client))
		}
		equal(t, "time taken", time.Since(start), 0)
	})
}

func TestDeadline(t *testing.T) {
	bubble(t, "halves the spare time", func(t *testing.T) {
		client := newClient(t, newUpstream(2*second, perSecond(1, limited("1"))))
		ctx, cancel := context.WithCancel(t.Context())
		var backlog sync.WaitGroup
		backlog.Go(func() { inParallel(100, 100, func(int) error { return errOf(client.Cards.Get(ctx, "a")) }) })
		time.Sleep(10 * second)
		var attempts []sursa.Attempt
		_, _ = client.Cards.Get(within(t, 10*second), "a", recordAttempts(&attempts))
		expect.Between(t, "wait", attempts[0].Paced, 4*second-ms, 4*second)
		cancel()
		backlog.Wait()
	})
	for name, r := range map[string]struct {
		first    http.HandlerFunc
		method   string
		requests int
	}{
		"stops the retry of a refused write": {limited("1"), "POST", 1},
		"leaves that of an unknown write":    {failure(503), "POST", 2},
		"leaves that of a read":              {limited("1"), "GET", 2},
	} {
		bubble(t, name, func(t *testing.T) {
			u := newUpstream(2*second, inOrder(nil, r.first))
			client := newClient(t, u)
			noError(t, does("POST", nil)(t, client))
			err := client.Do(within(t, 4500*ms), r.method, "/v1/x", nil, nil)
			equal(t, "requests", u.total()-1, r.requests)
			if r.requests == 1 {
				is(t, err, sursa.ErrRateLimited)
				equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
				equal(t, "retryable", sursa.IsRetryable(err), true)
			}
		})
	}
}

func TestStreamPassesAtItsHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Minute})
		client, start := server.Client(), time.Now()
		is(t, errOf(client.Chat.Ask(t.Context(), question(), maxAttempts(1))), sursa.ErrRateLimited)
		for _, err := range client.Chat.Stream(t.Context(), question(), maxAttempts(1)) {
			noError(t, err)
			noError(t, errOf(client.Chat.Ask(t.Context(), question())))
		}
		equal(t, "time taken", time.Since(start), 0)
	})
}

func TestPacingCostsACalmCallNoAllocation(t *testing.T) {
	via, req := echoCard("14 days.")
	allocs := func(client *sursa.Client) int {
		// The least of many runs, since under -race a sync.Pool drops items at random.
		least := math.MaxInt
		for range 50 {
			least = min(least, int(testing.AllocsPerRun(1, func() { _, _ = client.Cards.CreateText(context.Background(), req) })))
		}
		return least
	}
	equal(t, "allocations", allocs(newClient(t, via)), allocs(newClient(t, via, sursa.WithoutPacing())))
}
