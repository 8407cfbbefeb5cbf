package sursa

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/transport"
)

// Client calls the API. Make one with [NewClient] and share it: it is safe for
// concurrent use, and its calls share one pool of connections.
type Client struct {
	Cards    *CardService
	Catalog  *CatalogService
	Chat     *ChatService
	Search   *SearchService
	Sources  *SourceService
	Webhooks *WebhookService

	engine     *engine
	credential *credential
}

// NewClient returns a client. With no options it takes its API key from
// $SURSA_API_KEY and its address from $SURSA_BASE_URL, or else calls
// https://api.sursa.com. Its errors match [ErrInvalidArgument].
func NewClient(opts ...ClientOption) (*Client, error) {
	c, err := newClient(opts)
	if err != nil {
		return nil, libraryError(invalid(err))
	}
	return c, nil
}

func newClient(opts []ClientOption) (*Client, error) {
	cfg := clientConfig{settings: defaultSettings()}
	if err := cfg.apply(opts); err != nil {
		return nil, err
	}
	protocol, err := cmp.Or(cfg.protocol, new(DefaultProtocol())).complete()
	if err != nil {
		return nil, err
	}
	credential, err := newCredential(cfg.apiKey, &protocol)
	if err != nil {
		return nil, err
	}
	e, err := newEngine(&cfg, protocol)
	if err != nil {
		return nil, err
	}
	return assemble(e, credential)
}

func assemble(e *engine, cred *credential) (*Client, error) {
	cred.keyScope = keyScope(e.address, cred.apiKey())
	c := &Client{engine: e, credential: cred}
	c.Cards, c.Catalog, c.Chat = &CardService{c}, &CatalogService{c}, &ChatService{c}
	c.Search, c.Sources, c.Webhooks = &SearchService{c}, &SourceService{c}, &WebhookService{c}
	return c, checkHeaders(e.defaults.headers, &e.protocol, cred)
}

// With returns a client that has c's settings and then opts, such as a tenant's
// [WithAPIKey]. It uses c's connections, is cheap to make, and needs no closing.
// c itself is unchanged. Hooks and headers add to those of c.
//
// Clients that come from one [NewClient] share their pacing if they have the same
// [Client.KeyScope], and otherwise do not. With refuses [WithProtocol], and does
// not read the environment. Its errors match [ErrInvalidArgument].
func (c *Client) With(opts ...ClientOption) (*Client, error) {
	derived, err := c.orUnusable().with(opts)
	if err != nil {
		return nil, libraryError(invalid(err))
	}
	return derived, nil
}

func (c *Client) with(opts []ClientOption) (_ *Client, err error) {
	e, cred := new(*c.engine), new(*c.credential)
	cfg := clientConfig{settings: e.defaults, protocol: &e.protocol}
	if err = cmp.Or(e.unusable, cfg.apply(opts)); err != nil {
		return nil, err
	}
	if cfg.apiKey != "" {
		if cred, err = newCredential(cfg.apiKey, &e.protocol); err != nil {
			return nil, err
		}
	}
	if cfg.baseURL != "" {
		if e.address, err = findAddress(cfg.baseURL, &e.protocol); err != nil {
			return nil, err
		}
	}
	e.configure(&cfg)
	return assemble(e, cred)
}

// CloseIdleConnections closes the idle connections of the client's transport, if
// that has a method to do so. The client, and those that share them, stay usable.
func (c *Client) CloseIdleConnections() {
	if c != nil && c.engine != nil {
		c.engine.httpClient.CloseIdleConnections()
	}
}

// NewPooledTransport returns the transport that a client uses when it is given
// none. Wrap it, for example in otelhttp, or give it a proxy or a certificate,
// and then pass it to [WithHTTPClient].
//
// When one of its reused connections turns out to be dead, the SDK closes its
// other idle connections, even through a wrapper. Replacing its DialContext
// switches that off for a wrapper that has no CloseIdleConnections method.
func NewPooledTransport() *http.Transport { return transport.New() }

// KeyScope is equal for two clients whose idempotency keys the server keeps
// together, which is when they have the same address and API key. It reveals
// neither. Store it beside a key: under another scope, the key protects nothing.
func (c *Client) KeyScope() string { return c.orUnusable().credential.keyScope }

// Protocol returns a copy of the client's protocol, with the defaults filled in.
func (c *Client) Protocol() Protocol {
	p := c.orUnusable().engine.protocol
	p.KeyMethods = slices.Clone(p.KeyMethods)
	return p
}

// Do calls any route, with the same keys, retries and errors as a typed method.
//
// The path is already escaped, starts with the protocol's PathPrefix ("/v1" for
// Sursa) and may have a query. The body, in, is nil, a [RawBody], an [Upload],
// or a value to encode as JSON. The target, out, is nil, a *[]byte for the reply as it came,
// or a pointer for [encoding/json].
//
// A 204 or an empty 202 is a success that leaves a JSON target as it was.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	spec, typed := in.(*endpoint.Request)
	if !typed {
		spec = &endpoint.Request{Name: operationDo, Method: method, Route: path, Body: in}
	}
	c = c.orUnusable()
	call := c.engine.newCall(c.credential)
	defer c.engine.recycle(call)
	call.req.build(spec, out, opts)
	return call.run(ctx)
}

const operationDo = "Do"

// orUnusable stands in for a Client that NewClient did not make. Its calls are
// refused like any others, so they still run their hooks and keep their receipts.
func (c *Client) orUnusable() *Client {
	if c != nil && c.engine != nil {
		return c
	}
	protocol, _ := Protocol{}.complete() // the conventions are valid
	return &Client{
		engine:     &engine{protocol: protocol, calls: new(sync.Pool), unusable: errors.New("the Client is nil or zero: make it with NewClient")},
		credential: &credential{redact: redactor(nil)},
	}
}

// clientOf returns a service's client. In a zero Client the services are nil, and so is the result.
func clientOf[S ~struct{ client *Client }](service *S) *Client {
	if service == nil {
		return nil
	}
	return struct{ client *Client }(*service).client
}
