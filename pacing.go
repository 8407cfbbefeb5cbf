package sursa

import (
	"context"
	"net/http"
	"time"
)

// pacing is a call's part in its client's shared answer to 429.
type pacing struct {
	sequence uint64
	turn     turn
	sending  bool // between awaitTurn and endTurn
	held     bool // the last reply closed the gate, so the wait for it is spent there
}

// awaitTurn waits while a 429 holds back the call's scope, and returns for how long.
func (c *call) awaitTurn(ctx context.Context) (time.Duration, error) {
	p := c.client.pacer
	if p == nil {
		return 0, nil
	}
	if c.pacing.sequence == 0 {
		c.pacing.sequence = p.begun.Add(1)
	}
	var credit time.Duration
	if c.pacing.held {
		credit = c.next.wait // reported as the last attempt's Wait
	}
	c.pacing.sending, c.pacing.held = true, false
	if !p.busy.Load() || c.policy.MaxAttempts == 1 {
		return 0, nil
	}

	start := time.Now()
	w := &waiter{
		sequence:      c.pacing.sequence,
		maxRetryAfter: c.policy.MaxRetryAfter,
		attemptsLeft:  c.policy.MaxAttempts - c.spent.attempts,
	}
	w.deadline, _ = ctx.Deadline()
	t, by, err := p.wait(ctx, c.client.protocol.PacingScope(c.Path), w)
	c.pacing.turn, c.spent.attempts = t, c.policy.MaxAttempts-w.attemptsLeft
	if by != nil && by.original != c.history.reply {
		e := by.shared
		e.Header = e.Header.Clone()
		c.history.reply, c.history.replyLast = &e, true
	}
	return max(time.Since(start)-credit, 0), err
}

// endTurn tells the pacer of a send's status, or 0 if it had none. Only the first report of a send counts.
func (c *call) endTurn(status int, v verdict) {
	if !c.pacing.sending {
		return
	}
	var hold *holder
	if e := v.reply; status == http.StatusTooManyRequests && v.action == ActionRetry &&
		e.RetryAfter > 0 && e.RetryAfter <= c.policy.MaxRetryAfter {
		// Other calls may fail with this error, and its request ID is not theirs.
		hold = &holder{original: e, shared: *e}
		hold.shared.RequestID, hold.shared.Header = "", e.Header.Clone()
		hold.shared.Header.Del(c.client.protocol.RequestIDHeader)
	}
	if p := c.client.pacer; hold != nil || p.busy.Load() {
		passed := status != 0 && status != http.StatusTooManyRequests
		p.finish(c.client.protocol.PacingScope(c.Path), c.pacing.turn, passed, hold)
	}
	c.pacing = pacing{sequence: c.pacing.sequence, held: hold != nil}
}
