package sursa

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/transport"
)

// Client calls the API. Make one with [NewClient] and share it. It is safe for
// concurrent use, and its calls share one pool of connections and what they
// learn about rate limits.
type Client struct {
	Cards    *CardService
	Catalog  *CatalogService
	Chat     *ChatService
	Search   *SearchService
	Sources  *SourceService
	Webhooks *WebhookService

	engine     *engine
	credential *credential.Credential
	door       // for package surfais
}

type door = endpoint.Door[CallOption]

// NewClient returns a client. By default it reads its API key from
// $SURSA_API_KEY. It calls https://api.sursa.com, unless $SURSA_BASE_URL gives
// another address.
//
// If the API key is missing or an option is not valid, the error matches
// [ErrInvalidArgument].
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
	cred, err := findCredential(cfg.apiKey, &protocol)
	if err != nil {
		return nil, err
	}
	e, err := newEngine(&cfg, protocol)
	if err != nil {
		return nil, err
	}
	return assemble(e, cred)
}

func assemble(e *engine, cred *credential.Credential) (*Client, error) {
	c := &Client{engine: e, credential: cred.At(e.address)}
	c.door = endpoint.NewDoor(c.send)
	c.Cards, c.Catalog, c.Chat = &CardService{c}, &CatalogService{c}, &ChatService{c}
	c.Search, c.Sources, c.Webhooks = &SearchService{c}, &SourceService{c}, &WebhookService{c}
	return c, checkHeaders(e.defaults.headers, &e.protocol, cred)
}

// With returns a copy of the client with some settings changed, such as a
// tenant's [WithAPIKey]. The copy uses the same connections, is cheap to make,
// and does not need to be closed. Its hooks and headers are added to those of
// c, and c itself does not change.
//
// Clients that come from one [NewClient] slow down together under a rate limit
// only if they have the same [Client.KeyScope].
//
// With does not read the environment, and does not accept [WithProtocol]. Its
// errors match [ErrInvalidArgument].
func (c *Client) With(opts ...ClientOption) (*Client, error) {
	derived, err := c.orUnusable().with(opts)
	if err != nil {
		return nil, libraryError(invalid(err))
	}
	return derived, nil
}

func (c *Client) with(opts []ClientOption) (_ *Client, err error) {
	e, cred := new(*c.engine), c.credential
	cfg := clientConfig{settings: e.defaults, protocol: &e.protocol}
	if err = cmp.Or(e.unusable, cfg.apply(opts)); err != nil {
		return nil, err
	}
	if cfg.apiKey != "" {
		if cred, err = findCredential(cfg.apiKey, &e.protocol); err != nil {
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

// CloseIdleConnections closes the idle connections of the client's transport,
// if the transport has a method of that name. Every client that uses the
// transport can still make calls afterwards.
func (c *Client) CloseIdleConnections() {
	if c != nil && c.engine != nil {
		c.engine.httpClient.CloseIdleConnections()
	}
}

// NewPooledTransport returns a new transport of the kind that a client uses by
// default. You can give it a proxy or a certificate, or wrap it in something
// like otelhttp, and then pass it to [WithHTTPClient].
//
// When one of its reused connections turns out to be dead, the SDK closes its
// other idle connections. That works even through a wrapper. If you replace its
// DialContext, the wrapper needs a CloseIdleConnections method of its own.
func NewPooledTransport() *http.Transport { return transport.New() }

// KeyScope returns a hash of the client's address and API key, which reveals
// neither. A server keeps the idempotency keys of each API key apart, so a key
// protects a write only within the scope in which it was first sent. If you
// store a key yourself, store the scope beside it.
func (c *Client) KeyScope() string { return c.orUnusable().credential.KeyScope }

// Protocol returns a copy of the client's protocol, with the defaults filled in.
func (c *Client) Protocol() Protocol {
	p := c.orUnusable().engine.protocol
	p.KeyMethods = slices.Clone(p.KeyMethods)
	return p
}

// Do calls any route, with the same idempotency keys, retries and errors as a
// typed method.
//
// The path must already be escaped, and may have a query. It starts with the
// protocol's PathPrefix, which is "/v1" for Sursa. If the protocol has none, the
// path "" is the base URL itself.
//
// The argument in is the request's body. It may be nil, a [RawBody], an
// [Upload], or a value to encode as JSON.
//
// The argument out receives the reply. It may be nil, a *[]byte that gets the
// body as it came, or a pointer to decode JSON into. A 204 or an empty 202 is a
// success that decodes nothing.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	path, query, _ := strings.Cut(path, "?")
	return c.send(ctx, endpoint.Request{Route: endpoint.Route{Method: method, Path: path, Query: query}, Body: in}, out, opts)
}

// send makes the call of Do or of a typed method.
func (c *Client) send(ctx context.Context, req endpoint.Request, out any, opts []CallOption) error {
	c = c.orUnusable()
	call := c.engine.newCall(c.credential)
	defer call.recycle()
	if ctx == nil {
		ctx = context.Background()
		call.req.refuse(errNilContext)
	}
	call.req.build(ctx, &description{Request: req, out: out, opts: opts})
	call.req.setKey(nil)
	err := call.run(ctx)
	if req.Ledger != nil {
		*req.Ledger = call.ledger
	}
	return err
}

var errNilContext = errors.New("the context is nil: pass context.Background() if there is no other")

// orUnusable stands in for a Client that NewClient did not make. Its calls are
// refused like any others, so they still run their hooks and keep their receipts.
func (c *Client) orUnusable() *Client {
	if c != nil && c.engine != nil {
		return c
	}
	protocol, _ := Protocol{}.complete() // the conventions are valid
	return &Client{
		engine:     &engine{protocol: protocol, calls: new(sync.Pool), unusable: errors.New("the Client is nil or zero: make it with NewClient")},
		credential: new(credential.Credential),
	}
}

// clientOf returns a service's client. In a zero Client the services are nil, and so is the result.
func clientOf[S ~struct{ client *Client }](service *S) *Client {
	if service == nil {
		return nil
	}
	return struct{ client *Client }(*service).client
}
