package sursariver_test

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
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

// redriveFailed redrives each failed job, as an operator would.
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

func TestRedriveRefusesAJobOnceALaterOneIsQueued(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := failedUpsert(t, db)
		db.insertInTx(t, true, inSequence(upsert(t, "a", "new"), "", "s"))
		_, err := db.redrive(t, r.id)
		expect.Is(t, err, sursa.ErrInvalidArgument)
		expect.Says(t, err, "overtaken")
		r.run("completed")
		r.wroteOnlyTheNewer()
		expect.Equal(t, "jobs", len(must(r.idle().JobList(t.Context(), river.NewJobListParams()))(t).Jobs), 2)
	})
}

func failedUpsert(t *testing.T, db database) *rig {
	r := newRig(t, db, inSequence(upsert(t, "a", "old"), "", "s"), 0)
	r.server.Inject(sursatest.Fault{Status: 402})
	r.run("cancelled")
	return r
}

func (r *rig) wroteOnlyTheNewer() {
	r.t.Helper()
	expect.Equal(r.t, "requests", (&line{t: r.t, server: r.server}).titles(), "oldnew")
	expect.Equal(r.t, "title", r.server.Cards()[0].Title, "new")
}

func TestRedriveDoesNotUndoAJobWhoseTransactionWasOpen(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, address string, db database) {
		r := failedUpsert(t, db)
		commit := db.insertInOpenTx(t, inSequence(upsert(t, "a", "new"), "", "s"))
		if strings.HasSuffix(address, ".db") { // SQLite has one writer, so Redrive waits and then sees the job
			refusal := make(chan error)
			go func() { _, err := db.redrive(t, r.id); refusal <- err }()
			commit()
			is(t, <-refusal, sursa.ErrInvalidArgument)
			r.run("completed")
			r.wroteOnlyTheNewer()
			return
		}
		successor := must(db.redrive(t, r.id))(t).ID
		commit()

		// Nor does it help to cancel the new job before it has run, and to redrive that.
		must(r.idle().JobCancel(t.Context(), successor))(t)
		_, err := db.redrive(t, successor)
		is(t, err, sursa.ErrInvalidArgument)

		q := db.newQueue(t, river.Config{}, settings{Client: r.server.Client()})
		must(q.JobRetry(t.Context(), successor))(t)
		is(t, q.Start(t.Context()), nil)
		defer func() { is(t, q.StopAndCancel(t.Context()), nil) }()
		await(t, q, successor-1, completed)
		expect.Equal(t, "overtaken", sursariver.StatusOf(await(t, q, successor, cancelled, completed)).Overtaken, true)
		r.wroteOnlyTheNewer()
	})
}

func TestRedrivenJobStopsForAJobThatCommitsBetweenItsRuns(t *testing.T) {
	t.Parallel()
	db := open(t, newAddress(t, "PostgreSQL")) // SQLite has one writer
	db.migrate(t)
	r := failedUpsert(t, db)
	commit := db.insertInOpenTx(t, inSequence(upsert(t, "a", "new"), "", "s"))
	r.id = must(db.redrive(t, r.id))(t).ID
	r.server.Inject(sursatest.Fault{Status: 429})
	r.run("failed")
	commit()
	is(t, db.executor().Exec(t.Context(), "UPDATE river_job SET state = 'pending' WHERE id = 3"), nil)
	r.id = 2
	r.run("completed")
	r.id = must(r.idle().JobRetry(t.Context(), 3))(t).ID
	r.run("cancelled")
	expect.Equal(t, "requests", (&line{t: t, server: r.server}).titles(), "oldoldnew")
}

func TestRedriveAfterAFalseRefusalWritesOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 0)
		r.server.Inject(sursatest.Fault{AfterApply: true, Status: 404, Code: "not_found"}) // the API's answer for a gateway's error page
		r.run("cancelled")
		r.status(sursa.OutcomeNotApplied, "404")
		r.id, r.results = must(db.redrive(t, r.id))(t).ID, nil
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 2, 1)
	})
}

// encodingBody is a hook that rewrites a job's stored body, and leaves the other fields readable.
type encodingBody struct{ river.HookDefaults }

func (*encodingBody) InsertBegin(_ context.Context, params *rivertype.JobInsertParams) (err error) {
	var args sursariver.Args
	if err := json.Unmarshal(params.EncodedArgs, &args); err != nil {
		return err
	}
	args.Body = hex.AppendEncode(nil, args.Body)
	params.EncodedArgs, err = json.Marshal(args)
	return err
}

func (*encodingBody) WorkBegin(_ context.Context, job *rivertype.JobRow) (err error) {
	var args sursariver.Args
	if err := json.Unmarshal(job.EncodedArgs, &args); err != nil {
		return err
	}
	if args.Body, err = hex.AppendDecode(nil, args.Body); err != nil {
		return err
	}
	job.EncodedArgs, err = json.Marshal(args)
	return err
}

func TestRedriveRefusesAJobWhoseArgsAHookHasRewritten(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for _, hook := range []rivertype.Hook{&sealing{keep: []string{"sequence"}}, &encodingBody{}} {
			r := &rig{t: t, db: db, server: sursatest.NewServer(t), config: river.Config{Hooks: []rivertype.Hook{hook}}}
			r.id = must(db.newQueue(t, r.config, settings{}).Insert(t.Context(), inSequence(upsert(t, "a", "A"), "", "s"), nil))(t).Job.ID
			r.server.Inject(sursatest.Fault{Status: 402})
			r.run("cancelled")
			_, err := db.redrive(t, r.id, hook)
			is(t, err, sursa.ErrInvalidArgument)
			expect.Says(t, err, "JobRetry")
			expect.Equal(t, "failed jobs", summary(t, db), fmt.Sprint(r.id, " "))

			must(r.idle().JobRetry(t.Context(), r.id))(t)
			r.run("completed")
			expect.Equal(t, "title", r.server.Cards()[0].Title, "A")
		}
	})
}

func TestRedriveNeedsAPool(t *testing.T) {
	_, err := sursariver.Redrive(t.Context(), must(river.NewClient(riverpgxv5.New(nil), &river.Config{}))(t), 1)
	expect.Says(t, err, "no database pool")
}
