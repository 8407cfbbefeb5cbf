package sursa

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/pace"
	"github.com/sursa-go/sursa/internal/payload"
	"github.com/sursa-go/sursa/internal/transport"
)

var errTooLate = errors.New("the call was not retried, since the context's deadline leaves less time than recent calls have needed")

// admit waits until the next attempt may be sent or is skipped. With any other answer it has stopped the call.
func (c *call) admit(ctx context.Context) pace.Answer {
	answer := pace.Send
	if !c.keyExpired() && ctx.Err() == nil {
		answer = c.awaitTurn(ctx)
	}
	var forbidden error
	if c.req.maySend != nil && answer == pace.Send && ctx.Err() == nil {
		forbidden = c.req.maySend(ctx)
	}
	switch {
	case forbidden != nil:
		c.stop(forbidden, judge.ForNow)
	case c.keyExpired(): // perhaps while it waited
		c.stop(ErrKeyExpired, judge.ForGood)
	case ctx.Err() != nil:
		c.stop(cause.OfContext(ctx), judge.ForNow)
	case answer == pace.TooLate:
		c.stop(errTooLate, judge.ForNow)
	default:
		c.skipped = answer == pace.Skip
		return answer
	}
	return pace.Cancelled
}

func (c *call) awaitTurn(ctx context.Context) pace.Answer {
	e, policy, t := c.req.engine, &c.req.config.policy, &c.ticket
	if e.pacer == nil {
		return pace.Send
	}
	if c.response.Attempts == 0 {
		t.Key = pace.Key{Account: c.req.account, Name: c.req.pacingScope()}
		if policy.MaxAttempts > 1 {
			t.MaxWait = policy.MaxRetryAfter
		}
	} else {
		// A skipped retry lasts as long as a real one, so that the call still outlives a short outage.
		t.Skippable, t.SkipFor = c.next.SpendsAttempt, c.attempt.Duration
		t.NeedsTime = c.req.writes() && !c.ledger.MayHaveHappened()
	}
	answer, waited, change := e.pacer.Wait(ctx, t)
	c.paced += waited
	c.req.reportPacing(ctx, t.Key.Name, change)
	return answer
}

// endTurn tells the pacer how a send went. Only the first report of a send counts.
func (c *call) endTurn(ctx context.Context, report pace.Report) (resetIsBelieved bool) {
	if c.req.engine.pacer == nil {
		return false
	}
	change, believed := c.req.engine.pacer.Done(&c.ticket, report)
	c.req.reportPacing(ctx, c.ticket.Key.Name, change)
	return believed
}

// keyExpired reports whether the server may have run the write and be about to
// forget its key. The last 24th of the lifetime is a margin for clock skew.
func (c *call) keyExpired() bool {
	lifetime := c.req.engine.protocol.KeyLifetime
	if c.key == "" || !c.ledger.MayHaveHappened() || lifetime == 0 {
		return false
	}
	// Round(0) selects the wall clock. The monotonic one stops while a machine sleeps.
	return time.Since(c.firstSent.Round(0)) >= lifetime-lifetime/24
}

// try makes one attempt, to the end of its reply, and records it.
func (c *call) try(req *http.Request) {
	c.response.Attempts++
	c.attempt = Attempt{
		Call: c.req.info, BaseURL: c.req.info.BaseURL, Number: c.response.Attempts,
		IdempotencyKey: c.key, Start: time.Now(), Paced: c.paced,
	}
	c.paced = 0
	c.record(c.exchange(req))
	c.attempt.Duration = time.Since(c.attempt.Start)
	if !c.ledger.Succeeded() {
		c.attempt.Err = cause.Join(c.found.replyErr(), c.found.fault)
	}
	if c.reply.http != nil {
		c.attempt.StatusCode, c.attempt.RequestID, c.attempt.Replayed = c.response.StatusCode, c.response.RequestID, c.response.Replayed
	}
}

// exchange sends the request, reads the reply, and has the judge say what that came to.
func (c *call) exchange(req *http.Request) (finding, judge.Verdict) {
	if last := c.reply.send; last != nil && last.TimedOut() {
		last.CloseSuspects() // again, since HTTP/2 counts a connection as idle only some time after a timeout
	}
	send := transport.Start(req, c.req.sendLimit(), c.req.timeout, ErrAttemptTimeout)
	send.Request.Host, send.Request.Header = c.req.host(), c.req.header(c.key)
	if c.req.body.Stream != nil {
		send.WatchUpload()
	}
	c.reply = reply{req: &c.req, caller: req.Context(), send: send, key: c.key, start: c.attempt.Start, into: &c.response}
	defer c.reply.close()

	found := c.reply.receive()
	verdict := judge.Judge(c.facts(found))
	if report := c.forPacer(found, verdict); c.endTurn(req.Context(), report) {
		found.apiErr.RetryAfter = report.Reset
	}
	if found.rest != nil { // after the pacer was told, so that a long stream holds up no other call
		found = found.rest()
		verdict = judge.Judge(c.facts(found))
	}
	return found, verdict
}

// facts adds what the call knows, and the protocol's opinion, to what a reader found.
func (c *call) facts(f finding) judge.Send {
	s := judge.Send{Request: c.req.kind, InDoubt: c.ledger.MayHaveHappened(), Resent: c.reply.send.Resent(), Fault: f.why, Body: f.body}
	if c.reply.http == nil {
		s.Reach = f.reach
		return s
	}
	s.Reach, s.Status, s.Replayed = judge.Answered, c.response.StatusCode, c.response.Replayed
	if e := f.apiErr; e != nil {
		if classify := c.req.engine.protocol.Classify; classify != nil && (s.Status >= 400 && f.body != judge.Cut || f.body == judge.Failure) {
			s.Asked = judge.Action(classify(e))
		}
		s.HasCode, s.AsksToWait = e.Code != "", e.RetryAfter > 0
	}
	return s
}

func (c *call) forPacer(f finding, v judge.Verdict) pace.Report {
	untimed := c.req.body.Stream != nil || c.req.body.Size > payload.HeldSize
	report := pace.Report{Result: pace.Result(v.Server), ToHeaders: c.reply.toHeaders, Untimed: untimed}
	longest := c.req.config.policy.MaxRetryAfter
	if wait := f.retryAfter(); wait <= longest {
		report.RetryAfter = wait
	}
	if v.Server == judge.Refused && f.apiErr != nil && f.retryAfter() == 0 {
		if wait := headers.LimitReset(f.apiErr.Header, time.Now()); wait <= longest {
			report.Reset = wait
		}
	}
	return report
}
