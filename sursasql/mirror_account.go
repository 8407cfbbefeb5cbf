package sursasql

import (
	"context"
	"time"

	"github.com/sursa-go/sursa"
)

const (
	leaseTime  = 10 * time.Second
	renewEvery = 2 * time.Second
	clientLife = 5 * time.Second // how long a busy account uses a client before it asks for another
)

// account is what a worker remembers of an account that it serves.
type account struct {
	name   string
	holder int64           // this worker's name in the account's row
	runCtx context.Context //nolint:containedctx // Run's
	ctx    context.Context //nolint:containedctx // of its calls, which ends with the lease too
	cancel context.CancelFunc
	lapse  *time.Timer // nil until the worker has the lease

	startedAt, renewedAt, claimedAt, fetchedAt time.Time

	client     *sursa.Client
	health     health
	sends      map[string]*send // by external ID, until their results are stored
	finished   []*send
	signals    []signal // from ClientFor and from listings
	hasWork    bool     // a record may be due
	isDrained  bool     // the last claim started all that was due
	isFetching bool
	isListing  bool
}

func newAccount(ctx context.Context, name string) *account {
	a := &account{name: name, holder: newID(), runCtx: ctx, startedAt: time.Now(), sends: map[string]*send{}}
	a.ctx, a.cancel = context.WithCancel(ctx)
	return a
}

func (a *account) hasLease() bool { return a.lapse != nil }

func (a *account) isBusy() bool { return len(a.sends) > 0 || a.isListing }

func (a *account) isEnding() bool { return a.ctx.Err() != nil }

// renew notes a lease that was stored by a transaction which began at a time.
func (a *account) renew(began time.Time) {
	if a.hasLease() {
		a.lapse.Stop()
	}
	a.renewedAt, a.lapse = began, time.AfterFunc(leaseTime-time.Since(began), a.cancel)
}

// checkLease does not wait for the timer, which may not have fired yet in a process that was frozen.
// It reads the wall clock too, since the monotonic one stops while a machine sleeps.
func (a *account) checkLease() {
	if a.hasLease() && max(time.Since(a.renewedAt), time.Since(a.renewedAt.Round(0))) >= leaseTime {
		a.end()
	}
}

// end cuts the account's calls short, and lets no more start.
func (a *account) end() {
	if a.cancel(); a.hasLease() {
		a.lapse.Stop()
	}
}

func (a *account) needsClient() bool {
	switch {
	case a.isFetching || a.isEnding() || len(a.signals) > 0:
		return false
	case a.client == nil:
		return a.hasWork
	default:
		return (a.hasWork || len(a.finished) > 0) && time.Since(a.fetchedAt) >= clientLife
	}
}
