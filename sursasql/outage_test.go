package sursasql_test

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
)

// checkOutage makes a call while the store is out of order, and more after repair has given it back.
func checkOutage(t *testing.T, db *sql.DB, breakStore func() (repair func() *sql.DB), says ...string) {
	t.Helper()
	r := newStoreRig(t, db)
	expect.NoError(t, r.create(t.Context(), "acme", "applied"))
	r.leaveInDoubt(t, "acme", "doubt")

	repair := breakStore()
	long := strings.Repeat("n", 1000) // which needs a new page of the file
	err := r.create(t.Context(), long, long)
	expect.Says(t, err, append(says, "nothing was sent", "the journal's store")...)
	expect.IsNot(t, err, context.DeadlineExceeded)
	expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
	expect.Equal(t, "retryable", sursa.IsRetryable(err), true)
	expect.Equal(t, "requests", len(r.server.Requests()), 2)

	if repaired := repair(); repaired != db {
		r.Journal = newStoreRig(t, repaired).Journal
	}
	expect.Equal(t, "unknown", fmt.Sprint(r.unknown(t)), "[doubt]")
	expect.NoError(t, r.create(t.Context(), "acme", "applied"))
	expect.NoError(t, r.create(t.Context(), long, long))
	expect.Equal(t, "requests after the repair", len(r.server.Requests()), 3)
}

func TestClosedStoreSendsNothingAndLosesNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		db := testdb.Open(t, address)
		checkOutage(t, db, func() func() *sql.DB {
			expect.NoError(t, db.Close())
			return func() *sql.DB { return testdb.Open(t, address) }
		}, "database is closed")
	})
}

func TestUnreachableStoreSendsNothingAndLosesNothing(t *testing.T) {
	config, err := pgx.ParseConfig(testdb.Postgres(t))
	expect.NoError(t, err)
	var down atomic.Bool
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if down.Load() {
			return nil, syscall.ECONNREFUSED
		}
		return dial(ctx, network, address)
	}
	db := stdlib.OpenDB(*config)
	defer func() { _ = db.Close() }()
	checkOutage(t, db, func() func() *sql.DB {
		db.SetMaxIdleConns(0) // which closes those that are open
		down.Store(true)
		return func() *sql.DB { down.Store(false); return db }
	}, "refused")
}

// fillStore leaves no room in a database that has a pool of one connection. SQLite
// has a limit for that. On PostgreSQL, a trigger raises the error of a full disk.
func fillStore(t *testing.T, db *sql.DB, address string) (repair func() *sql.DB) {
	fill, free := `PRAGMA max_page_count = 1`, `PRAGMA max_page_count = 100000`
	if onPostgres(address) {
		fill, free = `CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
			CREATE TRIGGER no_room BEFORE INSERT OR UPDATE ON sursa_journal EXECUTE FUNCTION no_room()`, `DROP FUNCTION no_room CASCADE`
	}
	mustExec(t, db, fill)
	return func() *sql.DB { mustExec(t, db, free); return db }
}

func TestFullStoreSendsNothingAndLosesNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		db := testdb.Open(t, address)
		db.SetMaxOpenConns(1)
		checkOutage(t, db, func() func() *sql.DB { return fillStore(t, db, address) }, "full")
	})
}

func TestStoreThatFillsDuringASendKeepsTheDoubt(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		db := testdb.Open(t, address)
		db.SetMaxOpenConns(1)
		var repair func() *sql.DB
		r := newStoreRig(t, db, sursa.WithAttemptHook(func(context.Context, sursa.Attempt) {
			if repair == nil {
				repair = fillStore(t, db, address)
			}
		}))
		request := sursa.CreateTextCardRequest{Title: "a", BodyMarkdown: strings.Repeat("b", 10_000)}
		card, err := r.client.Cards.CreateText(t.Context(), request, r.Once("acme", "a"))
		expect.NoError(t, err)

		repair()
		mustExec(t, db, `UPDATE sursa_journal SET stored_at = stored_at - $1`, int64(time.Minute)) // so that the lease has lapsed
		expect.Equal(t, "unknown", fmt.Sprint(r.unknown(t)), "[a]")
		again, err := r.client.Cards.CreateText(t.Context(), request, r.Once("acme", "a"))
		expect.NoError(t, err)
		expect.Equal(t, "card", again.ID, card.ID)
		expect.Equal(t, "cards", len(r.server.Cards()), 1)
	})
}

func TestLockedStoreSendsNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	// Each waits out the store's 5 s in real time, since a database's locks know no fake clock.
	var wg sync.WaitGroup
	for name, newDatabase := range map[string]func(testing.TB) string{"SQLite": testdb.SQLite, "PostgreSQL": testdb.Postgres} {
		wg.Go(func() {
			t.Run(name, func(t *testing.T) {
				address := newDatabase(t)
				db := testdb.Open(t, address)
				checkOutage(t, db, func() func() *sql.DB {
					tx, err := testdb.Open(t, address).BeginTx(t.Context(), nil) // which on SQLite takes the lock
					expect.NoError(t, err)
					if onPostgres(address) {
						_, err = tx.ExecContext(t.Context(), `LOCK TABLE sursa_journal IN EXCLUSIVE MODE`)
						expect.NoError(t, err)
					}
					return func() *sql.DB { expect.NoError(t, tx.Rollback()); return db }
				}, "lock")
			})
		})
	}
	wg.Wait()
}
