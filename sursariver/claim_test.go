package sursariver_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// frozen is a worker that stalls at one point of its run.
type frozen struct {
	stalled, woken chan struct{}
	results        chan sursariver.Result
	returned       chan error
}

func (f *frozen) stall(test context.Context) {
	f.stalled <- struct{}{}
	select {
	case <-f.woken:
	case <-test.Done():
	}
}

// freeze starts a worker, lets it reach the point, and then does to its job what River's rescuer does.
func (r *rig) freeze(point string, opts ...sursa.ClientOption) *frozen {
	f := &frozen{make(chan struct{}, 10), make(chan struct{}), make(chan sursariver.Result, 10), make(chan error, 10)}
	at := func(here string) {
		if here == point {
			f.stall(r.t.Context())
		}
	}
	client := r.server.Client(append(opts, sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: time.Millisecond}),
		sursa.WithAttemptHook(func(context.Context, sursa.Attempt) { at("after a send") }))...)
	alone := map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1}} // or it could fetch its own job again
	q := r.db.newQueue(r.t, river.Config{Queues: alone, Hooks: []rivertype.Hook{river.HookWorkEndFunc(func(_ context.Context, _ *rivertype.JobRow, err error) error {
		f.returned <- err
		return err
	})}}, settings{
		ClientFor: func(context.Context, sursariver.Args) (*sursa.Client, error) { at("before a send"); return client, nil },
		OnResult: func(_ context.Context, result sursariver.Result) error {
			at("in OnResult")
			f.results <- result
			return nil
		},
	})
	fetching, stopFetching := context.WithCancel(r.t.Context())
	is(r.t, q.Start(r.t.Context()), nil)
	r.t.Cleanup(func() { is(r.t, q.StopAndCancel(context.Background()), nil) })
	<-f.stalled
	stopFetching()
	is(r.t, q.Stop(fetching), context.Canceled) // it takes no further job, and its run goes on
	is(r.t, r.db.executor().Exec(r.t.Context(), fmt.Sprint("UPDATE river_job SET state = 'available' WHERE id = ", r.id)), nil)
	return f
}

// wake returns what the stalled run tells River.
func (f *frozen) wake() string {
	close(f.woken)
	return fmt.Sprint(<-f.returned)
}

const lost = "sursariver: this run has lost its job, which River has rescued or ended"

func TestStalledRunLeavesTheRecordOfALaterOne(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for _, point := range []string{"before a send", "after a send"} {
			r := newRig(t, db, card(t, "A"), 2)
			if point == "after a send" {
				r.server.Inject(sursatest.Fault{Status: 429})
			}
			f := r.freeze(point)
			r.server.Inject(sursatest.Fault{AfterApply: true})
			r.run("failed")
			before := len(r.server.Requests())

			expect.Equal(t, "result of the stalled run", f.wake(), lost)
			r.status(sursa.OutcomeUnknown, "EOF")
			expect.Equal(t, "its further sends and results", fmt.Sprint(len(r.server.Requests())-before, len(f.results)), "0 0")
			r.id = must(db.redrive(t, r.id))(t).ID
			r.run("completed")
			expect.Equal(t, "cards", len(r.server.Cards()), 1)
		}
	})
}

func TestStalledRunDoesNotEndTheJobUnderAnotherWorker(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, inSequence(upsert(t, "a", "A"), "", "s"), 0)
		r.server.Inject(sursatest.Fault{Status: 403})
		f := r.freeze("in OnResult")
		r.run("completed")
		expect.Equal(t, "result of the stalled run", f.wake(), lost)

		r = newRig(t, db, must(sursariver.NewArgs("r", "POST", "/v1/things", nil))(t), 0)
		r.server.Handle("POST /v1/things", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		noKeys := sursa.WithProtocol(protocols.NoKeys(""))
		f = r.freeze("before a send", noKeys) // and it wakes in the middle of the next run
		r.run("completed", noKeys, sursa.WithAttemptHook(func(context.Context, sursa.Attempt) { close(f.woken) }))
		expect.Equal(t, "result of the stalled run", fmt.Sprint(<-f.returned), lost)
		r.ended(nil, sursa.OutcomeApplied, 1, 0)
	})
}

func TestStalledRunDoesNotUndoALaterWriteOfItsSequence(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, inSequence(upsert(t, "a", "old"), "", "s"), 0)
		r.server.Inject(sursatest.Fault{Status: 503})
		f := r.freeze("after a send")
		r.run("completed")
		r.id = must(r.idle().Insert(t.Context(), inSequence(upsert(t, "a", "new"), "", "s"), nil))(t).Job.ID
		r.run("completed")

		expect.Equal(t, "result of the stalled run", f.wake(), lost)
		expect.Equal(t, "requests", len(r.server.Requests()), 3)
		expect.Equal(t, "title", r.server.Cards()[0].Title, "new")
	})
}

func TestRecordIsSavedInRiversSchema(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, address string, db database) {
		r := newRig(t, db, card(t, "A"), 0)
		r.config.Schema = address
		if strings.HasSuffix(address, ".db") {
			r.config.Schema = "main"
		}
		expect.Equal(t, "ID", sursariver.StatusOf(r.run("completed")).ObjectID, "card_000000001")
	})
}

func TestAppliedIsNeverTakenBackWhenTheDatabaseFails(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		var database spied
		var beforeTheReply []byte
		r := newRig(t, db.spied(&database), card(t, "A"), 2)
		r.run("snoozed", sursa.WithAttemptHook(func(context.Context, sursa.Attempt) {
			beforeTheReply = r.job().Output()
			database.down.Store(true)
		}))
		expect.Equal(t, "results while the success is not stored", len(r.results), 0)

		database.down.Store(false)
		r.setOutput(string(beforeTheReply)) // as if River could not store it either
		r.refuse = io.EOF
		r.run("failed")
		r.ended(nil, sursa.OutcomeApplied, 2, 1)

		// Its last run meets a database that is down, and then an API that is.
		r.refuse, r.results = nil, nil
		database.down.Store(true)
		r.run("snoozed")
		database.down.Store(false)
		r.server.Inject(sursatest.Fault{Status: 502})
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 3, 1)
	})
}

func TestNothingIsSentWhileTheRecordCannotBeSaved(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		var database spied
		database.down.Store(true)
		r := newRig(t, db.spied(&database), card(t, "A"), 0)
		r.run("failed")
		r.status(sursa.OutcomeNotApplied, "restarting")
		database.down.Store(false)
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 1, 1)
	})
}
