package sursa_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
)

// Each test here fails without one small part of the pacer, which its comment names.

// tokenBucket admits a request for each token. It starts full.
func tokenBucket(rate, size float64, refusal http.HandlerFunc) answers {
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
		u := newUpstream(5*ms, perSecond(100, failure(429)))
		client := newClient(t, u)
		equal(t, "failures", len(arrive(1000, ms, func() error { return creates()(t, client) })), 0)
		atMost(t, "requests in the first second", u.requests(0, second), 300)
	})
}

// Without doubt, the first retry is sent as a probe, and the others are skipped while it is on its way to success.
func TestLastRetryWaitsToSeeWhetherTheOutageIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const recovery = 2 * second
		u := newUpstream(0, func(_ *http.Request, at time.Duration) http.HandlerFunc {
			if at < recovery {
				return failure(503)
			}
			return func(w http.ResponseWriter, r *http.Request) { time.Sleep(200 * ms); created(w, r) }
		})
		client := newClient(t, u, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 2, BaseDelay: 10 * ms}))
		takeDown(t, client, "/v1/cards")
		time.Sleep(recovery - ms - u.now())
		equal(t, "failures", len(bulk(t, client, 20, 20)), 0)
	})
}

// Without longRound, a round is often one refused send, which looks as if slowing down had not helped.
// The job then takes more than five requests a call.
func TestLimitBelowOneASecondIsLearned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUpstream(20*ms, tokenBucket(0.5, 1, limited("1")))
		equal(t, "failures", len(bulk(t, newClient(t, u, maxAttempts(20)), 100, 16)), 0)
		atMost(t, "requests", u.total(), 200)
	})
}

// A sharp drop looks at first like refusals that do not depend on the rate. Unless a cut halves
// the share that counts as normal, the pacer goes on accepting them, at 1.7 requests a call.
func TestLoweredLimitIsLearned(t *testing.T) {
	const jobs, calls = 5, 1000 // jitter moves one job's count too much
	requests := 0
	for range jobs {
		synctest.Test(t, func(t *testing.T) {
			before, after := perSecond(60, limited("1")), perSecond(20, limited("1"))
			u := newUpstream(20*ms, func(r *http.Request, at time.Duration) http.HandlerFunc {
				if at < 3*second {
					return before(r, at)
				}
				return after(r, at)
			})
			bulk(t, newClient(t, u), calls, 64)
			requests += u.total()
		})
	}
	atMost(t, "requests for 100 calls", 100*requests/(jobs*calls), 158)
}

// A bucket's first burst passes far more than its rate. Without passesAsMuchAs, the refusals
// that follow look as if they came at any rate, so pacing ends and half of the calls fail.
func TestSlowBucketWithABurstIsLearned(t *testing.T) {
	const jobs, calls = 10, 200 // jitter moves one job's count too much
	failures := 0
	for range jobs {
		synctest.Test(t, func(t *testing.T) {
			u := newUpstream(20*ms, tokenBucket(1, 20, limited("1")))
			failures += len(bulk(t, newClient(t, u), calls, 16))
		})
	}
	atMost(t, "failures in 100 calls", 100*failures/(jobs*calls), 20)
}
