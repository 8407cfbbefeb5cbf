package sursa

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/journal"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/write"
)

// Journal makes a write happen once for a name that you choose, through any crash. It is an
// idempotency key that you keep yourself: it does not expire, it outlives an API key, and it works
// where the API has no keys. Make one with sursasql.NewJournal. It is safe for concurrent use,
// also by several processes that share its store.
//
// It stores no request body and no credential. It does store replies, which may hold a secret.
type Journal struct{ store journal.Store }

// NewJournal returns a journal that keeps its entries in a store of your own.
func NewJournal(store JournalStore) *Journal {
	if store == nil {
		return new(Journal)
	}
	return &Journal{storeOf{store}}
}

// Once makes a write once for a name. Give it to a typed method, to [Client.Do] or to [Track], and
// after a crash make the same call again. The account is your own name for whose write it is, and
// stays the same when the API key changes. Each is 1 to 1,000 bytes of UTF-8 with no NUL.
//
//   - If the name is new, or its write was not applied, the request is sent.
//   - If its write was applied, nothing is sent, and the call gets the stored reply. If that
//     was not stored, as one of over 1 MiB is not, it gets an error whose outcome is applied.
//   - If its write is in doubt, it is sent again only under a live key, or if it is Repeatable.
//     Otherwise the outcome is unknown, until [Settle] or [Journal.Resolve] records another.
//   - If another call holds the name, this one waits for up to MaxInProgressWait.
//
// A different request under a name that may have been applied gets [ErrRequestChanged]. A multipart
// boundary, a [Route] Key and the value of [KeyFrom] do not count as differences. If the store
// fails, nothing is sent, and the error is unknown and retryable.
//
// Once cannot be combined with a key, a receipt or a receipt hook. A call that only reads ignores it.
func (j *Journal) Once(account, name string) CallOption {
	return callOption(func(c *callConfig) error {
		if c.once != nil {
			return errors.New("the call has two names in a Journal: pass Once only once")
		}
		n, err := j.name(account, name)
		if err == nil {
			c.once = &n
		}
		return err
	})
}

// JournalEntry is a write whose outcome a [Journal] does not know.
type JournalEntry struct {
	Account, Name, Operation string
	Receipt                  Receipt // its Key is the value of [KeyFrom], even on a route that takes none
}

// Unknown lists the writes whose outcome is unknown and that no live call holds, oldest
// first. The loop may make calls, and may use [Journal.Resolve]. An error of the store ends it.
func (j *Journal) Unknown(ctx context.Context) iter.Seq2[JournalEntry, error] {
	return func(yield func(JournalEntry, error) bool) {
		if err := j.check(ctx); err != nil {
			yield(JournalEntry{}, err)
			return
		}
		journal.Unknown(ctx, j.store, func(n journal.Name, e journal.Entry, err error) bool {
			receipt := Receipt{Key: e.Key, FirstSent: e.FirstSent, KeyScope: e.Scope, Request: cmp.Or(e.Exact, e.Request)}
			return yield(JournalEntry{n.Account, n.Name, e.Operation, receipt}, packageError(err))
		})
	}
}

// Resolve records what you have found out about a write. After [OutcomeNotApplied], the next call
// with the name sends it again, under the same key. Resolve fails while a live call holds the name.
//
// Freeing an applied write, a name with no entry, and [OutcomeUnknown] are
// [ErrInvalidArgument]. To make a write again, use a new name.
func (j *Journal) Resolve(ctx context.Context, account, name string, outcome Outcome) error {
	n, err := j.name(account, name)
	err = cmp.Or(err, unless(outcome == OutcomeApplied || outcome == OutcomeNotApplied, "Resolve needs OutcomeApplied or OutcomeNotApplied"))
	if err != nil {
		return setUpError(err)
	}
	if err := j.check(ctx); err != nil {
		return err
	}
	return packageError(n.Resolve(ctx, outcome == OutcomeApplied))
}

// Prune forgets the writes that ended before a time, and says how many. It never forgets
// an unknown one. A call with a forgotten name makes its write again.
func (j *Journal) Prune(ctx context.Context, before time.Time) (int, error) {
	if err := j.check(ctx); err != nil {
		return 0, err
	}
	pruned, err := journal.Prune(ctx, j.store, before)
	return pruned, packageError(err)
}

func (j *Journal) name(account, name string) (journal.Name, error) {
	n := journal.Name{Account: account, Name: name}
	if j != nil {
		n.Store = j.store
	}
	return n, n.Check()
}

func (j *Journal) check(ctx context.Context) error {
	switch {
	case j == nil || j.store == nil:
		return setUpError(journal.ErrNoStore)
	case ctx == nil:
		return setUpError(errNilContext)
	}
	return nil
}

// JournalStore keeps the rows of a [Journal], and has none of its rules. Package sursasql has one
// for SQLite and PostgreSQL. Its methods are called concurrently, and must return when ctx ends.
// A panic in one of them counts as its error.
type JournalStore interface {
	// Load returns the row of a name. If there is none, its Version is zero.
	Load(ctx context.Context, account, name string) (JournalRow, error)
	// Swap stores a row if the stored one has the Version old, which is zero for none, and reports
	// whether it did. The change must be durable by then. A row whose Version is zero is deleted.
	Swap(ctx context.Context, old int64, row JournalRow) (bool, error)
	// ListOpen returns up to limit open rows, in the order of Time, Account and Name.
	// It starts after the given row, or at the first if that row's Version is zero.
	ListOpen(ctx context.Context, after JournalRow, limit int) ([]JournalRow, error)
	// DeleteClosed deletes up to limit rows that are not open and whose Time is before the given one, and says how many.
	DeleteClosed(ctx context.Context, before time.Time, limit int) (int, error)
}

// JournalRow is what a [JournalStore] keeps for one name.
type JournalRow struct {
	Account, Name string
	Version       int64     // it changes with each swap
	Open          bool      // the write is in doubt
	Time          time.Time // of the first send if the row is open, and otherwise of the write's end
	Data          []byte
	// Age is how long ago the row was last stored, by the store's own clock. Swap ignores it.
	Age time.Duration
}

// storeOf converts the rows of a JournalStore.
type storeOf struct{ JournalStore }

func (s storeOf) Load(ctx context.Context, account, name string) (journal.Row, error) {
	row, err := s.JournalStore.Load(ctx, account, name)
	return journal.Row(row), err
}

func (s storeOf) Swap(ctx context.Context, old int64, row journal.Row) (bool, error) {
	return s.JournalStore.Swap(ctx, old, JournalRow(row))
}

func (s storeOf) ListOpen(ctx context.Context, after journal.Row, limit int) (rows []journal.Row, err error) {
	listed, err := s.JournalStore.ListOpen(ctx, JournalRow(after), limit)
	for _, row := range listed {
		rows = append(rows, journal.Row(row))
	}
	return rows, err
}

// namedRecord is the holder of a write that has a name in a journal.
type namedRecord struct {
	*journal.Write
	conflict error // with the other options
	logger   *slog.Logger
}

func newNamedRecord(c *callConfig) *namedRecord {
	alone := c.given.key == "" && c.given.receipt.isZero() && len(c.given.hooks) == 0
	return &namedRecord{
		Write:    &journal.Write{Name: *c.once},
		conflict: unless(alone, "a Journal keeps the write's key and receipt itself: leave out either Once, or the key, receipt or receipt hook"),
	}
}

func (n *namedRecord) open(ctx context.Context, r *request) (write.Record, error) {
	return n.admit(ctx, r, write.Record{})
}

func (n *namedRecord) admit(ctx context.Context, r *request, earlier write.Record) (record write.Record, err error) {
	if !r.writes() {
		return r.admit(write.Record{})
	}
	r.refuse(n.conflict)
	r.identify(ctx)
	r.keepsReply, n.logger, r.write.Told = true, r.engine.logger, n.Told()
	exact := r.write.Fingerprint
	if r.refusal == nil {
		masked, err := new(r.identity()).MaskedHash(ctx, r.write.Told, r.route.Key)
		r.refuseBody(ctx, err)
		r.write.Fingerprint = cmp.Or(masked, exact)
	}
	record, r.stored, err = n.Open(ctx, earlier, journal.Request{
		Operation: r.info.Operation, Fingerprint: r.write.Fingerprint, Exact: exact,
		Refusal: r.refusal, Wait: r.config.policy.MaxInProgressWait, Admit: r.admit, NewKey: NewIdempotencyKey,
	})
	if !r.config.given.receipt.FirstSent.IsZero() { // even when it is refused, a receipt's doubt counts
		record.Ledger.Doubt()
	}
	return record, err
}

func (n *namedRecord) confirm(ctx context.Context, record *write.Record) error {
	return n.Confirm(ctx, record)
}

func (n *namedRecord) close(ctx context.Context, res *result) {
	n.Note(res.attempts > 0, res.capture)
	n.finish(ctx, res)
}

// keep stores what a call has shown, while the write's Track goes on.
func (n *namedRecord) keep(ctx context.Context, res *result) {
	n.Note(res.attempts > 0, res.capture)
	if ledger := &res.record.Ledger; ledger.Outcome() == judge.Applied && (!ledger.Succeeded() || judge.ProvesWrite(res.http.StatusCode)) {
		n.finish(ctx, res)
	} else {
		res.name = &n.Name
		n.warn(ctx, res, n.KeepReply(ctx))
	}
}

// finish stores the write's outcome, and lets its name go.
func (n *namedRecord) finish(ctx context.Context, res *result) {
	if !res.record.Ledger.Writes() {
		return
	}
	res.name = &n.Name
	err := n.Finish(ctx, &res.record)
	if n.warn(ctx, res, err); res.cause != nil {
		res.cause = cause.Join(res.cause, err)
	}
}

func (n *namedRecord) warn(ctx context.Context, res *result, err error) {
	if err != nil && n.logger != nil {
		n.logger.LogAttrs(ctx, slog.LevelWarn, "sursa: the journal could not store a result", append(callAttrs(res.info), slog.String("error", logText(err)))...)
	}
}
