// Package ours is the call on this SDK.
package ours

import (
	"context"
	"net/http"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/bench/peer"
)

// New returns the client, with its default of four retries.
func New(cfg peer.Config) peer.Create { return with(cfg) }

// NewUnpaced returns the client with pacing switched off.
func NewUnpaced(cfg peer.Config) peer.Create { return with(cfg, sursa.WithoutPacing()) }

func with(cfg peer.Config, opts ...sursa.ClientOption) peer.Create {
	opts = append(opts, sursa.WithBaseURL(cfg.URL), sursa.WithAPIKey(peer.APIKey), sursa.WithAttemptTimeout(cfg.Timeout))
	if cfg.Transport != nil {
		opts = append(opts, sursa.WithHTTPClient(&http.Client{Transport: cfg.Transport}))
	}
	client, err := sursa.NewClient(opts...)
	return func(ctx context.Context, text string) (string, error) {
		if err != nil {
			return "", err
		}
		card, err := client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "Refunds", BodyMarkdown: text})
		if err != nil {
			return "", err
		}
		return card.ID, nil
	}
}
