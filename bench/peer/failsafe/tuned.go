package failsafe

import (
	"context"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/failsafehttp"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/tuning"
)

// NewTuned returns the client with the backoff of failsafe-go's manual, and a condition that reads the reply.
// It has no jitter, which failsafe-go would also apply to Retry-After, and so retry too soon.
func NewTuned(cfg peer.Config) peer.Create {
	client := tuning.HTTPClient(cfg)
	//nolint:bodyclose // a policy is no response
	executor := failsafe.With(failsafehttp.NewRetryPolicyBuilder().
		WithMaxRetries(tuning.Retries(cfg)).WithBackoff(time.Second, 30*time.Second).ReturnLastFailure().
		HandleIf(bodyCallsForRetry).AbortIf(waitIsTooLong).OnRetryScheduled(freeConnection).Build())
	return func(ctx context.Context, text string) (string, error) {
		key := cfg.NewKey()
		id, err := create(ctx, client, executor, cfg.URL, key, text)
		return id, tuning.WithKey(key, err)
	}
}

// bodyCallsForRetry is asked only about what the built-in condition does not retry.
func bodyCallsForRetry(resp *http.Response, err error) bool {
	if err != nil {
		return false
	}
	body, err := tuning.ReadBody(resp)
	return err != nil || tuning.Retryable(resp.StatusCode, resp.Header, body)
}

func waitIsTooLong(resp *http.Response, err error) bool {
	return err == nil && tuning.RetryAfter(resp.Header) > tuning.MaxWait
}

// freeConnection reads and closes a reply that is about to be retried, which failsafe-go leaves open.
func freeConnection(e failsafe.ExecutionScheduledEvent[*http.Response]) {
	if resp := e.LastResult(); resp != nil { //nolint:bodyclose // ReadBody closes it
		_, _ = tuning.ReadBody(resp)
	}
}
