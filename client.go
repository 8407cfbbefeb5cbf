package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/sursa-go/sursa/internal/baseurl"
	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/guess"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/pace"
	"github.com/sursa-go/sursa/internal/payload"
	"github.com/sursa-go/sursa/internal/routes"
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
}

// NewClient returns a client. By default it reads its API key from
// $SURSA_API_KEY. It calls https://api.sursa.com, unless $SURSA_BASE_URL gives
// another address.
//
// If the API key is missing or an option is not valid, the error matches
// [ErrInvalidArgument].
func NewClient(opts ...ClientOption) (*Client, error) {
	c, err := newClient(opts)
	if err != nil {
		return nil, setUpError(err)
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
	c.Cards, c.Catalog, c.Chat = &CardService{c}, &CatalogService{c}, &ChatService{c}
	c.Search, c.Sources, c.Webhooks = &SearchService{c}, &SourceService{c}, &WebhookService{c}
	return c, checkHeaders(e.defaults.headers, &e.protocol, cred)
}

func newEngine(cfg *clientConfig, protocol Protocol) (*engine, error) {
	address, err := findAddress(cfg.baseURL, &protocol)
	if err != nil {
		return nil, err
	}
	e := &engine{protocol: protocol, address: address, pacer: new(pace.Pacer), staleness: new(transport.Staleness), calls: new(sync.Pool)}
	e.describePath = shortcutOf(protocol.Describe)
	e.configure(cfg)
	if cfg.httpClient == nil {
		e.httpClient.Transport = transport.New()
	}
	return e, nil
}

// configure takes what the options have set, and keeps the rest.
func (e *engine) configure(cfg *clientConfig) {
	e.defaults, e.logger = cfg.settings, cmp.Or(cfg.logger, e.logger)
	if cfg.withoutPacing {
		e.pacer = nil
	}
	if cfg.httpClient != nil {
		e.httpClient = *cfg.httpClient
	}
}

func findAddress(given string, p *Protocol) (baseurl.Address, error) {
	address := cmp.Or(given, os.Getenv(p.BaseURLEnv), p.BaseURL)
	if address == "" {
		return baseurl.Address{}, errors.New("no address: set Protocol.BaseURL or use WithBaseURL")
	}
	name := "the base URL"
	if given == "" && address != p.BaseURL {
		name += " in $" + p.BaseURLEnv
	}
	return baseurl.Parse(name, address, p.PathPrefix)
}

func findCredential(given string, p *Protocol) (*credential.Credential, error) {
	key := strings.TrimSpace(cmp.Or(given, os.Getenv(p.APIKeyEnv)))
	switch {
	case key == "" && p.APIKeyEnv == "":
		return nil, errors.New("no API key: use WithAPIKey")
	case key == "":
		return nil, fmt.Errorf("no API key: set %s or use WithAPIKey", p.APIKeyEnv)
	}
	return credential.New(key, p.authorizer())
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
	derived, err := c.with(opts)
	if err != nil {
		return nil, setUpError(err)
	}
	return derived, nil
}

func (c *Client) with(opts []ClientOption) (_ *Client, err error) {
	if !c.isUsable() {
		return nil, errZeroClient
	}
	e, cred := new(*c.engine), c.credential
	cfg := clientConfig{settings: e.defaults, protocol: &e.protocol}
	if err = cfg.apply(opts); err != nil {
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
	if cfg.baseURL != "" || cfg.httpClient != nil {
		e.staleness = new(transport.Staleness)
	}
	e.configure(&cfg)
	return assemble(e, cred)
}

// CloseIdleConnections closes the idle connections of the client's transport,
// if the transport has a method of that name. Every client that uses the
// transport can still make calls afterwards.
func (c *Client) CloseIdleConnections() {
	if c.isUsable() {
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
func (c *Client) KeyScope() string {
	if !c.isUsable() {
		return ""
	}
	return c.credential.KeyScope
}

// Protocol returns a copy of the client's protocol, with the defaults filled in.
func (c *Client) Protocol() Protocol {
	if !c.isUsable() {
		return Protocol{}
	}
	p := c.engine.protocol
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
// [Upload], a [net/url.Values] to send as a form, or a value to encode as JSON.
//
// The argument out receives the reply. It may be nil, a *[]byte that gets the
// body as it came, or a pointer to decode JSON into. A 204 or an empty 202 is a
// success that decodes nothing. A *[]byte also takes an HTML page, which may be a
// gateway's. For a write, that page needs the [Protocol.Mark], or an Accept header
// that asks for it.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	path, query, _ := strings.Cut(path, "?")
	return c.send(ctx, &clientRequest{op: routes.Operation{Method: method, Path: path, Query: query}, in: in, out: out}, opts)
}

var (
	errZeroClient = errors.New("the Client is nil or zero: make it with NewClient")
	errNilContext = errors.New("the context is nil: pass context.Background() if there is no other")
)

func (c *Client) isUsable() bool { return c != nil && c.engine != nil }

// send makes the call of Do or of a typed method.
func (c *Client) send(ctx context.Context, q *clientRequest, opts []CallOption) error {
	if !c.isUsable() {
		var config callConfig
		_ = config.apply(opts) // the error must still tell of a receipt's earlier sends
		info := Call{Operation: cmp.Or(q.op.Name, config.operation, operationDo), Method: q.op.Method, Path: q.op.Path}
		record := config.given.record()
		if config.once != nil {
			record.Ledger.Doubt()
		}
		return result{info: info, record: record, cause: cause.Invalid(errZeroClient), invalid: true}.failure()
	}
	if ctx == nil {
		ctx, q.op.Err = context.Background(), errNilContext
	}
	_, err := c.engine.do(ctx, c.credential, q, opts)
	return err
}

// clientRequest is the source of a Client's call.
type clientRequest struct {
	op      routes.Operation // only a typed method gives it a name
	in, out any              // as for Do

	keyField  string                  // the field of the body that carries the key, in place of the header
	check     func(guess.Reply) error // says what the decoded reply lacks
	weakCheck bool                    // a gateway's reply could pass it
	ownType   bool                    // out is one of the SDK's types, so its cost in memory is known
}

func (q *clientRequest) fill(_ context.Context, r *request) error {
	r.info.Operation, r.defaultName, r.info.Method, r.path = q.op.Name, operationDo, q.op.Method, q.op.Path
	if _, r.streams = q.out.(eventSink); q.op.ReadOnly {
		r.access = reads
	} else if q.op.Name != "" {
		r.access = writes
	}
	if check := r.config.check; check != nil {
		q.addCheck(check)
	}
	return cmp.Or(q.setURL(r), q.setBody(r), jsonbody.CheckTarget(q.out), checkMethod(q.op.Method))
}

// addCheck runs the caller's check after any that a typed method has.
func (q *clientRequest) addCheck(check func() error) {
	first := q.check
	q.weakCheck = false
	q.check = func(got guess.Reply) error {
		if first != nil {
			if err := first(got); err != nil {
				return err
			}
		}
		return check()
	}
}

func checkMethod(method string) error {
	if !headers.IsReadMethod(method) && !headers.IsWriteMethod(method) {
		return fmt.Errorf("the method is %q: use GET, HEAD, OPTIONS, QUERY, POST, PUT, PATCH or DELETE, in upper case", method)
	}
	return nil
}

func (q *clientRequest) setURL(r *request) (err error) {
	if q.op.Err != nil {
		return q.op.Err
	}
	r.url, err = r.engine.address.Join(q.op.Path, q.op.Query)
	r.setTemplate(r.url.Host)
	return err
}

func (q *clientRequest) setBody(r *request) (err error) {
	if q.keyField != "" {
		delete(r.config.extraFields, q.keyField)
		r.bodyWithKey = func(key string) (payload.Body, error) {
			r.config.addFields(map[string]any{q.keyField: key})
			return makeBody(q.op.Method, q.in, r.config.extraFields)
		}
	}
	r.body, err = makeBody(q.op.Method, q.in, r.config.extraFields)
	return err
}

func (q *clientRequest) header(r *request, key headers.Field) http.Header {
	usual := [3]headers.Field{{Name: "Accept", Value: r.engine.protocol.Accept}, {Name: "User-Agent", Value: "sursa-go"}}
	if r.streams {
		usual[0].Value = eventStreamType
	}
	if r.body.ContentType != "" {
		usual[2] = headers.Field{Name: "Content-Type", Value: r.body.ContentType}
	}
	return headers.Merge(nil, usual[:], r.credential.Headers(), r.config.headers, []headers.Field{key})
}

func (*clientRequest) holder(_ context.Context, r *request) holder {
	if r.config.once != nil {
		return newNamedRecord(&r.config)
	}
	return &r.config.given
}
