// Package nethttp is the call written by hand, with a key and a timeout and no retries.
package nethttp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sursa-go/sursa/bench/peer"
)

// New returns the client.
func New(cfg peer.Config) peer.Create {
	client := &http.Client{Transport: cfg.Transport}
	return func(ctx context.Context, text string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
		defer cancel()
		req, err := NewRequest(ctx, cfg.URL, cfg.NewKey(), text)
		if err != nil {
			return "", err
		}
		return Decode(client.Do(req))
	}
}

// NewRequest returns the request of a create.
func NewRequest(ctx context.Context, url, key, text string) (*http.Request, error) {
	body, err := json.Marshal(peer.Request{Title: "Refunds", BodyMarkdown: text})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+peer.Path, bytes.NewReader(body))
	if err == nil {
		SetHeaders(req.Header, key)
	}
	return req, err
}

// SetHeaders sets the headers of a create.
func SetHeaders(h http.Header, key string) {
	h.Set("Authorization", "Bearer "+peer.APIKey)
	h.Set("Content-Type", "application/json")
	if key != "" {
		h.Set("Idempotency-Key", key)
	}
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
