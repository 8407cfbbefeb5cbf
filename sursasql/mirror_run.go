package sursasql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sursa-go/sursa"
)

const (
	pollEvery  = 100 * time.Millisecond
	retryEvery = 500 * time.Millisecond // after an error of the database

	// A worker starts at most startsPerTurn accounts that are still busy a turn later.
	// So accounts that hang soon make room for others, up to maxAccounts.
	turnTime      = time.Second
	startsPerTurn = 64
	maxAccounts   = 1024
)

// Run syncs every account until ctx ends, and then returns nil. It outlasts errors of the API and of
// the database. Any number of processes may run it on one database: each account is served by
// one at a time, and another takes over within 15 s if that one is killed.
func (m *Mirror) Run(ctx context.Context) error {
	if err := m.checkSetUp(ctx); err != nil {
		return mirrorError("Mirror.Run", err)
	}
	w := &worker{Mirror: m, accounts: map[string]*account{}, events: make(chan func()), stopped: make(chan struct{})}
	defer close(w.stopped)
	w.persist(ctx, func(ctx context.Context) error {
		return m.tables.inTx(ctx, func(ctx context.Context, tx mirrorTx) error { return tx.endPauses(ctx) })
	})
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for isTick := true; ctx.Err() == nil; isTick = w.await(ctx, poll.C) {
		w.persist(ctx, func(dbCtx context.Context) error {
			return errors.Join(w.discover(ctx, isTick), w.round(dbCtx))
		})
	}
	w.stop(context.WithoutCancel(ctx))
	return nil
}

// worker is one Run. Only Run's goroutine touches it, and the others report to that one through events.
type worker struct {
	*Mirror
	accounts map[string]*account
	cursor   string // the last account that discover has seen
	crowded  bool   // more accounts may have work than there is room for

	events  chan func()
	stopped chan struct{}
	calls   int            // sends and listings that have yet to report
	repairs sync.WaitGroup // of records that were lost
}

// persist tries a use of the database until it works or ctx ends. The end of ctx does not cut a try short.
func (w *worker) persist(ctx context.Context, try func(context.Context) error) {
	for tries := 0; ; tries++ {
		err := try(context.WithoutCancel(ctx))
		if err == nil {
			return
		}
		if tries%int(time.Minute/retryEvery) == 0 {
			w.config.Logger.ErrorContext(ctx, "sursasql: the mirror cannot use its database, and keeps trying", "error", err)
		}
		if !sleep(ctx, retryEvery) {
			return
		}
	}
}

// await waits until there may be something to do, and takes in every event that is ready.
func (w *worker) await(ctx context.Context, ticks <-chan time.Time) (isTick bool) {
	if !w.canAdmit() { // a round can end every account, and then no event would come
		select {
		case event := <-w.events:
			event()
		case <-ticks:
			isTick = true
		case <-ctx.Done():
		}
	}
	for {
		select {
		case event := <-w.events:
			event()
		case <-ticks:
			isTick = true
		default:
			return isTick
		}
	}
}

// report has Run's goroutine run an event.
func (w *worker) report(event func()) {
	select {
	case w.events <- event:
	case <-w.stopped:
	}
}

// room is how many more accounts may start.
func (w *worker) room() int {
	room := startsPerTurn
	for _, a := range w.accounts {
		if time.Since(a.startedAt) < turnTime {
			room--
		}
	}
	return min(room, maxAccounts-len(w.accounts))
}

// canAdmit reports whether accounts are waiting, and enough of them can start to be worth a query.
func (w *worker) canAdmit() bool { return w.crowded && w.room() >= startsPerTurn/4 }

// discover looks for accounts with records that are due. It only reads.
func (w *worker) discover(ctx context.Context, isTick bool) error {
	if !isTick && !w.canAdmit() {
		return nil
	}
	room := w.room()
	limit := 4 * max(room, startsPerTurn/4)
	dbCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dbTimeout)
	defer cancel()
	backlogs, err := w.tables.backlogs(dbCtx, w.cursor, limit)
	if err != nil {
		return explain(dbCtx, err)
	}
	for _, b := range backlogs {
		if w.accounts[b.account] == nil && b.isDue && b.isFree {
			if w.crowded = room <= 0; w.crowded {
				return nil
			}
			w.accounts[b.account], room = newAccount(ctx, b.account), room-1
		}
		if a := w.accounts[b.account]; a != nil && b.isDue {
			a.hasWork = true
		}
		w.cursor = b.account
	}
	if len(backlogs) < limit {
		w.cursor, w.crowded = "", false
	}
	return nil
}

// round stores results, renews leases and claims records, for all accounts in one transaction.
// What the worker remembers changes only once that has committed.
func (w *worker) round(ctx context.Context) error {
	var turns []*turn
	for _, name := range slices.Sorted(maps.Keys(w.accounts)) { // the same order in every process, so that none deadlock
		a := w.accounts[name]
		a.checkLease()
		if a.needsClient() {
			w.fetchClient(a)
		}
		if t := w.plan(a); t != nil {
			turns = append(turns, t)
		}
	}
	const perTransaction = 128
	for batch := range slices.Chunk(turns, perTransaction) {
		began := time.Now()
		err := w.tables.inTx(ctx, func(ctx context.Context, tx mirrorTx) error {
			for _, t := range batch {
				if err := t.run(ctx, tx); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, t := range batch {
			w.apply(t, began)
		}
	}
	return nil
}

// apply carries out a turn that was committed.
func (w *worker) apply(t *turn, began time.Time) {
	a := t.account
	w.logChanges(a, t)
	// A late failure can move the end of a pause up to now, and so into a turn that starts the probe.
	if t.health.blocked.until > a.health.blocked.until && !t.took && len(t.started) == 0 && t.listing == nil {
		a.client = nil // the probe asks for a new one
	}
	a.health, a.sends, a.finished, a.signals, a.hasWork = t.health, t.sends, t.unstored, nil, false
	if t.renewed {
		a.renew(began)
	}
	if t.claims {
		a.claimedAt, a.isDrained = began, t.drained
	}
	if a.checkLease(); t.ended {
		a.end()
	}
	if t.ended && !a.isBusy() {
		delete(w.accounts, a.name)
	}
	for _, s := range t.lost {
		w.repair(a, s)
	}
	for _, s := range t.started {
		w.startSend(a, s)
	}
	if t.listing != nil {
		w.startListing(a, *t.listing)
	}
}

func (w *worker) logChanges(a *account, t *turn) {
	log := w.config.Logger
	for _, s := range a.finished {
		if s.reason != "" && t.sends[s.externalID] != s {
			log.WarnContext(a.ctx, "sursasql: a record was not synced",
				"account", a.name, "external_id", s.externalID, "refused", s.kind == refused, "reason", s.reason)
		}
	}
	for _, p := range [][2]pause{{t.before.blocked, t.health.blocked}, {t.before.planFull, t.health.planFull}} {
		if was, is := p[0], p[1]; is.failures > was.failures {
			log.WarnContext(a.ctx, "sursasql: an account is held up", "account", a.name, "reason", is.reason)
		} else if was.isOn() && !is.isOn() {
			log.InfoContext(a.ctx, "sursasql: an account goes on again", "account", a.name)
		}
	}
}

func (m *Mirror) clientFor(ctx context.Context, account string) (*sursa.Client, error) {
	const limit = 30 * time.Second // or one call that hangs would stop its account for good, and silently
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	client, err := m.config.ClientFor(limited, account)
	switch {
	case err == nil && client == nil:
		err = errors.New("ClientFor returned neither a client nor an error")
	case err != nil && limited.Err() != nil && ctx.Err() == nil:
		err = fmt.Errorf("ClientFor took more than %v: %w", limit, err)
	case err != nil:
		err = fmt.Errorf("ClientFor failed: %w", err)
	}
	return client, err
}

func (w *worker) fetchClient(a *account) {
	a.isFetching = true
	go func() {
		client, err := w.clientFor(a.runCtx, a.name)
		w.report(func() {
			a.client, a.fetchedAt, a.isFetching, a.hasWork = client, time.Now(), false, true
			if err != nil && a.runCtx.Err() == nil {
				a.signals = append(a.signals, signal{result: result{kind: accountFailed, reason: storableText(err.Error())}, probesBlock: true})
			}
			if err != nil {
				a.client = nil
			}
		})
	}()
}

func (w *worker) startSend(a *account, s *send) {
	w.calls++
	client, done := a.client, *s // a copy, since Run's goroutine reads s meanwhile
	s.content = nil
	go func() {
		done.run(a.ctx, client)
		w.report(func() {
			*s = done
			w.calls, a.finished = w.calls-1, append(a.finished, s)
		})
	}()
}

func (w *worker) startListing(a *account, s signal) {
	w.calls++
	client := a.client
	a.isListing = true
	go func() {
		var err error
		if s.result, err = w.findDeletes(a.ctx, a.name, client); err != nil && a.ctx.Err() == nil {
			w.config.Logger.ErrorContext(a.ctx, "sursasql: the mirror could not store a listing", "account", a.name, "error", err)
		}
		w.report(func() { w.calls, a.isListing, a.hasWork, a.signals = w.calls-1, false, true, append(a.signals, s) })
	}()
}

// repair makes a record pending again after a send whose note another worker has taken over, since
// that send may have undone the other's. It is not part of a round, since it may wait for a user's transaction.
func (w *worker) repair(a *account, s *send) {
	w.repairs.Go(func() {
		w.awaitRow(a, s.externalID)
		w.persist(a.runCtx, func(ctx context.Context) error {
			return w.tables.inTx(ctx, func(ctx context.Context, tx mirrorTx) error {
				r, err := tx.revive(ctx, a.name, s.externalID)
				if err != nil {
					return err
				}
				r.addDoubts(s.note, s.doubts, tx.now, w.config.Lag)
				r.redo(tx.now)
				return tx.save(ctx, &r)
			})
		})
	})
}

// awaitRow waits while another transaction holds a row, or until Run ends. It keeps
// no connection meanwhile, since a few such waits would leave none for the rounds.
func (w *worker) awaitRow(a *account, externalID string) {
	for {
		var isHeld bool
		err := w.tables.inTx(context.WithoutCancel(a.runCtx), func(ctx context.Context, tx mirrorTx) (err error) {
			_, isHeld, err = tx.lockOrRead(ctx, a.name, externalID)
			return err
		})
		if err == nil && !isHeld || !sleep(a.runCtx, retryEvery) {
			return
		}
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// stop stores what came of the calls that the end of Run's context has cut short, and lets the accounts go.
// If that fails, the notes and the leases tell the next worker all that it needs.
func (w *worker) stop(ctx context.Context) {
	for w.calls > 0 {
		(<-w.events)()
	}
	if err := w.round(ctx); err != nil {
		w.config.Logger.ErrorContext(ctx, "sursasql: the mirror could not store its last results, so the next Run repeats them", "error", err)
	}
	for _, a := range w.accounts {
		a.end()
	}
	w.repairs.Wait()
}
