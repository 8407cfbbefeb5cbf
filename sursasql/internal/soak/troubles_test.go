//go:build unix

package soak_test

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
)

const lease = 10 * time.Second

// catch holds the writes of the next worker that sends any. If no worker is busy yet, giveWork must make one so.
func (w *world) catch(giveWork func()) (*worker, *trap) {
	t := w.gateway.setTrap()
	w.Cleanup(func() { w.gateway.open(t) })
	if giveWork != nil {
		giveWork()
	}
	var victim *worker
	w.await("a worker is in mid-request", func() error {
		id, writes := w.gateway.caught(t)
		victim = w.workers[id]
		return unless(len(writes) >= 2, "%d writes are held", len(writes))
	})
	return victim, t
}

// overtake changes the records whose writes are in a trap.
func (w *world) overtake(t *trap) (changed []record) {
	_, writes := w.gateway.caught(t)
	for _, r := range writes {
		if target, ok := w.gateway.target(r); ok {
			w.records.overtake(target)
			changed = append(changed, target)
		}
	}
	return changed
}

// killInMidRequest replaces a worker, whose last writes land after its death.
func (w *world) killInMidRequest(giveWork func()) {
	victim, t := w.catch(giveWork)
	w.kill(victim)
	w.gateway.open(t)
	w.overtake(t)
	w.startWorker()
}

// killAtRandom replaces both workers, wherever they are, which may be the middle of a commit.
func (w *world) killAtRandom() {
	for _, victim := range slices.Collect(maps.Values(w.workers)) {
		time.Sleep(time.Duration(w.random.Int64N(int64(time.Second))))
		w.kill(victim)
		w.startWorker()
	}
}

func (w *world) kill(victim *worker) {
	victim.kill()
	delete(w.workers, victim.id())
	w.events.add(killed)
}

// freezeInMidRequest stops a worker as if its writes were just about to leave. They land when it
// thaws, which is after the other worker has synced newer versions of the same records.
func (w *world) freezeInMidRequest(giveWork func()) (thaw func()) {
	victim, t := w.catch(giveWork)
	// A process that was frozen inside a commit would lock every other out of SQLite. There, this transaction prevents that.
	tx, err := w.db.BeginTx(w.Context(), nil)
	expect.NoError(w, err)
	victim.freeze()
	since := time.Now()
	expect.NoError(w, tx.Rollback())
	changed := w.overtake(t)
	return func() {
		time.Sleep(lease - time.Since(since))
		w.await("the other worker has taken over", func() error { return w.compare(changed) })
		w.gateway.open(t)
		w.Logf("frozen for %.1f s with %d writes, which spoilt %d cards", time.Since(since).Seconds(), len(changed), len(w.wrong(changed)))
		victim.thaw()
		w.events.add(frozen)
		w.await("the stale writes are mended", func() error { return w.compare(changed) })
	}
}

// fillPlan loads an account whose plan has room for half of its records.
func (w *world) fillPlan(a *account) (raise func()) {
	a.tenant.SetCardLimit(len(a.foreign) + a.size/2)
	w.records.load(a)
	w.awaitBlocked(a, "402")
	return func() { a.tenant.SetCardLimit(len(a.foreign) + a.size) }
}

// rotateKey revokes the old key before the workers are given the new one.
func (w *world) rotateKey(a *account) {
	next := a.key + "-rotated"
	w.fake.AddAPIKey(a.key, next)
	w.fake.RevokeAPIKey(a.key)
	w.awaitBlocked(a, "401")
	w.publishKey(a, next)
	w.await("the new key has deleted a card", func() error {
		for _, r := range a.tenant.Requests() {
			if r.Applied && r.Method == http.MethodDelete && r.Header.Get("Authorization") == "Bearer "+next {
				return nil
			}
		}
		return errors.New("it has not")
	})
}

func (w *world) awaitBlocked(a *account, status string) {
	w.await(a.name+" is blocked by a "+status, func() error {
		got, err := w.mirror.Status(w.Context(), a.name)
		return errors.Join(err, unless(strings.Contains(got.Blocked, status), "its status is %+v", got))
	})
}

// restartPostgres lets a worker's writes land while the server is down, so that their results cannot be stored.
func (w *world) restartPostgres() {
	if w.postgres == nil {
		return
	}
	before := w.postgresStart()
	_, t := w.catch(nil)
	w.overtake(t)
	expect.NoError(w, w.postgres.crash())
	w.gateway.open(t)
	time.Sleep(w.settings.Lag)
	w.postgres.start()
	expect.Different(w, "the time of the server's start", w.postgresStart(), before)
	w.events.add(restarted)
}

func (w *world) postgresStart() (at string) {
	w.await("PostgreSQL answers", func() error {
		return w.db.QueryRowContext(w.Context(), `SELECT pg_postmaster_start_time()::text`).Scan(&at)
	})
	return at
}

// awaitProgress waits until every account is being served, so that the next trouble has something to disturb.
func (w *world) awaitProgress() {
	const requests = 100
	before := map[*account]int{}
	for _, a := range w.accounts {
		before[a] = len(a.tenant.Requests())
	}
	w.await("every account is served", func() (err error) {
		for _, a := range w.accounts {
			err = errors.Join(err, unless(len(a.tenant.Requests()) >= before[a]+requests, "%s is not", a.name))
		}
		return err
	})
}

// calmDown ends the random edits and faults, once there has been one of each kind.
func (w *world) calmDown() {
	w.await("each random event has happened", func() error { return w.happened(randomEvents()...) })
	w.stopEditing()
	w.gateway.calmDown()
	for _, a := range w.accounts {
		a.tenant.SetFaultRate(0, 0)
	}
}

func (w *world) happened(kinds ...event) (err error) {
	counts := w.events.with(w.accounts)
	for _, kind := range kinds {
		err = errors.Join(err, unless(counts[kind] > 0, "there were no %s", kind))
	}
	return err
}
