package sursa

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"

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

	protocol   Protocol
	base       wire.Address
	credential credential
	keyScope   string
	httpClient http.Client // a copy, of which Transport, Jar and Timeout are used
	logger     *slog.Logger
	defaults   settings
	pacer      *pace.Pacer // nil if pacing is off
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
	for _, opt := range opts {
		if opt == nil {
			return nil, errNilOption
		}
		if err := opt.applyToClient(&cfg); err != nil {
			return nil, err
		}
	}

	c := &Client{logger: cfg.logger, defaults: cfg.settings}
	var err error
	if c.protocol, err = cmp.Or(cfg.protocol, sursaProtocol()).complete(); err != nil {
		return nil, err
	}
	apiKey, err := findAPIKey(cfg.apiKey, &c.protocol)
	if err != nil {
		return nil, err
	}
	if c.credential, err = newCredential(apiKey, &c.protocol); err != nil {
		return nil, err
	}
	if c.base, err = findAddress(cfg.baseURL, &c.protocol); err != nil {
		return nil, err
	}
	if err = c.checkHeaders(c.defaults.headers); err != nil {
		return nil, err
	}
	if !cfg.withoutPacing {
		c.pacer = pace.New()
	}
	c.keyScope = DeriveIdempotencyKey("key-scope", c.base.Canonical(), apiKey)
	if cfg.httpClient != nil {
		c.httpClient = *cfg.httpClient
	} else {
		c.httpClient.Transport = transport.New()
	}
	return c, nil
}

// KeyScope is equal for two clients whose idempotency keys the server keeps
// together, which is when they have the same address and API key. It reveals
// neither. Store it beside a key: under another scope, the key protects nothing.
func (c *Client) KeyScope() string { return c.keyScope }

// Do calls any route, with the same keys, retries and errors as a typed method.
//
// The path is already escaped, starts with the protocol's PathPrefix ("/v1" for
// Sursa) and may have a query. The body, in, is nil, a [RawBody], or a value to
// encode as JSON. The target, out, is nil, a *[]byte for the reply as it came,
// or a pointer for [encoding/json].
//
// A 204 or an empty 202 is a success that leaves a JSON target as it was.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	req, typed := in.(*endpoint.Request)
	if !typed {
		req = &endpoint.Request{Name: operationDo, Method: method, Route: path, Body: in}
	}
	return newCall(c, req, out, opts).run(ctx)
}

const operationDo = "Do"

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
