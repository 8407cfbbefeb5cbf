package sursa

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/transport"
	"github.com/sursa-go/sursa/internal/wire"
)

const (
	// heldBodySize is the largest body that a Transport holds in memory without having to.
	heldBodySize = 1 << 20
	// peekTime is how long a write's reply is kept back to see whether it starts like an HTML page.
	peekTime = 100 * time.Millisecond
)

// relayReader prepares a reply for the client above a Transport.
type relayReader struct {
	ready      *http.Response // the last attempt's reply, if it is fit to be returned
	handedOver *transport.Body
}

// relay returns what the client above gets from a call that has ended.
func relay(c *call, err error) (*http.Response, error) {
	resp := c.req.relay.ready
	if resp == nil || resp != c.reply.http || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	resp.Request = c.req.adopted
	if e, ok := errors.AsType[*CallError](err); ok && c.req.writes && resp.StatusCode/100 == 3 {
		// http.Client gives this response to the request that follows the redirect.
		ctx := context.WithValue(resp.Request.Context(), progressKey{}, &progress{e.Receipt, c.req.keyOrigin})
		resp.Request = resp.Request.WithContext(ctx)
	}
	return resp, nil
}

func (l *relayReader) read(r *reply) verdict {
	l.ready = nil
	resp := r.http
	label := wire.MediaType(resp.Header)
	switch {
	case resp.StatusCode/100 != 2:
		return l.readError(r)
	case r.req.info.Method == http.MethodHead || resp.Body == http.NoBody:
		return l.whole(r, nil)
	case !wire.IsDocumentType(label) || resp.ContentLength > heldBodySize:
		return l.handOver(r, nil, label)
	}
	body, err := wire.ReadUpTo(resp.Body, resp.ContentLength, heldBodySize+1)
	switch {
	case err != nil:
		return r.cut(err)
	case len(body) > heldBodySize:
		return l.handOver(r, body, label)
	case endsWithItsConnection(resp) && strings.HasSuffix(label, "json") && len(body) > 0 && !wire.IsHTML(body) && !json.Valid(wire.Inflate(body, resp.Header)):
		return r.cut(io.ErrUnexpectedEOF)
	}
	return l.whole(r, body)
}

// endsWithItsConnection reports whether a body gives no read error when it is cut.
func endsWithItsConnection(resp *http.Response) bool {
	return resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0
}

func (l *relayReader) readError(r *reply) verdict {
	body, err := r.readBody()
	r.into.Body = wire.Inflate(body, r.http.Header)
	v := r.rejected(err)
	misleads := r.req.writes && v.apiErr != nil && r.http.StatusCode/100 == 4 && !r.into.Replayed && (r.afterUnknown || r.send.Resent())
	if v.fault == nil && !misleads {
		l.hold(r, body)
	}
	return v
}

// whole gives the verdict on a 2xx that has been read to its end.
func (l *relayReader) whole(r *reply, body []byte) verdict {
	if r.into.Body = wire.Inflate(body, r.http.Header); r.req.writes && wire.IsHTML(r.into.Body) {
		return htmlPage(r.http.StatusCode)
	}
	l.hold(r, body)
	return verdict{}
}

func (l *relayReader) hold(r *reply, body []byte) {
	_ = r.http.Body.Close()
	if r.http.Body, l.ready = http.NoBody, r.http; len(body) > 0 {
		r.http.Body = &memoryBody{*bytes.NewReader(body)}
	}
}

// memoryBody is io.NopCloser(bytes.NewReader(data)) in one allocation.
type memoryBody struct{ bytes.Reader }

func (*memoryBody) Close() error { return nil }

// handOver gives the caller a body that is still arriving. Its first bytes, start, may have been read.
func (l *relayReader) handOver(r *reply, start []byte, label string) verdict {
	body := transport.NewBody(r.http, start, r.send)
	if r.req.writes {
		page := htmlPage(r.http.StatusCode)
		wait := peekTime
		switch {
		case label == "text/html":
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
	if r.send.StopTimer(); r.send.TimedOut() {
		return r.cut(ErrAttemptTimeout)
	}
	r.http.Body, r.handedOver, l.handedOver, l.ready = body, body, body, r.http
	return verdict{}
}
