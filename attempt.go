package sursa

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// attempt sends the request once and reads the reply.
func (c *call) attempt(ctx context.Context) verdict {
	x := &exchange{caller: ctx, timeout: c.timeout(), redact: c.client.credential.redact}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A timer, not a deadline, so that no error of ours matches context.DeadlineExceeded.
	x.timer = time.AfterFunc(x.timeout, func() {
		x.timedOut.Store(true)
		cancel(ErrAttemptTimeout)
	})
	defer x.timer.Stop()

	resp, err := c.client.send(c.request(x.traced(ctx)))
	if err != nil {
		return x.failed(err)
	}
	defer resp.Body.Close()

	v := c.receive(resp, x)
	// net/http resends by itself when a reused connection dies. The reply speaks for the last send only.
	if x.connections.Load() > 1 && v.outcome == OutcomeNotApplied {
		v.outcome = OutcomeUnknown
	}
	// An unkeyed DELETE that finds nothing, after one that may have worked, has worked.
	if resp.StatusCode == http.StatusNotFound && c.Method == http.MethodDelete && c.key == "" &&
		v.fault == nil && (c.history.unknown || x.connections.Load() > 1) {
		return verdict{}
	}
	return v
}

func (c *call) timeout() time.Duration {
	if theirs := c.client.httpClient.Timeout; theirs > 0 && c.sink == nil {
		return min(theirs, c.attemptTimeout)
	}
	return c.attemptTimeout
}

func (c *call) request(ctx context.Context) *http.Request {
	req := http.Request{
		Method: c.Method, URL: new(c.url), Host: c.url.Host, Header: c.header(),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Body: http.NoBody,
	}
	if data := c.body.Data; len(data) > 0 {
		req.ContentLength = int64(len(data))
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
		req.Body, _ = req.GetBody()
	}
	return req.WithContext(ctx)
}

// send is http.Client.Do without its redirects and its timeout.
func (c *Client) send(req *http.Request) (*http.Response, error) {
	jar, transport := c.httpClient.Jar, c.httpClient.Transport
	if transport == nil {
		transport = http.DefaultTransport
	}
	if jar != nil {
		for _, cookie := range jar.Cookies(req.URL) {
			req.AddCookie(cookie)
		}
	}
	resp, err := transport.RoundTrip(req)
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
