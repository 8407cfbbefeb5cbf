package sequences

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"syscall"

	"github.com/sursa-go/sursa"
)

// maxSends ends a run in which the SDK would never stop sending.
const maxSends = 40

// These are net/http's texts for HTTP/2. It has no types for them, so the SDK has to go by the text too.
const (
	goAwayText  = "http2: Transport received Server's graceful shutdown GOAWAY"
	refusedText = "stream error: stream ID 3; REFUSED_STREAM; received from peer"
	noRetryText = "http2: Transport: cannot retry err [%s] after Request.Body was written; define Request.GetBody to avoid this error"
)

// network stands in for net/http's HTTP/2 transport. It calls the same trace hooks, and resends in the same cases.
type network struct{ run *run }

// connection is only ever compared with another.
type connection struct{ net.Conn }

func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet { // a client has followed a redirect that drops the write
		return page(200, "text/html", "<html>Sign in</html>").response(req), nil
	}
	hasBody := req.Body != nil && req.Body != http.NoBody
	if hasBody {
		defer req.Body.Close()
	}
	key, err := n.keyOf(req)
	if err != nil {
		return nil, err
	}
	trace := httptrace.ContextClientTrace(req.Context())
	conn := httptrace.GotConnInfo{Conn: new(connection)}

	for isResend := false; len(n.run.sends) < maxSends; isResend = true {
		breakage := n.run.nextBreakage()
		// ErrNotSent comes from a wrapper above net/http, or on a resend from a dialer that needs a token.
		if breakage != notSent || isResend {
			trace.GetConn(req.URL.Host)
		}
		if breakage != notSent && breakage != neverConnected {
			trace.GotConn(conn)
		}
		if err := req.Context().Err(); err != nil {
			return nil, err // this is how the SDK stops a resend that has no body
		}
		s := n.run.meet(key)
		s.hasKeyHeader = req.Header.Get(keyHeader) != ""

		text := refusedText
		switch breakage {
		case goAway:
			text = goAwayText
			conn = httptrace.GotConnInfo{Conn: new(connection)}
		case crash:
			n.run.kill()
			return nil, req.Context().Err()
		case refusedStream:
			conn.Reused = true
		default:
			return deliver(req, trace, breakage, s.reply)
		}
		if hasBody && req.GetBody == nil {
			return nil, fmt.Errorf(noRetryText, text)
		}
		// net/http now resends, and does not say why. So even a GOAWAY proves nothing to the SDK.
		s.verdict.proof = nothing
		if hasBody {
			body, err := req.GetBody()
			if err != nil {
				return nil, err
			}
			_ = body.Close()
		}
	}
	return nil, errors.New("too many sends")
}

// keyOf returns the key from the one place where the server looks for it.
func (n *network) keyOf(req *http.Request) (string, error) {
	if n.run.write != bodyKey {
		return req.Header.Get(keyHeader), nil
	}
	body, err := io.ReadAll(req.Body)
	return keyIn(body), err
}

// deliver returns what net/http would for a send that it does not repeat.
func deliver(req *http.Request, trace *httptrace.ClientTrace, b breakage, r reply) (*http.Response, error) {
	switch b {
	case notSent:
		return nil, fmt.Errorf("no token: %w", sursa.ErrNotSent)
	case neverConnected:
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	case lost:
		return nil, io.ErrUnexpectedEOF
	}
	trace.GotFirstResponseByte()
	switch b {
	case cut:
		return r.cutResponse(req), nil
	case slow:
		return r.slowResponse(req), nil
	default:
		return r.response(req), nil
	}
}
