package sursariver_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
)

// An earlier release stored the last column as the new job's key. Users have these in their databases. Never change them.
func TestRedriveKeepsTheKey(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for _, c := range []struct{ key, path, body, want string }{
			{"order-1", "/v1/things", `{}`, "55928885-b262-5dcd-b07c-9c4dae2c3d0c"},
			{"order-1", "/v1/others", `{"a":1}`, "55928885-b262-5dcd-b07c-9c4dae2c3d0c"},
			{"order-1", "/v1/things", `{"idempotency_key":"order-1"}`, "order-1"},
			{"order-1", "/v1/things/order-1", `{}`, "order-1"},
			{"order:1", "/v1/things?request_id=order%3A1", `{}`, "order:1"},
			{`order"1`, "/v1/things", `{"key":"order\"1"}`, `order"1`},
		} {
			for _, key := range []string{c.key, c.want} {
				args := must(sursariver.NewArgs("r", "POST", c.path, json.RawMessage(c.body)))(t)
				args.Key = key
				r := newRig(t, db, args, 0)
				must(r.idle().JobCancel(t.Context(), r.id))(t)
				is(t, json.Unmarshal(must(db.redrive(t, r.id))(t).EncodedArgs, &args), nil)
				expect.Equal(t, "key", args.Key, key)
			}
		}
	})
}

func TestTwoRedrivenJobsWithOneKeyMakeOneCard(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		args := card(t, "A")
		args.Key = sursa.DeriveIdempotencyKey("article", "7")
		r := newRig(t, db, args, 0)
		r.server.SetCardLimit(0)
		r.run("cancelled")
		db.insertInTx(t, true, args)
		r.run("cancelled")
		r.server.SetCardLimit(-1)
		failed := db.failed(t)
		for _, job := range failed {
			r.id = must(db.redrive(t, job.ID))(t).ID
			r.run("completed")
		}
		expect.Equal(t, "redriven jobs", len(failed), 2)
		expect.Equal(t, "cards", len(r.server.Cards()), 1)
	})
}

func TestJobsWithOneKeyGetPastAReplayedRefusalToOneCard(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		args := card(t, "A")
		r := newRig(t, db, args, 0)
		r.server.SetCardLimit(0)
		r.run("cancelled")
		r.server.SetCardLimit(-1)

		db.insertInTx(t, true, args)
		r.results = nil
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 3, 1)

		r.id = must(db.redrive(t, r.id))(t).ID
		r.run("completed")
		expect.Equal(t, "cards", len(r.server.Cards()), 1)
	})
}

// redriveFailed has the loop of docs/outbox.md.
func redriveFailed[TTx any](ctx context.Context, queue *river.Client[TTx]) error {
	for job, err := range sursariver.Failed(ctx, queue) {
		if err != nil {
			return err
		}
		if sursariver.StatusOf(job).Overtaken {
			continue
		}
		if _, err := sursariver.Redrive(ctx, queue, job.ID); err != nil {
			return err
		}
	}
	return nil
}

func TestDocumentedLoopRedrivesOnlyTheNewestWriteOfASequence(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l := newLine(t, db, river.Config{}, nil)
		l.server.SetCardLimit(0)
		l.add("acme", "s", "1", river.InsertOpts{})
		newest := l.add("acme", "s", "2", river.InsertOpts{})
		defer l.start()()
		l.await(newest, cancelled)

		l.server.SetCardLimit(-1)
		is(t, db.redriveFailed(t), nil)
		l.await(newest+1, completed)
		expect.Equal(t, "requests", l.titles(), "122")
	})
}
