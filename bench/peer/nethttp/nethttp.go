// Package nethttp is the call written by hand, with a key and a timeout and no retries.
package nethttp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/google/uuid"

	"github.com/sursa-go/sursa/bench/peer"
)

// New returns the client.
func New(cfg peer.Config) peer.Create {
	client := &http.Client{Transport: cfg.Transport}
	return func(ctx context.Context, text string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
		defer cancel()
		body, err := json.Marshal(peer.Request{Title: "Refunds", BodyMarkdown: text})
		if err != nil {
			return "", err
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, cfg.URL+peer.Path, bytes.NewReader(body))
		if err != nil {
			return "", err
		}
		SetHeaders(req.Header)
		return Decode(client.Do(req))
	}
}

// SetHeaders sets the headers of a create, with a new key.
func SetHeaders(h http.Header) {
	h.Set("Authorization", "Bearer "+peer.APIKey)
	h.Set("Content-Type", "application/json")
	h.Set("Idempotency-Key", uuid.NewString())
}

// Decode returns the ID in a reply.
func Decode(resp *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return "", errors.New(resp.Status)
	}
	var card peer.Card
	err = json.NewDecoder(resp.Body).Decode(&card)
	return card.ID, err
}
