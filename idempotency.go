package sursa

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/journal"
	"github.com/sursa-go/sursa/internal/netstring"
	"github.com/sursa-go/sursa/internal/write"
)

// NewIdempotencyKey returns a random key, which is a version 4 UUID. A call
// makes one of these itself if you give it no key. To send a write under
// your own new key, pass WithReceipt(Receipt{Key: key}). To survive a crash, use a
// [Journal] or [WithReceiptHook] instead.
func NewIdempotencyKey() string {
	// Not uuid.New, which reads a source that the host program can replace with a seeded one.
	id, _ := uuid.NewRandomFromReader(rand.Reader) // which never fails
	return id.String()
}

// DeriveIdempotencyKey returns the same key whenever it is given the same
// arguments, so a restarted job sends the key that it sent before. Pass values
// that identify the write, such as an order's ID.
//
// Never pass the time or an attempt's number. Keep those out of the request too, since the server refuses
// a different body under the same key, and add a record's version to the parts if the record can change.
// A run within the key's lifetime gets the saved reply, even if that was a 4xx, and a later run writes again.
// A [Journal] has no such limit.
//
// The key is the SHA-256 of the arguments, in lower-case hex. Each argument is
// written as a netstring, so ("sync", "42") hashes "4:sync,2:42,". No release
// will change this.
func DeriveIdempotencyKey(operation string, parts ...string) string {
	return netstring.Hash(operation, parts...)
}

const maxKeyLength = 255

func checkKey(key string) error {
	switch {
	case key == "":
		return errors.New("the idempotency key is empty: pass one, or leave WithIdempotencyKey out to get a random one")
	case len(key) > maxKeyLength:
		return fmt.Errorf("the idempotency key has %d bytes and the limit is %d: shorten it with DeriveIdempotencyKey", len(key), maxKeyLength)
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return errors.New("the idempotency key is not all printable ASCII: pass it through DeriveIdempotencyKey")
	case key != strings.TrimSpace(key):
		// HTTP/1 would trim it and HTTP/2 would not, which makes two keys of one.
		return errors.New("the idempotency key starts or ends with a space: trim it")
	}
	return nil
}

// Receipt holds what is needed to send a failed call again safely. Take it from
// [CallError.Receipt] and pass it to [WithReceipt], in this process or another.
// It contains no secret. You can store it as JSON, and every later release will
// read it.
type Receipt struct {
	// Key is the call's idempotency key. It is empty if the route takes none.
	Key string `json:"key,omitempty"`
	// FirstSent is when the write was first sent. It is zero if the write is
	// known not to have happened.
	FirstSent time.Time `json:"first_sent,omitzero"`
	// KeyScope is a hash of the address and the API key under which the write
	// was sent. It equals [Client.KeyScope], unless the request's [Route] has an
	// Account, which takes the API key's place, or a Key.
	KeyScope string `json:"key_scope,omitempty"`
	// Request is a hash of the write's method, address, path, query, Content-Type and
	// whole body. A receipt without one counts as being for the same request.
	Request string `json:"request,omitempty"`
}

func (r Receipt) isZero() bool {
	return r.Key == "" && r.FirstSent.IsZero() && r.KeyScope == "" && r.Request == ""
}

// receiptOf returns what a later call needs to know of a record.
func receiptOf(record write.Record) Receipt {
	r := Receipt{Key: record.Key, KeyScope: record.Scope, Request: record.Request}
	if record.Ledger.MayHaveHappened() {
		r.FirstSent = record.FirstSent
	}
	return r
}

func (r Receipt) record() write.Record {
	record := write.Record{Key: r.Key, Origin: write.Stored, Scope: r.KeyScope, Request: r.Request, FirstSent: r.FirstSent, Kept: !r.isZero()}
	if !r.FirstSent.IsZero() {
		record.Ledger.Doubt()
	}
	return record
}

// givenRecord is the holder of a write whose record the options give: a key, a receipt, or nothing.
type givenRecord struct {
	key     string
	receipt Receipt
	hooks   []func(context.Context, Receipt) error

	saved   Receipt // the last that the hooks were given
	saveErr error
}

// record keeps any sign that the write was sent before, even if the options conflict.
func (g *givenRecord) record() write.Record {
	record := g.receipt.record()
	if g.key != "" && g.receipt.FirstSent.IsZero() {
		record.Key, record.Origin = g.key, write.Given
	}
	return record
}

func (g *givenRecord) check() error {
	return unless(g.receipt.isZero() || g.key == "", "WithReceipt already gives the key: leave out WithIdempotencyKey")
}

func (g *givenRecord) open(ctx context.Context, r *request) (write.Record, error) {
	return g.admit(ctx, r, g.record())
}

// admit admits a request for a record, and gives the hooks its receipt.
func (g *givenRecord) admit(ctx context.Context, r *request, record write.Record) (write.Record, error) {
	if r.writes() {
		r.refuse(g.check())
	}
	if record.Kept || len(g.hooks) > 0 {
		r.identify(ctx)
	}
	record, err := r.admit(record)
	if err == nil && ctx.Err() == nil {
		err = g.confirm(ctx, &record)
	}
	return record, err
}

// confirm gives the hooks the receipt that a crash would leave, unless they have it or the write is already in doubt.
func (g *givenRecord) confirm(ctx context.Context, record *write.Record) error {
	if len(g.hooks) == 0 || !record.Ledger.Writes() || record.Ledger.MayHaveHappened() {
		return nil
	}
	if g.saved.FirstSent.IsZero() || g.saved.Key != record.Key {
		g.saved, g.saveErr = receiptOf(*record), errPanicked // unless the hooks return
		g.saved.FirstSent = time.Now().UTC()
		g.saveErr = g.save(ctx)
	}
	if g.saveErr != nil {
		return fmt.Errorf("nothing was sent, since the receipt could not be saved: %w", g.saveErr)
	}
	record.FirstSent = g.saved.FirstSent
	return nil
}

func (g *givenRecord) save(ctx context.Context) error {
	for _, hook := range g.hooks {
		if err := hook(ctx, g.saved); err != nil {
			return err
		}
	}
	return nil
}

func (*givenRecord) close(context.Context, *result) {}

// Lookup tells [Settle] how to look for a write.
type Lookup struct {
	// Find reports whether this very write can be seen. It must not take a
	// rival's write for it, so look for a mark that you put in the object.
	Find func(context.Context) (found bool, err error)
	// Lag is the longest that a request which was sent can take to show in Find.
	// If it is too short, a write that is still on its way is reported as not
	// applied. If it is zero, not finding the write proves nothing.
	Lag time.Duration
}

// Settle finds out what became of a write whose outcome is unknown. It returns
// any other err unchanged. Give it a fresh context, since that of the write has
// often ended.
//
// It calls Find with growing pauses. The first call that begins Lag or more
// after Settle did is the last. Settle returns nil as soon as the write is found.
//
// If Lag is set and the last call finds nothing, Settle returns a [*CallError]
// that is not applied. That error is retryable, unless the API had refused the
// write for good. Its receipt has no FirstSent, and keeps the key unless the
// server may have saved an answer under it.
//
// Otherwise the outcome stays unknown. The error has the receipt and Retryable
// of err, and wraps both err and the last error of Find or of ctx.
//
// If err joins the errors of several calls, the result has no receipt.
//
// For a write that has a name in a [Journal], Settle records its answer there. It waits while a live
// call holds the name, and counts Lag from when the last one let go. If that write was applied and
// has no stored reply, Settle calls Find too, and returns nil if it is found.
//
// An error that matches [ErrRequestChanged] is returned unchanged.
func Settle(ctx context.Context, err error, lookup Lookup) error {
	calls := callsIn(err)
	e, reason := &CallError{Operation: "Settle"}, err
	if len(calls) == 1 {
		e, reason = calls[0], cause.Reword(err, fmt.Sprint(calls[0].Err)) // without the outcome, which is said anew
	}
	lacksReply := e.name != nil && errors.Is(e.Err, journal.ErrNoReply)
	if OutcomeOf(err) != OutcomeUnknown && !lacksReply || errors.Is(err, ErrRequestChanged) {
		return err
	}
	switch state, why := lookup.settle(ctx, e); {
	case why == nil:
		return nil
	case state == journal.Applied:
		applied := e.withCause(cause.Join(why, reason))
		applied.Outcome, applied.Retryable = OutcomeApplied, false
		return applied
	case state == journal.InDoubt, slices.ContainsFunc(calls, func(c *CallError) bool { return c.Outcome == OutcomeApplied }):
		return e.withCause(cause.Join(why, reason))
	default:
		return e.notFound(cause.Join(why, reason))
	}
}

func (e CallError) withCause(reason error) *CallError {
	e.Err = reason
	return &e
}

// notFound returns the error of a write in doubt that has turned out not to have happened.
func (e *CallError) notFound(reason error) *CallError {
	record := e.Receipt.record()
	record.Ledger, record.Kept = e.ledger, true
	record.NotFound(e.Retryable)
	return result{
		info: Call{Operation: e.Operation, Method: e.Method, Path: e.Path}, record: record,
		key: e.IdempotencyKey, attempts: e.Attempts, cause: reason, name: e.name,
	}.failure()
}

// settle returns a nil error if the write is found, and otherwise what is now known of it.
func (l Lookup) settle(ctx context.Context, e *CallError) (journal.State, error) {
	switch {
	case ctx == nil:
		return journal.InDoubt, cause.Invalid(errNilContext)
	case l.Find == nil || l.Lag < 0:
		return journal.InDoubt, cause.Invalid(errors.New("the Lookup needs a Find, and a Lag that is not negative"))
	case e.name != nil && errors.Is(e.Err, errNoWrite): // it held no lease, so the entry does not say when it was sent
		return e.name.Settle(ctx, "", func(ctx context.Context, _ time.Duration) (bool, error) { return l.run(ctx, 0) })
	case e.name != nil:
		return e.name.Settle(ctx, e.Receipt.Request, l.run)
	}
	switch found, err := l.run(ctx, 0); {
	case found:
		return journal.Applied, nil
	case err != nil:
		return journal.InDoubt, err
	}
	return journal.NotApplied, journal.ErrNotFound
}

// run returns false and nil only if the write is certain not to show. Nothing has been sent for as long as idle.
func (l Lookup) run(ctx context.Context, idle time.Duration) (found bool, err error) {
	const firstPause, longestPause = 100 * time.Millisecond, 30 * time.Second
	start := time.Now().Add(-idle)
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		isLast := time.Since(start) >= l.Lag
		if found, err = l.Find(ctx); err != nil {
			err = fmt.Errorf("the look-up failed: %w", err)
		}
		switch {
		case found && err == nil:
			return true, nil
		case isLast && err == nil && l.Lag == 0:
			return false, fmt.Errorf("%w, which proves nothing without a Lag", journal.ErrNotFound)
		case isLast && ctx.Err() == nil:
			return false, err
		}
		select {
		case <-time.After(min(pause, l.Lag-time.Since(start))):
		case <-ctx.Done():
		}
	}
	return false, cause.Join(cause.OfContext(ctx), err)
}
