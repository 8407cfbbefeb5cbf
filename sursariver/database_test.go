package sursariver_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	_ "modernc.org/sqlite"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursariver"
)

// queue is the part of a River client that does not depend on its driver.
type queue interface {
	Start(context.Context) error
	StopAndCancel(context.Context) error
	Insert(context.Context, river.JobArgs, *river.InsertOpts) (*rivertype.JobInsertResult, error)
	JobGet(context.Context, int64) (*rivertype.JobRow, error)
	JobList(context.Context, *river.JobListParams) (*river.JobListResult, error)
	JobRetry(context.Context, int64) (*rivertype.JobRow, error)
	JobUpdate(context.Context, int64, *river.JobUpdateParams) (*rivertype.JobRow, error)
	Subscribe(...river.EventKind) (<-chan *river.Event, func())
}

type onResult = func(context.Context, sursariver.Result) error

// database is SQLite or PostgreSQL.
type database interface {
	migrate(*testing.T)
	insertInTx(t *testing.T, commit bool, jobs ...river.JobArgs)
	newQueue(t *testing.T, config river.Config, client *sursa.Client, report onResult) queue
}

// newAddress names an empty database: a SQLite file, or a schema at DATABASE_URL.
func newAddress(t *testing.T, kind string) string {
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

func openPool(t *testing.T, schema string) *pgxpool.Pool {
	config := must(pgxpool.ParseConfig(os.Getenv("DATABASE_URL")))(t)
	config.ConnConfig.RuntimeParams["search_path"] = schema
	pool := must(pgxpool.NewWithConfig(context.Background(), config))(t)
	t.Cleanup(pool.Close)
	return pool
}

func open(t *testing.T, address string) database {
	if !strings.HasSuffix(address, ".db") {
		return wrap(riverpgxv5.New(openPool(t, address)))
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

func (d driven[TTx]) migrate(t *testing.T) {
	migrator := must(rivermigrate.New(d.driver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)}))(t)
	must(migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil))(t)
}

func (d driven[TTx]) insertInTx(t *testing.T, commit bool, jobs ...river.JobArgs) {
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

func (d driven[TTx]) newQueue(t *testing.T, config river.Config, client *sursa.Client, report onResult) queue {
	config.Workers = river.NewWorkers()
	var worker river.Worker[sursariver.Args] = &sursariver.Worker[TTx]{Client: client, OnResult: report}
	if os.Getenv("WORKER_DATABASE") == "" { // a worker process keeps the real pace
		worker = stepped{worker}
	}
	river.AddWorker(config.Workers, worker)
	config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}}
	config.FetchCooldown, config.FetchPollInterval = 5*time.Millisecond, 20*time.Millisecond
	config.Logger, config.TestOnly = slog.New(slog.DiscardHandler), true
	return must(river.NewClient(d.driver, &config))(t)
}

// stepped leaves a failed job until the test asks for its next run.
type stepped struct{ river.Worker[sursariver.Args] }

func (stepped) NextRetry(*river.Job[sursariver.Args]) time.Time { return time.Now().Add(time.Hour) }

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		is(t, err, nil)
		return v
	}
}

func is(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("error = %v, want %v", err, target)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
