package sursa

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/write"
)

// Transport is an [http.RoundTripper] that adds idempotency keys, safe retries
// and pacing to an HTTP client of your own, or to a vendor's SDK. Use [Track]
// to also learn whether a write happened. Make one with [NewTransport]. It is
// safe for concurrent use.
//
// It handles the requests whose URLs start with its protocol's address and
// PathPrefix. Other requests pass through unchanged. So do upgrades such as
// WebSocket, and gRPC or Connect streams whose request has no GetBody.
//
// A write gets the key that was given to Track. If there is none, it keeps the
// key in its own header, or else gets a random one. On a route that takes no
// key, the request's own header is sent as it is.
//
// If a request has no GetBody, its body is held in memory for the retries. Such
// a body is refused if it is over 32 MiB, unless it can seek, as a file can.
//
// Switch off the retries and the Timeout of the client that uses the Transport.
// Its retries would multiply those of the Transport, and its Timeout would
// cover all the attempts together.
//
// Switch off its redirects too, or wrap each write in [Track]. Otherwise the
// client can follow a 302 to a sign-in page, and take that page for a success.
type Transport struct {
	engine *engine
	scheme *credential.Scheme
}

// NewTransport returns a Transport for the API that p describes. Use
// [DefaultProtocol] for Sursa. The Transport has its own pool of connections,
// unless you give it another transport with [WithHTTPClient].
//
// A Transport has no API key. Each request brings its own credential, which is
// its Authorization header and any header that p.Authorize would set.
// Credentials are kept out of errors and logs, and each has its own key scope
// and pacing. If another transport refreshes a token or signs each attempt, put
// it below this one with WithHTTPClient, or have the protocol give a [Route] with
// an Account.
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
	if t.engine, err = newEngine(&cfg, protocol); err != nil {
		return nil, err
	}
	if t.scheme, err = credential.NewScheme(protocol.authorizer(), t.engine.address); err != nil {
		return nil, err
	}
	t.engine.httpClient.Jar = nil // cookies are for the client above
	// The default is fixed now, since t may soon replace it.
	if t.engine.httpClient.Transport == nil {
		t.engine.httpClient.Transport = http.DefaultTransport
	}
	return t, checkHeaders(cfg.headers, &protocol, t.scheme.Find(nil))
}

// CloseIdleConnections closes the idle connections of the underlying transport,
// if that has a method of the same name.
func (t *Transport) CloseIdleConnections() {
	if t != nil && t.engine != nil {
		t.engine.httpClient.CloseIdleConnections()
	}
}

// RoundTrip makes a whole call, with all its attempts. It never modifies req,
// and always closes its body, at the latest when the reply's body ends.
//
// It returns the last reply as the server sent it, whatever the status. It
// returns a [*CallError] instead if the last attempt got no complete reply, or
// if the context has ended.
//
// It also returns a CallError if the reply to a write would be misleading. One
// such reply is a 2xx that is an HTML page. The other is a 4xx that follows an
// attempt that may have been applied, unless the server replayed it or the
// protocol answers it with [ActionApplied].
//
// An error reply, and a JSON or XML reply of up to 1 MiB, are read during the
// attempt, so they are retried if they are cut off. Any other reply is passed
// on as it arrives. The attempt timeout then no longer applies, and the call's
// hooks end when the body is closed or read to its end. A protocol can change
// which replies are read, with [Protocol.Failed] and [Route.Stream].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t == nil || t.engine == nil || req == nil || req.URL == nil {
		closeBody(req)
		return nil, libraryError(invalid(errors.New("the Transport was not made by NewTransport, or the request has no URL")))
	}
	tracker := trackerOf(req.Context())
	path, served := t.engine.address.Route(req.URL)
	if !served || isConversation(req) {
		if tracker != nil {
			req = tracker.passages.note(req)
		}
		return t.engine.httpClient.Transport.RoundTrip(req)
	}

	ctx, c := req.Context(), t.engine.newCall(t.scheme.Find(req.Header))
	d := description{adopted: req}
	d.Method, d.Path = cmp.Or(req.Method, http.MethodGet), path
	if tracker != nil {
		markServed(ctx)
		ctx = belowTrack{ctx} // a transport below must not take its own requests for the write
		if !write.IsReadMethod(d.Method) {
			d.opts, d.track = tracker.opts, tracker
		}
	}
	tracked := false
	defer func() {
		if !tracked { // a tracker keeps its calls
			c.recycle()
		}
	}()
	c.req.build(ctx, &d)
	tracked = c.req.track != nil
	if tracked {
		return tracker.send(ctx, c)
	}
	c.req.setKey(redirectedFrom(req))
	return c.relay(c.run(ctx))
}

// isConversation reports whether a request may go on for as long as its reply does, so that it cannot be held or sent again.
func isConversation(req *http.Request) bool {
	isStream := req.GetBody == nil && req.Body != nil && req.Body != http.NoBody && content.IsRPCStreamType(headers.MediaType(req.Header))
	return isStream || req.Method == http.MethodConnect || headers.First(req.Header, "Upgrade") != ""
}

func closeBody(req *http.Request) {
	if req != nil && req.Body != nil {
		_ = req.Body.Close()
	}
}
