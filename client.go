package sursa

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/pace"
	"github.com/sursa-go/sursa/internal/transport"
	"github.com/sursa-go/sursa/internal/wire"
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
	c.Cards, c.Catalog, c.Chat = &CardService{c}, &CatalogService{c}, &ChatService{c}
	c.Search, c.Sources, c.Webhooks = &SearchService{c}, &SourceService{c}, &WebhookService{c}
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
	apiKey, err := findAPIKey(cfg.apiKey, &protocol)
	if err != nil {
		return nil, err
	}
	credential, err := newCredential(apiKey, &protocol)
	if err != nil {
		return nil, err
	}
	e, err := newEngine(&cfg, protocol)
	if err != nil {
		return nil, err
	}
	credential.keyScope = keyScope(e.address, apiKey)
	return &Client{engine: e, credential: credential}, checkHeaders(e.defaults.headers, &protocol, credential)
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
// Sursa) and may have a query. The body, in, is nil, a [RawBody], or a value to
// encode as JSON. The target, out, is nil, a *[]byte for the reply as it came,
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

// engine is what all the calls of a client have in common, apart from the API key.
type engine struct {
	protocol   Protocol
	address    wire.Address
	httpClient http.Client // a copy, of which Transport, Jar and Timeout are used
	logger     *slog.Logger
	defaults   settings
	pacer      *pace.Pacer // nil if pacing is off
	calls      *sync.Pool  // of *call, which is large enough for the garbage collector to notice
	unusable   error       // set if no constructor made it
}

func newEngine(cfg *clientConfig, protocol Protocol) (*engine, error) {
	address, err := findAddress(cfg.baseURL, &protocol)
	if err != nil {
		return nil, err
	}
	e := &engine{protocol: protocol, address: address, logger: cfg.logger, defaults: cfg.settings, calls: new(sync.Pool)}
	if !cfg.withoutPacing {
		e.pacer = new(pace.Pacer)
	}
	if cfg.httpClient != nil {
		e.httpClient = *cfg.httpClient
	} else {
		e.httpClient.Transport = transport.New()
	}
	return e, nil
}

// attemptTimeout is the shorter of the settings' timeout and the HTTP client's.
func (e *engine) attemptTimeout(s *settings) time.Duration {
	if theirs := e.httpClient.Timeout; theirs > 0 {
		return min(theirs, s.attemptTimeout)
	}
	return s.attemptTimeout
}

func findAddress(given string, p *Protocol) (wire.Address, error) {
	address := cmp.Or(given, os.Getenv(p.BaseURLEnv), p.BaseURL)
	if address == "" {
		return wire.Address{}, errors.New("no address: set Protocol.BaseURL or use WithBaseURL")
	}
	name := "the base URL"
	if given == "" && address != p.BaseURL {
		name += " in $" + p.BaseURLEnv
	}
	return wire.ParseAddress(name, address, p.PathPrefix)
}

// clientOf returns a service's client. In a zero Client the services are nil, and so is the result.
func clientOf[S ~struct{ client *Client }](service *S) *Client {
	if service == nil {
		return nil
	}
	return struct{ client *Client }(*service).client
}
