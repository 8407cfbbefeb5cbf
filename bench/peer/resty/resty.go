// Package resty is the call on resty.
package resty

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-resty/resty/v2"
	"github.com/google/uuid"

	"github.com/sursa-go/sursa/bench/peer"
)

// New returns the client. Its retries are off by default, so it is given four,
// and the condition that a careful user would write.
func New(cfg peer.Config) peer.Create {
	client := resty.New().SetBaseURL(cfg.URL).SetAuthToken(peer.APIKey).SetTimeout(cfg.Timeout).
		SetLogger(silent{}).SetDisableWarn(true).SetRetryCount(4).
		AddRetryCondition(func(r *resty.Response, err error) bool {
			return err != nil || r.StatusCode() == http.StatusTooManyRequests || r.StatusCode() >= 500
		})
	if cfg.Transport != nil {
		client.SetTransport(cfg.Transport)
	}
	return func(ctx context.Context, text string) (string, error) {
		var card peer.Card
		resp, err := client.R().SetContext(ctx).SetHeader("Idempotency-Key", uuid.NewString()).
			SetBody(peer.Request{Title: "Refunds", BodyMarkdown: text}).SetResult(&card).Post(peer.Path)
		if err == nil && resp.IsError() {
			err = errors.New(resp.Status())
		}
		return card.ID, err
	}
}

type silent struct{}

func (silent) Errorf(string, ...any) {}
func (silent) Warnf(string, ...any)  {}
func (silent) Debugf(string, ...any) {}
