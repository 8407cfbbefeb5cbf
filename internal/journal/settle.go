package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/write"
)

// Resolve records what a person has found out about a write.
func (n Name) Resolve(ctx context.Context, applied bool) error {
	return n.Change(ctx, func(seen Seen) (*Entry, error) {
		e := seen.Entry
		switch {
		case !seen.Exists():
			return nil, cause.Invalid(errors.New("the journal has no entry with this account and name"))
		case seen.IsHeld():
			return nil, fmt.Errorf("%w: try again when it has ended", ErrHeld)
		case e.State == Applied && !applied:
			return nil, cause.Invalid(errors.New("the write was applied, which is final: to make it again, use a new name"))
		case e.State == Applied, e.State == NotApplied && !applied:
			return nil, nil
		case applied:
			e.State, e.Holder = Applied, ""
		default:
			e = e.Freed()
			e.Spent = false // so that the key stays
		}
		return &e, nil
	})
}

// Look is a look-up for a write whose last send can have begun no later than so long ago.
// It returns false and nil only if the write is certain not to show.
type Look func(ctx context.Context, idle time.Duration) (found bool, err error)

// ErrNotFound says that a look-up has ended without the write.
var ErrNotFound = errors.New("the look-up did not find the write")

// Settle looks for the write of a request, and records the answer. It returns nil if the
// write is found. Otherwise it returns the state in which it leaves the write, and why.
func (n Name) Settle(ctx context.Context, request string, look Look) (State, error) {
	seen, err := n.AwaitFree(ctx, math.MaxInt64)
	switch {
	case err != nil:
		return InDoubt, err
	case seen.IsForAnother(request):
		return InDoubt, write.ErrRequestChanged
	}
	found, err := look(ctx, seen.FreeFor())
	switch {
	case found:
		seen.Request = cmp.Or(request, seen.Request)
		_ = n.Prove(context.WithoutCancel(ctx), seen.Entry) // if it fails, the entry stays in doubt
		return Applied, nil
	case seen.State == Applied:
		return Applied, cmp.Or(err, ErrNotFound)
	case err != nil:
		return InDoubt, err
	}
	return n.free(ctx, seen)
}

// free records "not applied", unless the entry has changed since it was seen. The key
// stays, as a guard against a wait that was too short, unless an answer may be saved under it.
func (n Name) free(ctx context.Context, seen Seen) (State, error) {
	e := seen.Freed()
	if e.Spent && seen.State == InDoubt {
		e.Key, e.Spent = "", false
	}
	replaced, err := n.Replace(context.WithoutCancel(ctx), seen, e)
	switch {
	case err != nil:
		return InDoubt, err
	case !replaced:
		return InDoubt, fmt.Errorf("%w, but another call has changed its entry in the journal meanwhile", ErrNotFound)
	}
	return NotApplied, ErrNotFound
}
