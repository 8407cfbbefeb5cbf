package scenarios_test

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// announcement returns the headers, as names and values, of a limit that is used up until reset.
type announcement func(now, reset time.Time) []string

func secondsLeft(now, reset time.Time) string { return fmt.Sprint(math.Ceil(reset.Sub(now).Seconds())) }

func inUnixSeconds(_, reset time.Time) []string {
	return testkit.NoneLeft(strconv.FormatInt(reset.Unix(), 10))
}
func inSecondsLeft(now, reset time.Time) []string { return testkit.NoneLeft(secondsLeft(now, reset)) }
func asDate(_, reset time.Time) []string {
	return testkit.NoneLeft(reset.UTC().Format(http.TimeFormat))
}

// inField announces in the RateLimit field, whose format has a %s for the seconds left.
func inField(format string) announcement {
	return func(now, reset time.Time) []string {
		return []string{"RateLimit", fmt.Sprintf(format, secondsLeft(now, reset))}
	}
}

// skewed announces by a clock that is ahead of ours, and gives that clock's time in Date.
func skewed(ahead time.Duration, announce announcement) announcement {
	return func(now, reset time.Time) []string {
		now, reset = now.Add(ahead), reset.Add(ahead)
		return append(announce(now, reset), "Date", now.UTC().Format(http.TimeFormat))
	}
}

// perWindow admits that many requests in each window, and refuses the rest with no Retry-After.
func perWindow(limit int, window time.Duration, announce announcement) testkit.Answers {
	used := map[time.Duration]int{}
	return func(_ *http.Request, at time.Duration) http.HandlerFunc {
		used[at/window]++
		if used[at/window] <= limit {
			return nil
		}
		now := time.Now()
		return testkit.Failure(429, announce(now, now.Add(window-at%window))...)
	}
}

// connect returns a function that makes one write to the server.
type connect func(t *testing.T, u *testkit.Upstream) (write func() error)

// byDoAndTransport runs a subtest on the fake clock for each way into the SDK.
func byDoAndTransport(t *testing.T, name string, test func(*testing.T, connect)) {
	t.Helper()
	testkit.Bubble(t, name+" by Do", func(t *testing.T) {
		test(t, func(t *testing.T, u *testkit.Upstream) func() error {
			client := testkit.NewClient(t, u)
			return func() error { return client.Do(t.Context(), "POST", "/v1/x", nil, nil) }
		})
	})
	testkit.Bubble(t, name+" by Transport", func(t *testing.T) {
		test(t, func(t *testing.T, u *testkit.Upstream) func() error {
			transport := testkit.TransportTo(t, u)
			return func() error {
				return testkit.TrackedPost(t.Context(), transport, testkit.NewKey(sursa.NewIdempotencyKey()))
			}
		})
	})
}

func TestAnnouncedResetIsWaitedFor(t *testing.T) {
	for name, announce := range map[string]announcement{
		"Unix seconds": inUnixSeconds,
		"seconds left": inSecondsLeft,
		"a date":       asDate,
		"draft 6": func(now, reset time.Time) []string {
			return []string{"RateLimit-Remaining", "0", "RateLimit-Reset", secondsLeft(now, reset)}
		},
		"draft 7":                        inField("limit=1, remaining=0, reset=%s"),
		"draft 8":                        inField(`"minute";r=0;t=%s`),
		"draft 8 with a limit to spare":  inField(`"day"; r=8; t=110, "minute"; r=0; t=%s`),
		"draft 8 with three used up":     inField(`"a";r=0;t=1, "minute";r=0;t=%s, "b";r=0;t=2`),
		"Unix seconds on a clock ahead":  skewed(time.Hour, inUnixSeconds),
		"Unix seconds on a clock behind": skewed(-time.Hour, inUnixSeconds),
		"a date on a clock ahead":        skewed(30*time.Second, asDate),
	} {
		byDoAndTransport(t, name, func(t *testing.T, connect connect) {
			u := testkit.NewUpstream(20*time.Millisecond, perWindow(1, time.Minute, announce))
			write := connect(t, u)
			expect.NoError(t, write())
			expect.NoError(t, write()) // its retries alone would end within 18 s
			expect.Equal(t, "requests in vain", u.Requests(5*time.Second, time.Minute), 0)
			expect.Between(t, "time taken", u.Now(), time.Minute, 74*time.Second)
		})
	}
}

func TestBulkJobUnderAnAnnouncedLimit(t *testing.T) {
	for name, job := range map[string]struct {
		window     time.Duration
		goroutines int
	}{
		"ten seconds":             {10 * time.Second, 64},
		"ten seconds all at once": {10 * time.Second, 300},
		"a minute":                {time.Minute, 64},
	} {
		byDoAndTransport(t, name, func(t *testing.T, connect connect) {
			u := testkit.NewUpstream(20*time.Millisecond, perWindow(50, job.window, inUnixSeconds))
			write := connect(t, u)
			expect.Equal(t, "failures", len(testkit.InParallel(300, job.goroutines, func(int) error { return write() })), 0)
			expect.Between(t, "time taken", u.Now(), 5*job.window, 7*job.window)
		})
	}
}

func TestUnusableResetIsIgnored(t *testing.T) {
	for name, header := range map[string][]string{
		"beyond MaxRetryAfter": testkit.NoneLeft("121"),
		"in the past":          testkit.NoneLeft("900000000"), // the fake clock starts in 2000
		"a date in the past":   testkit.NoneLeft("Thu, 01 Jan 1998 00:00:00 GMT"),
		"Unix milliseconds":    testkit.NoneLeft("946684860000"),
		"negative":             testkit.NoneLeft("-60"),
		"a word":               testkit.NoneLeft("soon"),
		"not a number":         testkit.NoneLeft("NaN"),
		"a broken field":       {"RateLimit", `;;,=,"a";r=0;t=,r`},
		"some left":            {"X-RateLimit-Remaining", "3", "X-RateLimit-Reset", "60"},
		"no count":             {"X-RateLimit-Reset", "60"},
		"of another limit":     {"RateLimit", `"a";r=0, "b";r=5;t=60`},
	} {
		byDoAndTransport(t, name, func(t *testing.T, connect connect) {
			u := testkit.NewUpstream(0, testkit.Always(testkit.Failure(429, header...)))
			expect.Is(t, connect(t, u)(), sursa.ErrRateLimited)
			expect.Equal(t, "requests", u.Total(), 5)
			expect.Between(t, "time taken", u.Now(), 12*time.Second, 18*time.Second)
		})
	}
}

func TestWrongResetDoesNoHarm(t *testing.T) {
	byDoAndTransport(t, "none left but all pass", func(t *testing.T, connect connect) {
		u := testkit.NewUpstream(100*time.Millisecond, testkit.Always(testkit.Reply(201, testkit.CardJSON, testkit.NoneLeft("50")...)))
		write := connect(t, u)
		expect.Equal(t, "failures", len(testkit.InParallel(100, 4, func(int) error { return write() })), 0)
		expect.Equal(t, "time taken", u.Now().Round(time.Millisecond), 2500*time.Millisecond)
	})
	byDoAndTransport(t, "50 s on a limit of a second", func(t *testing.T, connect connect) {
		u := testkit.NewUpstream(20*time.Millisecond, perSecond(50, testkit.Failure(429, testkit.NoneLeft("50")...)))
		write := connect(t, u)
		expect.Equal(t, "failures", len(testkit.InParallel(500, 32, func(int) error { return write() })), 0)
		expect.Between(t, "time taken", u.Now(), 9*time.Second, 30*time.Second)
	})
	byDoAndTransport(t, "on a server error", func(t *testing.T, connect connect) {
		u := testkit.NewUpstream(0, until(5*time.Second, testkit.Always(testkit.Failure(500, testkit.NoneLeft("50")...))))
		expect.NoError(t, connect(t, u)())
		expect.Between(t, "time taken", u.Now(), 5*time.Second, 9*time.Second)
	})
	byDoAndTransport(t, "beside Retry-After", func(t *testing.T, connect connect) {
		u := testkit.NewUpstream(0, until(8*time.Second, testkit.Always(testkit.Failure(429, append(testkit.NoneLeft("50"), "Retry-After", "3")...))))
		expect.NoError(t, connect(t, u)())
		expect.Between(t, "time taken", u.Now(), 9*time.Second, 13*time.Second)
	})
	byDoAndTransport(t, "after a true one", func(t *testing.T, connect connect) {
		refusal := testkit.Failure(429, testkit.NoneLeft("50")...)
		u := testkit.NewUpstream(0, inOrder(refusal, refusal, refusal, nil, refusal))
		write := connect(t, u)
		expect.NoError(t, write())
		start := time.Now()
		expect.NoError(t, write())
		expect.Between(t, "time taken", time.Since(start), 0, 5*time.Second)
	})
}

func TestEndlessRefusalsWithAResetEndEveryCall(t *testing.T) {
	for _, calls := range []int{1, 200} {
		byDoAndTransport(t, fmt.Sprint(calls, " at once"), func(t *testing.T, connect connect) {
			// The server relents after an hour, so that a call that never gives up fails the test and does not hang it.
			u := testkit.NewUpstream(20*time.Millisecond, until(time.Hour, testkit.Always(testkit.Failure(429, testkit.NoneLeft("30")...))))
			write := connect(t, u)
			errs := testkit.InParallel(calls, calls, func(int) error { return write() })
			expect.Equal(t, "failures", len(errs), calls)
			for _, err := range errs {
				expect.Is(t, err, sursa.ErrRateLimited)
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
				expect.Equal(t, "RetryAfter", expect.As[*sursa.APIError](t, err).RetryAfter, 30*time.Second)
			}
			testkit.AtMost(t, "requests", u.Total(), 5*calls)
			expect.Between(t, "time taken", u.Now(), time.Minute, 3*time.Minute)
		})
	}
}

func TestLaterWindowsCostFewRefusals(t *testing.T) {
	byDoAndTransport(t, "ten windows", func(t *testing.T, connect connect) {
		u := testkit.NewUpstream(20*time.Millisecond, perWindow(100, 10*time.Second, inUnixSeconds))
		write := connect(t, u)
		expect.Equal(t, "failures", len(testkit.InParallel(1000, 64, func(int) error { return write() })), 0)
		testkit.AtMost(t, "requests", u.Total(), 1300) // which is over 1,400 if each reset must first be refused for a second
	})
}
