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
	backend := stripe.GetBackendWithConfig(stripe.APIBackend, &stripe.BackendConfig{
		URL:             &cfg.URL,
		HTTPClient:      &http.Client{Transport: cfg.Transport, Timeout: cfg.Timeout},
		LeveledLogger:   &stripe.LeveledLogger{Level: stripe.LevelNull},
		EnableTelemetry: new(false),
	})
	return func(ctx context.Context, text string) (string, error) {
		var reply card
		req := &params{Params: stripe.Params{Context: ctx}, Title: new("Refunds"), BodyMarkdown: &text}
		err := backend.Call(http.MethodPost, peer.Path, peer.APIKey, req, &reply)
		return reply.ID, err
	}
}
