package sursa

import (
	"context"
	"errors"
	"time"

	"github.com/sursa-go/sursa/internal/backoff"
	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/pace"
)

// call is one logical call, from its request to its error. One goroutine owns it.
type call struct {
	loop *loop
	req  request
	key  string // of the next attempt; only ActionRetryNewKey makes it differ from the request's

	ledger    judge.Ledger
	firstSent time.Time
	response  Response

	// These say why the call failed.
	causes    cause.History
	stopped   error // why it ended, if its last attempt does not say
	skipped   bool  // the pacer skipped the retries since the last attempt
	midStream bool  // a stream began, and none has finished

	// These say when the next attempt is due.
	budget backoff.Budget
	next   backoff.Decision
	ticket pace.Ticket
	paced  time.Duration // spent in the queue and on skipped retries since the last attempt

	// These describe the latest attempt.
	attempt Attempt
	reply   reply
	found   finding
	verdict judge.Verdict
}

// newCall returns a call whose request is yet to be built.
func (e *engine) newCall(cred *credential.Credential) *call {
	c, ok := e.calls.Get().(*call)
	if !ok {
		c = new(call)
		c.loop = newLoop(c.step)
	}
	c.req.engine, c.req.credential = e, cred
	return c
}

// recycle takes back a call that has ended. Nothing that outlives a call, such as its error or a send,
// points into it. A call is large, and allocating each one would make a small call a sixth slower.
func (c *call) recycle() {
	calls := c.req.engine.calls
	if c.reply.handedOver == nil {
		c.req.body.Stream.End() // in case the call never ran
	}
	*c = call{loop: c.loop}
	calls.Put(c)
}

// run makes the call inside its hooks, and says what came of it.
func (c *call) run(ctx context.Context) (err error) {
	c.key, c.response.IdempotencyKey = c.req.key, c.req.key
	c.ledger, c.firstSent = c.req.receipt.ledger(c.req.kind), c.req.receipt.FirstSent

	var open openCall
	panicked := true
	defer func() { err = c.end(ctx, open, panicked) }() // even if the caller's own code panics inside the call
	ctx = open.begin(ctx, &c.req)
	if stream := c.req.body.Stream; stream != nil {
		open.unwatch = stream.Watch(ctx)
	}
	if c.prepare(ctx) {
		c.retry(ctx)
	}
	panicked = false
	return nil
}

// prepare does what may take long before the first attempt, and reports whether that attempt may be made.
func (c *call) prepare(ctx context.Context) bool {
	if c.req.refusal != nil {
		c.stop(c.req.refusal, c.req.refusedFor)
		return false
	}
	var err error
	if measure := c.req.body.Measure; measure != nil {
		c.req.body, err = measure(ctx)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		c.stop(cause.OfContext(ctx), judge.ForNow)
	case err != nil:
		c.stop(invalid(err), judge.ForGood)
	default:
		c.stop(c.saveReceipt(ctx), judge.ForGood)
	}
	return c.stopped == nil
}

func (c *call) stop(reason error, stop judge.Stop) {
	c.stopped = reason
	c.ledger.Stop(stop)
}

var errPanicked = errors.New("the call was ended by a panic")

// end reports the call. If its reply's body was handed over, the call stays open until that ends.
func (c *call) end(ctx context.Context, open openCall, panicked bool) error {
	switch {
	case panicked && c.response.Attempts > 0 && !c.ledger.Succeeded(): // perhaps in the middle of a send
		c.record(finding{fault: errPanicked}, judge.Judge(judge.Send{Fault: judge.InCaller}))
	case panicked:
		c.stop(errPanicked, judge.ForGood)
	}
	if into := c.req.config.responseInto; into != nil {
		*into = c.response
	}
	if !c.ledger.Succeeded() {
		err := c.failure(c.ledger, c.cause())
		if c.req.track != nil && !panicked {
			c.req.body.Stream.Finish(ctx) // so that Track will know the request if it comes again
		}
		c.req.reportFailure(ctx, err, c.skipped)
		open.err = err
	}

	open.response, open.body = c.response, c.req.body.Stream
	body := c.reply.handedOver
	if body == nil {
		open.close()
		return open.err
	}
	body.OnEnd(open.close)
	if panicked {
		_ = body.Close()
	}
	return open.err
}

// record adds an attempt to what is known of the call.
func (c *call) record(f finding, v judge.Verdict) {
	c.found, c.verdict = f, v
	c.ledger.Add(v)
	if c.firstSent.IsZero() || c.attempt.Start.Before(c.firstSent) {
		c.firstSent = c.attempt.Start
	}
	switch {
	case f.streamed && v.Next == judge.Fail: // a stream's final error is the only one that a caller should match
		c.causes, c.midStream = cause.History{}, false
	case f.streamed:
		c.midStream = true
	case v.Outcome == judge.Applied:
		c.causes.ForgetReply()
	}
	if f.why == judge.Cancelled {
		f.fault = nil // it must not replace the network's last error
	}
	c.causes.Add(f.replyErr(), f.fault)
}

var errSkipped = errors.New("retries were skipped, since the server seems to be down")

// cause returns every reason for the call's failure, the latest first. It is nil after a success.
func (c *call) cause() error {
	if c.ledger.Succeeded() {
		return nil
	}
	err := cause.Join(c.stopped, c.causes.Err())
	if c.skipped {
		err = cause.Join(err, errSkipped)
	}
	if c.midStream && !errors.Is(err, ErrStreamIncomplete) {
		return cause.Join(ErrStreamIncomplete, err)
	}
	return err
}

// receipt is the one that a ledger gives the call's write.
func (c *call) receipt(ledger judge.Ledger) Receipt { return c.req.receipt.after(ledger, c.firstSent) }

// failure describes the call. The ledger is its own, or that of its Track.
func (c *call) failure(ledger judge.Ledger, reason error) *CallError {
	e := newCallError(c.req.info, ledger, reason)
	e.IdempotencyKey, e.Receipt, e.Attempts = c.req.key, c.receipt(ledger), c.response.Attempts
	e.alone = c.req.kind.Key == judge.GivenKey && c.req.config.receipt.isZero()
	return e
}
