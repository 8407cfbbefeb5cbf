// Package ours is the call on this SDK.
package ours

import (
	"context"
	"net/http"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/tuning"
)

// New returns the client, with its default of four retries.
func New(cfg peer.Config) peer.Create { return with(cfg) }

// NewUnpaced returns the client with pacing switched off.
func NewUnpaced(cfg peer.Config) peer.Create { return with(cfg, sursa.WithoutPacing()) }

// NewTuned returns the client with as many retries as the tuned peers have.
func NewTuned(cfg peer.Config) peer.Create {
	return with(cfg, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1 + tuning.Retries(cfg)}))
}

// Protocol returns Sursa's rules, or on an unkeyed route those of an API that takes no key.
func Protocol(cfg peer.Config) sursa.Protocol {
	p := sursa.DefaultProtocol()
	if cfg.Unkeyed {
		p.Keyed = func(string, string) bool { return false }
	}
	return p
}

func with(cfg peer.Config, opts ...sursa.ClientOption) peer.Create {
	opts = append(opts, sursa.WithProtocol(Protocol(cfg)), sursa.WithBaseURL(cfg.URL), sursa.WithAPIKey(peer.APIKey), sursa.WithAttemptTimeout(cfg.Timeout))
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
