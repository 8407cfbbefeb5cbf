package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/sursa-go/sursa/internal/wire"
)

// Transport is an [http.RoundTripper] that adds idempotency keys, safe retries
// and pacing to an HTTP client of your own, or to a vendor's SDK. Use [Track]
// to also learn whether a write happened. Make one with [NewTransport]. It is
// safe for concurrent use.
//
// It handles the requests whose URLs start with its protocol's address and
// PathPrefix. Other requests, and upgrades such as WebSocket, pass through
// unchanged.
//
// A write gets the key that was given to Track. If there is none, it keeps the
// key in its own header, or else gets a random one. A POST or PATCH on a route
// that takes no key is sent without that header.
//
// If a request has no GetBody, its body is held in memory for the retries. Such
// a body is refused if it is over 32 MiB.
//
// Switch off the retries and the Timeout of the client that uses the Transport.
// Its retries would multiply those of the Transport, and its Timeout would
// cover all the attempts together.
//
// Switch off its redirects too, or wrap each write in [Track]. Otherwise the
// client can follow a 302 to a sign-in page, and take that page for a success.
type Transport struct {
	engine *engine
	scheme credentialScheme
	last   atomic.Pointer[credential] // most requests carry the same one as the last
}

// NewTransport returns a Transport for the API that p describes. Use
// [DefaultProtocol] for Sursa. The Transport has its own pool of connections,
// unless you give it another transport with [WithHTTPClient].
//
// A Transport has no API key. Each request brings its own credential, which is
// its Authorization header and any header that p.Authorize would set.
// Credentials are kept out of errors and logs, and each has its own key scope
// and pacing. If another transport refreshes a token or signs each attempt, put
// it below this one, with WithHTTPClient.
//
// It is an error to pass [WithAPIKey] or [WithProtocol]. The errors match
// [ErrInvalidArgument].
func NewTransport(p Protocol, opts ...ClientOption) (*Transport, error) {
	t, err := newTransport(p, opts)
	if err != nil {
		return nil, libraryError(invalid(err))
	}
	return t, nil
}

func newTransport(p Protocol, opts []ClientOption) (*Transport, error) {
	cfg := clientConfig{settings: defaultSettings(), protocol: &p}
	if err := cfg.apply(opts); err != nil {
		return nil, err
	}
	if cfg.apiKey != "" {
		return nil, errors.New("a Transport takes no API key: leave WithAPIKey out, and give the key to the client that uses the Transport")
	}
	protocol, err := p.complete()
	if err != nil {
		return nil, err
	}
	t := new(Transport)
	if t.scheme, err = newCredentialScheme(&protocol); err != nil {
		return nil, err
	}
	if t.engine, err = newEngine(&cfg, protocol); err != nil {
		return nil, err
	}
	// Cookies are for the client above. The default is fixed now, since t may soon replace it.
	if t.engine.httpClient.Jar = nil; t.engine.httpClient.Transport == nil {
		t.engine.httpClient.Transport = http.DefaultTransport
	}
	return t, checkHeaders(cfg.headers, &protocol, t.credentialOf(nil))
}

// CloseIdleConnections closes the idle connections of the underlying transport,
// if that has a method of the same name.
func (t *Transport) CloseIdleConnections() {
	if t != nil && t.engine != nil {
		t.engine.httpClient.CloseIdleConnections()
	}
}

// RoundTrip makes a whole call, with all its attempts. It never modifies req,
// and always closes its body.
//
// It returns the last reply as the server sent it, whatever the status. It
// returns a [*CallError] instead if the last attempt got no complete reply, or
// if the context has ended.
//
// It also returns a CallError if the reply to a write would be misleading. One
// such reply is a 2xx that is an HTML page. The other is a 4xx that follows an
// attempt that may have been applied, unless the server replayed it.
//
// An error reply, and a JSON or XML reply of up to 1 MiB, are read during the
// attempt, so they are retried if they are cut off. Any other reply is passed
// on as it arrives. The attempt timeout then no longer applies, and the call's
// hooks end when the body is closed or read to its end.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t == nil || t.engine == nil || req == nil || req.URL == nil {
		closeBody(req)
		return nil, libraryError(invalid(errors.New("the Transport was not made by NewTransport, or the request has no URL")))
	}
	tracker := trackerOf(req.Context())
	path, served := t.engine.address.Route(req.URL)
	if !served || req.Method == http.MethodConnect || req.Header.Get("Upgrade") != "" {
		tracker.notePassedThrough(req)
		return t.engine.httpClient.Transport.RoundTrip(req)
	}
	defer closeBody(req)

	ctx := req.Context()
	c := t.engine.newCall(t.credentialOf(req.Header))
	defer t.engine.recycle(c)
	bodyErr := c.req.adopt(req, path)
	if tracker != nil {
		ctx = withTracker(ctx, nil) // a transport below must not take its own requests for the write
		if c.req.writes {
			return tracker.send(ctx, c, bodyErr)
		}
	}
	c.req.finishAdopting(nil, redirectedFrom(req), bodyErr)
	return relay(c, c.run(ctx))
}

func closeBody(req *http.Request) {
	if req != nil && req.Body != nil {
		_ = req.Body.Close()
	}
}

func (t *Transport) credentialOf(h http.Header) *credential {
	if last := t.last.Load(); last != nil && last.isIn(h) {
		return last
	}
	cred := t.scheme.read(h, t.engine.address)
	t.last.Store(cred)
	return cred
}

const operationTransport = "Transport"

// adopt begins to build the request of a Transport, from that of the client above.
func (r *request) adopt(from *http.Request, path string) (err error) {
	r.config.settings, r.adopted, r.url = r.engine.defaults, from, *from.URL
	r.info = Call{Operation: operationTransport, Method: from.Method, Path: path, BaseURL: r.engine.address.String()}
	if r.info.Method == "" {
		r.info.Method = http.MethodGet
	}
	r.writes, r.reader = !wire.IsReadMethod(r.info.Method), &r.relay
	r.body, err = adoptBody(from)
	return err
}

// finishAdopting applies a tracked write's options. A request that continues an earlier one takes its key from that.
func (r *request) finishAdopting(opts []CallOption, earlier *progress, refusal error) {
	cfg, p := &r.config, &r.engine.protocol
	optionErr := cfg.apply(opts)
	r.info.Operation = cmp.Or(cfg.operation, operationTransport)
	kindErr := r.markReadOnly(true)

	spelling, ownKey := wire.Lookup(r.adopted.Header, p.KeyHeader)
	keyed := r.writes && p.takesKey(r.info.Method, r.info.Path)
	if keyed || r.writes && !r.repeatable() {
		r.dropHeader = spelling
	}
	var keyErr error
	switch {
	case earlier != nil:
		cfg.givenKey, cfg.resend, cfg.receipt = "", nil, earlier.receipt
	case keyed && ownKey != "" && cfg.givenKey == "" && cfg.receipt.Key == "" && cfg.receipt.FirstSent.IsZero() && cfg.resend == nil:
		// Not for a resend, since many SDKs put a new key on each request.
		cfg.givenKey, cfg.receipt, keyErr = ownKey, Receipt{}, checkKey(ownKey)
	}
	setKeyErr := r.setKey()
	if earlier != nil && earlier.keyOrigin == freshKey && r.key != "" {
		r.keyOrigin = freshKey
	}

	var extraErr error
	if len(cfg.extraFields) > 0 {
		extraErr = errors.New("WithExtraFields cannot change the request of another client: leave it out of Track")
	}
	r.timeout = r.engine.attemptTimeout(&cfg.settings)
	r.refuse(cmp.Or(refusal, optionErr, kindErr, keyErr, setKeyErr, extraErr, r.checkCallHeaders()))
}

// adoptBody holds a small body in memory. It does so with a large one only if there is no other way to read it again.
func adoptBody(from *http.Request) (payload, error) {
	if from.Body == nil || from.Body == http.NoBody {
		return payload{}, nil
	}
	limit := int64(wire.MaxBodySize)
	if from.GetBody != nil {
		limit = heldBodySize
	} else {
		// It may be a pipe, whose Read would not notice the context.
		defer context.AfterFunc(from.Context(), func() { closeBody(from) })()
	}
	var data []byte
	var err error
	if from.ContentLength <= limit {
		data, err = wire.ReadUpTo(from.Body, from.ContentLength, limit+1)
	}
	size := int64(len(data))
	switch large := max(size, from.ContentLength) > limit; {
	case err != nil && from.Context().Err() != nil:
		return payload{}, nil // the call will find that its context has ended, and send nothing
	case err != nil:
		return payload{}, &unreadableBody{err}
	case large && from.GetBody != nil:
		return payload{open: from.GetBody, size: cmp.Or(from.ContentLength, -1)}, nil
	case large:
		return payload{}, errors.New("the request's body is over 32 MiB and cannot be read twice: set the request's GetBody")
	case from.ContentLength > 0 && from.ContentLength != size:
		return payload{}, fmt.Errorf("the request's ContentLength is %d and its body has %d bytes: make them agree", from.ContentLength, size)
	}
	return payload{data: data, size: size}, nil
}

// progress is where a write stands, for a request that continues it.
type progress struct {
	receipt   Receipt
	keyOrigin keyOrigin
}

type progressKey struct{}

// redirectedFrom returns the progress of the write whose redirect req follows, if there is one.
func redirectedFrom(req *http.Request) *progress {
	if req.Response == nil || req.Response.Request == nil {
		return nil
	}
	p, _ := req.Response.Request.Context().Value(progressKey{}).(*progress)
	return p
}
