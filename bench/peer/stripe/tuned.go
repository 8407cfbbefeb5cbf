package stripe

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/stripe/stripe-go/v85"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/tuning"
)

// NewTuned returns the client inside a loop of the user's. stripe-go has no hook for its
// retries, and does not retry the JSON errors of an API other than Stripe's.
func NewTuned(cfg peer.Config) peer.Create {
	client := tuning.HTTPClient(cfg)
	if cfg.Unkeyed {
		client.Transport = withoutKey{client.Transport}
	}
	backend := newBackend(cfg, client, new(int64(0)))
	return func(ctx context.Context, text string) (string, error) {
		key := uuid.NewString()
		for n := 0; ; n++ {
			reply, err := create(backend, stripe.Params{Context: ctx, IdempotencyKey: &key}, text)
			wait, retry := judge(reply, err, min(time.Second<<n, 30*time.Second))
			if !retry || n == tuning.Retries(cfg) {
				return reply.ID, tuning.WithKey(key, err)
			}
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return "", tuning.WithKey(key, err)
			}
		}
	}
}

func judge(reply *card, err error, backoff time.Duration) (wait time.Duration, retry bool) {
	r := reply.LastResponse
	if e, ok := errors.AsType[*stripe.Error](err); ok {
		r = e.LastResponse
	}
	if r != nil {
		return cmp.Or(tuning.RetryAfter(r.Header), backoff), tuning.Retryable(r.StatusCode, r.Header, r.RawJSON)
	}
	return backoff, err != nil
}

// withoutKey removes the key that stripe-go puts on every POST, which net/http takes as permission to resend it.
type withoutKey struct{ next http.RoundTripper }

func (w withoutKey) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Del("Idempotency-Key")
	return w.next.RoundTrip(req)
}
