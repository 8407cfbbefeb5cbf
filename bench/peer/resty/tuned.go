package resty

import (
	"context"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/tuning"
)

// NewTuned returns the client with retries that wait for Retry-After.
func NewTuned(cfg peer.Config) peer.Create {
	client := configure(resty.NewWithClient(tuning.HTTPClient(cfg)), cfg).
		SetRetryCount(tuning.Retries(cfg)).SetRetryWaitTime(time.Second).SetRetryMaxWaitTime(tuning.MaxWait).
		SetRetryAfter(func(_ *resty.Client, r *resty.Response) (time.Duration, error) {
			return tuning.RetryAfter(r.Header()), nil
		}).
		AddRetryCondition(func(r *resty.Response, err error) bool {
			return err != nil || tuning.Retryable(r.StatusCode(), r.Header(), r.Body())
		})
	return func(ctx context.Context, text string) (string, error) {
		key := cfg.NewKey()
		// Without a forced type, resty takes an HTML page for a success with no result.
		id, err := create(client.R().SetContext(ctx).ForceContentType("application/json"), key, text)
		return id, tuning.WithKey(key, err)
	}
}
