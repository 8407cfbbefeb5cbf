// Package stripe is the call on stripe-go's backend, as its own methods make one.
package stripe

import (
	"context"
	"net/http"

	"github.com/stripe/stripe-go/v85"

	"github.com/sursa-go/sursa/bench/peer"
)

type params struct {
	stripe.Params `form:"*"`
	Title         *string `form:"title"`
	BodyMarkdown  *string `form:"body_markdown"`
}

type card struct {
	stripe.APIResource
	peer.Card
}

// New returns the client, with its default of two retries. It makes its own keys.
func New(cfg peer.Config) peer.Create {
	backend := newBackend(cfg, &http.Client{Transport: cfg.Transport, Timeout: cfg.Timeout}, nil)
	return func(ctx context.Context, text string) (string, error) {
		reply, err := create(backend, stripe.Params{Context: ctx}, text)
		return reply.ID, err
	}
}

func newBackend(cfg peer.Config, client *http.Client, retries *int64) stripe.Backend {
	return stripe.GetBackendWithConfig(stripe.APIBackend, &stripe.BackendConfig{
		URL: &cfg.URL, HTTPClient: client, MaxNetworkRetries: retries,
		LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull}, EnableTelemetry: new(false),
	})
}

func create(backend stripe.Backend, common stripe.Params, text string) (*card, error) {
	var reply card
	err := backend.Call(http.MethodPost, peer.Path, peer.APIKey, &params{Params: common, Title: new("Refunds"), BodyMarkdown: &text}, &reply)
	return &reply, err
}
