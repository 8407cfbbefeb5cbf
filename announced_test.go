package sursa_test

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
)

// announcement returns the headers, as names and values, of a limit that is used up until reset.
type announcement func(now, reset time.Time) []string

func secondsLeft(now, reset time.Time) string { return fmt.Sprint(math.Ceil(reset.Sub(now).Seconds())) }

func noneLeft(reset string) []string {
	return []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset}
}

func inUnixSeconds(_, reset time.Time) []string   { return noneLeft(strconv.FormatInt(reset.Unix(), 10)) }
func inSecondsLeft(now, reset time.Time) []string { return noneLeft(secondsLeft(now, reset)) }
func asDate(_, reset time.Time) []string          { return noneLeft(reset.UTC().Format(http.TimeFormat)) }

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
func perWindow(limit int, window time.Duration, announce announcement) answers {
	used := map[time.Duration]int{}
	return func(_ *http.Request, at time.Duration) http.HandlerFunc {
		used[at/window]++
		if used[at/window] <= limit {
			return nil
		}
		now := time.Now()
		return failure(429, announce(now, now.Add(window-at%window))...)
	}
}

// connect returns a function that makes one write to the server.
type connect func(t *testing.T, u *upstream) (write func() error)

// byDoAndTransport runs a subtest on the fake clock for each way into the SDK.
func byDoAndTransport(t *testing.T, name string, test func(*testing.T, connect)) {
	t.Helper()
	bubble(t, name+" by Do", func(t *testing.T) {
		test(t, func(t *testing.T, u *upstream) func() error {
			client := newClient(t, u)
			return func() error { return client.Do(t.Context(), "POST", "/v1/x", nil, nil) }
		})
	})
	bubble(t, name+" by Transport", func(t *testing.T) {
		test(t, func(t *testing.T, u *upstream) func() error {
			transport := transportTo(t, u)
			return func() error { return trackedPost(t.Context(), transport) }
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
		"a date on a clock ahead":        skewed(30*second, asDate),
	} {
		byDoAndTransport(t, name, func(t *testing.T, connect connect) {
			u := newUpstream(20*ms, perWindow(1, time.Minute, announce))
			write := connect(t, u)
			noError(t, write())
			noError(t, write()) // its retries alone would end within 18 s
			equal(t, "requests in vain", u.requests(5*second, time.Minute), 0)
			expect.Between(t, "time taken", u.now(), time.Minute, 74*second)
		})
	}
}

func TestBulkJobUnderAnAnnouncedLimit(t *testing.T) {
	for name, job := range map[string]struct {
		window     time.Duration
		goroutines int
	}{
		"ten seconds":             {10 * second, 64},
		"ten seconds all at once": {10 * second, 300},
		"a minute":                {time.Minute, 64},
	} {
		byDoAndTransport(t, name, func(t *testing.T, connect connect) {
			u := newUpstream(20*ms, perWindow(50, job.window, inUnixSeconds))
			write := connect(t, u)
			equal(t, "failures", len(inParallel(300, job.goroutines, func(int) error { return write() })), 0)
			expect.Between(t, "time taken", u.now(), 5*job.window, 7*job.window)
		})
	}
}

func TestUnusableResetIsIgnored(t *testing.T) {
	for name, header := range map[string][]string{
		"beyond MaxRetryAfter": noneLeft("121"),
		"in the past":          noneLeft("900000000"), // the fake clock starts in 2000
		"a date in the past":   noneLeft("Thu, 01 Jan 1998 00:00:00 GMT"),
		"Unix milliseconds":    noneLeft("946684860000"),
		"negative":             noneLeft("-60"),
		"a word":               noneLeft("soon"),
		"not a number":         noneLeft("NaN"),
		"a broken field":       {"RateLimit", `;;,=,"a";r=0;t=,r`},
		"some left":            {"X-RateLimit-Remaining", "3", "X-RateLimit-Reset", "60"},
		"no count":             {"X-RateLimit-Reset", "60"},
		"of another limit":     {"RateLimit", `"a";r=0, "b";r=5;t=60`},
	} {
		byDoAndTransport(t, name, func(t *testing.T, connect connect) {
			u := newUpstream(0, always(failure(429, header...)))
			is(t, connect(t, u)(), sursa.ErrRateLimited)
			equal(t, "requests", u.total(), 5)
			expect.Between(t, "time taken", u.now(), 12*second, 18*second)
		})
	}
}

func TestWrongResetDoesNoHarm(t *testing.T) {
	byDoAndTransport(t, "none left but all pass", func(t *testing.T, connect connect) {
		u := newUpstream(100*ms, always(reply(201, cardJSON, noneLeft("50")...)))
		write := connect(t, u)
		equal(t, "failures", len(inParallel(100, 4, func(int) error { return write() })), 0)
		equal(t, "time taken", u.now().Round(ms), 2500*ms)
	})
	byDoAndTransport(t, "50 s on a limit of a second", func(t *testing.T, connect connect) {
		u := newUpstream(20*ms, perSecond(50, failure(429, noneLeft("50")...)))
		write := connect(t, u)
		equal(t, "failures", len(inParallel(500, 32, func(int) error { return write() })), 0)
		expect.Between(t, "time taken", u.now(), 9*second, 30*second)
	})
	byDoAndTransport(t, "on a server error", func(t *testing.T, connect connect) {
		u := newUpstream(0, until(5*second, always(failure(500, noneLeft("50")...))))
		noError(t, connect(t, u)())
		expect.Between(t, "time taken", u.now(), 5*second, 9*second)
	})
	byDoAndTransport(t, "beside Retry-After", func(t *testing.T, connect connect) {
		u := newUpstream(0, until(8*second, always(failure(429, append(noneLeft("50"), "Retry-After", "3")...))))
		noError(t, connect(t, u)())
		expect.Between(t, "time taken", u.now(), 9*second, 13*second)
	})
	byDoAndTransport(t, "after a true one", func(t *testing.T, connect connect) {
		refusal := failure(429, noneLeft("50")...)
		u := newUpstream(0, inOrder(refusal, refusal, refusal, nil, refusal))
		write := connect(t, u)
		noError(t, write())
		start := time.Now()
		noError(t, write())
		expect.Between(t, "time taken", time.Since(start), 0, 5*second)
	})
}

func TestEndlessRefusalsWithAResetEndEveryCall(t *testing.T) {
	for _, calls := range []int{1, 200} {
		byDoAndTransport(t, fmt.Sprint(calls, " at once"), func(t *testing.T, connect connect) {
			// The server relents after an hour, so that a call that never gives up fails the test and does not hang it.
			u := newUpstream(20*ms, until(time.Hour, always(failure(429, noneLeft("30")...))))
			write := connect(t, u)
			errs := inParallel(calls, calls, func(int) error { return write() })
			equal(t, "failures", len(errs), calls)
			for _, err := range errs {
				is(t, err, sursa.ErrRateLimited)
				equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
				equal(t, "RetryAfter", as[*sursa.APIError](t, err).RetryAfter, 30*second)
			}
			atMost(t, "requests", u.total(), 5*calls)
			expect.Between(t, "time taken", u.now(), time.Minute, 3*time.Minute)
		})
	}
}

func TestLaterWindowsCostFewRefusals(t *testing.T) {
	byDoAndTransport(t, "ten windows", func(t *testing.T, connect connect) {
		u := newUpstream(20*ms, perWindow(100, 10*second, inUnixSeconds))
		write := connect(t, u)
		equal(t, "failures", len(inParallel(1000, 64, func(int) error { return write() })), 0)
		atMost(t, "requests", u.total(), 1300) // which is over 1,400 if each reset must first be refused for a second
	})
}
