package sursasql_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
	"github.com/sursa-go/sursa/sursatest"
)

func TestMirrorSendsNothingUntilItRuns(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		expect.Equal(t, "status of a new account", r.status(), sursasql.MirrorStatus{})
		metadata := sursa.Metadata{"n": int64(math.MaxInt64), "tags": []string{"<ă>"}}
		expect.NoError(t, r.Put(t.Context(), nil, "acme", "a", sursa.UpsertCardRequest{Title: "v1", BodyMarkdown: "x\x00y", Metadata: metadata}))
		metadata["n"] = "changed after the Put"
		r.remove("b")
		pass(time.Hour)
		r.expectSent("", 0)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Pending: 2})
		expect.Equal(t, "records", fmt.Sprint(r.records()), fmt.Sprint([]sursasql.Record{
			{ExternalID: "a", State: sursasql.StatePending}, {ExternalID: "b", State: sursasql.StatePending},
		}))

		r.run(r.Mirror)
		r.settle(moment)
		expectCards(t, r.acme, "a=v1")
		card := r.acme.Cards()[0]
		expect.Equal(t, "body", card.BodyMarkdown, "x\x00y")
		expect.Equal(t, "metadata", fmt.Sprint(card.Metadata), "map[n:9223372036854775807 tags:[<ă>]]")
		expect.Equal(t, "records", fmt.Sprint(r.records()), fmt.Sprint([]sursasql.Record{{ExternalID: "a", CardID: card.ID, State: sursasql.StateSynced}}))
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 1})
	})
}

func TestMirrorSendsWhatAnUpsertWouldThroughTheClientsHooks(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		var attempts atomic.Int32
		r.options = append(r.options, sursa.WithAttemptHook(func(context.Context, sursa.Attempt) { attempts.Add(1) }))
		r.start()
		for i, metadata := range []sursa.Metadata{nil, {}, {"null": nil, "a<b": "&\u2028", "price": json.Number("1.10"), "struct": struct{ Z, A int }{}}} {
			card := sursa.UpsertCardRequest{Title: fmt.Sprint(i), Metadata: metadata}
			expect.NoError(t, r.Put(t.Context(), nil, "acme", "a", card))
			r.settle(moment)
			_, err := r.byHand().UpsertByExternalID(t.Context(), "a", card)
			expect.NoError(t, err)
			requests := r.acme.Requests()
			expect.Equal(t, "body", string(requests[2*i].Body), string(requests[2*i+1].Body))
		}
		expect.Equal(t, "attempts that the hook saw", attempts.Load(), 3)
	})
}

func TestMirrorFollowsOnlyTransactionsThatCommit(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("edited", "gone")
		for _, commits := range []bool{false, true} {
			tx := r.begin()
			expect.NoError(t, r.Put(t.Context(), tx, "acme", "new", titled("v1")))
			expect.NoError(t, r.Put(t.Context(), tx, "acme", "edited", titled("v2")))
			expect.NoError(t, r.Delete(t.Context(), tx, "acme", "gone"))
			expect.Equal(t, "status before the end", r.status(), sursasql.MirrorStatus{Synced: 2})
			if commits {
				expect.NoError(t, tx.Commit())
				continue
			}
			expect.NoError(t, tx.Rollback())
			pass(moment)
			r.expectSent("", 2)
		}
		r.settle(moment)
		expectCards(t, r.acme, "edited=v2 new=v1")
	})
}

func TestMirrorSendsOnlyTheLatestContent(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.put("draft", "a")
		r.remove("a")
		r.synced("a")
		r.expectSent("", 1)
		for _, title := range numbered("edit", 10) {
			r.put(title, "a")
			pass(20 * time.Millisecond)
		}
		r.settle(moment)
		expectCards(t, r.acme, "a=edit0009")
		r.expectSent("", 2)
	})
}

func TestRecordThatIsEditedAllTheTimeIsStillSent(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a")
		for _, title := range numbered("edit", 30) {
			r.put(title, "a")
			pass(100 * time.Millisecond)
		}
		expect.Between(t, "requests in 3 s", len(r.sent("")), 3, 8)
		r.settle(moment)
		expectCards(t, r.acme, "a=edit0029")
	})
}

func TestPutThatChangesNothingSendsNothing(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		put := func(metadata sursa.Metadata) {
			expect.NoError(t, r.Put(t.Context(), nil, "acme", "a", sursa.UpsertCardRequest{Title: "v1", Metadata: metadata}))
		}
		r.acme.Inject(sursatest.Fault{Hold: moment})
		put(sursa.Metadata{"x": 1, "y": 2})
		r.start()
		r.awaitSent("PUT", 1, moment)
		put(sursa.Metadata{"y": 2, "x": 1}) // while it is being sent
		r.settle(2 * moment)
		put(sursa.Metadata{"x": json.Number("1"), "y": 2.0})
		r.expectRecord("a", sursasql.StateSynced)
		pass(moment)
		r.expectSent("", 1)

		put(sursa.Metadata{"x": 1, "y": 3})
		r.settle(moment)
		r.expectSent("", 2)
	})
}

func TestChangeDuringASendFollowsIt(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("edited", "deleted", "reverted", "recreated")
		r.acme.Inject(sursatest.Fault{Hold: 2 * moment, Times: 5})
		r.put("v2", "edited", "deleted", "reverted", "new")
		r.remove("recreated")
		r.awaitSent("", 9, moment)
		r.put("v3", "edited")
		r.remove("deleted", "new")
		r.put("v1", "reverted", "recreated")
		pass(moment)
		r.expectSent("", 9)
		r.settle(2 * moment) // with no wait for Lag, since each send got its reply
		expectCards(t, r.acme, "edited=v3 recreated=v1 reverted=v1")
		for _, card := range r.acme.Cards() {
			expect.Equal(t, "card ID", r.expectRecord(card.ExternalID, sursasql.StateSynced).CardID, card.ID)
		}
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 3})
	})
}

func TestDeletedContentLeavesTheTablesAtOnce(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.fail("PUT refused", 422, "test.no")
		r.put("secret", "synced", "refused")
		r.start()
		r.settle(moment)
		r.acme.Inject(sursatest.Fault{Hold: moment})
		r.put("secret", "running")
		r.awaitSent("PUT running", 1, moment)
		r.put("secret", "unsent")
		expect.Contains(t, r.stored(), "secret")

		r.fail("DELETE", 500, "test.down")
		r.remove("synced", "refused", "running", "unsent")
		expect.Omits(t, r.stored(), "secret")
		pass(2 * moment) // in which the reply to the running send brings the content back
		expect.Omits(t, r.stored()+r.logged(), "secret", "sk_acme")
	})
}

func TestInvalidRecordIsRefusedAndLeavesTheTransactionUsable(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		tx := r.begin()
		names := []string{"", "a\x00b", "\xff", strings.Repeat("x", 1001)}
		for _, account := range names {
			expect.Is(t, r.Put(t.Context(), tx, account, "a", titled("v1")), sursa.ErrInvalidArgument)
			expect.Is(t, r.Delete(t.Context(), tx, account, "a"), sursa.ErrInvalidArgument)
			_, err := r.Status(t.Context(), account)
			expect.Is(t, err, sursa.ErrInvalidArgument)
			_, err = r.Verify(t.Context(), account)
			expect.Is(t, err, sursa.ErrInvalidArgument)
			var errs []error
			for _, err := range r.Records(t.Context(), account) {
				errs = append(errs, err)
			}
			expect.Equal(t, "errors of Records", len(errs), 1)
			expect.Is(t, errs[0], sursa.ErrInvalidArgument)
		}
		for _, id := range append(names, ".", "..") {
			expect.Is(t, r.Put(t.Context(), tx, "acme", id, titled("v1")), sursa.ErrInvalidArgument)
			expect.Is(t, r.Delete(t.Context(), tx, "acme", id), sursa.ErrInvalidArgument)
		}
		loop := sursa.Metadata{}
		loop["self"] = loop
		for _, card := range []sursa.UpsertCardRequest{
			{Title: "v1", Metadata: sursa.Metadata{"x": math.NaN()}},
			{Title: "v1", Metadata: sursa.Metadata{"x": func() {}}},
			{Title: "v1", Metadata: loop},
			{Title: "v1", BodyMarkdown: "caf\xe9"},
			{Title: "v1", Metadata: sursa.Metadata{"x": []string{"caf\xe9"}}},
		} {
			expect.Is(t, r.Put(t.Context(), tx, "acme", "bad", card), sursa.ErrInvalidArgument)
		}
		expect.NoError(t, r.Put(t.Context(), tx, "acme", "good", titled("v1")))
		expect.NoError(t, tx.Commit())
		r.synced()
		expectCards(t, r.acme, "good=v1")
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 1})
	})
}

func TestOddIDsAreKeptApartAndListedInByteOrder(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		ids := []string{
			"a", "A", " ", "%2e%2e", "a ", " a", "B", "_", "a/b", "a%2Fb", "/a", "a//b/", "../a", "a/../b", "...", "a?b#c", "a+b", "%", "'; --", `"\`, "$1", "{a,b}", "NULL",
			"1", "01", "1.0", "1e3", "\u00e9", "e\u0301", "\uffff", "\ufffd", "😀", "a\nb", "\t", strings.Repeat("é", 500),
		}
		r.synced(ids...)
		slices.Sort(ids)
		var listed, written []string
		for _, record := range r.records() {
			listed = append(listed, record.ExternalID)
		}
		for _, card := range r.acme.Cards() {
			written = append(written, card.ExternalID)
		}
		slices.Sort(written)
		expect.Equal(t, "records", fmt.Sprintf("%q", listed), fmt.Sprintf("%q", ids))
		expect.Equal(t, "cards", fmt.Sprintf("%q", written), fmt.Sprintf("%q", ids))
		r.expectDrift(0)

		r.remove(ids...)
		r.settle(moment)
		expectCards(t, r.acme, "")
	})
}

func TestOddAccountsAreKeptApart(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		accounts := []string{"acme", "Acme", "acme ", "%", "'; --", `{"a",\}`, "NULL", "1", "01", "😀", strings.Repeat("é", 500)}
		for i, account := range accounts {
			r.keys[account] = fmt.Sprint("sk_", i)
			expect.NoError(t, r.Put(t.Context(), nil, account, strings.Repeat("x", 1000), titled(fmt.Sprint(i))))
		}
		r.synced()
		pass(moment)
		for i, account := range accounts {
			expectCards(t, r.tenant(fmt.Sprint(i)), fmt.Sprint(strings.Repeat("x", 1000), "=", i))
			status, err := r.Status(t.Context(), account)
			expect.NoError(t, err)
			expect.Equal(t, "status", status, sursasql.MirrorStatus{Synced: 1})
		}
	})
}

func TestRecordsPagesWhileItsLoopWritesOnOneConnection(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		ids, tx := numbered("r", 1100), r.begin()
		for _, id := range ids {
			expect.NoError(t, r.Put(t.Context(), tx, "acme", id, titled("v1")))
		}
		expect.NoError(t, r.Put(t.Context(), tx, "other", "r0000x", titled("v1")))
		expect.NoError(t, tx.Commit())
		r.db.SetMaxOpenConns(1)

		var listed []string
		records := r.Records(t.Context(), "acme")
		for record, err := range records {
			expect.NoError(t, err)
			if listed = append(listed, record.ExternalID); len(listed)%50 == 0 {
				r.remove(record.ExternalID)
			}
		}
		expect.Equal(t, "each record once, in order", slices.Equal(listed, ids), true)
		for record := range records { // which starts again, and may be left early
			expect.Equal(t, "first record", record.ExternalID, ids[0])
			break
		}
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Pending: len(ids)})
	})
}

func TestMirrorReportsADatabaseThatItCannotUse(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		w := r.newWorker()
		w.cutOff()
		expect.Is(t, w.mirror.Put(t.Context(), nil, "acme", "a", titled("v1")), errCutOff)
		expect.Is(t, w.mirror.Delete(t.Context(), nil, "acme", "a"), errCutOff)
		_, err := w.mirror.Status(t.Context(), "acme")
		expect.Is(t, err, errCutOff)
		_, err = w.mirror.Verify(t.Context(), "acme")
		expect.Is(t, err, errCutOff)
		err = nil
		for _, err = range w.mirror.Records(t.Context(), "acme") {
			expect.Different(t, "errors", err, nil)
		}
		expect.Is(t, err, errCutOff)
		_, err = sursasql.NewMirror(t.Context(), w.db, r.config)
		expect.Is(t, err, errCutOff)
	})
}

func TestNewMirrorChecksItsArguments(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		for _, config := range []sursasql.MirrorConfig{{}, {ClientFor: r.clientFor, Lag: -1}} {
			_, err := sursasql.NewMirror(t.Context(), r.db, config)
			expect.Is(t, err, sursa.ErrInvalidArgument)
		}
		_, err := sursasql.NewMirror(t.Context(), nil, r.config)
		expect.Says(t, err, "nil")

		mustExec(t, r.db, `UPDATE sursa_versions SET version = 99`)
		_, err = sursasql.NewMirror(t.Context(), r.db, r.config)
		expect.Says(t, err, "version 99", "upgrade this program")
	})
}

func TestMirrorsAndAJournalMayCreateTheirTablesAtOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		config := sursasql.MirrorConfig{ClientFor: func(context.Context, string) (*sursa.Client, error) { return nil, errCutOff }}
		var wg sync.WaitGroup
		for _, id := range numbered("r", 4) {
			db := testdb.Open(t, address)
			wg.Go(func() {
				m, err := sursasql.NewMirror(t.Context(), db, config)
				if err == nil {
					err = m.Put(t.Context(), nil, "acme", id, titled("v1"))
				}
				expect.Equal(t, "error", err, nil)
			})
		}
		newStoreRig(t, testdb.Open(t, address))
		wg.Wait()
		expect.Equal(t, "status", newMirrorRig(t, address).status(), sursasql.MirrorStatus{Pending: 4})
	})
}
