package sursasql

import (
	"context"
	"database/sql"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/journaltest"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
)

func TestJournalConforms(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		_, err := NewJournal(t.Context(), testdb.Open(t, address))
		expect.NoError(t, err)
		journaltest.Run(t, func(t *testing.T) sursa.JournalStore {
			db := testdb.Open(t, address) // a pool cannot be shared between bubbles
			store, err := newJournalStore(t.Context(), db)
			expect.NoError(t, err)
			_, err = db.ExecContext(t.Context(), `DELETE FROM sursa_journal`)
			expect.NoError(t, err)
			if strings.HasPrefix(address, "postgres") {
				return &aging{JournalStore: store, t: t, db: db, at: time.Now()}
			}
			return store
		})
	})
}

// aging makes the rows older by the time that passes in a bubble, which PostgreSQL's clock does
// not see. It takes off the real time that has passed, so that a slow machine ends no lease.
type aging struct {
	sursa.JournalStore
	t  *testing.T
	db *sql.DB

	mu   sync.Mutex
	at   time.Time
	real int64 // the database's clock at that time
}

func (a *aging) catchUp() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if passed := time.Since(a.at); passed > 0 {
		a.at = a.at.Add(passed)
		const age = `WITH clock AS (SELECT (extract(epoch FROM clock_timestamp()) * 1e9)::BIGINT AS now),
			aged AS (UPDATE sursa_journal SET stored_at = LEAST(stored_at + now - $2, now) - $1 FROM clock)
			SELECT now FROM clock`
		if err := a.db.QueryRowContext(a.t.Context(), age, int64(passed), a.real).Scan(&a.real); err != nil {
			a.t.Error(err)
		}
	}
}

func (a *aging) Load(ctx context.Context, account, name string) (sursa.JournalRow, error) {
	a.catchUp()
	return a.JournalStore.Load(ctx, account, name)
}

func (a *aging) Swap(ctx context.Context, old int64, row sursa.JournalRow) (bool, error) {
	a.catchUp()
	return a.JournalStore.Swap(ctx, old, row)
}

func (a *aging) ListOpen(ctx context.Context, after sursa.JournalRow, limit int) ([]sursa.JournalRow, error) {
	a.catchUp()
	return a.JournalStore.ListOpen(ctx, after, limit)
}
