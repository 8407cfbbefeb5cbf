package sursa

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/transport"
)

// Track runs write, and reports whether the one write that it sends through a
// [Transport] happened. The function must make its request with the context
// that it is given. The options, such as [WithIdempotencyKey] or [WithReceipt],
// apply to that write. Any reads that it makes are separate calls.
//
// Track returns nil if the write succeeded and the function returned nil.
// Otherwise it returns a [*CallError] with the write's outcome. That error
// wraps both the SDK's cause and the function's own error.
//
// If the client sends the same method, URL and body again, or follows a 307 or
// 308, the write continues under the same idempotency key. A POST or PATCH with
// no key is not sent again if it may have been applied. A second, different
// write is refused with [ErrInvalidArgument]. Any POST to the Transport's
// address counts as a write, even one that only fetches a token.
//
// The outcome is unknown if the client follows a 302, a 303 or a redirect to
// another address. It is unknown if the function fails after a 2xx that
// contains an error code. It is also unknown if no write reached a Transport,
// because the client may have sent it another way.
func Track(ctx context.Context, write func(context.Context) error, opts ...CallOption) error {
	var cfg callConfig
	badArgument := cmp.Or(cfg.apply(opts),
		unless(ctx != nil, "the context is nil: pass context.Background() if there is no other"),
		unless(write != nil, "the function is nil: pass Track one that makes the write"))
	receipt, err := cfg.startingReceipt("")
	result := &CallError{Operation: cmp.Or(cfg.operation, operationTrack), IdempotencyKey: receipt.Key, Receipt: receipt}
	if err = cmp.Or(badArgument, err); err != nil {
		if result.Err = invalid(err); receipt.FirstSent.IsZero() {
			result.Outcome = OutcomeNotApplied
		}
		return result
	}

	t := &tracker{opts: opts, start: time.Now(), turn: make(chan struct{}, 1), result: result, redact: redactor(nil)}
	return t.finish(write(withTracker(ctx, t)))
}

const operationTrack = "Track"

var (
	errNoWrite = errors.New("no write came through a sursa.Transport, so the client may have sent it another way: " +
		"check that the client uses the Transport, its address and the context that Track gives")
	errRedirectedAway = errors.New("the client followed the redirect to an address that the Transport does not serve")
	errSecondWrite    = errors.New("this Track has already sent a different write: give each write a Track of its own")
	errTrackEnded     = errors.New("the Track that made this context has returned: make the write inside its function")
)

// tracker follows one write through the requests that a client makes for it.
type tracker struct {
	opts           []CallOption
	start          time.Time
	redirectedAway atomic.Bool

	turn chan struct{} // full while a request, or finish, is using the fields below

	ended     bool
	identity  [sha256.Size]byte // of the first request's method, URL and body
	progress  *progress         // nil until a write comes through
	result    *CallError        // as things stand; its Err is nil after a success
	succeeded bool
	returned  error // the last error that the client above was given
	refused   error // the error of a second write
	redact    func(string) string
	success   errorReader     // of the successful reply, which may yet turn out to hold an error
	replyBody *transport.Body // of that reply, if it was handed over
}

type trackerKey struct{}

func withTracker(ctx context.Context, t *tracker) context.Context {
	return context.WithValue(ctx, trackerKey{}, t)
}

func trackerOf(ctx context.Context) *tracker {
	t, _ := ctx.Value(trackerKey{}).(*tracker)
	return t
}

// notePassedThrough is told of each request that a Transport does not serve.
func (t *tracker) notePassedThrough(req *http.Request) {
	if t != nil && redirectedFrom(req) != nil {
		t.redirectedAway.Store(true)
	}
}

// send makes the call for one request of the write, or refuses a request that is not of that write.
func (t *tracker) send(ctx context.Context, c *call, bodyErr error) (*http.Response, error) {
	identity, err := identify(&c.req)
	select {
	case t.turn <- struct{}{}:
	default:
		select {
		case t.turn <- struct{}{}:
		case <-ctx.Done(): // behind another request, which may be for the same write
			return nil, &CallError{Operation: operationTransport, Method: c.req.info.Method, Path: c.req.info.Path, Err: contextError(ctx)}
		}
	}
	defer func() { <-t.turn }()

	if refusal := t.admit(identity, c.req.adopted); refusal != nil {
		c.req.finishAdopting(nil, nil, refusal)
		t.refused, t.returned = c.req.refusal, c.run(ctx)
		return nil, t.returned
	}
	c.req.finishAdopting(t.opts, t.progress, cmp.Or(bodyErr, err))
	err = c.run(ctx)
	t.record(c, err)
	t.returned = err
	return relay(c, err)
}

func identify(r *request) (sum [sha256.Size]byte, err error) {
	h := sha256.New()
	_, _ = fmt.Fprintln(h, r.info.Method, r.url.String())
	err = r.body.copyTo(h)
	return [sha256.Size]byte(h.Sum(nil)), err
}

func (t *tracker) admit(identity [sha256.Size]byte, req *http.Request) error {
	switch {
	case t.ended:
		return errTrackEnded
	case t.redirectedAway.Load():
		return errors.New("the write is not sent again, since it may have been applied at the address that it was redirected to")
	case t.progress == nil:
		t.identity = identity
	case identity != t.identity && redirectedFrom(req) == nil:
		return errSecondWrite
	}
	return nil
}

// record adds a call to what is known of the write.
func (t *tracker) record(c *call, err error) {
	before, now := t.result, c.history.summary(&c.req, c.response.Attempts)
	if t.progress != nil {
		now.Attempts += before.Attempts
		switch {
		case err != nil && t.succeeded && c.req.writes: // a failed repeat does not undo it
			now.Outcome, now.Retryable = OutcomeApplied, false
		case c.response.Attempts == 0 && before.Err != nil:
			now.Err = joinCauses(now.Err, &earlierCause{before.Err})
		}
	}
	t.result, t.progress, t.redact = now, &progress{now.Receipt, c.req.keyOrigin}, c.req.credential.redact
	if t.succeeded = t.succeeded || err == nil; err == nil && c.response.StatusCode/100 == 2 {
		t.success, t.replyBody = c.reply.errorReader().detached(), c.req.relay.handedOver
	}
}

// finish returns Track's result, given the error of the caller's function.
func (t *tracker) finish(theirs error) error {
	t.turn <- struct{}{} // the function may have left a request running
	defer func() { <-t.turn }()
	t.ended = true

	e := *t.result
	var doubt error
	switch {
	case t.progress == nil:
		doubt = errNoWrite
	case t.redirectedAway.Load():
		doubt = errRedirectedAway
	case t.replyBody != nil && t.replyBody.Rejection() != nil:
		doubt = t.replyBody.Rejection()
	case theirs != nil:
		if inside := t.success.inside(); inside != nil {
			doubt = inside
		}
	case t.succeeded:
		return nil
	}
	if doubt != nil {
		e.Outcome, e.Retryable = OutcomeUnknown, false
		if e.Receipt.FirstSent.IsZero() {
			e.Receipt.FirstSent = t.start.UTC()
		}
	}
	e.Err = joinCauses(doubt, e.Err, t.refused, t.retell(theirs))
	return &e
}

// retell gives the function's error a text that has no secret, and does not repeat the SDK's own error.
func (t *tracker) retell(err error) error {
	if err == nil {
		return nil
	}
	text := clip(t.redact(err.Error()))
	if t.returned != nil && strings.HasSuffix(err.Error(), t.returned.Error()) {
		text = ""
	}
	return &retold{err, text}
}

type retold struct {
	err  error
	text string
}

func (r *retold) Error() string { return r.text }
func (r *retold) Unwrap() error { return r.err }
