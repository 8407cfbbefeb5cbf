package sursa

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/backoff"
	"github.com/sursa-go/sursa/internal/baseurl"
	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/journal"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/pace"
	"github.com/sursa-go/sursa/internal/transport"
	"github.com/sursa-go/sursa/internal/write"
)

// engine is what all the calls of one API have in common, apart from the API key.
type engine struct {
	protocol   Protocol
	address    baseurl.Address
	httpClient http.Client // a copy, of which the round tripper, Jar and Timeout are used
	logger     *slog.Logger
	defaults   settings
	pacer      *pace.Pacer // nil if pacing is off
	staleness  *transport.Staleness
	calls      *sync.Pool // of *call, which is large enough for its allocation to slow a small call by a sixth

	describePath func(method, path string, body []byte) Route // if set, it gives what Describe would, at less cost
}

// do makes one call, with all its attempts. Nothing that it returns points into the call.
func (e *engine) do(ctx context.Context, cred *credential.Credential, from source, opts []CallOption) (res result, err error) {
	c, ok := e.calls.Get().(*call)
	if !ok {
		c = new(call)
		c.loop = newLoop(c.step)
	}
	defer func() {
		if c.reply.handover == nil {
			c.req.body.Stream.End() // in case the protocol panicked before the call began
		}
		*c = call{loop: c.loop}
		e.calls.Put(c)
	}()
	c.req.engine, c.req.credential, c.req.source = e, cred, from
	c.req.build(ctx, opts)
	c.holder = from.holder(ctx, &c.req)
	c.req.info.Operation = c.req.name()

	var hooks openHooks
	panicked := true
	defer func() { res, err = c.end(ctx, hooks, panicked) }() // even if the caller's own code panics inside the call
	ctx = hooks.begin(ctx, &c.req)
	switch {
	case !c.open(ctx):
	case c.req.stored != nil:
		c.replay(ctx)
	default:
		c.retry(ctx)
	}
	panicked = false
	return res, err
}

// call is one logical call, from its request to its error. One goroutine owns it.
type call struct {
	loop   *loop
	req    request
	holder holder

	opened   bool
	record   write.Record
	response Response
	result   result // once it has ended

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

// result is what came of a call.
type result struct {
	info     Call
	record   write.Record
	key      string // of the first attempt
	attempts int
	cause    error // every reason for its failure, or nil after a success
	invalid  bool  // a bad argument kept it from sending anything

	http     *http.Response      // the last reply, if it is whole and would not mislead
	handover *transport.Handover // its body, if that is still arriving
	capture  *journal.Capture    // that reply, if it is one for the holder to store
	name     *journal.Name       // of the write, if a journal keeps it
}

// open takes the write's record from its holder, and reports whether the first attempt may be made.
func (c *call) open(ctx context.Context) bool {
	c.req.measure(ctx)
	var refusal error
	c.record, refusal = c.holder.open(ctx, &c.req)
	c.opened, c.response.IdempotencyKey = true, c.record.Sending
	if refusal != nil {
		c.stop(refusal)
	}
	return refusal == nil
}

// replay gives the source a stored reply, as if it had just arrived.
func (c *call) replay(ctx context.Context) {
	c.attempt.Start = time.Now()
	c.start(c.req.template.WithContext(ctx))
	defer c.reply.close()
	found := c.reply.receive(&http.Client{Transport: c.req.stored})
	if found.rest != nil {
		found = found.rest()
	}
	c.add(found, judge.Judge(c.facts(found)))
	c.record.Ledger.Stop(false)
	c.response.Replayed = true
	if name := c.req.engine.protocol.ReplayHeader; name != "" {
		c.response.Header.Set(name, "true")
	}
}

// stop ends the call for a reason that is no send's.
func (c *call) stop(reason error) {
	c.stopped = reason
	c.record.Ledger.Stop(cause.IsTemporary(reason))
}

// add enters an attempt in what is known of the call.
func (c *call) add(f finding, v judge.Verdict) {
	c.found, c.verdict = f, v
	c.record.Add(v, c.attempt.Start)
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

var errPanicked = errors.New("the call was ended by a panic")

// end gives the record back and reports the call. If the reply's body is still arriving, the hooks stay open until it ends.
func (c *call) end(ctx context.Context, hooks openHooks, panicked bool) (result, error) {
	if panicked {
		c.notePanic(ctx)
	}
	if into := c.req.config.responseInto; into != nil {
		*into = c.response
	}
	reason := c.cause()
	if reason != nil && !panicked {
		c.identify(ctx)
	}
	res := &c.result
	*res = result{
		info: c.req.info, record: c.record, key: c.response.IdempotencyKey, attempts: c.response.Attempts,
		cause: reason, invalid: c.isInvalid(), handover: c.reply.handover,
	}
	if c.found.fault == nil && !c.verdict.Misleads {
		res.http = c.reply.http
	}
	if c.verdict.Outcome == judge.Applied {
		res.capture = c.reply.capture
	}
	c.holder.close(ctx, res)
	if res.cause != nil {
		err := res.failure()
		c.req.reportFailure(ctx, err, c.skipped)
		hooks.err = err
	}

	hooks.response, hooks.body = c.response, c.req.body.Stream
	if res.handover == nil {
		hooks.close()
		return *res, hooks.err
	}
	res.handover.OnEnd(hooks.close)
	if panicked {
		_ = res.handover.Close()
	}
	return *res, hooks.err
}

// identify gives the record of a failed write the fingerprint that its receipt needs.
func (c *call) identify(ctx context.Context) {
	if c.req.refusal != nil || !c.record.LacksRequest() || c.req.write.Redirected {
		return
	}
	if stream := c.req.body.Stream; stream.IsSingleUse() || c.req.noReceipt {
		stream.End() // net/http may still be waiting to read it
	} else {
		_ = stream.Finish(ctx) // if it fails, the receipt has none
	}
	c.record.Request = new(c.req.identity()).Hash()
}

func (c *call) isInvalid() bool {
	return errors.Is(c.stopped, ErrInvalidArgument) && c.response.Attempts == 0 || c.found.badRequest
}

func (c *call) notePanic(ctx context.Context) {
	switch {
	case !c.opened: // the error must still tell of earlier sends
		c.req.refusal = errPanicked
		c.open(ctx)
	case c.response.Attempts > 0 && !c.record.Ledger.Succeeded(): // perhaps in the middle of a send
		c.add(finding{fault: errPanicked}, judge.Judge(judge.Send{Fault: judge.InCaller}))
	default:
		c.stop(errPanicked)
	}
}

var errSkipped = errors.New("retries were skipped, since the server seems to be down")

// cause returns every reason for the call's failure, the latest first. It is nil after a success.
func (c *call) cause() error {
	if c.record.Ledger.Succeeded() {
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
