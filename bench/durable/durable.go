// Package durable has the compared ways to record a write before and after it is sent.
package durable

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // DBOS's support for SQLite
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/sursasql"
)

// Write makes one durable write under a new name.
type Write func(ctx context.Context, name string) error

// Entries is how many the filled journal starts with. Their names are the numbers from Entries up.
const Entries = 1_000_000

// Field is the contenders, each with a file or a schema of its own.
type Field struct {
	Journal, FilledJournal, DBOS, Floor Write

	url     string
	client  *sursa.Client
	request sursa.CreateTextCardRequest
	closers []func() error
}

// Open sets up the contenders. Each but the floor creates a card with the text, through the transport.
func Open(ctx context.Context, database Database, transport http.RoundTripper, text string) (*Field, error) {
	f := &Field{url: database.URL, request: sursa.CreateTextCardRequest{Title: "Refunds", BodyMarkdown: text}}
	var err error
	f.client, err = sursa.NewClient(sursa.WithBaseURL("https://api.test"), sursa.WithAPIKey(peer.APIKey), sursa.WithHTTPClient(&http.Client{Transport: transport}))
	if err == nil {
		f.Journal, err = f.journal(ctx, false)
	}
	if err == nil {
		f.FilledJournal, err = f.journal(ctx, true)
	}
	if err == nil {
		f.DBOS, err = f.workflow(ctx)
	}
	if err == nil {
		f.Floor, err = f.floor(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Field) onClose(closer func() error) { f.closers = append(f.closers, closer) }

// Close removes all that the contenders have stored.
func (f *Field) Close() (err error) {
	for _, closer := range slices.Backward(f.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

func (f *Field) journal(ctx context.Context, filled bool) (Write, error) {
	db, _, err := f.empty(ctx)
	if err != nil {
		return nil, err
	}
	journal, err := sursasql.NewJournal(ctx, db)
	if err == nil && filled { // with applied writes that have no reply, since a million calls would take many minutes
		_, err = db.ExecContext(ctx, `WITH RECURSIVE numbers (n) AS (SELECT CAST($1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < 2 * $1)
			INSERT INTO sursa_journal (account, name, version, is_open, at, stored_at, data)
			SELECT 'acme', CAST(n AS TEXT), n, FALSE, n, n, $2 FROM numbers`, Entries, []byte(`{"version":1,"state":"applied"}`))
	}
	return func(ctx context.Context, name string) error {
		_, err := f.client.Cards.CreateText(ctx, f.request, journal.Once("acme", name))
		return err
	}, err
}

// workflow is DBOS Transact with one workflow of one step. It has no conductor, and so talks only to the database.
func (f *Field) workflow(ctx context.Context) (Write, error) {
	db, schema, err := f.empty(ctx)
	if err != nil {
		return nil, err
	}
	config := dbos.Config{AppName: "bench", DatabaseSchema: schema, Logger: slog.New(slog.DiscardHandler)}
	if f.url == "" {
		config.SQLiteSystemDB = db // a file that DBOS opens itself is not synced at each commit
		db.SetMaxOpenConns(1)
	} else if config.SystemDBPool, err = newPool(ctx, f.url); err != nil {
		return nil, err
	}
	engine, err := dbos.NewContext(ctx, config)
	if err != nil {
		return nil, err
	}
	f.onClose(func() error { return dbos.Shutdown(engine, 10*time.Second) })
	create := func(ctx dbos.Context, _ string) (*sursa.Card, error) {
		return dbos.RunAsStep(ctx, func(ctx context.Context) (*sursa.Card, error) { return f.client.Cards.CreateText(ctx, f.request) })
	}
	dbos.RegisterWorkflow(engine, create)
	return func(_ context.Context, name string) error {
		run, err := dbos.RunWorkflow(engine, create, "", dbos.WithWorkflowID(name))
		if err == nil {
			_, err = run.GetResult()
		}
		return err
	}, dbos.Launch(engine)
}

func newPool(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = connections
	return pgxpool.NewWithConfig(ctx, config)
}

// floor is one INSERT and one UPDATE, each prepared and with a commit of its own. It makes no call between them.
func (f *Field) floor(ctx context.Context) (Write, error) {
	db, _, err := f.empty(ctx)
	if err != nil {
		return nil, err
	}
	if f.url == "" {
		db.SetMaxOpenConns(1) // writers that meet at SQLite's lock sleep, which is slower than queueing for a connection
	}
	if _, err := db.ExecContext(ctx, `CREATE TABLE writes (name TEXT PRIMARY KEY, result TEXT)`); err != nil {
		return nil, err
	}
	insert, err := db.PrepareContext(ctx, `INSERT INTO writes (name) VALUES ($1)`)
	if err != nil {
		return nil, err
	}
	f.onClose(insert.Close)
	update, err := db.PrepareContext(ctx, `UPDATE writes SET result = $1 WHERE name = $2`)
	if err != nil {
		return nil, err
	}
	f.onClose(update.Close)
	return func(ctx context.Context, name string) error {
		_, err := insert.ExecContext(ctx, name)
		if err == nil {
			_, err = update.ExecContext(ctx, f.request.BodyMarkdown, name)
		}
		return err
	}, nil
}
