// Package surfais is a client for the Surfais API. It is built on package
// sursa, takes the same options and returns the same errors. It is an
// independent project, and has not been run against the live service.
// A comment says "assumed" of whatever Surfais's documentation does not confirm.
//
// Every write is sent with an idempotency key, including PUT and DELETE. The
// client handles two kinds of 409 for you:
//
//   - [CodeIdempotencyKeyInFlight] makes the call wait and ask again under the
//     same key. After MaxInProgressWait the call fails with an unknown outcome.
//     It never changes to a new key, which could rotate a secret twice.
//   - [CodePromptWritesBusy] and [CodeDeliveryInFlight] are saved under the key,
//     so the retry uses a new one. See [sursa.ActionRetryNewKey].
//
// Surfais does not publish how long it remembers a key. The client relies on one for
// 10 minutes, and after that returns [sursa.ErrKeyExpired] for a write in doubt. A PUT, a
// DELETE and the create of a prompt are safe to repeat, and can be sent again at any time.
package surfais

import (
	"context"
	"errors"
	"fmt"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais/internal/routes"
)

// Client calls Surfais. Make one with [NewClient]. It is safe for concurrent use.
type Client struct {
	Prompts          *PromptService
	ScanRequests     *ScanRequestService
	WebhookEndpoints *WebhookEndpointService

	engine *sursa.Client
}

// NewClient returns a client. By default it reads its API key from
// $SURFAIS_API_KEY. It calls https://api.surfais.com, unless $SURFAIS_BASE_URL
// gives another address. It is an error to pass [sursa.WithProtocol].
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

// With returns a copy of the client with some settings changed, such as a
// tenant's API key. The copy uses the same connections. See
// [sursa.Client.With].
func (c *Client) With(opts ...sursa.ClientOption) (*Client, error) {
	return wrap(c.core().With(opts...))
}

// CloseIdleConnections closes the client's idle connections. The client stays usable.
func (c *Client) CloseIdleConnections() { c.core().CloseIdleConnections() }

// Do calls any route, in the same way as [sursa.Client.Do]. It decodes the
// whole reply into out, including the "data" object that Surfais wraps it in.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...sursa.CallOption) error {
	return c.core().Do(ctx, method, path, in, out, opts...)
}

// KeyScope returns a hash of the client's address and API key. See
// [sursa.Client.KeyScope].
func (c *Client) KeyScope() string { return c.core().KeyScope() }

// core returns nil for a zero Client. Package sursa refuses calls on that.
func (c *Client) core() *sursa.Client {
	if c == nil {
		return nil
	}
	return c.engine
}

var errNotReadOnly = errors.New("WithReadOnly is only for a POST that is made with Do, and this call writes: leave the option out")

// send makes the call of a typed method. All of them write.
func (c *Client) send(ctx context.Context, op routes.Operation, in, out any, check func() error, opts []sursa.CallOption) error {
	own := []sursa.CallOption{sursa.WithArgumentError(op.Err), sursa.WithCheck(check)}
	for _, opt := range opts {
		if opt == sursa.WithReadOnly() {
			opt = sursa.WithArgumentError(errNotReadOnly)
		}
		own = append(own, opt)
	}
	return c.Do(ctx, op.Method, op.Path, in, out, append(own, sursa.WithOperation(op.Name))...)
}

// fetch makes a call whose reply wraps a T in "data".
func fetch[T any](ctx context.Context, c *Client, op routes.Operation, in any, check func(*T) error, opts []sursa.CallOption) (*T, error) {
	var reply struct {
		Data T `json:"data"`
	}
	if err := c.send(ctx, op, in, &reply, func() error { return check(&reply.Data) }, opts); err != nil {
		return nil, err
	}
	return &reply.Data, nil
}

// require reports a reply that lacks a field.
func require(field string, present bool) error {
	if !present {
		return fmt.Errorf("it has no %q", field)
	}
	return nil
}

// clientOf returns a service's client. In a zero Client the services are nil, and so is the result.
func clientOf[S ~struct{ client *Client }](service *S) *Client {
	if service == nil {
		return nil
	}
	return struct{ client *Client }(*service).client
}
