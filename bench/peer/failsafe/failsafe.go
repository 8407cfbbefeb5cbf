// Package failsafe is the call on net/http, inside failsafe-go's retry policy for HTTP.
package failsafe

import (
	"context"
	"net/http"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/failsafehttp"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/nethttp"
)

// New returns the client, with its default of two retries.
func New(cfg peer.Config) peer.Create {
	client := &http.Client{Transport: cfg.Transport, Timeout: cfg.Timeout}
	executor := failsafe.With(failsafehttp.NewRetryPolicyBuilder().Build()) //nolint:bodyclose // a policy is no response
	return func(ctx context.Context, text string) (string, error) {
		return create(ctx, client, executor, cfg.URL, cfg.NewKey(), text)
	}
}

// create puts the policy around the client, and not under it, so that the client's timeout is that of one attempt.
func create(ctx context.Context, client *http.Client, executor failsafe.Executor[*http.Response], url, key, text string) (string, error) {
	req, err := nethttp.NewRequest(ctx, url, key, text)
	if err != nil {
		return "", err
	}
	return nethttp.Decode(failsafehttp.NewRequestWithExecutor(req, client, executor).Do()) //nolint:bodyclose // Decode closes it
}
