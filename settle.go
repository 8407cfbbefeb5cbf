package sursa

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/judge"
)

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
func Settle(ctx context.Context, err error, lookup Lookup) error {
	if OutcomeOf(err) != OutcomeUnknown {
		return err
	}
	found, lookErr := lookup.run(ctx)
	if found {
		return nil
	}

	e, reason := CallError{Operation: "Settle"}, err
	if failed, ok := errors.AsType[*CallError](err); ok {
		e, reason = *failed, cause.Retell(err, fmt.Sprint(failed.Err)) // without the outcome, which is said anew
	}
	if lookErr != nil {
		e.Err = cause.Join(lookErr, reason)
		return &e
	}
	ledger, keepsKey := judge.NotFound(e.Retryable, e.ledger.LastReply())
	absent := newCallError(Call{Operation: e.Operation, Method: e.Method, Path: e.Path}, ledger, cause.Join(errNotFound, reason))
	absent.IdempotencyKey, absent.Attempts, absent.Receipt.KeyScope = e.IdempotencyKey, e.Attempts, e.Receipt.KeyScope
	if keepsKey {
		absent.Receipt.Key = e.Receipt.Key
	}
	return absent
}

var errNotFound = errors.New("the look-up did not find the write")

// run returns false and nil only if the write is certain not to show.
func (l Lookup) run(ctx context.Context) (found bool, err error) {
	switch {
	case ctx == nil:
		return false, invalid(errNilContext)
	case l.Find == nil || l.Lag < 0:
		return false, invalid(errors.New("the Lookup needs a Find, and a Lag that is not negative"))
	}
	const firstPause, longestPause = 100 * time.Millisecond, 30 * time.Second
	start := time.Now()
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		isLast := time.Since(start) >= l.Lag
		if found, err = l.Find(ctx); err != nil {
			err = fmt.Errorf("the look-up failed: %w", err)
		}
		switch {
		case found && err == nil:
			return true, nil
		case isLast && err == nil && l.Lag == 0:
			return false, fmt.Errorf("%w, which proves nothing without a Lag", errNotFound)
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
