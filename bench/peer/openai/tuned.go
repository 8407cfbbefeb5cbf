package openai

import (
	"context"
	"net/http"
	"strconv"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/tuning"
)

// NewTuned returns the client with a middleware that reads the reply and decides on the retry.
func NewTuned(cfg peer.Config) peer.Create {
	client := openai.NewClient(
		option.WithBaseURL(cfg.URL), option.WithAPIKey(peer.APIKey),
		option.WithHTTPClient(tuning.HTTPClient(cfg)), // its timeout is retried, and that of WithRequestTimeout is not
		option.WithMaxRetries(tuning.Retries(cfg)), option.WithMiddleware(decide),
	)
	return func(ctx context.Context, text string) (string, error) {
		key := cfg.NewKey()
		id, err := create(ctx, &client, key, text)
		return id, tuning.WithKey(key, err)
	}
}

func decide(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	resp, err := next(req)
	if err != nil {
		return nil, err
	}
	body, err := tuning.ReadBody(resp)
	if err != nil {
		return nil, err
	}
	resp.Header.Set("X-Should-Retry", strconv.FormatBool(tuning.Retryable(resp.StatusCode, resp.Header, body)))
	return resp, nil
}
