package sursasql_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
	"github.com/sursa-go/sursa/sursatest"
)

func TestWorkersShareAnAccountsLimitAndSendEachRecordOnce(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.acme.Inject(sursatest.Fault{Hold: moment, Times: -1})
		r.put("v1", numbered("r", 48)...)
		r.start()
		r.start()
		r.run(r.Mirror)
		r.run(r.Mirror)
		pass(moment / 2)
		expect.Between(t, "requests at once", len(r.sent("")), 4, 16)
		r.settle(13 * moment)
		sends := r.sent("")
		expect.Equal(t, "requests", len(sends), 48)
		for i, s := range sends[16:] {
			expect.Between(t, "time since the 16th request before", s.at.Sub(sends[i].at), moment, time.Hour)
		}
	})
}

func TestSlowSendKeepsItsRecordAndHoldsUpNoOther(t *testing.T) {
	eachMirror(t, func(_ *testing.T, r *mirrorRig) {
		r.acme.Inject(sursatest.Fault{Path: upsertPath + "a", Hold: 22 * time.Second}) // for longer than a lease
		r.put("v1", "a")
		r.start()
		r.awaitSent("PUT", 1, moment)
		r.start()
		r.put("v1", numbered("r", 40)...)
		r.within(moment, "the others are synced", func() bool { return r.status().Synced == 40 })
		pass(22 * time.Second)
		r.expectRecord("a", sursasql.StateSynced)
		r.expectSent("PUT a", 1)
	})
}

func TestNoAccountHoldsUpAnother(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.config.ClientFor = func(ctx context.Context, account string) (*sursa.Client, error) {
			if account == "a-vault-that-hangs" {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return r.clientFor(ctx, account)
		}
		r.acme.Inject(sursatest.Fault{Hold: time.Hour, Times: -1})
		r.put("v1", numbered("r", 100)...)
		expect.NoError(t, r.Put(t.Context(), nil, "a-vault-that-hangs", "a", titled("v1")))
		r.start()
		r.awaitSent("PUT", 4, moment)

		accounts, tx := numbered("new", 300), r.begin()
		for _, account := range accounts {
			expect.NoError(t, r.Put(t.Context(), tx, account, "a", titled(account)))
		}
		expect.NoError(t, tx.Commit())
		pass(moment)
		for _, account := range accounts {
			expectCards(t, r.tenant(account), "a="+account)
		}
		r.expectSent("PUT a", len(accounts))
	})
}

func TestManyAccountsThatHangHoldUpNoOther(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		tx := r.begin()
		for _, account := range numbered("a", 80) {
			r.tenant(account).Inject(sursatest.Fault{Hold: time.Hour, Times: -1})
			for _, id := range numbered("r", 16) {
				expect.NoError(t, r.Put(t.Context(), tx, account, id, titled("v1")))
			}
		}
		expect.NoError(t, tx.Commit())
		r.start()
		pass(moment)
		r.put("v1", "a")
		r.settle(moment)
	})
}

func TestLongTransactionHoldsUpOnlyItsOwnRecords(t *testing.T) {
	t.Parallel()
	inBubble(t, testdb.Postgres(t), func(t *testing.T, address string) {
		r := newMirrorRig(t, address)
		w := r.synced("synced", "drifted")
		r.acme.Inject(sursatest.Fault{Hold: moment, Times: 20})
		running := numbered("running", 16)
		r.put("v1", running...)
		r.awaitSent("PUT running", 4, moment)
		r.put("v1", "due")

		tx := r.begin()
		for _, id := range append(running, "synced", "due", "new") {
			expect.NoError(t, r.Put(t.Context(), tx, "acme", id, titled("v2")))
		}
		r.put("v1", "free")
		expect.NoError(t, r.Put(t.Context(), nil, "other", "a", titled("v1")))
		pass(3 * moment)
		r.expectRecord("free", sursasql.StateSynced)
		expectCards(t, r.tenant("other"), "a=v1")

		w.stop() // nor does it hold up a shutdown, the next worker or Verify
		r.start()
		r.put("v2", "free")
		r.editByHand("drifted", "synced")
		_, err := r.Verify(t.Context(), "acme")
		expect.NoError(t, err)
		pass(3 * moment)
		r.expectSent("PUT free", 2)
		r.expectSent("PUT drifted", 2)

		expect.NoError(t, tx.Commit())
		r.settle(15*time.Second + lag)
		for _, card := range r.acme.Cards() {
			expect.Equal(t, card.ExternalID+" is v2", card.Title == "v2", card.ExternalID != "drifted")
		}
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 21})
		expect.Omits(t, r.logged(), "lock")
	})
}

func TestTransactionsOfOneAccountDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	inBubble(t, testdb.Postgres(t), func(t *testing.T, address string) {
		r := newMirrorRig(t, address)
		r.start()
		first, second := r.begin(), r.begin()
		expect.NoError(t, r.Put(t.Context(), first, "acme", "a", titled("v1")))
		expect.NoError(t, r.Put(t.Context(), second, "acme", "b", titled("v1")))
		expect.NoError(t, second.Commit())
		pass(3 * moment)
		expectCards(t, r.acme, "b=v1")
		expect.NoError(t, first.Commit()) // with a record that is older than those already sent
		r.settle(moment)
		expectCards(t, r.acme, "a=v1 b=v1")
	})
}

func TestRunOutlastsADatabaseThatFails(t *testing.T) {
	for _, outage := range []time.Duration{3 * time.Second, 30 * time.Second} { // the second outlasts a lease
		t.Run(outage.String(), func(t *testing.T) {
			eachMirror(t, func(t *testing.T, r *mirrorRig) {
				r.acme.Inject(sursatest.Fault{Hold: moment, Times: 3})
				r.put("v1", "same", "edited", "deleted")
				w := r.start()
				r.awaitSent("PUT", 3, moment)
				w.cutOff()
				r.put("v2", "edited", "new")
				r.remove("deleted")
				pass(outage)
				r.expectSent("", 3)
				expect.Contains(t, r.logged(), errCutOff.Error())

				w.reconnect()
				r.settle(15*time.Second + lag)
				expectCards(t, r.acme, "edited=v2 new=v2 same=v1")
			})
		})
	}
}

func TestRunStartsAndEndsWhileTheDatabaseIsDown(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.put("v1", "a")
		w := r.newWorker()
		w.cutOff()
		stop := r.run(w.mirror)
		pass(3 * moment)
		stop()
		r.run(w.mirror)
		pass(3 * moment)
		w.reconnect()
		r.settle(5 * moment)
		expectCards(t, r.acme, "a=v1")
	})
}

func TestRunNeedsOnlyOneConnection(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.db.SetMaxOpenConns(1)
		r.config.ClientFor = func(ctx context.Context, account string) (*sursa.Client, error) {
			if err := r.db.PingContext(ctx); err != nil { // as one that keeps its API keys there would
				return nil, err
			}
			return r.clientFor(ctx, account)
		}
		m, err := sursasql.NewMirror(t.Context(), r.db, r.config)
		expect.NoError(t, err)
		r.acme.AddCards(sursa.Card{ExternalID: "old", Title: "v0"})
		r.put("v1", "a")
		r.remove("old")
		r.run(m)
		r.settle(moment)
		expectCards(t, r.acme, "a=v1")
		drifted, err := m.Verify(t.Context(), "acme")
		expect.NoError(t, err)
		expect.Equal(t, "drifted", drifted, 0)
	})
}

func TestWorkerThatLostARecordMakesItPendingAgain(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		frozen := r.synced("edited", "deleted")
		thaw := make(chan struct{})
		release := sync.OnceFunc(func() { close(thaw) })
		defer release()
		r.answer(func(s send) *http.Response {
			if s.title == "stale" {
				<-thaw
			}
			return nil
		})
		r.put("stale", "edited", "deleted", "new")
		r.awaitSent("PUT", 5, moment)
		frozen.cutOff()

		r.put("v3", "edited")
		r.remove("deleted", "new")
		r.start()
		r.settle(15*time.Second + lag + moment)
		expectCards(t, r.acme, "edited=v3")

		release()
		synctest.Wait()
		expectCards(t, r.acme, "deleted=stale edited=stale new=stale")
		frozen.reconnect()
		r.within(5*moment, "the worker finds out", func() bool { return r.status().Pending > 0 || len(r.acme.Cards()) == 1 })
		r.settle(15*time.Second + lag)
		expectCards(t, r.acme, "edited=v3")
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 1})
	})
}

func TestWorkerThatIsCutOffStartsNoSendOnceItsLeaseHasLapsed(t *testing.T) {
	eachMirror(t, func(_ *testing.T, r *mirrorRig) {
		r.options = []sursa.ClientOption{sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 100, MaxDelay: time.Second})}
		r.fail("PUT", 500, "test.down")
		r.put("v1", "a")
		w := r.start()
		r.awaitSent("PUT", 1, moment)
		w.cutOff()
		pass(11 * time.Second)
		before := len(r.sent(""))
		pass(5 * time.Second)
		r.expectSent("", before)
	})
}

// Here PostgreSQL keeps its own clock, which the hour that passes in the bubble does not move.
func TestProcessWhoseClockRunsAheadDoesNotCutLagShort(t *testing.T) {
	t.Parallel()
	address := testdb.Postgres(t)
	synctest.Test(t, func(t *testing.T) {
		r := newMirrorRig(t, address)
		r.config.Lag = 30 * time.Minute
		r.acme.Inject(sursatest.Fault{Status: 502})
		r.put("v1", "a")
		w := r.start()
		r.awaitSent("PUT", 1, moment)
		w.stop()
		pass(time.Hour)
		r.put("v2", "a")
		r.put("v1", "b")
		r.start()
		r.awaitSent("PUT b", 1, moment)
		pass(moment)
		r.expectSent("PUT a", 1)
	})
}

func TestLongTransactionDoesNotHoldUpAWorkerWhoseLeaseLapsed(t *testing.T) {
	t.Parallel()
	inBubble(t, testdb.Postgres(t), func(t *testing.T, address string) {
		r := newMirrorRig(t, address)
		r.acme.Inject(sursatest.Fault{Hold: moment})
		r.put("v1", "held")
		w := r.start()
		r.awaitSent("PUT", 1, moment)
		tx := r.begin()
		defer func() { _ = tx.Rollback() }()
		expect.NoError(t, r.Put(t.Context(), tx, "acme", "held", titled("v2")))
		w.cutOff()
		pass(11 * time.Second)
		w.reconnect()

		r.put("v1", "free")
		r.awaitSent("PUT free", 1, 2*moment)
		expect.NoError(t, tx.Commit())
		r.settle(lag + moment)
		expectCards(t, r.acme, "free=v1 held=v2")
	})
}

func TestRecordsThatAreLostAndLockedDoNotUseUpTheConnections(t *testing.T) {
	t.Parallel()
	inBubble(t, testdb.Postgres(t), func(t *testing.T, address string) {
		r := newMirrorRig(t, address)
		ids := numbered("held", 4) // as many as a worker has connections
		r.acme.Inject(sursatest.Fault{Hold: moment, Times: len(ids)})
		r.put("v1", ids...)
		w := r.start()
		r.awaitSent("PUT", len(ids), moment)
		w.cutOff()
		other := r.start()
		r.settle(15 * time.Second)
		other.stop()

		tx := r.begin()
		defer func() { _ = tx.Rollback() }()
		for _, id := range ids {
			expect.NoError(t, r.Put(t.Context(), tx, "acme", id, titled("v1")))
		}
		w.reconnect()
		r.put("v1", "free")
		r.awaitSent("PUT free", 1, 2*moment)
		pass(moment)
		expect.Omits(t, r.logged(), "lock timeout")
		expect.NoError(t, tx.Commit())
		r.awaitSent("PUT held", 3*len(ids), 2*moment)
	})
}
