// Package openai is the call on openai-go's Post, its way to reach any route.
package openai

import (
	"context"
	"net/http"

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
		return create(ctx, &client, cfg.NewKey(), text)
	}
}

func create(ctx context.Context, client *openai.Client, key, text string) (string, error) {
	var opts []option.RequestOption
	if key != "" {
		opts = append(opts, option.WithHeader("Idempotency-Key", key))
	}
	var card peer.Card
	err := client.Post(ctx, peer.Path, peer.Request{Title: "Refunds", BodyMarkdown: text}, &card, opts...)
	return card.ID, err
}
