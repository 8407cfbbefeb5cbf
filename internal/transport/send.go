package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

// Send is one attempt's trip through an http.RoundTripper. It ends the attempt
// when its time is up, and bounds how often net/http sends the request.
type Send struct {
	// Request is what Do sends. It is a shallow copy, so its fields may be replaced.
	Request http.Request

	url      url.URL
	trace    httptrace.ClientTrace
	cancel   context.CancelCauseFunc
	timeout  time.Duration
	timer    *time.Timer
	timedOut atomic.Bool

	limit    Limit
	via      http.RoundTripper
	getBody  func() (io.ReadCloser, error)
	bodiless bool

	mu        sync.Mutex
	tally     tally
	uploading bool
	uploadErr error
}

// Start begins an attempt, which must be ended with Close. If timeout passes
// first, the request's context is cancelled with the given cause.
func Start(req *http.Request, limit Limit, timeout time.Duration, cause error) *Send {
	s := &Send{url: *req.URL, limit: limit, timeout: timeout}
	s.watch()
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
	req, jar := &s.Request, client.Jar
	if s.via = client.Transport; s.via == nil {
		s.via = http.DefaultTransport
	}
	s.limitResends()
	if jar != nil {
		for _, cookie := range jar.Cookies(req.URL) {
			req.AddCookie(cookie)
		}
	}
	resp, err := s.via.RoundTrip(req)
	s.endUpload()
	if err != nil && s.seen().stopped {
		err = errResendStopped // HTTP/2 reports a bare context.Canceled
	} else if err != nil {
		err = s.asProxyRefusal(err)
	}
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

// Timeout returns the time that the attempt was given.
func (s *Send) Timeout() time.Duration { return s.timeout }

// TimedOut reports whether the timeout ended the attempt.
func (s *Send) TimedOut() bool { return s.timedOut.Load() }

// CloseSuspects closes the idle connections of the pool, if the request went out on
// a reused connection and got no answer. Connections tend to die together, as
// when a load balancer restarts, and each would otherwise cost an attempt.
func (s *Send) CloseSuspects() {
	if t := s.seen(); t.reused && t.sends > 0 {
		connection{via: s.via, conn: t.conn}.closeIdle()
	}
}
