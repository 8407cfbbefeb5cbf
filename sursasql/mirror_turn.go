package sursasql

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// turn is one account's part of a round. It works on copies, since the round may not commit.
type turn struct {
	account *account
	lag     time.Duration
	window  int  // how many records the account may send at once
	claims  bool // whether to look for more

	before, health       health
	sends                map[string]*send
	unstored             []*send // whose rows a user's transaction has locked
	lost                 []*send // whose notes another worker has taken over
	started              []*send
	listing              *signal
	took, renewed, ended bool
	drained              bool
}

// plan returns nil if an account needs nothing of the database.
func (w *worker) plan(a *account) *turn {
	const minWindow, maxWindow, allWindows = 4, 16, 256
	t := &turn{account: a, lag: w.config.Lag, window: min(max(allWindows/len(w.accounts), minWindow), maxWindow), health: a.health, sends: a.sends}
	hasNews := len(a.finished) > 0 || len(a.signals) > 0
	// While others wait, an account that has had its turn lets its sends end, unless one of them hangs.
	yields := w.crowded && a.hasLease() && time.Since(a.startedAt) >= turnTime && time.Since(a.claimedAt) < turnTime
	// After a claim that left nothing, discover says when there is more.
	mayHaveMore := !a.isDrained || a.hasWork || len(a.signals) > 0
	t.claims = a.client != nil && !a.isEnding() && !yields && (hasNews && mayHaveMore || a.hasWork && t.room() > 0)
	isIdle := !a.isBusy() && (!a.isFetching || a.isEnding())
	mustRenew := a.hasLease() && !a.isEnding() && time.Since(a.renewedAt) >= renewEvery
	if !hasNews && !t.claims && !isIdle && !mustRenew {
		return nil
	}
	t.sends = maps.Clone(a.sends)
	return t
}

func (t *turn) run(ctx context.Context, tx mirrorTx) (err error) {
	a := t.account
	if !a.hasLease() {
		if !a.isEnding() {
			t.health, t.took, err = tx.take(ctx, a.name, a.holder)
		}
		if t.renewed, t.ended = t.took, !t.took; t.ended {
			return err
		}
	}
	t.before = t.health
	for _, s := range a.signals {
		t.health.learn(s, tx.now)
	}
	for _, s := range a.finished {
		if err := t.store(ctx, tx, s); err != nil {
			return err
		}
	}
	if t.claims && t.room() > 0 && t.health.blocked.until <= tx.now {
		if err := t.claim(ctx, tx); err != nil {
			return err
		}
	}
	return t.keepLease(ctx, tx)
}

// keepLease renews the lease when that is due, and gives it up if nothing is under way.
func (t *turn) keepLease(ctx context.Context, tx mirrorTx) error {
	a, until := t.account, tx.now.add(leaseTime)
	switch t.ended = a.isEnding() || len(t.sends) == 0 && !a.isListing && t.listing == nil; {
	case t.ended:
		until = 0
	case t.health == t.before && (t.took || time.Since(a.renewedAt) < renewEvery):
		return nil
	}
	kept, err := tx.keep(ctx, a.name, a.holder, t.health, until)
	t.renewed, t.ended = kept && !t.ended, !kept || t.ended
	return err
}

func (t *turn) store(ctx context.Context, tx mirrorTx, s *send) error {
	r, isHeld, err := tx.lockOrRead(ctx, t.account.name, s.externalID)
	if err != nil {
		return err
	}
	isLost := r == nil || r.sending != s.note
	if isHeld && !isLost && !t.account.isEnding() {
		t.unstored = append(t.unstored, s)
		return nil
	}
	delete(t.sends, s.externalID)
	t.health.learn(s.signal, tx.now)
	if isLost && s.doubts != (doubts{}) {
		t.lost = append(t.lost, s)
	}
	if isLost || isHeld { // a note that stays is taken over under the next lease, which must not wait for the row
		return nil
	}
	r.finish(s, tx.now, t.lag)
	return tx.save(ctx, r)
}

// room is how many more sends may start. A blocked account has one at a time, as a probe.
func (t *turn) room() int {
	room := t.window - len(t.sends) + len(t.unstored)
	if !t.health.blocked.isOn() {
		return room
	}
	if t.account.isListing || t.listing != nil || t.isSending(func(s *send) bool { return s.probesBlock }) {
		return 0
	}
	return min(room, 1)
}

func (t *turn) isSending(match func(*send) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(t.sends)), match)
}

// isOpen reports whether a record of a queue may start.
func (t *turn) isOpen(q queue, now instant) bool {
	switch full := t.health.planFull; q {
	case queueNew:
		return !full.isOn() || full.until <= now && !t.isSending(func(s *send) bool { return s.probesThePlan })
	case queueDelete: // a listing may be about to give them their IDs
		return !t.account.isListing && t.listing == nil
	default:
		return true
	}
}

// claim starts as many due records as there is room for, the longest due first.
func (t *turn) claim(ctx context.Context, tx mirrorTx) error {
	isBlocked := t.health.blocked.isOn()
	var demands []demand
	for _, q := range []queue{queueChange, queueNew, queueDelete, queueGone} {
		if t.isOpen(q, tx.now) { // the records that are being sent are still due, and so come back too
			demands = append(demands, demand{q, t.window + len(t.unstored), isBlocked || q == queueNew && t.health.planFull.isOn()})
		}
	}
	rows, err := tx.due(ctx, t.account.name, demands)
	t.drained = len(rows) < t.room() && t.listing == nil && !t.account.isListing && !isBlocked && !t.health.planFull.isOn()
	slices.SortStableFunc(rows, func(a, b row) int {
		if isBlocked && a.failures != b.failures {
			return cmp.Compare(a.failures, b.failures)
		}
		return cmp.Compare(a.until, b.until)
	})
	for i := 0; i < len(rows) && t.room() > 0 && err == nil; i++ {
		if r := &rows[i]; t.sends[r.externalID] == nil && t.isOpen(r.queue, tx.now) {
			err = t.start(ctx, tx, r)
		}
	}
	return err
}

func (t *turn) start(ctx context.Context, tx mirrorTx, r *row) (err error) {
	if r.queue == queueGone {
		return tx.save(ctx, r)
	}
	if r.sending.id != 0 {
		r.takeOver(tx.now, t.lag)
		if err := tx.save(ctx, r); err != nil || !r.mayGo(tx.now) {
			return err
		}
	}
	scope, isNew := t.account.client.KeyScope(), r.queue == queueNew
	s := &send{
		externalID: r.externalID, revision: r.revision, target: r.cardID, note: note{newID(), r.hash, scope},
		signal: signal{isNewCard: isNew, isFirstTry: !r.isOn(), probesBlock: t.health.blocked.isOn(), probesThePlan: isNew && t.health.planFull.isOn()},
	}
	if sees := (sight{scope: true}); r.queue == queueDelete && !sees.canDelete(*r) {
		if sees, err = loadSight(ctx, tx, r.account, scope); err != nil || !sees.canDelete(*r) {
			t.listing = &s.signal
			return err
		}
	}
	s.content, err = tx.announce(ctx, r, s.note)
	t.sends[r.externalID], t.started = s, append(t.started, s)
	return err
}
