package sursariver_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	_ "modernc.org/sqlite"

	"github.com/sursa-go/sursa/sursariver"
)

// queue is the part of a River client that does not depend on its driver.
type queue interface {
	Start(context.Context) error
	Stop(context.Context) error
	StopAndCancel(context.Context) error
	Insert(context.Context, river.JobArgs, *river.InsertOpts) (*rivertype.JobInsertResult, error)
	JobCancel(context.Context, int64) (*rivertype.JobRow, error)
	JobDelete(context.Context, int64) (*rivertype.JobRow, error)
	JobGet(context.Context, int64) (*rivertype.JobRow, error)
	JobList(context.Context, *river.JobListParams) (*river.JobListResult, error)
	JobRetry(context.Context, int64) (*rivertype.JobRow, error)
	JobUpdate(context.Context, int64, *river.JobUpdateParams) (*rivertype.JobRow, error)
	Subscribe(...river.EventKind) (<-chan *river.Event, func())
}

// settings are those of a worker, for any driver.
type settings = sursariver.Worker[struct{}]

// unsetLag asks for the worker's default Lag. A test that sets none does not wait.
const unsetLag = time.Duration(math.MaxInt64)

// database is SQLite or PostgreSQL.
type database interface {
	migrate(testing.TB)
	insertInTx(t testing.TB, commit bool, jobs ...river.JobArgs)
	insertInOpenTx(t testing.TB, job river.JobArgs) (commit func())
	newQueue(t testing.TB, config river.Config, s settings) queue
	realQueue(t testing.TB, s settings) queue
	underTestWorker(t testing.TB, hasPool bool, s settings, args sursariver.Args) error
	redrive(t testing.TB, id int64, hooks ...rivertype.Hook) (*rivertype.JobRow, error)
	redriveFailed(t testing.TB) error
	failed(t testing.TB) []*rivertype.JobRow
	executor() riverdriver.Executor
	spied(*spied) database
}

// newAddress names an empty database: a SQLite file, or a schema at DATABASE_URL.
func newAddress(t testing.TB, kind string) string {
	if kind == "SQLite" {
		return filepath.Join(t.TempDir(), "jobs.db")
	}
	if os.Getenv("DATABASE_URL") == "" {
		t.Skip("DATABASE_URL is not set")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	pool := openPool(t, schema)
	must(pool.Exec(t.Context(), "CREATE SCHEMA "+schema))(t)
	t.Cleanup(func() { must(pool.Exec(context.Background(), "DROP SCHEMA "+schema+" CASCADE"))(t) })
	return schema
}

func openPool(t testing.TB, schema string) *pgxpool.Pool {
	config := must(pgxpool.ParseConfig(os.Getenv("DATABASE_URL")))(t)
	config.ConnConfig.RuntimeParams["search_path"] = schema
	pool := must(pgxpool.NewWithConfig(context.Background(), config))(t)
	t.Cleanup(pool.Close)
	return pool
}

func open(t testing.TB, address string) database {
	if !strings.HasSuffix(address, ".db") {
		pool := openPool(t, address)
		if os.Getenv("WORKER_DRIVER") == "database/sql" {
			return wrap(riverdatabasesql.New(stdlib.OpenDBFromPool(pool)))
		}
		return wrap(riverpgxv5.New(pool))
	}
	db := must(sql.Open("sqlite", address+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_txlock=immediate"))(t)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = db.Close() })
	return wrap(riversqlite.New(db))
}

func onEachDatabase(t *testing.T, test func(t *testing.T, address string, db database)) {
	t.Parallel()
	for _, kind := range []string{"SQLite", "PostgreSQL"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			address := newAddress(t, kind)
			db := open(t, address)
			db.migrate(t)
			test(t, address, db)
		})
	}
}

type driven[TTx any] struct{ driver riverdriver.Driver[TTx] }

func wrap[TTx any](driver riverdriver.Driver[TTx]) database { return driven[TTx]{driver} }

func (d driven[TTx]) migrate(t testing.TB) {
	migrator := must(rivermigrate.New(d.driver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)}))(t)
	must(migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil))(t)
}

func (d driven[TTx]) insertInTx(t testing.TB, commit bool, jobs ...river.JobArgs) {
	client := must(river.NewClient(d.driver, &river.Config{}))(t)
	tx := must(d.driver.GetExecutor().Begin(t.Context()))(t)
	for _, args := range jobs {
		must(client.InsertTx(t.Context(), d.driver.UnwrapTx(tx), args, nil))(t)
	}
	if commit {
		is(t, tx.Commit(t.Context()), nil)
	} else {
		is(t, tx.Rollback(t.Context()), nil)
	}
}

func (d driven[TTx]) insertInOpenTx(t testing.TB, job river.JobArgs) (commit func()) {
	tx := must(d.driver.GetExecutor().Begin(t.Context()))(t)
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	must(must(river.NewClient(d.driver, &river.Config{}))(t).InsertTx(t.Context(), d.driver.UnwrapTx(tx), job, nil))(t)
	return func() { is(t, tx.Commit(t.Context()), nil) }
}

func (d driven[TTx]) executor() riverdriver.Executor { return d.driver.GetExecutor() }

func (d driven[TTx]) spied(seen *spied) database {
	return driven[TTx]{spy[TTx]{d.driver, seen}}
}

func (d driven[TTx]) redrive(t testing.TB, id int64, hooks ...rivertype.Hook) (*rivertype.JobRow, error) {
	return sursariver.Redrive(t.Context(), must(river.NewClient(d.driver, &river.Config{Hooks: hooks}))(t), id)
}

func (d driven[TTx]) redriveFailed(t testing.TB) error {
	return redriveFailed(t.Context(), must(river.NewClient(d.driver, &river.Config{}))(t))
}

func (d driven[TTx]) failed(t testing.TB) (jobs []*rivertype.JobRow) {
	for job, err := range sursariver.Failed(t.Context(), must(river.NewClient(d.driver, &river.Config{}))(t)) {
		jobs = append(jobs, must(job, err)(t))
	}
	return jobs
}

func (d driven[TTx]) newQueue(t testing.TB, config river.Config, s settings) queue {
	if s.Lag = cmp.Or(s.Lag, time.Nanosecond); s.Lag == unsetLag {
		s.Lag = 0
	}
	config.Workers = river.NewWorkers()
	var worker river.Worker[sursariver.Args] = new(sursariver.Worker[TTx](s))
	if os.Getenv("WORKER_DATABASE") == "" { // a worker process keeps the real pace
		worker = stepped{worker}
	}
	river.AddWorker(config.Workers, worker)
	if config.Queues == nil {
		config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}}
	}
	config.FetchCooldown, config.FetchPollInterval = cmp.Or(config.FetchCooldown, 5*time.Millisecond), cmp.Or(config.FetchPollInterval, 20*time.Millisecond)
	config.Logger, config.TestOnly = cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), true
	return must(river.NewClient(d.driver, &config))(t)
}

// stepped leaves a failed job until the test asks for its next run.
type stepped struct{ river.Worker[sursariver.Args] }

// inRun marks the context of a run, as opposed to that of River's own work.
type inRun struct{}

func (s stepped) Work(ctx context.Context, job *river.Job[sursariver.Args]) error {
	return s.Worker.Work(context.WithValue(ctx, inRun{}, true), job)
}

func (stepped) NextRetry(*river.Job[sursariver.Args]) time.Time { return time.Now().Add(time.Hour) }

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		is(t, err, nil)
		return v
	}
}

func is(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("error = %v, want %v", err, target)
	}
}

// long leaves a test to `make test-long`.
func long(t *testing.T, reason string) {
	if os.Getenv("OUTBOX_LONG") == "" {
		t.Skip("OUTBOX_LONG is not set, and this test " + reason)
	}
}
