package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/bypass"
	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/fingerprint"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/payload"
	"github.com/sursa-go/sursa/internal/transport"
	"github.com/sursa-go/sursa/internal/write"
)

// Track runs write, and reports whether the one write that it sends through a
// [Transport] happened. The function must make its request with the context
// that it is given. The options, such as [Journal.Once] or [WithReceipt],
// apply to that write. Any reads that it makes are separate calls.
//
// Track returns nil if the write succeeded and the function returned nil.
// Otherwise it returns a [*CallError] with the write's outcome. That error
// wraps both the SDK's cause and the function's own error.
//
// If the client sends the same method, URL and body again, or follows a 307 or
// 308, the write continues under the same idempotency key. A write that has
// no key and is not Repeatable is not sent again if it may have been applied. A second, different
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
//   - The function failed after a 2xx other than 201 or 204. Many APIs refuse a
//     request inside a 200.
//   - The function read none of a 207.
func Track(ctx context.Context, write func(context.Context) error, opts ...CallOption) error {
	t := &tracker{Context: ctx, opts: opts, start: time.Now(), turn: make(chan struct{}, 1)}
	badArgument := t.readOptions()
	if ctx == nil {
		badArgument = cmp.Or(badArgument, errNilContext)
	}
	if err := cmp.Or(badArgument, unless(write != nil, "the function is nil: pass Track one that makes the write")); err != nil {
		t.last.key, t.last.invalid = t.last.record.Key, true
		return t.unsent(cause.Invalid(err))
	}
	if t.named != nil {
		defer t.abandon() // or a panic would leave the name held for as long as the process lives
	}
	return t.finish(write(t))
}

// KeyFrom returns the idempotency key of the [Track] that made ctx, for you to put
// in a request's body. It is the key that Track was given, or that of its receipt
// or its entry in a [Journal], or else a random one that stays the same for that Track. Outside a Track,
// KeyFrom returns "". The protocol must report the key in its [Route].
func KeyFrom(ctx context.Context) string {
	if ctx == nil {
		return ""
	}
	t, ok := ctx.Value(keySourceKey{}).(*tracker)
	switch {
	case !ok:
		return ""
	case t.named != nil:
		return t.named.Key(ctx, NewIdempotencyKey)
	case t.givenKey != "":
		return t.givenKey
	default:
		return t.newKey()
	}
}

var (
	errNoWrite = errors.New("no write came through a sursa.Transport, so the client may have sent it another way: " +
		"check that the client uses the Transport, its address and the context that Track gives; a sursa.Client needs no Track, and takes its options directly")
	errRedirectedAway = errors.New("the client followed the redirect to an address that the Transport does not serve")
	errSentElsewhere  = errors.New("the client then wrote to an address that the Transport does not serve")
	errTrackEnded     = errors.New("the Track that made this context has returned: make the write inside its function")
)

// tracker is the holder of one write, over the requests that a client makes for it.
type tracker struct {
	context.Context // the caller's; the tracker is itself the context that the function gets

	opts      []CallOption
	start     time.Time
	givenKey  string
	named     *namedRecord // set if a journal keeps the write
	randomKey atomic.Pointer[string]
	returned  atomic.Pointer[string] // the text of the last error that the client above was given
	begun     atomic.Bool            // the write has come through a Transport
	bypasses  bypass.Log

	turn chan struct{} // full while a call, or finish, is using the fields below

	given      *givenRecord // nil if there are no options
	ended      bool
	first      *sentRequest // which a later request must repeat; nil until one comes
	credential *credential.Credential
	current    *payload.Stream // the body of the call that has the turn
	last       result          // of the last call, with the attempts and the cause of all calls together
	ledger     judge.Ledger    // of all calls together
	successes  []success
	refused    error // why a request was not taken for the write
}

// sentRequest is what tells one write from another.
type sentRequest struct {
	fingerprint.Request
	name, account string
}

// success is a reply that the client above was given as one.
type success struct {
	status   int
	handover *transport.Handover
	body     *content.Watched // of a 207
}

func successOf(res *result) success {
	s := success{status: res.http.StatusCode, handover: res.handover}
	if s.status == http.StatusMultiStatus && res.record.Ledger.Writes() {
		s.body = &content.Watched{ReadCloser: res.http.Body}
		res.http.Body = s.body
	}
	return s
}

// objection says why the reply does not prove the write after all, or returns nil if it does.
func (s success) objection(functionFailed bool) error {
	switch page := s.handover.Rejection(); { // one that was slow to start is found out only after it was handed over
	case page != nil:
		return page
	case s.body != nil && !s.body.WasRead():
		return errors.New("the 207 response may report a failure, and the function read none of it")
	case functionFailed && !judge.ProvesWrite(s.status):
		return fmt.Errorf("the function failed after a %d response, which may hold a refusal", s.status)
	}
	return nil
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
	t.last.info.Operation = operationTrack
	if len(t.opts) == 0 {
		return nil
	}
	var config callConfig
	badOption := config.apply(t.opts)
	t.given, t.last.info.Operation = &config.given, cmp.Or(config.operation, operationTrack)
	t.last.record = t.given.record()
	t.ledger, t.givenKey = t.last.record.Ledger, t.last.record.Key
	if config.once != nil && !config.readOnly {
		t.named = newNamedRecord(&config)
		badOption = cmp.Or(badOption, t.named.conflict)
	}
	return cmp.Or(badOption, t.given.check(),
		unless(len(config.extraFields) == 0, "WithExtraFields cannot change the request of another client: leave it out of Track"),
		unless(config.check == nil, "WithCheck is for Do: under Track, return an error from the function instead"))
}

// newKey returns the same random key each time.
func (t *tracker) newKey() string {
	if t.randomKey.Load() == nil {
		t.randomKey.CompareAndSwap(nil, new(NewIdempotencyKey()))
	}
	return *t.randomKey.Load()
}

// letPass returns the request to send in the place of one that a Transport does not serve.
func (t *tracker) letPass(req *http.Request) *http.Request {
	switch {
	case redirectedFrom(req) != nil:
		return t.bypasses.Note(req, bypass.Redirect)
	case t.begun.Load() && req.Method != "" && !headers.IsReadMethod(req.Method):
		return t.bypasses.Note(req, bypass.LaterWrite)
	}
	return req
}

// serve returns the context and the options of a request that a Transport serves.
func (t *tracker) serve(ctx context.Context, from *relay) (context.Context, []CallOption) {
	bypass.Served(ctx)
	ctx = belowTrack{ctx} // a transport below must not take its own requests for the write
	if headers.IsReadMethod(cmp.Or(from.req.Method, http.MethodGet)) {
		return ctx, nil
	}
	from.tracker = t
	return ctx, t.opts
}

// claim returns the tracker, which then has the turn, if r is a request of the write.
// Any other request is a call of its own, without Track's options.
func (t *tracker) claim(ctx context.Context, r *request) holder {
	if r.route.ReadOnly && !r.config.readOnly {
		return separate(r)
	}
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	if !t.takeTurn(ctx) {
		return undecided(ctx, r)
	}
	refusal := t.join(ctx, r)
	if refusal == nil {
		t.credential, t.current = r.credential, r.body.Stream
		return t
	}
	defer func() { <-t.turn }()
	if errors.Is(refusal, write.ErrSecondWrite) && ctx.Err() != nil { // before its body could be compared
		return undecided(ctx, r)
	}
	r.refusal, t.refused = refusal, refusal
	return separate(r)
}

func separate(r *request) holder {
	r.config = callConfig{settings: r.engine.defaults}
	return &r.config.given
}

// undecided refuses a request whose time ran out before it was known whether it repeats the write.
func undecided(ctx context.Context, r *request) holder {
	separate(r)
	r.refusal = cause.OfContext(ctx)
	var h continued
	h.record.Ledger.Doubt()
	return &h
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

// join returns nil if r is a request of the write.
func (t *tracker) join(ctx context.Context, r *request) error {
	if t.ended {
		return cause.Invalid(errTrackEnded)
	}
	t.last.record.Forwarded = t.bypasses.Has(bypass.Redirect)
	if err := t.last.record.Join(t.first == nil || r.write.Redirected || t.isRepeatedBy(ctx, r)); err != nil {
		return err
	}
	if t.first == nil || !r.write.Redirected && !t.first.Body.IsKnown() {
		t.begun.Store(true)
		t.first = &sentRequest{r.identity(), r.route.Name, r.route.Account}
	}
	return nil
}

func (t *tracker) isRepeatedBy(ctx context.Context, r *request) bool {
	s := t.first
	if s.Method != r.info.Method || s.name != r.route.Name || s.account != r.route.Account || s.URL.String() != r.url.String() {
		return false
	}
	if r.body.Stream.IsSingleUse() { // comparing it would use it up, so it passes only where a mistake can do no harm
		return r.body.Size == s.Body.Size && !t.last.record.Ledger.MayHaveHappened()
	}
	same, err := r.body.Repeats(ctx, &s.Body)
	return same && err == nil
}

func (t *tracker) open(ctx context.Context, r *request) (write.Record, error) {
	made := t.randomKey.Load()
	r.write.OwnKeyIsMade = made != nil && *made == r.write.OwnKey
	if r.write.OwnKey == "" {
		r.write.NewKey = t.newKey
	}
	switch {
	case t.named != nil:
		return t.named.admit(ctx, r, t.last.record)
	case t.given != nil:
		return t.given.admit(ctx, r, t.last.record)
	}
	return r.admit(t.last.record)
}

func (t *tracker) confirm(ctx context.Context, record *write.Record) error {
	switch {
	case t.named != nil:
		return t.named.confirm(ctx, record)
	case t.given != nil:
		return t.given.confirm(ctx, record)
	}
	return nil
}

// close adds a call to what is known of the write.
func (t *tracker) close(ctx context.Context, res *result) {
	defer func() { <-t.turn }()
	if t.named != nil {
		t.named.keep(ctx, res)
	}
	earlier := t.last
	t.last = *res
	if t.named != nil && earlier.attempts == 0 && t.ledger.Outcome() != judge.Applied {
		t.ledger = judge.Ledger{} // any doubt so far was about the entry, of which this call has a later word
	}
	t.ledger.Include(res.record.Ledger)
	t.last.attempts += earlier.attempts
	if res.attempts == 0 {
		t.last.invalid = res.invalid && earlier.attempts == 0
		t.last.cause = cause.Join(res.cause, cause.Earlier(earlier.cause))
	}
	if res.cause == nil {
		t.successes = append(t.successes, successOf(res))
	}
	// The request must be known if it comes again, or if the function fails. While a reply streams, its request may too.
	if (res.cause != nil || res.handover == nil) && !errors.Is(res.cause, errPanicked) {
		_ = t.current.Finish(ctx)
	}
}

// finish returns Track's result, given the error of the caller's function.
func (t *tracker) finish(theirs error) error {
	t.turn <- struct{}{} // the function may have left a request running
	defer func() { <-t.turn }()
	t.ended, t.last.record.Ledger = true, t.ledger
	if t.first == nil {
		return t.withoutWrite(theirs)
	}
	doubt := t.reconsider(theirs != nil)
	ledger := &t.last.record.Ledger
	succeeded := theirs == nil && (ledger.Succeeded() || ledger.Outcome() == judge.Applied)
	if !succeeded {
		t.last.cause = cause.Join(doubt, t.last.cause, t.refused, t.reword(theirs))
	}
	if t.named != nil {
		t.named.finish(t.Context, &t.last)
	}
	if succeeded {
		return nil
	}
	return t.failure(t.last.cause)
}

// abandon ends a Track whose function has not returned.
func (t *tracker) abandon() {
	if !t.ended { // which only this goroutine sets
		_ = t.finish(errPanicked)
	}
}

// reconsider tells the ledger what has come to light outside the write's calls, and returns that.
func (t *tracker) reconsider(functionFailed bool) (doubt error) {
	ledger := &t.last.record.Ledger
	if errors.Is(t.refused, write.ErrSecondWrite) {
		ledger.RefusedAnother()
	}
	switch {
	case t.bypasses.Has(bypass.Redirect):
		ledger.Withdraw()
		return errRedirectedAway
	case len(t.successes) == 0 && t.bypasses.Has(bypass.LaterWrite):
		ledger.SentElsewhere()
		return errSentElsewhere
	case len(t.successes) == 0:
		return nil
	}
	for _, s := range slices.Backward(t.successes) {
		objection := s.objection(functionFailed)
		if objection == nil {
			return nil
		}
		doubt, functionFailed = cmp.Or(doubt, objection), true // it failed on each earlier reply, since it sent the write again
	}
	ledger.Unproven()
	return doubt
}

// withoutWrite is the result of a Track through which no write came.
func (t *tracker) withoutWrite(theirs error) error {
	if errors.Is(theirs, ErrNotSent) && !errors.As(theirs, new(*CallError)) {
		return t.unsent(t.reword(theirs))
	}
	t.last.record.WentElsewhere()
	return t.failure(cause.Join(errNoWrite, t.reword(theirs)))
}

// unsent is the error of a Track that is known to have sent nothing. Under a journal it has the entry's outcome.
func (t *tracker) unsent(reason error) error {
	if t.named != nil {
		hadDoubt := t.last.record.Ledger.MayHaveHappened()
		var err error
		t.last.record, err = t.named.Peek(cmp.Or(t.Context, context.Background()))
		if reason = cause.Join(reason, err); hadDoubt {
			t.last.record.Ledger.Doubt()
		}
	}
	return t.failure(reason)
}

func (t *tracker) failure(reason error) error {
	t.last.cause = reason
	if t.named != nil {
		t.last.name = &t.named.Name
	}
	if t.last.record.LacksRequest() && len(t.successes) > 0 {
		t.last.record.Request = t.first.Hash()
	}
	if t.last.record.FirstSent.IsZero() {
		t.last.record.FirstSent = t.start.UTC()
	}
	return t.last.failure()
}

// reword gives the function's error a text that has no secret, and does not repeat the SDK's own error.
func (t *tracker) reword(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if returned := t.returned.Load(); returned != nil && strings.HasSuffix(text, *returned) {
		text = ""
	} else if t.credential != nil {
		text = t.credential.Redact(text)
	}
	return cause.Reword(err, cause.Clip(text))
}
