package scenarios_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// inEachWindow admits that many requests in each window of the clock.
func inEachWindow(limit int, window time.Duration, refusal http.HandlerFunc) testkit.Answers {
	inner := perSecond(limit, refusal)
	return func(r *http.Request, at time.Duration) http.HandlerFunc {
		return inner(r, time.Duration(int(at/window))*time.Second)
	}
}

func TestBulkJobLosesNoCallToASlowLimit(t *testing.T) {
	for name, limit := range map[string]func() testkit.Answers{
		"a bucket that always asks for a second": func() testkit.Answers { return tokenBucket(0.5, 30, testkit.Limited("1")) },
		"a bucket that answers 503":              func() testkit.Answers { return tokenBucket(1, 60, testkit.Failure(503, "Retry-After", "1")) },
		"a minute with no Retry-After":           func() testkit.Answers { return inEachWindow(30, time.Minute, testkit.Failure(429)) },
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			u := testkit.NewUpstream(20*time.Millisecond, limit())
			expect.Equal(t, "failures", len(bulk(t, testkit.NewClient(t, u), 200, 16)), 0)
			testkit.AtMost(t, "requests", u.Total(), 200*10)
		})
	}
}

// underALimit makes one update, which gets the given answers, while creates keep showing that a limit lets calls through:
// each is refused once and then passes. It returns the keys that the update was sent with, and how long it took.
func underALimit(ctx context.Context, t *testing.T, answers testkit.Answers, opts ...sursa.Option) (keys []string, took time.Duration, err error) {
	seen := map[string]bool{}
	u := testkit.NewUpstream(time.Millisecond, func(r *http.Request, at time.Duration) http.HandlerFunc {
		key := r.Header.Get("Idempotency-Key")
		if r.Method == http.MethodPatch {
			keys = append(keys, key)
			return answers(r, at)
		}
		if isFirst := !seen[key]; isFirst {
			seen[key] = true
			return testkit.Limited("1")
		}
		return nil
	})
	client := testkit.NewClient(t, u)
	expect.NoError(t, testkit.Creates()(t, client))

	others, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		for others.Err() == nil {
			_, _ = client.Cards.CreateText(others, testkit.Refunds())
			time.Sleep(10 * time.Second)
		}
	})
	defer wg.Wait()
	defer stop()

	var callOpts []sursa.CallOption
	for _, o := range opts {
		callOpts = append(callOpts, o)
	}
	start := time.Now()
	_, err = client.Cards.Update(ctx, "card_1", sursa.UpdateCardRequest{Title: new("T")}, callOpts...)
	return keys, time.Since(start), err
}

// refusedThen refuses that many requests, and then gives the other answers.
func refusedThen(refusals int, then testkit.Answers) testkit.Answers {
	return func(r *http.Request, at time.Duration) http.HandlerFunc {
		if refusals--; refusals >= 0 {
			return testkit.Limited("1")
		}
		return then(r, at)
	}
}

func TestBoundsOfACallThatWaitsForALimit(t *testing.T) {
	always := testkit.Always(testkit.Limited("1"))
	for _, c := range []struct {
		name     string
		answers  testkit.Answers
		opts     []sursa.Option
		attempts int
		outcome  sursa.Outcome
	}{
		{"it goes on until it passes", refusedThen(20, inOrder()), nil, 21, sursa.OutcomeApplied},
		{"it has at most 50 attempts", always, nil, 50, sursa.OutcomeNotApplied},
		{"another setting leaves that as it is", always, []sursa.Option{sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: time.Second / 2})}, 50, sursa.OutcomeNotApplied},
		{"a MaxAttempts of 5 is exact", always, []sursa.Option{testkit.MaxAttempts(5)}, 5, sursa.OutcomeNotApplied},
		{"a later policy does not undo that", always, []sursa.Option{testkit.MaxAttempts(8), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxDelay: time.Minute})}, 8, sursa.OutcomeNotApplied},
		{"MaxRetryAfter holds", refusedThen(7, testkit.Always(testkit.Limited("3600"))), nil, 8, sursa.OutcomeNotApplied},
		{"a fifth attempt that is no refusal earns nothing", refusedThen(4, inOrder(testkit.Failure(500))), nil, 5, sursa.OutcomeUnknown},
		{"a later fault does not end it", refusedThen(7, inOrder(testkit.Failure(502))), nil, 9, sursa.OutcomeApplied},
		{"but five faults do", refusedThen(7, testkit.Always(testkit.Failure(502))), nil, 12, sursa.OutcomeUnknown},
		{"and so does the API's own refusal", refusedThen(7, testkit.Always(testkit.Failure(401))), nil, 8, sursa.OutcomeNotApplied},
	} {
		testkit.Bubble(t, c.name, func(t *testing.T) {
			keys, _, err := underALimit(t.Context(), t, c.answers, c.opts...)
			expect.Equal(t, "attempts", len(keys), c.attempts)
			expect.Equal(t, "the last key", keys[len(keys)-1], keys[0])
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), c.outcome)
		})
	}

	testkit.Bubble(t, "its deadline holds", func(t *testing.T) {
		keys, took, err := underALimit(testkit.Within(t, time.Minute), t, always)
		expect.Between(t, "time taken", took, 40*time.Second, time.Minute-time.Nanosecond)
		testkit.AtMost(t, "attempts", len(keys), 18)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeNotApplied)
		expect.Equal(t, "retryable", sursa.IsRetryable(err), true)
	})
	testkit.Bubble(t, "its waits grow by BaseDelay, up to MaxDelay", func(t *testing.T) {
		_, took, _ := underALimit(t.Context(), t, always, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxDelay: 10 * time.Second}))
		const waits = (4 + 55 + 35*10) * time.Second
		expect.Between(t, "time taken", took, waits*9/10, waits*12/10)
	})
}

func TestRefusalsThatShowNoLimitEarnNoAttempts(t *testing.T) {
	attemptsOf := func(t *testing.T, client *sursa.Client, id string) int {
		var resp sursa.Response
		expect.Equal(t, "outcome", sursa.OutcomeOf(client.Cards.Delete(t.Context(), id, sursa.WithResponseInto(&resp))), sursa.OutcomeNotApplied)
		return resp.Attempts
	}
	refusingDeletes := func(others testkit.Answers) *testkit.Upstream {
		return testkit.NewUpstream(20*time.Millisecond, func(r *http.Request, at time.Duration) http.HandlerFunc {
			if r.Method == http.MethodDelete {
				return testkit.Limited("1")
			}
			return others(r, at)
		})
	}

	testkit.Bubble(t, "everything is refused", func(t *testing.T) {
		u := testkit.NewUpstream(20*time.Millisecond, testkit.Always(testkit.Limited("1")))
		expect.Equal(t, "failures", len(bulk(t, testkit.NewClient(t, u), 4, 4)), 4)
		expect.Equal(t, "requests", u.Total(), 4*5)
	})
	testkit.Bubble(t, "one object is locked while other calls pass", func(t *testing.T) {
		client := testkit.NewClient(t, refusingDeletes(inOrder()))
		var wg sync.WaitGroup
		wg.Go(func() { expect.Equal(t, "failures", len(bulk(t, client, 500, 1)), 0) })
		expect.Equal(t, "attempts", attemptsOf(t, client, "locked"), 5)
		wg.Wait()
	})
	testkit.Bubble(t, "the last sign of a limit is over two minutes old", func(t *testing.T) {
		client := testkit.NewClient(t, refusingDeletes(inOrder(testkit.Limited("1"))))
		expect.NoError(t, testkit.Creates()(t, client))
		start := time.Now()
		testkit.AtMost(t, "attempts short of 15, while the sign is fresh", 15-attemptsOf(t, client, "a"), 0)
		expect.Between(t, "time taken", time.Since(start), 2*time.Minute, 150*time.Second)
		expect.Equal(t, "attempts after that", attemptsOf(t, client, "b"), 5)
	})
	testkit.Bubble(t, "the sign is in another scope", func(t *testing.T) {
		client := testkit.NewClient(t, refusingDeletes(inOrder(testkit.Limited("1"))))
		expect.NoError(t, client.Do(t.Context(), http.MethodPost, "/v1/webhooks", nil, nil))
		expect.Equal(t, "attempts", attemptsOf(t, client, "a"), 5)
	})
	testkit.Bubble(t, "pacing is off", func(t *testing.T) {
		client := testkit.NewClient(t, refusingDeletes(inOrder(testkit.Limited("1"))), sursa.WithoutPacing())
		expect.NoError(t, testkit.Creates()(t, client))
		expect.Equal(t, "attempts", attemptsOf(t, client, "a"), 5)
	})
}
