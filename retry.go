package sursa

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/sursa-go/sursa/internal/pace"
)

// call is one logical call, from its request to its error. One goroutine owns it.
type call struct {
	req request
	key string // of the next attempt; only ActionRetryNewKey makes it differ from the request's

	history  history
	spent    budget
	ticket   pace.Ticket
	paced    time.Duration // spent in the queue and on skipped retries since the last attempt
	response Response

	// These describe the latest attempt.
	attempt Attempt
	reply   reply
	verdict verdict
	next    decision

	// These are go-retryablehttp's. They are here so that they cost no allocations of their own.
	driver struct {
		retryablehttp.Client
		http     http.Client
		request  retryablehttp.Request
		original http.Request
		status   http.Response
		noHeader http.Header // stays empty
	}
}

// newCall returns a call whose request is yet to be built.
func (e *engine) newCall(cred *credential) *call {
	c, ok := e.calls.Get().(*call)
	if !ok {
		c = new(call)
		c.driver.noHeader = http.Header{}
	}
	c.req.engine, c.req.credential = e, cred
	return c
}

// recycle takes back a call that has ended. Nothing that outlives a call, such as its error or a send, points into it.
func (e *engine) recycle(c *call) {
	noHeader := c.driver.noHeader
	*c = call{}
	c.driver.noHeader = noHeader
	e.calls.Put(c)
}

// run makes the call inside its hooks, and says what came of it.
func (c *call) run(ctx context.Context) (err error) {
	c.key, c.response.IdempotencyKey = c.req.key, c.req.key
	c.history.begin(c.req.receipt.FirstSent)
	if ctx == nil {
		ctx = context.Background()
		c.req.refuse(errors.New("the context is nil: pass context.Background() if there is no other"))
	}

	var open openCall
	panicked := true
	defer func() { err = c.end(ctx, open, panicked) }() // even if the caller's own code panics inside the call
	ctx = open.begin(ctx, &c.req)

	var unmeasured error
	if measure := c.req.body.measure; measure != nil && c.req.refusal == nil {
		c.req.body, unmeasured = measure(ctx)
	}
	switch {
	case c.req.refusal != nil:
		c.history.stop(c.req.refusal, false)
	case unmeasured != nil && ctx.Err() != nil:
		c.history.stop(contextError(ctx), true)
	case unmeasured != nil:
		c.history.stop(invalid(unmeasured), false)
	default:
		c.loop(ctx)
	}
	panicked = false
	return nil
}

// end reports the call. If its reply's body was handed over, the call stays open until that ends.
func (c *call) end(ctx context.Context, open openCall, panicked bool) error {
	if panicked {
		c.history.abandon(c.response.Attempts > 0, c.attempt.Start)
	}
	if into := c.req.config.responseInto; into != nil {
		*into = c.response
	}
	if !c.history.succeeded {
		err := c.history.summary(&c.req, c.response.Attempts)
		c.req.reportFailure(ctx, err, c.history.skipped)
		open.err = err
	}

	open.response = c.response
	if body := c.reply.handedOver; body == nil {
		open.close()
	} else if body.OnEnd(open.close); panicked {
		_ = body.Close()
	}
	return open.err
}

// loop has go-retryablehttp drive the attempts. It rewinds the body and calls
// RoundTrip, asks checkRetry what to do, and sleeps for as long as that chose.
func (c *call) loop(ctx context.Context) {
	d := &c.driver
	// The library closes the idle connections of a transport that lets it, and the call does not.
	d.http.Transport = c
	// Not retryablehttp.NewClient, which logs to stderr. The count of attempts is kept by decide.
	d.HTTPClient, d.RetryMax, d.CheckRetry, d.Backoff = &d.http, math.MaxInt, c.checkRetry, chosenWait

	// Each attempt adds the headers, since http.Client would copy them each time.
	d.original = *(&http.Request{Header: d.noHeader}).WithContext(ctx)
	c.req.outgoing(&d.original)
	d.request.Request = &d.original
	var err error
	if body := &c.req.body; body.open != nil {
		err = d.request.SetBody(body.reopen())
		d.original.ContentLength = body.size
	} else if body.size > 0 {
		err = d.request.SetBody(body.data)
	}

	// The result is in c.history, since the library's own drops the server's error when the context ends.
	if err == nil {
		_, err = d.Do(&d.request) //nolint:bodyclose // RoundTrip returns no body
	}
	if unreadable, ok := err.(*unreadableBody); ok { //nolint:errorlint // the library returns it bare, having skipped checkRetry
		c.history.stop(unreadable, false)
	}
	if c.history.retryable && ctx.Err() != nil {
		c.history.stop(contextError(ctx), true)
	}
}

// checkRetry decides what follows an attempt, and reports the attempt.
func (c *call) checkRetry(ctx context.Context, _ *http.Response, _ error) (bool, error) {
	switch {
	case c.history.stopped != nil: // no attempt was made
		c.next = decision{}
	case c.history.skipped:
		// As if the last failure had come again, except that the key stays as it is.
		c.decide(ctx, verdict{apiErr: c.verdict.apiErr, action: ActionRetry})
		c.paced += c.next.wait
	default:
		c.decide(ctx, c.verdict)
		c.attempt.WillRetry, c.attempt.Wait = c.next.retry, c.next.wait
		c.req.report(ctx, c.attempt)
	}
	c.driver.RetryWaitMin = c.next.wait
	return c.next.retry, nil // the call reports an ended context itself, with the outcome
}

func (c *call) decide(ctx context.Context, v verdict) {
	c.next = decision{}
	switch {
	case !c.history.retryable || ctx.Err() != nil:
	case c.history.unknown && !c.req.repeatable():
		c.history.stop(errNotRepeatable, false)
	default:
		jitter := rand.Float64() //nolint:gosec // jitter is no secret
		c.next, c.spent = decide(c.req.config.policy, c.spent, v, c.attempt.Duration, timeLeft(ctx), jitter)
		if c.next.reason != nil {
			c.history.stop(c.next.reason, !c.next.final)
		}
		if v.action == ActionRetryNewKey {
			c.key = DeriveIdempotencyKey("successor", c.key)
		}
	}
}

// chosenWait is the library's Backoff. checkRetry passes its choice as the minimum.
func chosenWait(wait, _ time.Duration, _ int, _ *http.Response) time.Duration { return wait }

const forever = time.Duration(math.MaxInt64)

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return forever
}
