package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/sursa-go/sursa/internal/backoff"
	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/pace"
	"github.com/sursa-go/sursa/internal/payload"
	"github.com/sursa-go/sursa/internal/transport"
)

// RetryPolicy limits the retries of a call. A field that is zero leaves the
// current setting unchanged, and a negative one is an error. By default, a call
// that keeps failing waits about 1, 2, 4 and 8 s between its five attempts.
type RetryPolicy struct {
	// MaxAttempts is the number of attempts, including the first. If you do not
	// set it, a call has 5, and up to 50 while it waits for a rate limit that is
	// letting other calls through.
	//
	// With 1, the client neither retries nor waits. Even then, net/http
	// may send a write once more if a reused connection turns out to be dead
	// and the write is safe to repeat. A send that an HTTP/2 server refuses with
	// GOAWAY does not count, except that a POST with no key and no body then ends
	// with an unknown outcome.
	MaxAttempts int
	// BaseDelay is the wait before the first retry. Each later wait is twice as
	// long, and each varies at random by up to 20 %. The default is 1 s.
	BaseDelay time.Duration
	// MaxDelay is the longest of those waits, before the random variation. The
	// default is 60 s.
	MaxDelay time.Duration
	// MaxRetryAfter is the longest Retry-After that a call waits for. If the
	// server asks for more, the call fails at once. The default is 2 minutes.
	MaxRetryAfter time.Duration
	// MaxInProgressWait is the total time that a call waits while the server
	// says that an earlier request with its key is still in progress. Those
	// requests do not count against MaxAttempts. The default is 2 minutes.
	MaxInProgressWait time.Duration
}

func defaultPolicy() RetryPolicy {
	return RetryPolicy{
		MaxAttempts:       5,
		BaseDelay:         time.Second,
		MaxDelay:          time.Minute,
		MaxRetryAfter:     2 * time.Minute,
		MaxInProgressWait: 2 * time.Minute,
	}
}

func (p *RetryPolicy) override(with RetryPolicy) error {
	return cmp.Or(
		overrideField("MaxAttempts", &p.MaxAttempts, with.MaxAttempts),
		overrideField("BaseDelay", &p.BaseDelay, with.BaseDelay),
		overrideField("MaxDelay", &p.MaxDelay, with.MaxDelay),
		overrideField("MaxRetryAfter", &p.MaxRetryAfter, with.MaxRetryAfter),
		overrideField("MaxInProgressWait", &p.MaxInProgressWait, with.MaxInProgressWait),
	)
}

func overrideField[T int | time.Duration](name string, field *T, value T) error {
	if value < 0 {
		return fmt.Errorf("RetryPolicy.%s is negative: make it positive, or zero to keep the current setting", name)
	}
	*field = cmp.Or(value, *field)
	return nil
}

// retry makes the call's attempts. What came of them is in its record.
func (c *call) retry(ctx context.Context) {
	switch err := c.loop.repeat(ctx, &c.req); {
	case ctx.Err() != nil && (err != nil || c.record.Ledger.Unfinished()):
		c.stop(cause.Temporary(cause.OfContext(ctx)))
	case err != nil:
		c.stop(payload.Unreadable(err))
	}
}

// step waits for the call's turn, makes an attempt, and says what follows it.
func (c *call) step(req *http.Request) backoff.Decision {
	ctx := req.Context()
	defer c.endTurn(ctx, pace.Report{}) // in case nothing is sent, or the transport panics
	switch c.admit(ctx) {
	case pace.Send:
		c.try(req)
		c.next = c.decide(ctx, c.verdict)
		c.attempt.WillRetry, c.attempt.Wait = c.next.Retry, c.next.Wait
		c.req.report(ctx, c.attempt)
	case pace.Skip:
		_ = req.Body.Close()
		// As if the last failure had come again, except that the key stays as it is.
		c.next = c.decide(ctx, judge.Verdict{Next: judge.Retry})
		c.paced += c.next.Wait
	default:
		_ = req.Body.Close()
		c.next = backoff.Decision{}
	}
	return c.next
}

// decide says whether the call sends again after a verdict, and when.
func (c *call) decide(ctx context.Context, verdict judge.Verdict) backoff.Decision {
	if ctx.Err() != nil {
		return backoff.Decision{}
	}
	step, refusal := c.record.Next(verdict)
	if step.SendsAgain() && c.req.body.Stream.IsSpent() {
		step, refusal = judge.Fail, cause.Temporary(fmt.Errorf("the call was not retried, since %w", payload.ErrSentOnce))
	}
	if refusal != nil {
		c.stop(refusal)
	}
	if !step.SendsAgain() {
		return backoff.Decision{}
	}
	failure := backoff.Failure{Step: step, Replayed: c.attempt.Replayed, RetryAfter: c.found.retryAfter(), Took: c.attempt.Duration}
	failure.Limited = c.verdict.Server == judge.Refused
	jitter := rand.Float64() //nolint:gosec // jitter is no secret
	next := c.budget.Spend(backoff.Policy(c.req.config.policy), failure, timeLeft(ctx), jitter, c.isWorthWaiting)
	if next.Reason != nil {
		c.stop(next.Reason)
	}
	return next
}

// isWorthWaiting reports whether a call that a rate limit has refused may have more than the default number of attempts.
func (c *call) isWorthWaiting() bool {
	pacer := c.req.engine.pacer
	return !c.req.config.attemptsGiven && pacer != nil && pacer.LetsThrough(&c.ticket)
}

const forever = time.Duration(math.MaxInt64)

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return forever
}

var errTooLate = errors.New("the call was not retried, since the context's deadline leaves less time than recent calls have needed")

// admit waits until the next attempt may be sent or is skipped. With any other answer it has stopped the call.
func (c *call) admit(ctx context.Context) pace.Answer {
	answer := pace.Send
	if !c.record.Expired(time.Now) && ctx.Err() == nil {
		answer = c.awaitTurn(ctx)
	}
	var forbidden error
	if answer == pace.Send && ctx.Err() == nil {
		forbidden = c.confirm(ctx)
	}
	switch {
	case forbidden != nil:
		c.stop(forbidden)
	case c.record.Expired(time.Now): // perhaps while it waited
		c.stop(ErrKeyExpired)
	case ctx.Err() != nil:
		c.stop(cause.Temporary(cause.OfContext(ctx)))
	case answer == pace.TooLate:
		c.stop(cause.Temporary(errTooLate))
	default:
		c.skipped = answer == pace.Skip
		return answer
	}
	return pace.Cancelled
}

// confirm asks the caller's hooks, and last the holder, whether the attempt may still be sent.
func (c *call) confirm(ctx context.Context) error {
	for _, check := range c.req.config.sendHooks {
		if err := check(ctx); err != nil {
			return cause.Temporary(err)
		}
	}
	return c.holder.confirm(ctx, &c.record)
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
		t.NeedsTime = c.req.writes() && !c.record.Ledger.MayHaveHappened()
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

// try makes one attempt, to the end of its reply, and records it.
func (c *call) try(req *http.Request) {
	c.response.Attempts++
	c.attempt = Attempt{Call: c.req.info, Number: c.response.Attempts, IdempotencyKey: c.record.Sending, Start: time.Now(), Paced: c.paced}
	c.paced = 0
	c.add(c.exchange(req))
	c.attempt.Duration = time.Since(c.attempt.Start)
	if !c.record.Ledger.Succeeded() {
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
	if last := c.reply.handover; last != nil { // an error reply that was still arriving
		_ = last.Close()
	}
	send := c.start(req)
	c.req.engine.staleness.Prepare(send)
	if c.req.body.Stream != nil {
		send.WatchUpload()
	}
	defer c.reply.close()

	found := c.reply.receive(&c.req.engine.httpClient)
	if c.reply.http != nil {
		c.req.engine.staleness.Note(send, c.reply.http)
	}
	facts := c.facts(found)
	verdict := judge.Judge(facts)
	c.attempt.MayBeRunning = facts.MayBeRunning()
	if report := c.forPacer(found, verdict); c.endTurn(req.Context(), report) {
		found.apiErr.RetryAfter = report.Reset
	}
	if found.rest != nil { // after the pacer was told, so that a long stream holds up no other call
		found = found.rest()
		verdict = judge.Judge(c.facts(found))
	}
	return found, verdict
}

// start readies one send, and the reply that it will get.
func (c *call) start(req *http.Request) *transport.Send {
	send := transport.Start(req, c.sendLimit(), c.req.attemptTimeout(), ErrAttemptTimeout)
	send.Request.Header = c.req.header(c.record.Sending)
	c.reply = reply{req: &c.req, caller: req.Context(), send: send, key: c.record.Sending, start: c.attempt.Start, into: &c.response}
	return send
}

// facts adds what the call knows, and the protocol's opinion, to what a reader found.
func (c *call) facts(f finding) judge.Send {
	s := judge.Send{Request: c.record.Ledger.Request(), InDoubt: c.record.Ledger.MayHaveHappened(), Resent: c.reply.send.Resent(), Fault: f.why, Body: f.body}
	if c.reply.http == nil {
		s.Reach = f.reach
		return s
	}
	s.Reach, s.Status, s.Replayed, s.Marked = judge.Answered, c.response.StatusCode, c.response.Replayed, c.reply.isMarked()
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

// sendLimit is how often net/http may send the request within one attempt.
func (c *call) sendLimit() transport.Limit {
	switch {
	case !c.req.writes():
		return transport.Unlimited
	case c.record.Ledger.Request().Protected:
		return transport.Twice
	default:
		return transport.Once
	}
}

// loop has go-retryablehttp repeat a step. It has no CloseIdleConnections, which the library would call after a failure.
type loop struct {
	step func(*http.Request) backoff.Decision // is given each attempt's request, with its body at the start
	next backoff.Decision

	client   retryablehttp.Client
	request  retryablehttp.Request
	original http.Request
	noHeader http.Header
	blank    http.Response
}

func newLoop(step func(*http.Request) backoff.Decision) *loop {
	l := &loop{step: step, noHeader: http.Header{}, blank: http.Response{Body: http.NoBody}}
	// Not retryablehttp.NewClient, which logs to stderr. The step keeps the count of attempts.
	l.client.HTTPClient, l.client.RetryMax = &http.Client{Transport: l}, math.MaxInt
	l.client.CheckRetry = func(context.Context, *http.Response, error) (bool, error) { return l.next.Retry, nil }
	l.client.Backoff = func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return l.next.Wait }
	return l
}

// repeat has the library rewind the body, take the step, and sleep for as long as the
// step chose. It fails only if the body cannot be opened or the context ends.
func (l *loop) repeat(ctx context.Context, r *request) error {
	defer func() { l.request, l.original, l.next = retryablehttp.Request{}, http.Request{}, backoff.Decision{} }() // the loop outlives the call
	l.original = *r.template.WithContext(ctx)
	l.original.Header = l.noHeader // each attempt adds the headers, since net/http would copy them each time
	l.request.Request = &l.original
	var err error
	if stream := r.body.Stream; stream != nil {
		err = l.request.SetBody(retryablehttp.ReaderFunc(func() (io.Reader, error) { return stream.Open(ctx) }))
		l.original.ContentLength = r.body.Size
	} else if r.body.Size > 0 {
		err = l.request.SetBody(r.body.Data)
	}
	if err == nil {
		_, err = l.client.Do(&l.request) //nolint:bodyclose // RoundTrip returns no body
	}
	return err
}

// RoundTrip takes the step. Its response is blank, so that net/http finds no redirect to follow.
func (l *loop) RoundTrip(req *http.Request) (*http.Response, error) {
	l.next = l.step(req)
	return &l.blank, nil
}
