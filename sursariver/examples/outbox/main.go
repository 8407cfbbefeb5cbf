// Command outbox creates a card if, and only if, your own transaction commits.
// The part to copy is outbox.go. To keep cards in step with records that are
// edited and deleted, use the mirror in package sursasql.
//
// The demo uses a temporary SQLite file and a fake Sursa on loopback, which loses a reply.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // needs no cgo

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func main() {
	if err := show(context.Background(), sursatest.New(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func show(ctx context.Context, fake *sursatest.Fake, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "outbox")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	db, err := sql.Open("sqlite", filepath.Join(dir, "app.db")+"?_pragma=journal_mode(WAL)")
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	db.SetMaxOpenConns(1) // SQLite has one writer, and River would meet SQLITE_BUSY
	if _, err := db.ExecContext(ctx, `CREATE TABLE tickets (id text PRIMARY KEY, answer text NOT NULL, card_id text)`); err != nil {
		return err
	}

	fake.Inject(sursatest.Fault{AfterApply: true})
	server := httptest.NewServer(fake)
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithAPIKey("any-key"), sursa.WithBaseURL(server.URL))
	if err != nil {
		return err
	}
	queue, err := newQueue(ctx, db, riversqlite.New(db), client)
	if err != nil {
		return err
	}
	if err := errors.Join(inTx(ctx, db, queue, "T-1", (*sql.Tx).Rollback), inTx(ctx, db, queue, "T-2", (*sql.Tx).Commit)); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(out, "Ticket T-1 is rolled back, and ticket T-2 is committed.")

	if err := deliver(ctx, queue); err != nil {
		return err
	}
	var cardID string
	if err := db.QueryRowContext(ctx, `SELECT card_id FROM tickets WHERE id = 'T-2'`).Scan(&cardID); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "Ticket T-2 has %s. It took %d requests, since a reply was lost.\n", cardID, len(fake.Requests()))
	_, _ = fmt.Fprintf(out, "The server holds %d card.\n", len(fake.Cards()))
	return nil
}

// inTx resolves a ticket in a transaction, which it ends with a commit or a rollback.
func inTx(ctx context.Context, db *sql.DB, queue *river.Client[*sql.Tx], ticket string, end func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := resolve(ctx, tx, queue, ticket, "How long does a refund take?", "Up to 14 days."); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return end(tx)
}

// deliver runs the queue until a job is completed. A service would start it once, and leave it running.
func deliver(ctx context.Context, queue *river.Client[*sql.Tx]) error {
	completed, unsubscribe := queue.Subscribe(river.EventKindJobCompleted)
	defer unsubscribe()
	if err := queue.Start(ctx); err != nil {
		return err
	}
	select {
	case <-completed:
	case <-ctx.Done():
	}
	return queue.Stop(ctx)
}
