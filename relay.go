package sursa

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/payload"
	"github.com/sursa-go/sursa/internal/transport"
)

// peekTime is how long a write's reply is kept back to see whether it starts like an HTML page.
const peekTime = 100 * time.Millisecond

// relay returns what the client above a Transport gets from a call that has ended with err.
func (c *call) relay(err error) (*http.Response, error) {
	resp := c.reply.http
	if resp == nil || c.found.fault != nil || c.verdict.Misleads || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	resp.Request = c.req.adopted
	if c.req.writes() && resp.StatusCode/100 == 3 {
		// http.Client gives this response to the request that follows the redirect.
		resp.Request = resp.Request.WithContext(context.WithValue(resp.Request.Context(), progressKey{}, c.progress()))
	}
	return resp, nil
}

type progressKey struct{}

func (c *call) progress() *progress { return &progress{c.receipt(c.ledger), c.req.kind.Key} }

// redirectedFrom returns the progress of the write whose redirect req follows, if there is one.
func redirectedFrom(req *http.Request) *progress {
	if req.Response == nil || req.Response.Request == nil {
		return nil
	}
	p, _ := req.Response.Request.Context().Value(progressKey{}).(*progress)
	return p
}

// relayReader prepares a reply for the client above a Transport.
type relayReader struct{}

func (relayReader) read(r *reply) finding {
	resp := r.http
	label := headers.MediaType(resp.Header)
	switch {
	case resp.StatusCode/100 != 2, !content.MayHaveBody(r.req.info.Method, resp.StatusCode), resp.Body == http.NoBody:
		return r.hold(r.readBody())
	case r.req.route.Stream:
		return r.handOver(nil, label)
	case r.asksFailed():
		return r.holdDocument(r.readBody())
	case !content.IsDocumentType(label, resp.ContentLength) || resp.ContentLength > payload.HeldSize:
		return r.handOver(nil, label)
	}
	body, err := content.ReadUpTo(resp.Body, resp.ContentLength, payload.HeldSize+1)
	if err == nil && len(body) > payload.HeldSize {
		return r.handOver(body, label)
	}
	return r.holdDocument(body, err)
}

// holdDocument is hold for a 2xx, which may have been cut without a read error.
func (r *reply) holdDocument(body []byte, readErr error) finding {
	h := r.http.Header
	if readErr == nil && endsWithItsConnection(r.http) && content.IsJSONType(headers.MediaType(h)) && isCutJSON(content.Inflate(body, h)) {
		readErr = io.ErrUnexpectedEOF
	}
	return r.hold(body, readErr)
}

// endsWithItsConnection reports whether a body gives no read error when it is cut.
func endsWithItsConnection(resp *http.Response) bool {
	return resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0
}

func isCutJSON(body []byte) bool { return len(body) > 0 && !content.IsHTML(body) && !json.Valid(body) }

// hold keeps a body that has been read, so that the client above can read it again.
func (r *reply) hold(body []byte, readErr error) finding {
	r.into.Body = content.Inflate(body, r.http.Header)
	if len(r.into.Body) > content.MaxSize && r.asksFailed() { // which would see only its start
		readErr = content.ErrTooLarge
	}
	pages := refusePages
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
			r.http.Body = &memoryBody{*bytes.NewReader(body)}
		}
	}
	return f
}

// memoryBody is io.NopCloser(bytes.NewReader(data)) in one allocation.
type memoryBody struct{ bytes.Reader }

func (*memoryBody) Close() error { return nil }

// handOver gives the caller a body that is still arriving. Its first bytes, start, may have been read.
func (r *reply) handOver(start []byte, label string) finding {
	keep := -1
	if r.req.track != nil {
		keep = payload.HeldSize // for review
	}
	body := transport.NewBody(r.http, start, r.send, keep)
	if r.req.writes() {
		page := htmlPage(r.http.StatusCode)
		wait := peekTime
		switch {
		case content.IsPageType(label):
			wait = forever // but within the attempt's timeout
		case label == eventStreamType && r.http.ContentLength < 0:
			wait = 0 // its first event may be a long way off
		}
		switch err := body.Screen(wait, page.fault); {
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
	r.http.Body = body
	r.handedOver = body
	return usable()
}

// review looks again at a success, for a Track whose function has since returned.
// It returns false if the reply stands as it is.
func (c *call) review(functionFailed bool) (f finding, again bool) {
	body, seen := c.response.Body, true
	if handedOver := c.reply.handedOver; handedOver != nil {
		if page := handedOver.Rejection(); page != nil {
			return finding{body: judge.Page, fault: page}, true
		}
		body, seen = handedOver.Whole()
		body = content.Inflate(body, c.response.Header)
	}
	switch {
	case !functionFailed || c.response.StatusCode/100 != 2:
		return finding{}, false
	case !seen:
		return finding{body: judge.Unseen}, true
	default:
		return finding{body: kindOf(body), apiErr: c.reply.errorInside(body)}, true
	}
}
