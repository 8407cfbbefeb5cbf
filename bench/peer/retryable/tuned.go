package retryable

import (
	"context"
	"net/http"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/tuning"
)

// NewTuned returns the client with a CheckRetry that reads the reply.
func NewTuned(cfg peer.Config) peer.Create {
	client := retryablehttp.NewClient()
	client.Logger, client.HTTPClient, client.RetryMax = nil, tuning.HTTPClient(cfg), tuning.Retries(cfg)
	client.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		if err != nil {
			return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
		}
		body, err := tuning.ReadBody(resp)
		return err != nil || tuning.Retryable(resp.StatusCode, resp.Header, body), nil //nolint:nilerr // a cut body is a reason to retry
	}
	return func(ctx context.Context, text string) (string, error) {
		key := cfg.NewKey()
		id, err := create(ctx, client, cfg.URL, key, text)
		return id, tuning.WithKey(key, err)
	}
}
