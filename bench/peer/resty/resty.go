// Package resty is the call on resty.
package resty

import (
	"context"
	"errors"

	"github.com/go-resty/resty/v2"

	"github.com/sursa-go/sursa/bench/peer"
)

// New returns the client, with its default of no retries.
func New(cfg peer.Config) peer.Create {
	client := configure(resty.New(), cfg).SetTimeout(cfg.Timeout)
	if cfg.Transport != nil {
		client.SetTransport(cfg.Transport)
	}
	return func(ctx context.Context, text string) (string, error) {
		return create(client.R().SetContext(ctx), cfg.NewKey(), text)
	}
}

func configure(client *resty.Client, cfg peer.Config) *resty.Client {
	return client.SetBaseURL(cfg.URL).SetAuthToken(peer.APIKey).SetLogger(silent{}).SetDisableWarn(true)
}

func create(req *resty.Request, key, text string) (string, error) {
	if key != "" {
		req.SetHeader("Idempotency-Key", key)
	}
	var card peer.Card
	resp, err := req.SetBody(peer.Request{Title: "Refunds", BodyMarkdown: text}).SetResult(&card).Post(peer.Path)
	if err == nil && !resp.IsSuccess() {
		err = errors.New(resp.Status())
	}
	return card.ID, err
}

type silent struct{}

func (silent) Errorf(string, ...any) {}
func (silent) Warnf(string, ...any)  {}
func (silent) Debugf(string, ...any) {}
