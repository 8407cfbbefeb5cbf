package sursa

import (
	"context"
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/pace"
	"github.com/sursa-go/sursa/internal/transport"
)

// RoundTrip makes one attempt, to the end of its reply. The response that it
// returns has only the status, so the http.Client above finds no redirect to follow.
func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	defer c.endTurn(ctx, pace.Report{}) // in case nothing is sent, or the transport panics
	if err := c.admit(ctx); err != nil {
		_ = req.Body.Close()
		return nil, err
	}
	c.response.Attempts++
	c.attempt = Attempt{
		Call: c.req.info, BaseURL: c.req.info.BaseURL, Number: c.response.Attempts,
		IdempotencyKey: c.key, Start: time.Now(), Paced: c.paced,
	}
	c.paced, c.history.skipped = 0, false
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

// admit waits until the next attempt may be sent. If it may not, it either stops
// the call or returns errSkipped.
func (c *call) admit(ctx context.Context) error {
	answer := pace.Send
	if !c.keyExpired() && ctx.Err() == nil {
		answer = c.awaitTurn(ctx)
	}
	switch {
	case c.keyExpired(): // perhaps while it waited
		c.history.stop(ErrKeyExpired, false)
	case ctx.Err() != nil:
		c.history.stop(contextError(ctx), true)
	case answer == pace.TooLate:
		c.history.stop(errTooLate, true)
	case answer == pace.Skip:
		c.history.skipped = true
		return errSkipped
	}
	return c.history.stopped
}

func (c *call) awaitTurn(ctx context.Context) pace.Answer {
	e, policy, t := c.req.engine, &c.req.config.policy, &c.ticket
	if e.pacer == nil {
		return pace.Send
	}
	if c.response.Attempts == 0 {
		t.Key = pace.Key{Account: c.req.credential.keyScope, Name: e.protocol.PacingScope(c.req.info.Path)}
		if policy.MaxAttempts > 1 {
			t.MaxWait = policy.MaxRetryAfter
		}
	} else {
		// A skipped retry lasts as long as a real one, so that the call still outlives a short outage.
		t.Skippable, t.SkipFor = c.next.spendsAttempt, c.attempt.Duration
		t.NeedsTime = c.req.writes && !c.history.unknown
	}
	answer, waited, change := e.pacer.Wait(ctx, t)
	c.paced += waited
	c.req.reportPacing(ctx, t.Key.Name, change)
	return answer
}

// endTurn tells the pacer how a send went. Only the first report of a send counts.
func (c *call) endTurn(ctx context.Context, report pace.Report) {
	if pacer := c.req.engine.pacer; pacer != nil {
		c.req.reportPacing(ctx, c.ticket.Key.Name, pacer.Done(&c.ticket, report))
	}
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
	send.Request.Host, send.Request.Header = c.req.host(), c.req.header(c.key)
	if c.req.body.open != nil {
		send.WatchUpload()
	}
	c.reply = reply{req: &c.req, caller: req.Context(), send: send, key: c.key, start: c.attempt.Start, into: &c.response, afterUnknown: c.history.unknown}
	defer c.reply.close()

	v := c.reply.receive()
	report := v.forPacer(c.req.config.policy)
	report.ToHeaders, report.Untimed = c.reply.toHeaders, c.req.body.open != nil || c.req.body.size > heldBodySize
	c.endTurn(req.Context(), report)
	if v.rest != nil {
		v = v.rest() // after the pacer was told, so that a long stream holds up no other call
	}
	return v
}
