// Package retryable is the call on go-retryablehttp.
package retryable

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/nethttp"
)

// New returns the client, with its default of four retries.
func New(cfg peer.Config) peer.Create {
	client := retryablehttp.NewClient()
	client.Logger, client.HTTPClient.Timeout = nil, cfg.Timeout
	if cfg.Transport != nil {
		client.HTTPClient.Transport = cfg.Transport
	}
	return func(ctx context.Context, text string) (string, error) {
		return create(ctx, client, cfg.URL, cfg.NewKey(), text)
	}
}

func create(ctx context.Context, client *retryablehttp.Client, url, key, text string) (string, error) {
	body, err := json.Marshal(peer.Request{Title: "Refunds", BodyMarkdown: text})
	if err != nil {
		return "", err
	}
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, url+peer.Path, body)
	if err != nil {
		return "", err
	}
	nethttp.SetHeaders(req.Header, key)
	return nethttp.Decode(client.Do(req)) //nolint:bodyclose // Decode closes it
}
