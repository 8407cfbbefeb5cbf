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

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/judge"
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
	t := &tracker{opts: opts, start: time.Now(), turn: make(chan struct{}, 1)}
	var cfg callConfig
	badArgument := cfg.apply(opts)
	receipt, err := cfg.startingReceipt("")
	t.operation, t.given, t.ledger = cmp.Or(cfg.operation, operationTrack), receipt, receipt.ledger(judge.Request{})
	if ctx == nil {
		badArgument = cmp.Or(badArgument, errNilContext)
	}
	if err = cmp.Or(badArgument, unless(write != nil, "the function is nil: pass Track one that makes the write"), err); err != nil {
		return t.unsent(invalid(err))
	}
	return t.finish(write(withTracker(ctx, t)))
}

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
	operation      string
	given          Receipt // what the options say
	start          time.Time
	redirectedAway atomic.Bool

	turn chan struct{} // full while a request, or finish, is using the fields below

	ended    bool
	identity [sha256.Size]byte // of the first request's method, URL and body
	ledger   judge.Ledger
	attempts int
	last     *call // nil until a write comes through
	success  *call // the last that succeeded, whose reply may yet turn out to hold an error
	cause    error // why the last call failed
	returned error // the last error that the client above was given
	refused  error // the error of a second write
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
func (t *tracker) send(ctx context.Context, c *call, d *description) (*http.Response, error) {
	d.opts = t.opts
	c.req.build(d)
	identity, err := identify(&c.req)
	c.req.refuse(err)
	if !t.takeTurn(ctx) {
		ledger := judge.Open(judge.Request{})
		ledger.Doubt() // it waited behind another request, which may be for the same write
		return nil, newCallError(c.req.info, ledger, cause.OfContext(ctx))
	}
	defer func() { <-t.turn }()

	if refusal := t.admit(identity, d.adopted); refusal != nil {
		c.req.dropOptions()
		c.req.refusal = invalid(refusal)
		c.req.setKey(nil)
		t.refused, t.returned = c.req.refusal, c.run(ctx)
		return nil, t.returned
	}
	var earlier *progress
	if t.last != nil {
		earlier = t.last.progress()
	}
	c.req.setKey(earlier)
	t.returned = c.run(ctx)
	t.record(c)
	return c.relay(t.returned)
}

// takeTurn reports false if ctx ended while another request had the turn.
func (t *tracker) takeTurn(ctx context.Context) bool {
	select {
	case t.turn <- struct{}{}:
		return true
	default:
	}
	select {
	case t.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func identify(r *request) (sum [sha256.Size]byte, err error) {
	h := sha256.New()
	_, _ = fmt.Fprintln(h, r.info.Method, r.url.String())
	err = r.body.CopyTo(h)
	return [sha256.Size]byte(h.Sum(nil)), err
}

func (t *tracker) admit(identity [sha256.Size]byte, req *http.Request) error {
	switch {
	case t.ended:
		return errTrackEnded
	case t.redirectedAway.Load():
		return errors.New("the write is not sent again, since it may have been applied at the address that it was redirected to")
	case t.last == nil:
		t.identity = identity
	case identity != t.identity && redirectedFrom(req) == nil:
		return errSecondWrite
	}
	return nil
}

// record adds a call to what is known of the write.
func (t *tracker) record(c *call) {
	t.ledger.Include(c.ledger)
	t.attempts += c.response.Attempts
	if c.response.Attempts == 0 {
		t.cause = cause.Join(c.cause(), cause.Earlier(t.cause))
	} else {
		t.cause = c.cause()
	}
	t.last = c
	if c.ledger.Succeeded() {
		t.success = c
	}
}

// finish returns Track's result, given the error of the caller's function.
func (t *tracker) finish(theirs error) error {
	t.turn <- struct{}{} // the function may have left a request running
	defer func() { <-t.turn }()
	t.ended = true
	if t.last == nil {
		t.ledger.Withdraw()
		return t.unsent(cause.Join(errNoWrite, t.retell(theirs)))
	}

	doubt := t.reconsider(theirs != nil)
	if theirs == nil && t.ledger.Succeeded() {
		return nil
	}
	e := t.last.failure(t.ledger, cause.Join(doubt, t.cause, t.refused, t.retell(theirs)))
	e.Attempts = t.attempts
	return e
}

// reconsider tells the ledger what has come to light outside the write's calls, and returns that.
func (t *tracker) reconsider(functionFailed bool) error {
	if t.redirectedAway.Load() {
		t.ledger.Withdraw()
		return errRedirectedAway
	}
	if t.success == nil {
		return nil
	}
	found, again := t.success.review(functionFailed)
	if again {
		facts := t.success.facts(found)
		facts.Disowned = true
		t.ledger.Review(judge.Judge(facts))
	}
	return cause.Join(found.replyErr(), found.fault)
}

// unsent is the error of a Track through which no write came.
func (t *tracker) unsent(reason error) error {
	e := newCallError(Call{Operation: t.operation}, t.ledger, reason)
	e.IdempotencyKey, e.Receipt = t.given.Key, t.given.after(t.ledger, t.start)
	return e
}

// retell gives the function's error a text that has no secret, and does not repeat the SDK's own error.
func (t *tracker) retell(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	switch {
	case t.returned != nil && strings.HasSuffix(text, t.returned.Error()):
		text = ""
	case t.last != nil:
		text = t.last.req.credential.Redact(text)
	}
	return cause.Retell(err, cause.Clip(text))
}
