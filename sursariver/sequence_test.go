package sursariver_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// These are in docs/outbox.md.
const (
	sequenceIndex = `CREATE INDEX river_job_sursa_sequence ON river_job ((args ->> 'sequence'), id) WHERE finalized_at IS NULL`
	failedIndex   = `CREATE INDEX river_job_sursa_failed ON river_job ((args ->> 'sequence'), id) WHERE state IN ('cancelled', 'discarded')`
	indexes       = sequenceIndex + ";\n" + failedIndex
)

// line is a running queue, and a fake that it delivers to.
type line struct {
	t testing.TB
	queue
	server *sursatest.Server
	runs   atomic.Int64
}

func newLine(t testing.TB, db database, config river.Config, onResult func(context.Context, sursariver.Result) error) *line {
	return newLineWithLag(t, db, config, 0, onResult)
}

func newLineWithLag(t testing.TB, db database, config river.Config, lag time.Duration, onResult func(context.Context, sursariver.Result) error) *line {
	l := &line{t: t, server: sursatest.NewServer(t)}
	client := l.server.Client(once())
	config.Hooks = []rivertype.Hook{river.HookWorkBeginFunc(func(context.Context, *rivertype.JobRow) error { l.runs.Add(1); return nil })}
	l.queue = db.newQueue(t, config, settings{Lag: lag, OnResult: onResult, ClientFor: func(context.Context, sursariver.Args) (*sursa.Client, error) { return client, nil }})
	return l
}

func (l *line) start() (stop func()) {
	is(l.t, l.Start(l.t.Context()), nil)
	return func() { is(l.t, l.StopAndCancel(l.t.Context()), nil) }
}

func inSequence(args sursariver.Args, account, sequence string) sursariver.Args {
	args.Account, args.Sequence = account, sequence
	return args
}

// add queues an upsert of the card that is named like its sequence.
func (l *line) add(account, sequence, title string, opts river.InsertOpts) int64 {
	return must(l.Insert(l.t.Context(), inSequence(upsert(l.t, account+sequence, title), account, sequence), &opts))(l.t).Job.ID
}

func (l *line) await(id int64, state rivertype.JobState) *rivertype.JobRow {
	l.t.Helper()
	return await(l.t, l, id, state)
}

// looksSoon checks that a snoozed job runs again within 30 s, of which River's scheduler may take 5, and skips that wait.
func (l *line) looksSoon(job *rivertype.JobRow) {
	l.t.Helper()
	expect.Between(l.t, "snooze", time.Until(job.ScheduledAt), 0, 25*time.Second)
	must(l.JobRetry(l.t.Context(), job.ID))(l.t)
}

func (l *line) titles() (titles string) {
	for _, r := range l.server.Requests() {
		var body struct{ Title string }
		is(l.t, json.Unmarshal(r.Body, &body), nil)
		titles += body.Title
	}
	return titles
}

const (
	completed = rivertype.JobStateCompleted
	retryable = rivertype.JobStateRetryable
	snoozed   = rivertype.JobStateScheduled
)

func TestSequenceWaitsBehindAJobThatIsStillTried(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l := newLine(t, db, river.Config{}, nil)
		l.server.Inject(sursatest.Fault{Status: 503})
		defer l.start()()
		first := l.add("acme", "s", "1", river.InsertOpts{})
		l.await(first, retryable)
		second, third := l.add("acme", "s", "2", river.InsertOpts{}), l.add("acme", "s", "3", river.InsertOpts{})
		for _, id := range []int64{second, third} {
			job := l.await(id, snoozed)
			expect.Equal(t, "runs spent, and whole spans of five minutes to its next", fmt.Sprint(job.Attempt, int(time.Until(job.ScheduledAt)/(5*time.Minute))), "0 0")
		}
		l.await(l.add("globex", "s", "a", river.InsertOpts{}), completed)
		l.await(l.add("acme", "other", "b", river.InsertOpts{}), completed)

		must(l.JobRetry(t.Context(), first))(t)
		l.await(third, completed) // which it would not be in time, had it not been woken
		expect.Equal(t, "order", l.titles(), "1ab123")
	})
}

func TestSequenceGoesOnHoweverAWorkerEndsAJob(t *testing.T) {
	for name, r := range map[string]struct {
		fault    sursatest.Fault
		onResult func() error
	}{
		"refused":        {sursatest.Fault{Status: 422}, nil},
		"out of runs":    {sursatest.Fault{Status: 503}, nil},
		"OnResult fails": {sursatest.Fault{Hold: 1}, func() error { return io.EOF }},
		"a panic":        {sursatest.Fault{Hold: 1}, func() error { panic("the user's") }},
	} {
		t.Run(name, func(t *testing.T) {
			onEachDatabase(t, func(t *testing.T, _ string, db database) {
				l := newLine(t, db, river.Config{}, func(_ context.Context, result sursariver.Result) error {
					if result.Args.Ref == "ref 1" && r.onResult != nil {
						return r.onResult()
					}
					return nil
				})
				l.server.Inject(r.fault)
				first := l.add("", "s", "1", river.InsertOpts{MaxAttempts: 1, Pending: true})
				cancelled, last := l.add("", "s", "x", river.InsertOpts{}), l.add("", "s", "2", river.InsertOpts{})
				later := l.add("", "s", "y", river.InsertOpts{ScheduledAt: time.Now().Add(time.Hour)})
				defer l.start()()
				l.await(cancelled, snoozed)
				l.await(last, snoozed)
				must(l.JobCancel(t.Context(), cancelled))(t)
				must(l.JobRetry(t.Context(), first))(t)
				l.await(last, completed)

				// River's own retry must not put the old write after the newer one.
				await(t, l, first, rivertype.JobStateCancelled, rivertype.JobStateDiscarded)
				must(l.JobRetry(t.Context(), first))(t)
				await(t, l, first, rivertype.JobStateCancelled, rivertype.JobStateDiscarded)
				expect.Equal(t, "order", l.titles(), "12")
				expect.Equal(t, "a job that the user scheduled", must(l.JobGet(t.Context(), later))(t).State, snoozed)
			})
		})
	}
}

func TestSequenceGoesOnAfterAJobThatNoWorkerEnded(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l := newLine(t, db, river.Config{}, nil)
		first, second := l.add("", "s", "1", river.InsertOpts{Pending: true}), l.add("", "s", "2", river.InsertOpts{})
		defer l.start()()
		waiting := l.await(second, snoozed)
		must(l.JobCancel(t.Context(), first))(t)
		l.looksSoon(waiting)
		l.await(second, completed)

		_, err := db.redrive(t, first)
		is(t, err, sursa.ErrInvalidArgument)
		expect.Equal(t, "requests", l.titles(), "2")
	})
}

func TestShortSequenceGoesOnWhicheverJobsAreCancelled(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l := newLine(t, db, river.Config{}, nil)
		first, second := l.add("", "s", "1", river.InsertOpts{Pending: true}), l.add("", "s", "2", river.InsertOpts{})
		kept, last := l.add("", "s", "3", river.InsertOpts{}), l.add("", "s", "4", river.InsertOpts{})
		defer l.start()()
		waiting := l.await(kept, snoozed)
		for _, id := range []int64{l.await(last, snoozed).ID, l.await(second, snoozed).ID, first} {
			must(l.JobCancel(t.Context(), id))(t)
		}
		l.looksSoon(waiting)
		l.await(kept, completed)
		expect.Equal(t, "requests", l.titles(), "3")
	})
}

func TestLastJobOfALongSequenceMakesUpForALostWakeUp(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l, last := loseAWakeUp(t, db)
		l.looksSoon(l.await(last, snoozed))
		l.await(last, completed)
		expect.Equal(t, "order", l.titles(), "klmn")
	})
}

func TestSequenceMovesByItselfAfterALostWakeUp(t *testing.T) {
	long(t, "waits out a snooze of 20 s")
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l, last := loseAWakeUp(t, db)
		l.await(last, completed) // await gives up before a snooze of five minutes is over
		expect.Equal(t, "order", l.titles(), "klmn")
	})
}

// loseAWakeUp lines up fourteen jobs, and ends the first ten with no worker, so that nothing wakes the next.
func loseAWakeUp(t *testing.T, db database) (l *line, last int64) {
	l = newLine(t, db, river.Config{}, nil)
	first := l.add("", "s", "a", river.InsertOpts{Pending: true})
	for _, title := range "bcdefghijklmn" {
		last = l.add("", "s", string(title), river.InsertOpts{})
	}
	is(t, l.Start(t.Context()), nil)
	t.Cleanup(func() { is(t, l.StopAndCancel(context.Background()), nil) })
	for id := first + 1; id <= last; id++ {
		l.await(id, snoozed)
	}
	expect.Between(t, "snooze of the eleventh", time.Until(l.await(first+10, snoozed).ScheduledAt), time.Minute, 5*time.Minute)
	for id := first + 9; id >= first; id-- {
		must(l.JobCancel(t.Context(), id))(t)
	}
	return l, last
}

func TestSequenceWakesItsNextJobWithoutAPoll(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l := newLineWithLag(t, db, river.Config{FetchCooldown: river.FetchCooldownDefault, FetchPollInterval: time.Hour}, unsetLag, nil)
		l.server.Inject(sursatest.Fault{Status: 402}) // a refusal leaves nothing running
		var last int64
		for _, title := range "abcde" {
			last = l.add("", "s", string(title), river.InsertOpts{})
		}
		defer l.start()()
		l.await(last, completed)
		expect.Equal(t, "order", l.titles(), "abcde")
	})
}

func TestNewerUpsertWinsWithNoSequenceGiven(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l := newLine(t, db, river.Config{}, nil)
		l.server.Inject(sursatest.Fault{Status: 429})
		for _, title := range []string{"old", "new"} {
			db.insertInTx(t, true, must(sursariver.UpsertCard("r", "7", sursa.UpsertCardRequest{Title: title}))(t))
		}
		defer l.start()()
		l.await(1, retryable)
		l.await(2, snoozed)
		must(l.JobRetry(t.Context(), 1))(t)
		l.await(2, completed)
		expect.Equal(t, "order", l.titles(), "oldoldnew")
		expect.Equal(t, "title", l.server.Cards()[0].Title, "new")
	})
}

func TestDeleteWaitsForTheUpdatesOfItsCardAndNotForUpserts(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l := newLine(t, db, river.Config{}, nil)
		id := must(l.server.Client().Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "A"}))(t).ID
		must(l.Insert(t.Context(), must(sursariver.UpsertCard("r", id, sursa.UpsertCardRequest{Title: "B"}))(t), &river.InsertOpts{Pending: true}))(t)
		update := must(l.Insert(t.Context(), must(sursariver.UpdateCard("r", id, sursa.UpdateCardRequest{Title: new("C")}))(t), &river.InsertOpts{Pending: true}))(t).Job.ID
		remove := must(l.Insert(t.Context(), must(sursariver.DeleteCard("r", id))(t), nil))(t).Job.ID
		defer l.start()()
		expect.Equal(t, "state of the delete", await(t, l, remove, snoozed, completed).State, snoozed)
		must(l.JobRetry(t.Context(), update))(t)
		l.await(remove, completed)
		expect.Equal(t, "second request, and cards", fmt.Sprint(l.server.Requests()[1].Method, " ", len(l.server.Cards())), "PATCH 0")
	})
}

// sealing is a hook that hides a job's stored args, apart from the fields that it keeps.
type sealing struct {
	river.HookDefaults
	keep []string
}

func (s *sealing) InsertBegin(_ context.Context, params *rivertype.JobInsertParams) (err error) {
	var fields map[string]any
	if err := json.Unmarshal(params.EncodedArgs, &fields); err != nil {
		return err
	}
	stored := map[string]any{"sealed": params.EncodedArgs}
	for _, name := range s.keep {
		stored[name] = fields[name]
	}
	params.EncodedArgs, err = json.Marshal(stored)
	return err
}

func (*sealing) WorkBegin(_ context.Context, job *rivertype.JobRow) error {
	var stored struct{ Sealed []byte }
	err := json.Unmarshal(job.EncodedArgs, &stored)
	job.EncodedArgs = stored.Sealed
	return err
}

func TestHookThatRewritesTheArgsKeepsTheOrderOrFailsTheJob(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := &rig{t: t, db: db, server: sursatest.NewServer(t)}
		add := func(title string, opts river.InsertOpts, keep ...string) int64 {
			r.config.Hooks = []rivertype.Hook{&sealing{keep: keep}}
			return must(db.newQueue(t, r.config, settings{}).Insert(t.Context(), inSequence(upsert(t, "a", title), "", "s"), &opts))(t).Job.ID
		}
		r.id = add("hidden", river.InsertOpts{})
		r.run("cancelled")
		expect.Contains(t, fmt.Sprint(r.results[0].Err), "Sequence")
		r.ended(r.results[0].Err, sursa.OutcomeNotApplied, 0, 0)

		older := add("old", river.InsertOpts{Pending: true}, "sequence")
		r.id = add("new", river.InsertOpts{}, "sequence")
		r.run("snoozed")
		q := db.newQueue(t, r.config, settings{Client: r.server.Client()})
		must(q.JobRetry(t.Context(), older))(t)
		is(t, q.Start(t.Context()), nil)
		defer func() { is(t, q.StopAndCancel(t.Context()), nil) }()
		await(t, q, r.id, completed)
		expect.Equal(t, "order", (&line{t: t, server: r.server}).titles(), "oldnew")
	})
}

func drain(t testing.TB, db database, config river.Config, jobs int, sequence string) (runs int64) {
	delivered := make(chan struct{}, jobs)
	l := newLine(t, db, config, func(context.Context, sursariver.Result) error { delivered <- struct{}{}; return nil })
	all := make([]river.JobArgs, jobs)
	for i := range all {
		all[i] = inSequence(upsert(t, "a", fmt.Sprint(i)), "", sequence)
	}
	db.insertInTx(t, true, all...)
	defer l.start()()
	for n := range jobs {
		select {
		case <-delivered:
		case <-time.After(time.Minute):
			t.Fatalf("delivery stopped after %d of %d jobs", n, jobs)
		}
	}
	if sequence != "" {
		expect.Equal(t, "title", l.server.Cards()[0].Title, fmt.Sprint(jobs-1))
	}
	return l.runs.Load()
}

func quickFetch() river.Config {
	return river.Config{FetchCooldown: time.Millisecond, FetchPollInterval: 2 * time.Millisecond}
}

func TestRunsGrowInStepWithASequence(t *testing.T) {
	long(t, "delivers 2,200 jobs one at a time")
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		const jobs = 200
		is(t, db.executor().Exec(t.Context(), sequenceIndex), nil)
		few, many := drain(t, db, quickFetch(), jobs, "short"), drain(t, db, quickFetch(), 10*jobs, "long")
		if t.Logf("%d runs for %d jobs, and %d for %d", few, jobs, many, 10*jobs); many > 12*few {
			t.Error("that is over 12 times as many")
		}
	})
}

// spy is a driver that keeps the last query with which the worker listed jobs.
type spy[TTx any] struct {
	riverdriver.Driver[TTx]
	*spied
}

func (s spy[TTx]) GetExecutor() riverdriver.Executor {
	return spyExecutor{s.Driver.GetExecutor(), s.spied}
}

type spyExecutor struct {
	riverdriver.Executor
	*spied
}

type spied struct {
	queries sync.Map // of *riverdriver.JobListParams, by condition
	rows    atomic.Int64
	down    atomic.Bool // no run can begin a transaction or touch its own row
	listed  func()      // if set, it is called after each listing
}

func (s spyExecutor) QueryRow(ctx context.Context, query string, args ...any) riverdriver.Row {
	if s.down.Load() && ctx.Value(inRun{}) != nil {
		return restarting{}
	}
	return s.Executor.QueryRow(ctx, query, args...)
}

type restarting struct{}

func (restarting) Scan(...any) error { return errors.New("the database is restarting") }

func (s spyExecutor) Begin(ctx context.Context) (riverdriver.ExecutorTx, error) {
	if s.down.Load() && ctx.Value(inRun{}) != nil {
		return nil, restarting{}.Scan()
	}
	return s.Executor.Begin(ctx)
}

func (s spyExecutor) JobList(ctx context.Context, params *riverdriver.JobListParams) ([]*rivertype.JobRow, error) {
	jobs, err := s.Executor.JobList(ctx, params)
	s.queries.Store(params.WhereClause, params)
	if s.rows.Add(int64(len(jobs))); s.listed != nil {
		s.listed()
	}
	return jobs, err
}

func TestSequenceQueriesUseTheDocumentedIndex(t *testing.T) {
	expect.Equal(t, "the manual has the index", strings.Contains(string(must(os.ReadFile("../docs/outbox.md"))(t)), indexes), true)
	onEachDatabase(t, func(t *testing.T, address string, db database) {
		is(t, db.executor().Exec(t.Context(), indexes), nil)
		var seen spied
		drain(t, db.spied(&seen), quickFetch(), 3, "s")
		backlog := make([]river.JobArgs, 2000)
		for i := range backlog {
			backlog[i] = inSequence(card(t, "A"), "", fmt.Sprint(i%10))
		}
		db.insertInTx(t, true, backlog...)
		is(t, db.executor().Exec(t.Context(), "UPDATE river_job SET state = 'cancelled', finalized_at = created_at WHERE id < 1000"), nil)
		is(t, db.executor().Exec(t.Context(), "ANALYZE river_job"), nil)

		explained := 0
		seen.queries.Range(func(_, value any) bool {
			query := value.(*riverdriver.JobListParams)
			query.NamedArgs["sequence"], query.NamedArgs["job"] = "7", 1000
			if plan := explain(t, address, query); strings.Count(plan, "river_job_sursa_") < max(strings.Count(query.WhereClause, "FROM river_job"), 1) {
				t.Errorf("%s\nhas the plan %s", query.WhereClause, plan)
			}
			explained++
			return true
		})
		expect.Between(t, "queries, of which one is made only by a job far down the line", explained, 3, 4)
	})
}

func explain(t *testing.T, address string, query *riverdriver.JobListParams) (plan string) {
	text := fmt.Sprintf("SELECT * FROM river_job WHERE %s ORDER BY %s LIMIT %d", query.WhereClause, query.OrderByClause, query.Max)
	if !strings.HasSuffix(address, ".db") {
		is(t, openPool(t, address).QueryRow(t.Context(), "EXPLAIN (FORMAT YAML) "+text, pgx.NamedArgs(query.NamedArgs)).Scan(&plan), nil)
		return plan
	}
	var args []any
	for name, value := range query.NamedArgs {
		args = append(args, sql.Named(name, value))
	}
	db := must(sql.Open("sqlite", address))(t)
	defer func() { _ = db.Close() }()
	steps := must(db.QueryContext(t.Context(), "EXPLAIN QUERY PLAN "+text, args...))(t)
	defer func() { _ = steps.Close() }()
	for steps.Next() {
		var ignored int
		var step string
		is(t, steps.Scan(&ignored, &ignored, &ignored, &step), nil)
		plan += step + "\n"
	}
	is(t, steps.Err(), nil)
	return plan
}
