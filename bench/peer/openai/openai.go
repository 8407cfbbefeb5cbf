// Package openai is the call on openai-go's Post, its way to reach any route.
package openai

import (
	"context"
	"net/http"

	"github.com/google/uuid"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/sursa-go/sursa/bench/peer"
)

// New returns the client, with its default of two retries.
func New(cfg peer.Config) peer.Create {
	opts := []option.RequestOption{option.WithBaseURL(cfg.URL), option.WithAPIKey(peer.APIKey), option.WithRequestTimeout(cfg.Timeout)}
	if cfg.Transport != nil {
		opts = append(opts, option.WithHTTPClient(&http.Client{Transport: cfg.Transport}))
	}
	client := openai.NewClient(opts...)
	return func(ctx context.Context, text string) (string, error) {
		var card peer.Card
		err := client.Post(ctx, peer.Path, peer.Request{Title: "Refunds", BodyMarkdown: text}, &card,
			option.WithHeader("Idempotency-Key", uuid.NewString()))
		return card.ID, err
	}
}
