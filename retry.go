package sursa

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// loop has go-retryablehttp drive the attempts: RoundTrip makes one, checkRetry
// decides on it, and the library sleeps for what backoff returns.
func (c *call) loop(ctx context.Context) {
	// A literal for each call: NewClient would log to stderr, and the library
	// closes the idle connections of any transport that it can reach.
	driver := retryablehttp.Client{
		HTTPClient: &http.Client{Transport: c},
		RetryMax:   math.MaxInt, // decide keeps the count
		CheckRetry: c.checkRetry,
		Backoff:    c.backoff,
	}
	req := http.Request{Method: c.Method, URL: &c.url, Header: http.Header{}}
	// The result is in c.history. The library's own drops the server's error when the context ends.
	_, _ = driver.Do(&retryablehttp.Request{Request: req.WithContext(ctx)}) //nolint:bodyclose // RoundTrip returns no body
	if c.history.retryable && ctx.Err() != nil {
		c.history.stop(contextError(ctx), true)
	}
}

// RoundTrip makes one attempt, to the end of its reply. Anything but success is
// an error, so the http.Client above it never sees a redirect to follow.
func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	defer c.endTurn(0, verdict{}) // if nothing is sent, or the transport panics
	paced, ok := c.admit(ctx)
	if !ok {
		return nil, c.history.stopped
	}
	c.response.Attempts++
	c.last = Attempt{
		Call: c.Call, BaseURL: c.client.base.String(), Number: c.response.Attempts,
		IdempotencyKey: c.key, Start: time.Now(), Paced: paced,
	}
	c.verdict = c.attempt(ctx)
	c.endTurn(c.last.StatusCode, c.verdict)
	c.last.Duration, c.last.Err = time.Since(c.last.Start), c.verdict.err()
	c.history.record(c.verdict, c.last.Start)
	if c.last.Err != nil {
		return nil, c.last.Err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// admit waits until the next attempt may be sent. If it may not, it stops the call.
func (c *call) admit(ctx context.Context) (paced time.Duration, ok bool) {
	var held error
	if !c.keyExpired() {
		paced, held = c.awaitTurn(ctx)
	}
	switch {
	case c.keyExpired(): // perhaps while it waited
		c.history.stop(ErrKeyExpired, false)
	case held != nil:
		c.history.stop(held, true)
	case ctx.Err() != nil:
		c.history.stop(contextError(ctx), true)
	}
	return paced, c.history.stopped == nil
}

func (c *call) checkRetry(ctx context.Context, _ *http.Response, _ error) (bool, error) {
	if c.history.stopped != nil {
		return false, nil //nolint:nilerr // no attempt was made, and the history says why
	}
	c.next = decision{}
	switch {
	case !c.history.retryable || ctx.Err() != nil:
	case c.history.unknown && !c.repeatable():
		c.history.stop(errNotRepeatable, false)
	default:
		jitter := rand.Float64() //nolint:gosec // jitter is no secret
		if c.waitsAtGate {
			jitter = 0 // the gate spreads its calls out
		}
		c.next, c.spent = decide(c.policy, c.spent, c.verdict, c.last.Duration, timeLeft(ctx), jitter)
		if c.next.reason != nil {
			c.history.stop(c.next.reason, !c.next.final)
		}
		if c.verdict.action == ActionRetryNewKey {
			c.key = DeriveIdempotencyKey("successor", c.key)
		}
	}
	c.last.WillRetry, c.last.Wait = c.next.retry, c.next.wait
	c.report(ctx, c.last)
	return c.next.retry, nil //nolint:nilerr // the call reports an ended context itself, with the outcome
}

func (c *call) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration {
	if c.waitsAtGate {
		// It waits at the gate instead, where it keeps its place. Not zero: many
		// timers that are due at once crash -race under synctest (go.dev/issue/78156).
		return time.Nanosecond
	}
	return c.next.wait
}

const forever = time.Duration(math.MaxInt64)

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return forever
}
