package scenarios_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

// perSecond admits that many requests in each second of the clock.
func perSecond(limit int, refusal http.HandlerFunc) testkit.Answers {
	used := map[time.Duration]int{}
	return func(_ *http.Request, at time.Duration) http.HandlerFunc {
		if used[at/time.Second]++; used[at/time.Second] > limit {
			return refusal
		}
		return nil
	}
}

// until gives the answers up to a time, and success after it.
func until(end time.Duration, inner testkit.Answers) testkit.Answers {
	return func(r *http.Request, at time.Duration) http.HandlerFunc {
		if at < end {
			return inner(r, at)
		}
		return nil
	}
}

// inOrder gives each request the next step, and then success.
func inOrder(all ...http.HandlerFunc) testkit.Answers {
	return func(*http.Request, time.Duration) (step http.HandlerFunc) {
		if len(all) > 0 {
			step, all = all[0], all[1:]
		}
		return step
	}
}

func bulk(t *testing.T, client *sursa.Client, calls, goroutines int) []error {
	return testkit.InParallel(calls, goroutines, func(int) error { return testkit.Creates()(t, client) })
}

func TestSteadyLimitIsLearned(t *testing.T) {
	for name, refusal := range map[string]http.HandlerFunc{"429": testkit.Limited("1"), "429 alone": testkit.Failure(429), "503": testkit.Failure(503, "Retry-After", "1")} {
		testkit.Bubble(t, name, func(t *testing.T) {
			var logged bytes.Buffer
			u := testkit.NewUpstream(20*time.Millisecond, perSecond(100, refusal))
			client := testkit.NewClient(t, u, testkit.DebugLogger(&logged))
			expect.Equal(t, "failures", len(bulk(t, client, 3000, 64)), 0)
			testkit.AtMost(t, "requests", u.Total(), 3250)
			expect.Between(t, "time taken", u.Now(), 29*time.Second, 33*time.Second)
			testkit.AtMost(t, "requests in a tenth of a second", u.Requests(10*time.Second, 10*time.Second+100*time.Millisecond), 13)

			time.Sleep(20 * time.Second)
			expect.NoError(t, testkit.Creates()(t, client))
			expect.Equal(t, "records of the start", strings.Count(logged.String(), "slowing down"), 1)
			expect.Equal(t, "records of the end", strings.Count(logged.String(), "full speed"), 1)
		})
	}
	testkit.Bubble(t, "of one a second", func(t *testing.T) {
		u := testkit.NewUpstream(20*time.Millisecond, perSecond(1, testkit.Limited("1")))
		expect.Equal(t, "failures", len(bulk(t, testkit.NewClient(t, u, testkit.MaxAttempts(8)), 100, 100)), 0)
		testkit.AtMost(t, "requests", u.Total(), 250)
	})
	testkit.Bubble(t, "and calls fail without pacing", func(t *testing.T) {
		u := testkit.NewUpstream(20*time.Millisecond, perSecond(100, testkit.Limited("1")))
		expect.Equal(t, "failures with pacing", len(bulk(t, testkit.NewClient(t, u), 1000, 1000)), 0)
		testkit.AtMost(t, "successes without", 1000-len(bulk(t, testkit.NewClient(t, u, sursa.WithoutPacing()), 1000, 1000)), 700)
	})
}

func TestLiftedLimitIsForgottenWithinSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := testkit.NewUpstream(100*time.Millisecond, until(10*time.Second, perSecond(20, testkit.Limited("1"))))
		expect.Equal(t, "failures", len(bulk(t, testkit.NewClient(t, u), 5000, 20)), 0)
		testkit.AtMost(t, "requests short of full speed", 200-u.Requests(21*time.Second, 22*time.Second), 1)
	})
}

// heldClient returns a client whose cards are held back for a minute from now.
func heldClient(t *testing.T, opts ...sursa.ClientOption) (*sursa.Client, *sursatest.Server) {
	server := sursatest.NewServer(t)
	server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Minute})
	client := server.Client(opts...)
	expect.Is(t, testkit.Creates(testkit.MaxAttempts(1))(t, client), sursa.ErrRateLimited)
	return client, server
}

func TestHold(t *testing.T) {
	testkit.Bubble(t, "delays a call, which spends no attempt", func(t *testing.T) {
		client, _ := heldClient(t)
		var attempts []sursa.Attempt
		expect.NoError(t, testkit.Creates(testkit.RecordAttempts(&attempts))(t, client))
		expect.Equal(t, "attempt", fmt.Sprint(len(attempts), attempts[0].Paced), "1 1m0s")
	})
	testkit.Bubble(t, "is not counted twice for the call that met it", func(t *testing.T) {
		var attempts []sursa.Attempt
		expect.NoError(t, testkit.Creates(testkit.RecordAttempts(&attempts))(t, testkit.NewClient(t, testkit.NewScript(t, testkit.Limited("7"), testkit.Created).Transport)))
		expect.Between(t, "wait", attempts[0].Wait, 7*time.Second, 8400*time.Millisecond)
		expect.Equal(t, "paced", attempts[1].Paced, 0)
	})
	testkit.Bubble(t, "ends when a later request passes", func(t *testing.T) {
		client, _ := heldClient(t)
		start := time.Now()
		time.AfterFunc(time.Second, func() { _ = testkit.Creates(testkit.MaxAttempts(1))(t, client) })
		expect.NoError(t, testkit.Creates()(t, client))
		expect.Between(t, "time taken", time.Since(start), time.Second, 2*time.Second)
	})
	testkit.Bubble(t, "outlasts an earlier request that passes", func(t *testing.T) {
		client := testkit.NewClient(t, testkit.NewScript(t, func(w http.ResponseWriter, r *http.Request) { time.Sleep(time.Second); testkit.Created(w, r) }, testkit.Limited("60"), testkit.Created).Transport)
		start := time.Now()
		go func() { _ = testkit.Creates()(t, client) }()
		synctest.Wait()
		expect.Is(t, testkit.Creates(testkit.MaxAttempts(1))(t, client), sursa.ErrRateLimited)
		expect.NoError(t, testkit.Creates()(t, client))
		expect.Equal(t, "time taken", time.Since(start), time.Minute)
	})
	testkit.Bubble(t, "lets a cancelled call leave at once", func(t *testing.T) {
		client, server := heldClient(t)
		start := time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := client.Cards.CreateText(ctx, testkit.Refunds())
		expect.Says(t, err, "context canceled", "0 attempts, outcome not applied")
		expect.IsNot(t, err, sursa.ErrRateLimited)
		expect.Equal(t, "time taken", time.Since(start), time.Second)
		expect.Equal(t, "requests", len(server.Requests()), 1)
	})
	testkit.Bubble(t, "does not let an expired key be sent", func(t *testing.T) {
		client, server := heldClient(t)
		expect.Is(t, testkit.Creates(testkit.SentAt(client, time.Now().Add(time.Second-23*time.Hour)))(t, client), sursa.ErrKeyExpired)
		expect.Equal(t, "requests", len(server.Requests()), 1)
	})
	testkit.Bubble(t, "releases the oldest call first", func(t *testing.T) {
		u := testkit.NewUpstream(0, inOrder(nil, nil, testkit.Limited("60")))
		client := testkit.NewClient(t, u)
		for range 3 {
			_ = testkit.Creates(testkit.MaxAttempts(1))(t, client)
		}
		attempts := make([][]sursa.Attempt, 8)
		var wg sync.WaitGroup
		for i := range attempts {
			wg.Go(func() { _ = testkit.Creates(testkit.RecordAttempts(&attempts[i]))(t, client) })
			synctest.Wait()
		}
		wg.Wait()
		for i := 1; i < len(attempts); i++ {
			expect.Between(t, "gap", attempts[i][0].Start.Sub(attempts[i-1][0].Start), 100*time.Millisecond, 500*time.Millisecond)
		}
	})
}

func TestCallsThatAreNotHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		for _, call := range []testkit.Action{
			testkit.Does("GET", nil), // in another scope
			testkit.Creates(testkit.MaxAttempts(1)),
			func(t *testing.T, c *sursa.Client) error {
				return testkit.ErrOf(c.Cards.CreateText(testkit.Within(t, 100*time.Second), testkit.Refunds()))
			},
		} {
			client, _ := heldClient(t)
			expect.IsNot(t, call(t, client), sursa.ErrRateLimited)
		}
		unpaced, _ := heldClient(t, sursa.WithoutPacing())
		expect.NoError(t, testkit.Creates()(t, unpaced))

		for _, first := range (testkit.Steps{testkit.Failure(429), testkit.Limited("1"), testkit.Limited("3600"), testkit.Failure(500, "Retry-After", "60")}) {
			client := testkit.NewClient(t, testkit.NewScript(t, first, testkit.Created).Transport)
			expect.Says(t, testkit.Creates(testkit.MaxAttempts(1))(t, client), "it failed")
			expect.NoError(t, testkit.Creates()(t, client))
		}
		expect.Equal(t, "time taken", time.Since(start), 0)
	})
}

func TestDeadline(t *testing.T) {
	testkit.Bubble(t, "halves the spare time", func(t *testing.T) {
		client := testkit.NewClient(t, testkit.NewUpstream(2*time.Second, perSecond(1, testkit.Limited("1"))))
		ctx, cancel := context.WithCancel(t.Context())
		var backlog sync.WaitGroup
		backlog.Go(func() {
			testkit.InParallel(100, 100, func(int) error { return testkit.ErrOf(client.Cards.Get(ctx, "a")) })
		})
		time.Sleep(10 * time.Second)
		var attempts []sursa.Attempt
		_, _ = client.Cards.Get(testkit.Within(t, 10*time.Second), "a", testkit.RecordAttempts(&attempts))
		expect.Between(t, "wait", attempts[0].Paced, 4*time.Second-time.Millisecond, 4*time.Second)
		cancel()
		backlog.Wait()
	})
	for name, r := range map[string]struct {
		first    http.HandlerFunc
		method   string
		requests int
	}{
		"stops the retry of a refused write": {testkit.Limited("1"), "POST", 1},
		"leaves that of an unknown write":    {testkit.Failure(503), "POST", 2},
		"leaves that of a read":              {testkit.Limited("1"), "GET", 2},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			u := testkit.NewUpstream(2*time.Second, inOrder(nil, r.first))
			client := testkit.NewClient(t, u)
			expect.NoError(t, testkit.Does("POST", nil)(t, client))
			err := client.Do(testkit.Within(t, 4500*time.Millisecond), r.method, "/v1/x", nil, nil)
			expect.Equal(t, "requests", u.Total()-1, r.requests)
			if r.requests == 1 {
				expect.Is(t, err, sursa.ErrRateLimited)
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
				expect.Equal(t, "retryable", sursa.IsRetryable(err), true)
			}
		})
	}
}

func TestStreamPassesAtItsHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Minute})
		client, start := server.Client(), time.Now()
		expect.Is(t, testkit.ErrOf(client.Chat.Ask(t.Context(), testkit.Question(), testkit.MaxAttempts(1))), sursa.ErrRateLimited)
		for _, err := range client.Chat.Stream(t.Context(), testkit.Question(), testkit.MaxAttempts(1)) {
			expect.NoError(t, err)
			expect.NoError(t, testkit.ErrOf(client.Chat.Ask(t.Context(), testkit.Question())))
		}
		expect.Equal(t, "time taken", time.Since(start), 0)
	})
}

func TestPacingCostsACalmCallNoAllocation(t *testing.T) {
	via, req := testkit.EchoCard("14 days.")
	allocs := func(client *sursa.Client) int {
		// The least of many runs, since under -race a sync.Pool drops items at random.
		least := math.MaxInt
		for range 50 {
			least = min(least, int(testing.AllocsPerRun(1, func() { _, _ = client.Cards.CreateText(context.Background(), req) })))
		}
		return least
	}
	expect.Equal(t, "allocations", allocs(testkit.NewClient(t, via)), allocs(testkit.NewClient(t, via, sursa.WithoutPacing())))
}

// Each test here fails without one small part of the pacer, which its comment names.

// tokenBucket admits a request for each token. It starts full.
func tokenBucket(rate, size float64, refusal http.HandlerFunc) testkit.Answers {
	tokens, filled := size, time.Duration(0)
	return func(_ *http.Request, at time.Duration) http.HandlerFunc {
		tokens = min(size, tokens+rate*(at-filled).Seconds())
		filled = at
		if tokens < 1 {
			return refusal
		}
		tokens--
		return nil
	}
}

// Without earlyRate, all 1,000 calls are sent in the first second, and 900 of them lose an attempt.
func TestRunOfRefusalsSlowsTheFirstSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := testkit.NewUpstream(5*time.Millisecond, perSecond(100, testkit.Failure(429)))
		client := testkit.NewClient(t, u)
		expect.Equal(t, "failures", len(arrive(1000, time.Millisecond, func() error { return testkit.Creates()(t, client) })), 0)
		testkit.AtMost(t, "requests in the first second", u.Requests(0, time.Second), 300)
	})
}

// Without doubt, the first retry is sent as a probe, and the others are skipped while it is on its way to success.
func TestLastRetryWaitsToSeeWhetherTheOutageIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const recovery = 2 * time.Second
		u := testkit.NewUpstream(0, func(_ *http.Request, at time.Duration) http.HandlerFunc {
			if at < recovery {
				return testkit.Failure(503)
			}
			return func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(200 * time.Millisecond)
				testkit.Created(w, r)
			}
		})
		client := testkit.NewClient(t, u, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 2, BaseDelay: 10 * time.Millisecond}))
		takeDown(t, client, "/v1/cards")
		time.Sleep(recovery - time.Millisecond - u.Now())
		expect.Equal(t, "failures", len(bulk(t, client, 20, 20)), 0)
	})
}

// Without longRound, a round is often one refused send, which looks as if slowing down had not helped.
// The job then takes more than five requests a call.
func TestLimitBelowOneASecondIsLearned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := testkit.NewUpstream(20*time.Millisecond, tokenBucket(0.5, 1, testkit.Limited("1")))
		expect.Equal(t, "failures", len(bulk(t, testkit.NewClient(t, u, testkit.MaxAttempts(20)), 100, 16)), 0)
		testkit.AtMost(t, "requests", u.Total(), 200)
	})
}

// A sharp drop looks at first like refusals that do not depend on the rate. Unless a cut halves
// the share that counts as normal, the pacer goes on accepting them, at 1.7 requests a call.
func TestLoweredLimitIsLearned(t *testing.T) {
	const jobs, calls = 5, 1000 // jitter moves one job's count too much
	requests := 0
	for range jobs {
		synctest.Test(t, func(t *testing.T) {
			before, after := perSecond(60, testkit.Limited("1")), perSecond(20, testkit.Limited("1"))
			u := testkit.NewUpstream(20*time.Millisecond, func(r *http.Request, at time.Duration) http.HandlerFunc {
				if at < 3*time.Second {
					return before(r, at)
				}
				return after(r, at)
			})
			bulk(t, testkit.NewClient(t, u), calls, 64)
			requests += u.Total()
		})
	}
	testkit.AtMost(t, "requests for 100 calls", 100*requests/(jobs*calls), 158)
}

// A bucket's first burst passes far more than its rate. Without passesAsMuchAs, the refusals
// that follow look as if they came at any rate, so pacing ends and half of the calls fail.
func TestSlowBucketWithABurstIsLearned(t *testing.T) {
	const jobs, calls = 10, 200 // jitter moves one job's count too much
	failures := 0
	for range jobs {
		synctest.Test(t, func(t *testing.T) {
			u := testkit.NewUpstream(20*time.Millisecond, tokenBucket(1, 20, testkit.Limited("1")))
			failures += len(bulk(t, testkit.NewClient(t, u, testkit.MaxAttempts(5)), calls, 16))
		})
	}
	testkit.AtMost(t, "failures in 100 calls", 100*failures/(jobs*calls), 20)
}
