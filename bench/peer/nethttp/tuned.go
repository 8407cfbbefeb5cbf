package nethttp

import (
	"context"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/tuning"
)

// NewTuned returns the client with better settings. It still has no retries, since net/http has none to switch on.
func NewTuned(cfg peer.Config) peer.Create {
	client := tuning.HTTPClient(cfg)
	return func(ctx context.Context, text string) (string, error) {
		key := cfg.NewKey()
		req, err := NewRequest(ctx, cfg.URL, key, text)
		if err != nil {
			return "", err
		}
		id, err := Decode(client.Do(req))
		return id, tuning.WithKey(key, err)
	}
}
