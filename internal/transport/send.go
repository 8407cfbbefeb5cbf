package transport

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

// Send is one attempt's trip through an http.RoundTripper. It ends the attempt
// when its time is up, and watches how often the request is put on a connection.
type Send struct {
	// Request is what Do sends. It is a shallow copy, so its fields may be replaced.
	Request http.Request

	url      url.URL
	trace    httptrace.ClientTrace
	cancel   context.CancelCauseFunc
	timeout  time.Duration
	timer    *time.Timer
	timedOut atomic.Bool

	mu          sync.Mutex
	dialed      bool // the transport asked for a connection
	connections int  // how many it got
}

// Start begins an attempt, which must be ended with Close. If timeout passes
// first, the request's context is cancelled with the given cause.
func Start(req *http.Request, timeout time.Duration, cause error) *Send {
	s := &Send{url: *req.URL, timeout: timeout}
	s.trace.GetConn, s.trace.GotConn = s.getConn, s.gotConn
	var ctx context.Context
	ctx, s.cancel = context.WithCancelCause(req.Context())
	s.Request = *req.WithContext(httptrace.WithClientTrace(ctx, &s.trace))
	s.Request.URL = &s.url
	// A timer and not a deadline, so that only the caller's own deadline matches context.DeadlineExceeded.
	s.timer = time.AfterFunc(timeout, func() {
		s.timedOut.Store(true)
		s.cancel(cause)
	})
	return s
}

// Do is client.Do without its redirects and its timeout. The response's body is never nil.
func (s *Send) Do(client *http.Client) (*http.Response, error) {
	req, jar, via := &s.Request, client.Jar, client.Transport
	if via == nil {
		via = http.DefaultTransport
	}
	if jar != nil {
		for _, cookie := range jar.Cookies(req.URL) {
			req.AddCookie(cookie)
		}
	}
	resp, err := via.RoundTrip(req)
	if err != nil || resp == nil {
		return nil, cmp.Or(err, errors.New("the transport returned neither a response nor an error"))
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	if jar != nil {
		jar.SetCookies(req.URL, resp.Cookies())
	}
	return resp, nil
}

// Close ends the attempt and releases its context.
func (s *Send) Close() {
	s.timer.Stop()
	s.cancel(nil)
}

// RestartTimer gives the attempt its whole timeout again, from now.
func (s *Send) RestartTimer() { s.timer.Reset(s.timeout) }

// StopTimer suspends the timeout until RestartTimer is called.
func (s *Send) StopTimer() { s.timer.Stop() }

// TimedOut reports whether the timeout ended the attempt.
func (s *Send) TimedOut() bool { return s.timedOut.Load() }

func (s *Send) getConn(string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dialed = true
}

func (s *Send) gotConn(httptrace.GotConnInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connections++
}

// Unprocessed reports whether it is certain that no server acted on a request
// for which Do failed. A transport that calls no trace hooks proves nothing.
func (s *Send) Unprocessed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dialed && s.connections == 0
}

// Resent reports whether net/http sent the request again by itself. The response then speaks for the last send only.
func (s *Send) Resent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connections > 1
}
