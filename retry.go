package sursa

import (
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/sursa-go/sursa/internal/backoff"
	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/pace"
	"github.com/sursa-go/sursa/internal/payload"
)

// retry makes the call's attempts. What came of them is in its ledger.
func (c *call) retry(ctx context.Context) {
	switch err := c.loop.repeat(ctx, &c.req); {
	case ctx.Err() != nil && (err != nil || c.ledger.Unfinished()):
		c.stop(cause.OfContext(ctx), judge.ForNow)
	case err != nil:
		c.stop(payload.Unreadable(err), judge.ForGood)
	}
}

// step waits for the call's turn, makes an attempt, and says what follows it.
func (c *call) step(req *http.Request) backoff.Decision {
	ctx := req.Context()
	defer c.endTurn(ctx, pace.Report{}) // in case nothing is sent, or the transport panics
	switch c.admit(ctx) {
	case pace.Send:
		c.try(req)
		c.next = c.decide(ctx, c.verdict.Next)
		c.attempt.WillRetry, c.attempt.Wait = c.next.Retry, c.next.Wait
		c.req.report(ctx, c.attempt)
	case pace.Skip:
		_ = req.Body.Close()
		// As if the last failure had come again, except that the key stays as it is.
		c.next = c.decide(ctx, judge.Retry)
		c.paced += c.next.Wait
	default:
		_ = req.Body.Close()
		c.next = backoff.Decision{}
	}
	return c.next
}

var errNotRepeatable = errors.New("the call was not retried, since this API takes no idempotency key on this request")

// decide says whether the call takes the step that the judge allows, and when.
func (c *call) decide(ctx context.Context, step judge.Step) backoff.Decision {
	if !step.SendsAgain() || ctx.Err() != nil {
		return backoff.Decision{}
	}
	if !c.ledger.Retryable() {
		c.stop(errNotRepeatable, judge.ForGood)
		return backoff.Decision{}
	}
	failure := backoff.Failure{Step: step, Replayed: c.attempt.Replayed, RetryAfter: c.found.retryAfter(), Took: c.attempt.Duration}
	jitter := rand.Float64() //nolint:gosec // jitter is no secret
	next := c.budget.Spend(backoff.Policy(c.req.config.policy), failure, timeLeft(ctx), jitter)
	if next.Reason != nil {
		c.stop(next.Reason, next.Stop)
	}
	if step == judge.RetryNewKey {
		c.key = DeriveIdempotencyKey("successor", c.key)
	}
	return next
}

const forever = time.Duration(math.MaxInt64)

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return forever
}

// loop has go-retryablehttp repeat a step. It has no CloseIdleConnections, which the library would call after a failure.
type loop struct {
	step  func(*http.Request) backoff.Decision // is given each attempt's request, with its body at the start
	again bool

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
	l.client.CheckRetry = func(context.Context, *http.Response, error) (bool, error) { return l.again, nil }
	l.client.Backoff = func(wait, _ time.Duration, _ int, _ *http.Response) time.Duration { return wait }
	return l
}

// repeat has the library rewind the body, take the step, and sleep for as long as the
// step chose. It fails only if the body cannot be opened or the context ends.
func (l *loop) repeat(ctx context.Context, r *request) error {
	defer func() { l.request, l.original = retryablehttp.Request{}, http.Request{} }() // the loop outlives the call
	// Each attempt adds the headers, since http.Client would copy them each time.
	l.original = *(&http.Request{Header: l.noHeader}).WithContext(ctx)
	r.outgoing(&l.original)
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

// RoundTrip takes the step. Its response is blank, so that http.Client finds no redirect to follow.
func (l *loop) RoundTrip(req *http.Request) (*http.Response, error) {
	next := l.step(req)
	l.again, l.client.RetryWaitMin = next.Retry, next.Wait // which the library passes to Backoff
	return &l.blank, nil
}
