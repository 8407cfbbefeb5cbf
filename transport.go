package sursa

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/payload"
	"github.com/sursa-go/sursa/internal/transport"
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
// A write gets the key that was given to Track, since SDKs such as stripe-go put a
// random one on each request. If Track has none, the write keeps the key in its own
// header, or else gets a random one. On a route that takes no key, the request's
// own header is sent as it is.
//
// If a request has no GetBody, its body is held in memory for the retries. Such
// a body is sent only once if it is over 32 MiB, unless it can seek, as a file can.
// With a receipt, a receipt hook or a name in a [Journal], it is then refused unsent.
// A body of over 1 MiB that has GetBody is streamed, and the attempt timeout counts only
// time with no progress. It is retried only if GetBody gives the same bytes as Body.
//
// To serve several vendors, put one Transport below another with [WithHTTPClient].
//
// Switch off the retries and the Timeout of the client that uses the Transport.
// Its retries would multiply those of the Transport, and its Timeout would
// cover all the attempts together. The retries are MaxNetworkRetries in stripe-go,
// and SetRetryCount in resty.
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
		return nil, setUpError(err)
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
// It also returns a CallError in the place of a reply that would mislead about a write:
//
//   - A 2xx that is an HTML page, unless the request's Accept header names text/html.
//   - A 200 that lacks the [Protocol.Mark].
//   - A 4xx that follows an attempt that may have been applied, unless the server
//     replayed it or the protocol answers it with [ActionApplied].
//   - The reply to the GET with which a client follows a write's 301 or 302. After
//     a 303 that GET is sent, and fails only if it ends in a page that it did not ask for.
//
// An error reply, and a JSON or XML reply of up to 1 MiB, are read during the
// attempt, so they are retried if they are cut off. Any other reply is passed
// on as it arrives, and so is a read's that is still arriving after a second. It is then
// not retried, the attempt timeout no longer applies, and the call's
// hooks end when the body is closed or read to its end. A protocol can change
// which replies are read, with [Protocol.Failed] and [Route.Stream].
//
// The reply to a write is first kept back until its first bytes show that it is no
// HTML page: for up to 100 ms, or for the whole attempt if it is labelled as HTML.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t == nil || t.engine == nil || req == nil || req.URL == nil {
		closeBody(req)
		return nil, setUpError(errors.New("the Transport was not made by NewTransport, or the request has no URL"))
	}
	tracker := trackerOf(req.Context())
	resp, err := t.follow(req, tracker)
	if tracker != nil && err != nil {
		tracker.returned.Store(new(err.Error()))
	}
	return resp, err
}

var errBecameGET = errors.New("the client followed the write's redirect with a GET, whose reply says nothing of the write")

// follow keeps the GET that a redirect has made of a write from passing for the write's success.
func (t *Transport) follow(req *http.Request, tracker *tracker) (*http.Response, error) {
	lost, status := lostWrite(req)
	if lost == nil {
		return t.serve(req, tracker)
	}
	if status != http.StatusSeeOther {
		closeBody(req)
		lost.cause = cause.Join(errBecameGET, lost.cause)
		return nil, lost.failure()
	}
	resp, err := t.serve(req, tracker)
	if err != nil || resp.StatusCode/100 != 2 || headers.AcceptsHTML(req.Header) {
		return resp, err
	}
	lost.cause = cause.Join(htmlPage(resp.StatusCode).fault, lost.cause)
	body := transport.NewHandover(resp, nil, nil)
	if err := body.Screen(lost.failure()); err != nil {
		_ = body.Close()
		return nil, err
	}
	resp.Body = body
	return resp, nil
}

// lostWrite returns the result of the write that a chain of redirects has turned into req, and the status that did it.
func lostWrite(req *http.Request) (lost *result, status int) {
	if req.Method != http.MethodGet {
		return nil, 0
	}
	for hop := req.Response; hop != nil && hop.Request != nil; hop = hop.Request.Response {
		if hop.Request.Method == http.MethodGet {
			continue
		}
		if res, ok := hop.Request.Context().Value(resultKey{}).(*result); ok {
			if lost = new(*res); status != 0 { // the write first went on to another address
				lost.record.Ledger.Withdraw()
			}
			return lost, cmp.Or(status, hop.StatusCode)
		}
		status = cmp.Or(status, hop.StatusCode)
	}
	return nil, 0
}

// serve makes the call for one of the API's requests, and lets any other pass.
func (t *Transport) serve(req *http.Request, tracker *tracker) (*http.Response, error) {
	path, served := t.engine.address.Route(req.URL)
	if !served || isConversation(req) {
		if tracker != nil {
			req = tracker.letPass(req)
		}
		return t.engine.httpClient.Transport.RoundTrip(req)
	}
	ctx, from := req.Context(), &relay{req: req, path: path}
	var opts []CallOption
	if tracker != nil {
		ctx, opts = tracker.serve(ctx, from)
	}
	return from.respond(t.engine.do(ctx, t.scheme.Find(req.Header), from, opts))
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

// relay is the source of a Transport's call: the request of the client above.
type relay struct {
	req     *http.Request
	path    string
	tracker *tracker // if the request may be the write of a Track
	ownKey  string   // the name of the request's own key header, as it is spelled there
}

func (y *relay) fill(ctx context.Context, r *request) (err error) {
	r.defaultName, r.info.Method, r.path, r.url = operationTransport, cmp.Or(y.req.Method, http.MethodGet), y.path, *y.req.URL
	r.setTemplate(cmp.Or(y.req.Host, r.url.Host))
	r.template.Close, r.template.TransferEncoding, r.template.Trailer = y.req.Close, y.req.TransferEncoding, y.req.Trailer
	if len(y.req.Trailer) > 0 {
		r.template.TransferEncoding = []string{"chunked"} // HTTP/1 has no other place for trailers
	}
	r.mayBeSlow, r.noReceipt, r.write.Redirected = true, y.tracker == nil, redirectedFrom(y.req) != nil
	y.ownKey, r.write.OwnKey = headers.Lookup(y.req.Header, r.engine.protocol.KeyHeader)

	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	r.body, err = payload.Adopt(ctx, y.req)
	_, r.body.ContentType = headers.Lookup(y.req.Header, "Content-Type")
	r.refuseBody(ctx, err)
	return nil
}

// header leaves the request's own key as it is on a route that takes none, since it may be what protects the write.
func (y *relay) header(r *request, key headers.Field) http.Header {
	h := headers.Merge(y.req.Header, r.config.headers, []headers.Field{key})
	if key.Name != "" && y.ownKey != key.Name {
		delete(h, y.ownKey)
	}
	return h
}

func (y *relay) holder(ctx context.Context, r *request) holder {
	if y.tracker != nil {
		return y.tracker.claim(ctx, r)
	}
	if earlier := redirectedFrom(y.req); earlier != nil {
		return &continued{record: earlier.record}
	}
	return &r.config.given
}

// continued is the holder of a write that an earlier request began.
type continued struct {
	givenRecord
	record write.Record
}

func (c *continued) open(_ context.Context, r *request) (write.Record, error) {
	return r.admit(c.record)
}

// respond returns what the client above gets from a call that has ended.
func (y *relay) respond(res result, err error) (*http.Response, error) {
	resp := res.http
	if resp == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		if res.handover != nil {
			_ = res.handover.Close()
		}
		return nil, err
	}
	resp.Request = y.req
	if res.record.Ledger.Writes() && resp.StatusCode/100 == 3 {
		// http.Client gives this response to the request that follows the redirect.
		resp.Request = y.req.WithContext(context.WithValue(y.req.Context(), resultKey{}, new(res)))
	}
	return resp, nil
}

type resultKey struct{}

// redirectedFrom returns the result of the write whose redirect req follows, if there is one.
func redirectedFrom(req *http.Request) *result {
	if req.Response == nil || req.Response.Request == nil {
		return nil
	}
	res, _ := req.Response.Request.Context().Value(resultKey{}).(*result)
	return res
}

// read prepares a reply for the client above.
func (*relay) read(r *reply) finding {
	resp, limit := r.http, payload.HeldSize
	isError, label := resp.StatusCode/100 != 2, headers.MediaType(resp.Header)
	switch {
	case r.lacksMark():
		return r.unmarked()
	case !content.MayHaveBody(r.req.info.Method, resp.StatusCode), resp.Body == http.NoBody, isError && r.req.writes():
		return r.hold(r.readBody())
	case isError:
		limit = content.MaxSize
	case r.req.route.Stream, label == eventStreamType && !r.req.writes():
		return r.handOver(nil)
	case r.asksFailed() && r.req.writes():
		return r.holdDocument(r.readBody())
	case r.asksFailed():
		limit = content.MaxSize
	case resp.ContentLength > payload.HeldSize:
		return r.handOver(nil)
	case r.req.keepsReply && label != eventStreamType: // a journal stores it before the client above sees it
	case !content.IsDocumentType(label, resp.ContentLength):
		return r.handOver(nil)
	}
	if !r.req.writes() {
		return r.holdIfPrompt(limit)
	}
	body, err := content.ReadUpTo(resp.Body, resp.ContentLength, payload.HeldSize+1)
	if err == nil && len(body) > payload.HeldSize {
		return r.handOver(body)
	}
	return r.holdDocument(body, err)
}

// holdIfPrompt hands over the reply to a read if it is large or slow, since it may be a watch that never ends.
func (r *reply) holdIfPrompt(limit int) finding {
	start, rest, err := content.ReadFor(r.http.Body, limit, time.Second)
	if rest == nil {
		return r.holdDocument(start, err)
	}
	r.http.Body = rest
	f := r.handOver(start)
	if f.fault == nil && r.http.StatusCode/100 != 2 {
		return finding{apiErr: r.apiError(content.Inflate(start, r.http.Header))}
	}
	return f
}

// holdDocument is hold for a reply that may have been cut without a read error.
func (r *reply) holdDocument(body []byte, readErr error) finding {
	if readErr == nil && r.http.StatusCode/100 == 2 && content.IsCutJSON(r.http, body) {
		readErr = io.ErrUnexpectedEOF
	}
	return r.hold(body, readErr)
}

// hold keeps a body that has been read, so that the client above can read it again.
func (r *reply) hold(body []byte, readErr error) finding {
	r.into.Body = content.Inflate(body, r.http.Header)
	if len(r.into.Body) > content.MaxSize && r.asksFailed() { // which would see only its start
		readErr = content.ErrTooLarge
	}
	pages := acceptPagesIfAsked
	if !r.req.writes() {
		pages = acceptPages
	}
	f := usable() // as a 304 to a read is, since the client above has the rest
	if r.http.StatusCode != http.StatusNotModified || r.req.writes() {
		f = r.vet(r.inspect(readErr), pages)
	}
	if f.fault == nil {
		_ = r.http.Body.Close()
		r.http.Body = http.NoBody
		if len(body) > 0 {
			r.http.Body = io.NopCloser(bytes.NewReader(body))
		}
	}
	return f
}

// handOver gives the caller a body that is still arriving. Its first bytes, start, may have been read.
func (r *reply) handOver(start []byte) finding {
	body := transport.NewHandover(r.http, start, r.send)
	if r.req.writes() && !headers.AcceptsHTML(r.send.Request.Header) {
		page := htmlPage(r.http.StatusCode)
		switch err := body.Screen(page.fault); {
		case errors.Is(err, ErrUnexpectedResponse):
			return page
		case err != nil:
			return r.cut(err)
		}
	}
	r.send.StopTimer()
	if r.send.TimedOut() {
		return r.cut(ErrAttemptTimeout)
	}
	r.http.Body, r.handover = body, body
	return usable()
}
