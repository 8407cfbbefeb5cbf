package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/write"
)

// Write follows the write of one name from a call's start to its end, or over the calls of a Track.
// Only Told and Key may be called concurrently with its other methods.
type Write struct {
	Name

	entry   Entry // as it was last loaded or stored
	claim   *Claim
	sent    bool
	capture *Capture

	mu      sync.Mutex
	told    string // the key that Key has given out, before any request came
	keyErr  error  // why that may not be the entry's
	current string // the entry's key, once one has
}

// Request is what a Write needs to know of a call.
type Request struct {
	Operation          string
	Fingerprint, Exact string // as in an Entry
	Refusal            error  // why the call will send nothing, whatever the entry says
	Wait               time.Duration
	Admit              func(write.Record) (write.Record, error)
	NewKey             func() string
}

// ErrNoReply is the result of a call whose write was applied before.
var ErrNoReply = errors.New("the journal says that this write has been made, and has no reply stored for it")

// Key returns the entry's key, for the caller to put in its request.
func (w *Write) Key(ctx context.Context, fresh func() string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.told == "" && w.current == "" {
		var key string
		w.told = fresh()
		key, w.keyErr = w.Name.Key(ctx, w.told)
		w.told = cmp.Or(key, w.told)
	}
	return cmp.Or(w.told, w.current)
}

// Told returns the key that Key gave out before the first request, if it did.
func (w *Write) Told() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.told
}

func (w *Write) set(e Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.entry, w.current = e, e.Key
}

// Open has a request admitted. If it may be sent, the name is then held and stored as in doubt.
// If it need not be, Open returns the stored reply. A later request of a Track continues from earlier.
func (w *Write) Open(ctx context.Context, earlier write.Record, req Request) (write.Record, *Reply, error) {
	if w.sent || w.claim != nil {
		earlier.Answered = w.entry.IsAnswered()
		return w.admit(earlier, req)
	}
	start := time.Now()
	for range 100 {
		seen, err := w.await(ctx, req, req.Wait-time.Since(start))
		if err != nil {
			return unreachable(req, err)
		}
		w.set(seen.Entry)
		record := seen.Record()
		record.HadTheseBytes = cmp.Or(seen.Exact, seen.Request) == req.Exact
		record, reply, err := w.admit(record, req)
		if reply != nil || err != nil {
			return record, reply, err
		}
		next := w.inDoubt(&record, req)
		if w.claim, err = w.Take(ctx, seen, next); err != nil {
			return unreachable(req, err)
		} else if w.claim != nil {
			w.set(next)
			return record, nil, nil
		}
	}
	return unreachable(req, ErrContended)
}

func (w *Write) await(ctx context.Context, req Request, wait time.Duration) (Seen, error) {
	w.mu.Lock()
	keyErr := w.keyErr
	w.mu.Unlock()
	switch {
	case req.Refusal != nil: // only the outcome is wanted
		return w.Load(ctx)
	case keyErr != nil: // under another key than the entry's, a false "not applied" would repeat the write
		return Seen{}, keyErr
	}
	return w.AwaitFree(ctx, wait)
}

func (w *Write) admit(record write.Record, req Request) (write.Record, *Reply, error) {
	record, err := req.Admit(record)
	if w.entry.State == Applied && !errors.Is(err, write.ErrRequestChanged) {
		record.Ledger.Confirm()
	}
	switch {
	case errors.Is(err, write.ErrAnswered) && w.entry.Reply != nil:
		return record, w.entry.Reply, nil
	case errors.Is(err, write.ErrAnswered):
		return record, nil, ErrNoReply
	case err == nil && record.Expired(time.Now):
		return record, nil, write.ErrKeyExpired
	}
	return record, nil, err
}

// unreachable is the end of a call that could not read or take the entry.
func unreachable(req Request, reason error) (write.Record, *Reply, error) {
	record := write.Record{Request: req.Fingerprint, Kept: true}
	record.LoseTrack()
	if errors.Is(req.Refusal, cause.ErrInvalidArgument) {
		return record, nil, cause.Join(req.Refusal, reason)
	}
	return record, nil, cause.Temporary(fmt.Errorf("nothing was sent, since %w", reason))
}

// inDoubt returns the entry that a crash during the next send should leave.
func (w *Write) inDoubt(record *write.Record, req Request) Entry {
	e := w.entry
	if e.State == NotApplied {
		record.FirstSent = time.Now().UTC()
		e = Entry{State: InDoubt, Key: e.Key, FirstSent: record.FirstSent, Request: req.Fingerprint}
		if req.Exact != req.Fingerprint {
			e.Exact = req.Exact
		}
	}
	e.Operation = req.Operation
	if e = w.withKeyOf(e, record); e.Key == "" {
		e.Key = req.NewKey()
	}
	return e
}

func (w *Write) withKeyOf(e Entry, record *write.Record) Entry {
	e.Keyed, e.Scope = record.Sending != "", record.Scope
	if told := w.Told(); told != "" && (record.Key == told || !e.Keyed && w.entry.State == NotApplied) {
		e.Key = told // the next run must be told the same, and then finds any successor by itself
	} else {
		e.Key = cmp.Or(record.Sending, e.Key)
	}
	return e
}

// Confirm is asked just before each send. It stores a new key first, and fails once the lease has lapsed.
func (w *Write) Confirm(ctx context.Context, record *write.Record) error {
	if w.claim == nil { // the call only reads
		return nil
	}
	if next := w.withKeyOf(w.entry, record); next != w.entry && w.claim.Check() == nil {
		if err := w.claim.Update(ctx, next); err != nil {
			return cause.Temporary(err)
		}
		w.set(next)
	}
	if record.FirstSent.IsZero() {
		record.FirstSent = w.entry.FirstSent
	}
	if err := w.claim.Check(); err != nil {
		return cause.Temporary(err)
	}
	return nil
}

// Note takes what a call did: whether it sent anything, and any reply that is to be stored.
func (w *Write) Note(sent bool, capture *Capture) {
	w.sent, w.capture = w.sent || sent, cmp.Or(capture, w.capture)
}

// KeepReply stores a reply that does not yet prove the write, and keeps the name.
func (w *Write) KeepReply(ctx context.Context) error {
	if w.claim == nil || !w.takeReply() {
		return nil
	}
	return w.claim.Update(context.WithoutCancel(ctx), w.entry)
}

func (w *Write) takeReply() (isNew bool) {
	if w.entry.Reply != nil {
		return false
	}
	w.entry.Reply = w.capture.Reply()
	return w.entry.Reply != nil
}

// Finish stores the outcome that the record has, and lets the name go. If the call
// has lost the name, the record no longer says "not applied".
func (w *Write) Finish(ctx context.Context, record *write.Record) (err error) {
	ctx = context.WithoutCancel(ctx)
	claim, hasNewReply, last := w.claim, w.takeReply(), record.Ledger.LastReply()
	w.claim = nil
	switch outcome := record.Ledger.Outcome(); {
	case outcome == judge.Applied:
		isNews := w.entry.State != Applied || hasNewReply
		w.entry.State, w.entry.Spent = Applied, false
		if claim != nil && claim.Release(ctx, w.entry) == nil || !isNews {
			return nil
		}
		return w.Prove(ctx, w.entry)
	case claim == nil:
		return nil
	case outcome == judge.Unknown:
		w.entry.Spent = last.MayHoldKey() || w.entry.Spent && !w.sent
		return claim.Release(ctx, w.entry)
	case w.sent:
		w.entry.Spent = last.SpentKey()
		err = claim.Release(ctx, w.entry.Freed())
	default:
		err = claim.Undo(ctx)
	}
	if errors.Is(err, ErrLost) {
		record.LoseTrack()
	}
	return err
}

// Peek returns the record of a name for which no request came.
func (w *Write) Peek(ctx context.Context) (write.Record, error) {
	seen, err := w.Load(ctx)
	record := seen.Record()
	if err != nil {
		record.LoseTrack()
	} else if seen.State == Applied {
		record.Ledger.Confirm()
	}
	return record, err
}
