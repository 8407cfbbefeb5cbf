// Package surfais is an independent client for the Surfais API, on the engine of
// package sursa. It takes the same options and returns the same errors.
//
// Every write has a key, PUT and DELETE too. Two kinds of 409 need care, and get it:
//
//   - [CodeIdempotencyKeyInFlight] is waited on under the same key. If it lasts
//     past MaxInProgressWait, the call fails with an unknown outcome. It never
//     moves to a new key, which could rotate a secret twice.
//   - [CodePromptWritesBusy] and [CodeDeliveryInFlight] are saved answers, so
//     they are retried under a successor key: see [sursa.ActionRetryNewKey].
//
// Surfais does not publish how long it remembers a key, so no call ends in
// [sursa.ErrKeyExpired] and a late resend may run again. The package has not
// been run against the live service.
package surfais

import (
	"context"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/endpoint"
)

// Client calls Surfais. Make one with [NewClient]. It is safe for concurrent use.
type Client struct {
	Prompts          *PromptService
	ScanRequests     *ScanRequestService
	WebhookEndpoints *WebhookEndpointService

	engine *sursa.Client
}

// NewClient returns a client. With no options it takes its API key from
// $SURFAIS_API_KEY and its address from $SURFAIS_BASE_URL, or else calls
// https://api.surfais.com. It refuses [sursa.WithProtocol].
func NewClient(opts ...sursa.ClientOption) (*Client, error) {
	return wrap(sursa.NewClient(append([]sursa.ClientOption{sursa.WithProtocol(Protocol())}, opts...)...))
}

func wrap(engine *sursa.Client, err error) (*Client, error) {
	if err != nil {
		return nil, err
	}
	c := &Client{engine: engine}
	c.Prompts, c.ScanRequests, c.WebhookEndpoints = &PromptService{c}, &ScanRequestService{c}, &WebhookEndpointService{c}
	return c, nil
}

// With returns a client with other settings, such as a tenant's API key, on the same connections. See [sursa.Client.With].
func (c *Client) With(opts ...sursa.ClientOption) (*Client, error) {
	return wrap(c.core().With(opts...))
}

// CloseIdleConnections closes the client's idle connections. The client stays usable.
func (c *Client) CloseIdleConnections() { c.core().CloseIdleConnections() }

// Do calls any route, as [sursa.Client.Do] does. It decodes the whole reply into
// out, with its "data" wrapper.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...sursa.CallOption) error {
	return c.core().Do(ctx, method, path, in, out, opts...)
}

// KeyScope is as [sursa.Client.KeyScope].
func (c *Client) KeyScope() string { return c.core().KeyScope() }

// core returns nil for a zero Client. Package sursa refuses calls on that.
func (c *Client) core() *sursa.Client {
	if c == nil {
		return nil
	}
	return c.engine
}

// call makes a call whose reply wraps a T in "data".
func call[T any](ctx context.Context, c *Client, req endpoint.Request, check func(*T) error, opts []sursa.CallOption) (*T, error) {
	type wrapper struct {
		Data T `json:"data"`
	}
	reply, err := endpoint.Call(ctx, c.Do, req, func(w *wrapper) error { return check(&w.Data) }, opts)
	if err != nil {
		return nil, err
	}
	return &reply.Data, nil
}

// clientOf returns a service's client. In a zero Client the services are nil, and so is the result.
func clientOf[S ~struct{ client *Client }](service *S) *Client {
	if service == nil {
		return nil
	}
	return struct{ client *Client }(*service).client
}
