package sursa

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/pace"
	"github.com/sursa-go/sursa/internal/transport"
)

// RoundTrip makes one attempt, to the end of its reply. The response that it
// returns has only the status, so the http.Client above finds no redirect to follow.
func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	defer c.endTurn(0, verdict{}) // in case nothing is sent, or the transport panics
	paced, ok := c.admit(req.Context())
	if !ok {
		_ = req.Body.Close()
		return nil, c.history.stopped
	}
	c.response.Attempts++
	c.attempt = Attempt{
		Call: c.req.info, BaseURL: c.req.engine.address.String(), Number: c.response.Attempts,
		IdempotencyKey: c.key, Start: time.Now(), Paced: paced,
	}
	c.verdict = c.exchange(req)
	c.attempt.Duration, c.attempt.Err = time.Since(c.attempt.Start), c.verdict.err()
	c.history.record(c.verdict, c.attempt.Start)
	if c.reply.http == nil {
		return nil, c.attempt.Err
	}
	c.attempt.StatusCode, c.attempt.RequestID, c.attempt.Replayed = c.response.StatusCode, c.response.RequestID, c.response.Replayed
	c.driver.status = http.Response{StatusCode: c.response.StatusCode, Body: http.NoBody}
	return &c.driver.status, nil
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

// keyExpired reports whether the server may have run the write and be about to
// forget its key. The last 24th of the lifetime is a margin for clock skew.
func (c *call) keyExpired() bool {
	lifetime := c.req.engine.protocol.KeyLifetime
	if c.key == "" || !c.history.unknown || lifetime == 0 {
		return false
	}
	// Round(0) selects the wall clock. The monotonic one stops while a machine sleeps.
	return time.Since(c.history.firstSent.Round(0)) >= lifetime-lifetime/24
}

// exchange sends the request and reads the reply.
func (c *call) exchange(req *http.Request) verdict {
	if last := c.reply.send; last != nil && last.TimedOut() {
		last.CloseSuspects() // again, since HTTP/2 counts a connection as idle only some time after a timeout
	}
	send := transport.Start(req, c.req.sendLimit(), c.req.timeout, ErrAttemptTimeout)
	send.Request.Host, send.Request.Header = req.URL.Host, c.req.header(c.key)
	c.reply = reply{req: &c.req, caller: req.Context(), send: send, key: c.key, into: &c.response, afterUnknown: c.history.unknown}
	defer c.reply.close()

	v := c.reply.receive()
	if c.reply.http != nil {
		c.endTurn(c.response.StatusCode, v)
	}
	if v.rest != nil {
		v = v.rest() // after the pacer was told, so that a long stream holds up no other call
	}
	return v
}

// rateLimit is a 429 that holds back other calls.
type rateLimit struct {
	original *APIError // for comparison only: its own call may be changing it
	shared   APIError
}

func (r *rateLimit) Error() string { return r.shared.Error() }

// awaitTurn waits while a 429 holds back the call's scope, and returns for how long.
func (c *call) awaitTurn(ctx context.Context) (time.Duration, error) {
	var credit time.Duration
	if c.waitsAtGate {
		credit = c.next.wait // reported as the last attempt's Wait
	}
	start, t := time.Now(), &c.ticket
	t.Scope, t.Path, t.MaxWait = c.req.engine.protocol.PacingScope, c.req.info.Path, c.req.config.policy.MaxRetryAfter
	t.NoWait, t.AttemptsLeft = c.req.config.policy.MaxAttempts == 1, c.req.config.policy.MaxAttempts-c.spent.attempts
	by, err := c.req.engine.pacer.Wait(ctx, t)
	c.waitsAtGate, c.spent.attempts = false, c.req.config.policy.MaxAttempts-t.AttemptsLeft
	if by == nil {
		if !t.Queued {
			return 0, nil
		}
		return max(time.Since(start)-credit, 0), nil
	}
	if limit, _ := errors.AsType[*rateLimit](by.Cause); limit.original != c.history.apiErr {
		e := limit.shared
		e.Header = e.Header.Clone()
		c.history.apiErr, c.history.apiErrLast = &e, true
	}
	if errors.Is(err, ctx.Err()) {
		err = contextError(ctx)
	}
	return 0, err
}

// endTurn tells the pacer of a send's status, or 0 if it had none.
func (c *call) endTurn(status int, v verdict) {
	var hold *pace.Hold
	if e := v.apiErr; status == http.StatusTooManyRequests && v.action == ActionRetry &&
		e.RetryAfter > 0 && e.RetryAfter <= c.req.config.policy.MaxRetryAfter {
		// Other calls may fail with this error, and its request ID is not theirs.
		limit := &rateLimit{original: e, shared: *e}
		limit.shared.RequestID, limit.shared.Header = "", e.Header.Clone()
		limit.shared.Header.Del(c.req.engine.protocol.RequestIDHeader)
		hold = &pace.Hold{RetryAfter: e.RetryAfter, Cause: limit}
	}
	if c.req.engine.pacer.Done(&c.ticket, status != 0 && status != http.StatusTooManyRequests, hold) {
		c.waitsAtGate = true
	}
}
