package sursa

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/pace"
)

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
	t.Scope, t.Path, t.MaxWait = c.client.protocol.PacingScope, c.Path, c.policy.MaxRetryAfter
	t.NoWait, t.AttemptsLeft = c.policy.MaxAttempts == 1, c.policy.MaxAttempts-c.spent.attempts
	by, err := c.client.pacer.Wait(ctx, t)
	c.waitsAtGate, c.spent.attempts = false, c.policy.MaxAttempts-t.AttemptsLeft
	if by == nil {
		if !t.Queued {
			return 0, nil
		}
		return max(time.Since(start)-credit, 0), nil
	}
	if limit, _ := errors.AsType[*rateLimit](by.Cause); limit.original != c.history.reply {
		e := limit.shared
		e.Header = e.Header.Clone()
		c.history.reply, c.history.replyLast = &e, true
	}
	if errors.Is(err, ctx.Err()) {
		err = contextError(ctx)
	}
	return 0, err
}

// endTurn tells the pacer of a send's status, or 0 if it had none.
func (c *call) endTurn(status int, v verdict) {
	var hold *pace.Hold
	if e := v.reply; status == http.StatusTooManyRequests && v.action == ActionRetry &&
		e.RetryAfter > 0 && e.RetryAfter <= c.policy.MaxRetryAfter {
		// Other calls may fail with this error, and its request ID is not theirs.
		limit := &rateLimit{original: e, shared: *e}
		limit.shared.RequestID, limit.shared.Header = "", e.Header.Clone()
		limit.shared.Header.Del(c.client.protocol.RequestIDHeader)
		hold = &pace.Hold{RetryAfter: e.RetryAfter, Cause: limit}
	}
	if c.client.pacer.Done(&c.ticket, status != 0 && status != http.StatusTooManyRequests, hold) {
		c.waitsAtGate = true
	}
}
