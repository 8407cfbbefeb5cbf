package testkit

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// NoneLeft returns the headers of a limit that is used up until reset.
func NoneLeft(reset string) []string {
	return []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset}
}

// InParallel makes calls from that many goroutines, and returns the errors.
func InParallel(calls, goroutines int, call func(i int) error) (errs []error) {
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

// Upstream is a server with no network, for tests with many calls. It must be used on the fake clock.
type Upstream struct {
	latency time.Duration
	answer  func(r *http.Request, at time.Duration) http.HandlerFunc // called under the lock; nil is success

	start time.Time
	mu    sync.Mutex
	sent  []time.Duration // when each request arrived
}

// NewUpstream returns a server that takes latency over each reply.
func NewUpstream(latency time.Duration, answer func(*http.Request, time.Duration) http.HandlerFunc) *Upstream {
	return &Upstream{latency: latency, answer: answer, start: time.Now()}
}

// Now returns the time since the server started.
func (u *Upstream) Now() time.Duration { return time.Since(u.start) }

// RoundTrip implements http.RoundTripper.
func (u *Upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	u.mu.Lock()
	u.sent = append(u.sent, u.Now())
	step := u.answer(r, u.Now())
	u.mu.Unlock()
	if step == nil {
		step = Created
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

// Requests counts those that arrived in a period.
func (u *Upstream) Requests(from, to time.Duration) (n int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, at := range u.sent {
		if from <= at && at < to {
			n++
		}
	}
	return n
}

// Total counts all requests.
func (u *Upstream) Total() int { return u.Requests(0, math.MaxInt64) }

// Answers chooses the reply to a request from the time at which it arrived.
type Answers = func(*http.Request, time.Duration) http.HandlerFunc

// Always gives every request the same reply.
func Always(step http.HandlerFunc) Answers {
	return func(*http.Request, time.Duration) http.HandlerFunc { return step }
}

// Limited is a 429 with that Retry-After.
func Limited(retryAfter string) http.HandlerFunc { return Failure(429, "Retry-After", retryAfter) }

// Within returns a context that ends after d.
func Within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}
