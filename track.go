package sursa

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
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
// address counts as a write, even one that only fetches a token, unless the
// protocol's [Route] says that it only reads.
//
// The outcome is unknown in these cases too:
//
//   - No write reached a Transport. The client may have sent it another way,
//     unless the function's error matches [ErrNotSent].
//   - The first write was applied, and a second was refused.
//   - The client followed a 302, a 303 or a redirect to another address, or it
//     wrote to another address after the write had failed.
//   - The function failed after a 2xx that may hold a refusal, as a 200 from a
//     gRPC or GraphQL server may.
func Track(ctx context.Context, write func(context.Context) error, opts ...CallOption) error {
	t := &tracker{Context: ctx, opts: opts, start: time.Now(), turn: make(chan struct{}, 1)}
	badArgument := t.readOptions()
	t.ledger = t.given.ledger(judge.Request{})
	if ctx == nil {
		badArgument = cmp.Or(badArgument, errNilContext)
	}
	if err := cmp.Or(badArgument, unless(write != nil, "the function is nil: pass Track one that makes the write")); err != nil {
		e := t.unsent(t.given, invalid(err))
		e.IdempotencyKey = t.given.Key
		return e
	}
	return t.finish(write(t))
}

// KeyFrom returns the idempotency key of the [Track] that made ctx, for you to put
// in a request's body. It is the key that Track was given, or that of its receipt,
// or else a random one that stays the same for that Track. Outside a Track,
// KeyFrom returns "". The protocol must report the key in its [Route].
func KeyFrom(ctx context.Context) string {
	if ctx == nil {
		return ""
	}
	t, ok := ctx.Value(keySourceKey{}).(*tracker)
	switch {
	case !ok:
		return ""
	case t.given.Key != "":
		return t.given.Key
	default:
		return t.newKey()
	}
}

var (
	errNoWrite = errors.New("no write came through a sursa.Transport, so the client may have sent it another way: " +
		"check that the client uses the Transport, its address and the context that Track gives; a sursa.Client needs no Track, and takes its options directly")
	errRedirectedAway = errors.New("the client followed the redirect to an address that the Transport does not serve")
	errSentElsewhere  = errors.New("the client then wrote to an address that the Transport does not serve")
	errSecondWrite    = errors.New("this Track has already sent a different write: give each write a Track of its own")
	errTrackEnded     = errors.New("the Track that made this context has returned: make the write inside its function")
)

// tracker follows one write through the requests that a client makes for it.
type tracker struct {
	context.Context // the caller's; the tracker is itself the context that the function gets

	opts       []CallOption
	operation  string
	given      Receipt // what the options say of the key and of earlier sends
	keyIsGiven bool    // by WithIdempotencyKey, and not by a receipt
	start      time.Time
	randomKey  atomic.Pointer[string]
	passages   passages

	turn chan struct{} // full while a request, or finish, is using the fields below

	ended     bool
	saved     saving
	model     *request // which a later request must repeat
	ledger    judge.Ledger
	attempts  int
	last      *call   // nil until a write comes through
	successes []*call // whose replies may yet turn out to hold an error
	cause     error   // why the last call failed
	returned  error   // the last error that the client above was given
	refused   error   // why a request was not taken for the write
}

type (
	trackerKey   struct{} // finds the tracker that a request belongs to
	keySourceKey struct{} // finds it for KeyFrom, which works below a Transport too
)

func (t *tracker) Value(key any) any {
	switch key.(type) {
	case trackerKey, keySourceKey:
		return t
	}
	return t.Context.Value(key)
}

// belowTrack is a context whose requests belong to no Track.
type belowTrack struct{ context.Context }

func (b belowTrack) Value(key any) any {
	if _, ok := key.(trackerKey); ok {
		return nil
	}
	return b.Context.Value(key)
}

func trackerOf(ctx context.Context) *tracker {
	t, _ := ctx.Value(trackerKey{}).(*tracker)
	return t
}

// readOptions notes what Track must know before any request comes.
func (t *tracker) readOptions() error {
	if len(t.opts) == 0 {
		return nil
	}
	var cfg callConfig
	badOption := cfg.apply(t.opts)
	given, err := cfg.startingReceipt("")
	t.operation, t.given, t.keyIsGiven = cfg.operation, given, cfg.givenKey != ""
	return cmp.Or(badOption, err)
}

// newKey returns the same random key each time.
func (t *tracker) newKey() string {
	if t.randomKey.Load() == nil {
		t.randomKey.CompareAndSwap(nil, new(NewIdempotencyKey()))
	}
	return *t.randomKey.Load()
}

func (t *tracker) madeKey(key string) bool {
	made := t.randomKey.Load()
	return made != nil && *made == key
}

// send makes the call for one request of the write, or refuses a request that is not of that write.
func (t *tracker) send(ctx context.Context, c *call) (*http.Response, error) {
	limited, cancel := c.req.withTimeout(ctx)
	defer cancel()
	if !t.takeTurn(limited) {
		return nil, unplaced(limited, c)
	}
	defer func() { <-t.turn }()

	refusal := t.admit(limited, &c.req)
	if errors.Is(refusal, errSecondWrite) && limited.Err() != nil { // before its body could be compared
		return nil, unplaced(limited, c)
	}
	if refusal != nil {
		c.req.dropOptions()
		c.req.refusal, c.req.refusedFor = invalid(refusal), judge.ForGood
		c.req.setKey(nil)
		t.refused = c.req.refusal
		t.returned = c.run(ctx)
		return nil, t.returned
	}

	var earlier *progress
	if t.last != nil {
		earlier = t.last.progress()
	}
	c.req.setKey(earlier)
	defer t.record(c) // even if a hook panics, since the function may recover and send again
	t.returned = c.run(ctx)
	return c.relay(t.returned)
}

// unplaced is the error of a request whose time ran out before it was known whether it repeats the write.
func unplaced(ctx context.Context, c *call) error {
	defer c.recycle()
	ledger := judge.Open(c.req.kind)
	ledger.Doubt()
	return newCallError(c.req.info, ledger, cause.OfContext(ctx))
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

// admit returns nil if r is a request of the write.
func (t *tracker) admit(ctx context.Context, r *request) error {
	switch {
	case t.ended:
		return errTrackEnded
	case t.passages.has(followedRedirect):
		return errors.New("the write is not sent again, since it may have been applied at the address that it was redirected to")
	case t.model == nil:
		t.passages.begun.Store(true)
	case redirectedFrom(r.adopted) != nil:
		return nil
	case !r.repeats(ctx, t.model):
		return errSecondWrite
	case t.model.body.IsKnown():
		return nil
	}
	t.model = r
	return nil
}

// repeats reports whether r is the same request as an earlier one.
func (r *request) repeats(ctx context.Context, earlier *request) bool {
	if r.info.Method != earlier.info.Method || r.url.String() != earlier.url.String() || !r.route.isFor(earlier.route) {
		return false
	}
	same, err := r.body.Repeats(ctx, &earlier.body)
	return same && err == nil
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
		t.successes = append(t.successes, c)
	}
}

// finish returns Track's result, given the error of the caller's function.
func (t *tracker) finish(theirs error) error {
	t.turn <- struct{}{} // the function may have left a request running
	defer func() { <-t.turn }()
	t.ended = true
	if t.last == nil {
		return t.withoutWrite(theirs)
	}

	doubt := t.reconsider(theirs != nil)
	defer t.last.recycle() // any earlier ones are rare enough to be left to the garbage collector
	if theirs == nil && (t.ledger.Succeeded() || t.ledger.Outcome() == judge.Applied) {
		return nil
	}
	e := t.last.failure(t.ledger, cause.Join(doubt, t.cause, t.refused, t.retell(theirs)))
	e.Attempts, e.Receipt = t.attempts, t.last.progress().receipt.after(t.ledger, t.start)
	return e
}

// reconsider tells the ledger what has come to light outside the write's calls, and returns that.
func (t *tracker) reconsider(functionFailed bool) (doubt error) {
	if errors.Is(t.refused, errSecondWrite) {
		t.ledger.RefusedAnother()
	}
	switch {
	case t.passages.has(followedRedirect):
		t.ledger.Withdraw()
		return errRedirectedAway
	case len(t.successes) > 0:
		return t.review(functionFailed)
	case t.passages.has(laterWrite):
		t.ledger.SentElsewhere()
		return errSentElsewhere
	}
	return nil
}

// review has the judge look again at the replies that passed for a success, unless the last one stands.
func (t *tracker) review(functionFailed bool) (doubt error) {
	var verdicts []judge.Verdict
	for _, c := range slices.Backward(t.successes) {
		found, again := c.review(functionFailed)
		if !again {
			return doubt
		}
		facts := c.facts(found)
		facts.Disowned = true
		verdicts = append(verdicts, judge.Judge(facts))
		doubt = cmp.Or(doubt, cause.Join(found.replyErr(), found.fault))
		functionFailed = true // on each earlier reply, since it sent the write again
	}
	t.ledger.Review(verdicts)
	return doubt
}

// withoutWrite is the result of a Track through which no write came.
func (t *tracker) withoutWrite(theirs error) error {
	given := t.given
	if errors.Is(theirs, ErrNotSent) && !errors.As(theirs, new(*CallError)) {
		return t.unsent(given, t.retell(theirs))
	}
	t.ledger.Withdraw()
	// A write that went another way did not carry the key, which therefore protects nothing.
	if t.keyIsGiven {
		given.Key = ""
	}
	return t.unsent(given, cause.Join(errNoWrite, t.retell(theirs)))
}

func (t *tracker) unsent(given Receipt, reason error) *CallError {
	e := newCallError(Call{Operation: cmp.Or(t.operation, operationTrack)}, t.ledger, reason)
	e.Receipt, e.alone = given.after(t.ledger, t.start), t.keyIsGiven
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
