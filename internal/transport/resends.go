package transport

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
)

// net/http sends a request again by itself, with no limit. Over HTTP/1 it does so
// on each idle connection in turn, if the request is a read or has a key header.
// Over HTTP/2 it does so for any request after REFUSED_STREAM, and before Go 1.27 after
// a PROTOCOL_ERROR. This file counts those sends through httptrace, and stops them at a limit.

// Limit is how many times the request of one attempt may reach the server.
type Limit int

// The limits, by what a second send could do.
const (
	Unlimited Limit = iota // a read
	Once                   // a write that would be made twice
	Twice                  // a write that is safe to repeat
)

var errResendStopped = errors.New("the connection failed before the reply came")

// tally is what the trace hooks have seen. A Send's mutex guards it.
type tally struct {
	dialed    bool     // the transport asked for a connection
	conn      net.Conn // the last one that it got
	connected bool
	reused    bool // conn had been used before
	sends     int  // since the last response began
	answered  int  // the sends that led to that response
	resending bool // net/http has set about another send, since the last got no answer
	stopped   bool // the attempt was cancelled, to prevent another send
}

// watch sets the trace hooks. It must come before the trace is put in a context.
func (s *Send) watch() {
	s.trace.GetConn, s.trace.GotConn = s.getConn, s.gotConn
	s.trace.GotFirstResponseByte, s.trace.Got1xxResponse = s.gotFirstByte, s.gotInterim
}

// limitResends takes from the request what would let net/http pass the limit.
func (s *Send) limitResends() {
	req := &s.Request
	s.bodiless = req.Body == nil || req.Body == http.NoBody
	switch {
	case s.limit == Once:
		req.GetBody = nil
		// net/http looks for exactly these spellings, and HTTP ignores the case.
		for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
			if values, ok := req.Header[name]; ok && s.bodiless {
				delete(req.Header, name)
				req.Header[strings.ToLower(name)] = values
			}
		}
	case s.limit == Twice && req.GetBody != nil:
		s.getBody, req.GetBody = req.GetBody, s.rewind
	}
}

// rewind is the request's GetBody, which net/http calls before it sends a body again.
func (s *Send) rewind() (io.ReadCloser, error) {
	s.mu.Lock()
	s.tally.resending = s.tally.sends > 0
	s.mu.Unlock()
	if s.seen().sends >= int(s.limit) {
		return nil, errResendStopped
	}
	s.CloseSuspects() // so that the one resend gets a new connection
	return s.getBody()
}

func (s *Send) getConn(string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.dialed, s.tally.resending = true, s.tally.sends > 0
}

func (s *Send) gotConn(info httptrace.GotConnInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.tally
	// A resend after REFUSED_STREAM counts too, since HAProxy says that after the write has run.
	t.sends++
	// With no body there is no GetBody to refuse, so the attempt is cancelled.
	// HTTP/2 notices that before it writes. HTTP/1 notices only afterwards, so it
	// is stopped on its last allowed send, if that is one that it would repeat.
	lastAllowed := t.sends == 2 && info.Reused && s.bodiless
	if s.limit != Unlimited && (t.sends > int(s.limit) || lastAllowed) {
		t.stopped = true
		s.cancel(errResendStopped)
	}
	t.conn, t.connected, t.reused = info.Conn, true, info.Reused
}

// gotFirstByte starts the count again. A transport below may make requests of its
// own under our context, such as for a token, and those call the same hooks.
func (s *Send) gotFirstByte() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.answered, s.tally.sends = s.tally.sends, 0
}

// gotInterim undoes gotFirstByte, since a 1xx is not yet an answer.
func (s *Send) gotInterim(int, textproto.MIMEHeader) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.sends = max(s.tally.sends, s.tally.answered)
	return nil
}

func (s *Send) seen() tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tally
}

// Resent reports whether net/http sent the request again by itself. The response then speaks for the last send only.
func (s *Send) Resent() bool {
	t := s.seen()
	return max(t.answered, t.sends) > 1
}

// FailedOnAResend reports whether an error came while net/http was sending the request again, so that it says nothing of the first send.
func (s *Send) FailedOnAResend() bool {
	t := s.seen()
	return t.resending && t.sends > 0
}

// Unprocessed reports whether it is certain that no server acted on a request for
// which Do returned err. A transport that calls no trace hooks proves nothing.
func (s *Send) Unprocessed(err error) bool {
	t := s.seen()
	return t.dialed && !t.connected || s.limit == Once && t.sends == 1 && isRefusal(err)
}

// isRefusal reports whether an HTTP/2 server declined a request unread. net/http
// has no types for these errors, so they can be told only by their text.
func isRefusal(err error) bool {
	const wouldRetry = "] after Request.Body was written; define Request.GetBody to avoid this error"
	text := err.Error()
	return strings.HasSuffix(text, "graceful shutdown GOAWAY"+wouldRetry) ||
		strings.HasSuffix(text, "net/http: cannot rewind body after connection loss") // the stream was never opened
}
