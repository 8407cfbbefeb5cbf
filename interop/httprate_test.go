package interop_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-chi/httprate"

	"github.com/sursa-go/sursa"
)

// The job needs a second window. A call's four retries last 9 s at most, so they alone do not reach it.
// MaxAttempts is given, or a call would outwait the window with no help from its reset.
const (
	httprateLimit     = 500
	httprateWindow    = 10 * time.Second
	httprateCalls     = 540
	httprateBaseDelay = 500 * time.Millisecond
)

// throughHTTPRate runs a bulk job against httprate, which sends only the given headers.
func throughHTTPRate(t *testing.T, headers httprate.ResponseHeaders) (failed, executed int32) {
	var failures, executions atomic.Int32
	limit := httprate.LimitBy(httprateLimit, httprateWindow, httprate.Key("all"), httprate.WithResponseHeaders(headers))
	server := httptest.NewServer(limit(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		executions.Add(1)
		w.WriteHeader(http.StatusNoContent)
	})))
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithAPIKey("unused"), sursa.WithBaseURL(server.URL),
		sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 5, BaseDelay: httprateBaseDelay}))
	noError(t, err)

	start := time.Now()
	var next atomic.Int32
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			for next.Add(1) <= httprateCalls {
				if err := client.Do(t.Context(), "POST", "/v1/orders", order{}, nil); errors.Is(err, sursa.ErrRateLimited) {
					failures.Add(1)
				} else if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	t.Logf("%d of %d calls failed in %v", failures.Load(), httprateCalls, time.Since(start).Round(time.Second/10))
	return failures.Load(), executions.Load()
}

func TestHTTPRateWithoutRetryAfter(t *testing.T) {
	var wg sync.WaitGroup // both mostly wait
	wg.Go(func() {
		t.Run("a bulk job waits for the announced reset", func(t *testing.T) {
			announced := httprate.ResponseHeaders{Limit: "X-RateLimit-Limit", Remaining: "X-RateLimit-Remaining", Reset: "X-RateLimit-Reset"}
			if failed, executed := throughHTTPRate(t, announced); failed != 0 || executed != httprateCalls {
				t.Errorf("%d calls failed and %d ran, want 0 and %d", failed, executed, httprateCalls)
			}
		})
	})
	wg.Go(func() {
		t.Run("and loses calls if none is announced", func(t *testing.T) {
			if failed, _ := throughHTTPRate(t, httprate.ResponseHeaders{}); failed == 0 {
				t.Error("no call failed: the limit proves nothing")
			}
		})
	})
	wg.Wait()
}
