// Package journal keeps the entries of sursa.Journal in a store that only keeps rows.
// Every change is a compare-and-swap, so any number of processes can share a store.
// A [Claim] is one call's lease on a name. Whether a write may be sent is for package write to say.
package journal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sursa-go/sursa/internal/cause"
)

type (
	// Store is converted from sursa.JournalStore, which documents it.
	Store interface {
		Load(ctx context.Context, account, name string) (Row, error)
		Swap(ctx context.Context, old int64, row Row) (bool, error)
		ListOpen(ctx context.Context, after Row, limit int) ([]Row, error)
		DeleteClosed(ctx context.Context, before time.Time, limit int) (int, error)
	}
	// Row is converted from sursa.JournalRow.
	Row struct {
		Account, Name string
		Version       int64
		Open          bool
		Time          time.Time
		Data          []byte
		Age           time.Duration
	}
)

// storeTimeout limits each use of the store.
const storeTimeout = 5 * time.Second

// use calls the store within its time limit.
func use[T any](ctx context.Context, call func(context.Context) (T, error)) (result T, err error) {
	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	defer func() { // the store is also used by a timer, and while a call unwinds, where nobody could recover
		if p := recover(); p != nil {
			err = fmt.Errorf("the journal's store panicked: %v", p)
		}
	}()
	if err = ctx.Err(); err == nil {
		result, err = call(limited)
	}
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return result, cause.OfContext(ctx)
	case limited.Err() != nil: // which must not pass for the caller's own deadline
		return result, fmt.Errorf("the journal's store did not answer within %v: %w", storeTimeout, cause.Hide(err, context.DeadlineExceeded))
	}
	return result, fmt.Errorf("the journal's store failed: %w", err)
}

// Name is one name in one store.
type Name struct {
	Store         Store
	Account, Name string
}

// Check says why the name cannot be used, if it cannot.
func (n Name) Check() error {
	if n.Store == nil {
		return ErrNoStore
	}
	for i, text := range [...]string{n.Account, n.Name} {
		if text == "" || len(text) > 1000 || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return fmt.Errorf("the journal's %s must be 1 to 1,000 bytes of UTF-8 with no NUL", [...]string{"account", "name"}[i])
		}
	}
	return nil
}

// ErrNoStore is the use of a Journal that has none.
var ErrNoStore = errors.New("the Journal is nil or has no store: make it with sursasql.NewJournal")

// Seen is an entry as it was loaded.
type Seen struct {
	Entry
	row Row // its Version is zero if the name has no entry
}

func see(row Row) (seen Seen, err error) {
	if row.Version == 0 {
		return Seen{Entry: Entry{State: NotApplied}}, nil
	}
	seen.Entry, err = decode(row.Data)
	seen.row = row
	return seen, err
}

// Exists reports whether the name has an entry.
func (s Seen) Exists() bool { return s.row.Version != 0 }

// IsHeld reports whether a live call holds the name.
func (s Seen) IsHeld() bool { return s.Holder != "" && s.row.Age < leaseTime }

// FreeFor returns how long ago the last lease ended.
func (s Seen) FreeFor() time.Duration {
	if s.Holder != "" {
		return max(s.row.Age-leaseTime, 0)
	}
	return max(s.row.Age, 0)
}

// Load returns the name's entry.
func (n Name) Load(ctx context.Context) (Seen, error) {
	row, err := use(ctx, func(ctx context.Context) (Row, error) { return n.Store.Load(ctx, n.Account, n.Name) })
	if err != nil {
		return Seen{}, err
	}
	return see(row)
}

// Replace stores an entry, unless the one that was seen has changed.
func (n Name) Replace(ctx context.Context, seen Seen, e Entry) (replaced bool, err error) {
	_, replaced, err = n.swap(ctx, seen.row.Version, e)
	return replaced, err
}

func (n Name) swap(ctx context.Context, old int64, e Entry) (version int64, swapped bool, err error) {
	version = newVersion()
	row := Row{Account: n.Account, Name: n.Name, Version: version, Open: e.State == InDoubt, Time: time.Now(), Data: e.encode()}
	if row.Open {
		row.Time = e.FirstSent
	}
	swapped, err = n.swapRow(ctx, old, row)
	return version, swapped, err
}

// newVersion is random, since a counter would start again after a row is pruned, and could then match an old version.
func newVersion() int64 { return 1 + rand.Int64N(math.MaxInt64) } //nolint:gosec // it is no secret

func (n Name) swapRow(ctx context.Context, old int64, row Row) (bool, error) {
	return use(ctx, func(ctx context.Context) (bool, error) { return n.Store.Swap(ctx, old, row) })
}

// Change replaces the entry with what change makes of it, and starts again if a rival was first. If change returns nil, the entry stays.
func (n Name) Change(ctx context.Context, change func(Seen) (*Entry, error)) error {
	for range 100 {
		seen, err := n.Load(ctx)
		if err != nil {
			return err
		}
		next, err := change(seen)
		if next == nil {
			return err
		}
		if replaced, err := n.Replace(ctx, seen, *next); replaced || err != nil {
			return err
		}
	}
	return ErrContended
}

// ErrContended ends a loop that a store which never swaps would keep going.
var ErrContended = errors.New("the journal's entry kept changing")

// ErrHeld is the end of a wait for a name.
var ErrHeld = errors.New("another call still holds this name in the journal")

// AwaitFree returns the entry once no live call holds it. It waits for at most as long as it is given.
func (n Name) AwaitFree(ctx context.Context, wait time.Duration) (Seen, error) {
	start := time.Now()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		seen, err := n.Load(ctx)
		if err != nil || !seen.IsHeld() {
			return seen, err
		}
		left := wait - time.Since(start)
		if left <= 0 {
			return seen, ErrHeld
		}
		select {
		case <-time.After(min(pause, left)):
		case <-ctx.Done():
			return seen, cause.Join(cause.OfContext(ctx), ErrHeld)
		}
	}
}

// Prove records that a write has happened, whoever holds its name.
func (n Name) Prove(ctx context.Context, e Entry) error {
	e.State, e.Holder = Applied, ""
	return n.Change(ctx, func(seen Seen) (*Entry, error) {
		switch {
		case seen.IsForAnother(e.Request):
			return nil, errors.New("the journal's entry now belongs to a different request")
		case seen.State == Applied && (seen.Reply != nil || e.Reply == nil):
			return nil, nil
		}
		return &e, nil
	})
}

// Key returns the key that the name's next send will have. It stores a new one first, so that rivals agree on it.
func (n Name) Key(ctx context.Context, fresh string) (key string, err error) {
	err = n.Change(ctx, func(seen Seen) (*Entry, error) {
		if key = seen.Key; seen.State != NotApplied || key != "" && !seen.Spent {
			return nil, nil
		}
		key = fresh
		return &Entry{State: NotApplied, Key: fresh}, nil
	})
	return key, err
}

// Unknown yields each entry that is in doubt and not held, oldest first. It holds nothing of the store's while it yields.
func Unknown(ctx context.Context, store Store, yield func(Name, Entry, error) bool) {
	const pageSize = 100
	for after := (Row{}); ; {
		rows, err := use(ctx, func(ctx context.Context) ([]Row, error) { return store.ListOpen(ctx, after, pageSize) })
		if err != nil {
			yield(Name{}, Entry{}, err)
			return
		}
		for _, row := range rows {
			if seen, err := see(row); !seen.IsHeld() && !yield(Name{store, row.Account, row.Name}, seen.Entry, err) {
				return
			}
		}
		if len(rows) < pageSize {
			return
		}
		after = rows[len(rows)-1]
	}
}

// Prune deletes the entries that ended before a time, a part at a time so that calls need not wait for it.
func Prune(ctx context.Context, store Store, before time.Time) (total int, err error) {
	const partSize = 1000
	// A store may keep a time as nanoseconds since 1970.
	if earliest, latest := time.Unix(0, 0), time.Unix(0, math.MaxInt64); before.Before(earliest) {
		before = earliest
	} else if before.After(latest) {
		before = latest
	}
	for deleted := partSize; deleted == partSize && err == nil; total += deleted {
		deleted, err = use(ctx, func(ctx context.Context) (int, error) { return store.DeleteClosed(ctx, before, partSize) })
	}
	return total, err
}
