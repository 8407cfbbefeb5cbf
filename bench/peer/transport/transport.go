// Package transport is the call on plain net/http, with this SDK's Transport under it.
package transport

import (
	"cmp"
	"context"
	"net/http"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/nethttp"
	"github.com/sursa-go/sursa/bench/peer/ours"
)

// New returns the client. The Transport keeps the timeout, since one above it would cover all the attempts.
func New(cfg peer.Config) peer.Create {
	opts := []sursa.ClientOption{sursa.WithBaseURL(cfg.URL), sursa.WithAttemptTimeout(cfg.Timeout)}
	if cfg.Transport != nil {
		opts = append(opts, sursa.WithHTTPClient(&http.Client{Transport: cfg.Transport}))
	}
	transport, setUpErr := sursa.NewTransport(ours.Protocol(cfg), opts...)
	client := &http.Client{Transport: transport}
	return func(ctx context.Context, text string) (string, error) {
		req, err := nethttp.NewRequest(ctx, cfg.URL, cfg.NewKey(), text)
		if err = cmp.Or(setUpErr, err); err != nil {
			return "", err
		}
		return nethttp.Decode(client.Do(req)) //nolint:bodyclose // Decode closes it
	}
}

// NewTracked returns the client with each call inside Track, which reports its outcome.
func NewTracked(cfg peer.Config) peer.Create {
	create := New(cfg)
	return func(ctx context.Context, text string) (id string, err error) {
		err = sursa.Track(ctx, func(ctx context.Context) (err error) {
			id, err = create(ctx, text)
			return err
		})
		return id, err
	}
}
