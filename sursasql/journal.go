package sursasql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql/internal/database"
)

// NewJournal returns a journal on SQLite or PostgreSQL. It creates the tables sursa_journal and
// sursa_versions if they are missing. Any number of processes may share the database.
//
// The journal commits on connections of its own. On SQLite, which has one writer at a time,
// do not make a call under it while you hold a transaction on the same database.
func NewJournal(ctx context.Context, db *sql.DB) (*sursa.Journal, error) {
	store, err := newJournalStore(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("sursasql: the journal cannot be opened: %w", err)
	}
	return sursa.NewJournal(store), nil
}

func newJournalStore(ctx context.Context, plain *sql.DB) (*journalStore, error) {
	db, err := database.Open(ctx, plain)
	if err != nil {
		return nil, err
	}
	if err := db.Migrate(ctx, "journal", journalVersion1(db)); err != nil {
		return nil, err
	}
	s := &journalStore{db: db, writes: database.Batcher{DB: db}}
	return s, s.prepare(ctx)
}

// journalVersion1 is a stored format. Times are nanoseconds since 1970.
func journalVersion1(db database.DB) string {
	text := db.Pick(`TEXT COLLATE "C"`, `TEXT`)
	return `CREATE TABLE sursa_journal (
			account   ` + text + ` NOT NULL,
			name      ` + text + ` NOT NULL,
			version   BIGINT NOT NULL,
			is_open   BOOLEAN NOT NULL,
			at        BIGINT NOT NULL,
			stored_at BIGINT NOT NULL,
			data      ` + db.Pick(`BYTEA`, `BLOB`) + ` NOT NULL,
			PRIMARY KEY (account, name));
		CREATE INDEX sursa_journal_by_time ON sursa_journal (is_open, at)`
}

// journalStore is a sursa.JournalStore.
type journalStore struct {
	db     database.DB
	writes database.Batcher

	load, insert, update, remove, prune *database.Statement
}

func (s *journalStore) prepare(ctx context.Context) (err error) {
	statement := func(text string) (prepared *database.Statement) {
		if err == nil {
			prepared, err = s.db.NewStatement(ctx, text)
		}
		return prepared
	}
	s.load = statement(s.selectRows() + `WHERE account = $2 AND name = $3`)
	s.insert = statement(`INSERT INTO sursa_journal (version, is_open, at, data, stored_at, account, name)
		VALUES ($1, $2, $3, $4, ` + s.db.Now(`$5`) + `, $6, $7) ON CONFLICT DO NOTHING`)
	s.update = statement(`UPDATE sursa_journal SET version = $1, is_open = $2, at = $3, data = $4, stored_at = ` + s.db.Now(`$5`) + `
		WHERE account = $6 AND name = $7 AND version = $8`)
	s.remove = statement(`DELETE FROM sursa_journal WHERE account = $1 AND name = $2 AND version = $3`)
	// The version is compared, since a call may take a row between the two parts of this statement.
	s.prune = statement(`DELETE FROM sursa_journal WHERE (account, name, version) IN
		(SELECT account, name, version FROM sursa_journal WHERE is_open = FALSE AND at < $1 LIMIT $2)`)
	return err
}

func (s *journalStore) selectRows() string {
	return `SELECT account, name, version, is_open, at, data, ` + s.db.Now(`$1`) + ` - stored_at FROM sursa_journal `
}

func scanRow(from interface{ Scan(...any) error }) (row sursa.JournalRow, err error) {
	var at int64
	err = from.Scan(&row.Account, &row.Name, &row.Version, &row.Open, &at, &row.Data, &row.Age)
	row.Time = time.Unix(0, at)
	return row, err
}

func (s *journalStore) Load(ctx context.Context, account, name string) (sursa.JournalRow, error) {
	row, err := scanRow(s.load.QueryRow(ctx, time.Now().UnixNano(), account, name))
	if errors.Is(err, sql.ErrNoRows) {
		return sursa.JournalRow{}, nil
	}
	return row, explain(ctx, err)
}

func (s *journalStore) Swap(ctx context.Context, old int64, row sursa.JournalRow) (bool, error) {
	query, args := s.update, []any{row.Version, row.Open, row.Time.UnixNano(), row.Data, time.Now().UnixNano(), row.Account, row.Name, old}
	switch {
	case row.Version == 0:
		query, args = s.remove, args[5:]
	case old == 0:
		query, args = s.insert, args[:7]
	}
	changed, err := s.writes.Exec(ctx, query, args...)
	return changed == 1, explain(ctx, err)
}

func (s *journalStore) ListOpen(ctx context.Context, after sursa.JournalRow, limit int) (list []sursa.JournalRow, err error) {
	from := int64(math.MinInt64)
	if after.Version != 0 {
		from = after.Time.UnixNano()
	}
	rows, err := s.db.QueryContext(ctx, s.selectRows()+`WHERE is_open = TRUE AND at >= $2 AND (at, account, name) > ($2, $3, $4)
		ORDER BY at, account, name LIMIT $5`, time.Now().UnixNano(), from, after.Account, after.Name, limit)
	if err != nil {
		return nil, explain(ctx, err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		row, err := scanRow(rows)
		if err != nil {
			return nil, err
		}
		list = append(list, row)
	}
	return list, rows.Err()
}

func (s *journalStore) DeleteClosed(ctx context.Context, before time.Time, limit int) (int, error) {
	deleted, err := s.writes.Exec(ctx, s.prune, before.UnixNano(), limit)
	return int(deleted), explain(ctx, err)
}

// explain adds the likely reasons to a timeout, for which a driver gives none.
func explain(ctx context.Context, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the database may be locked by another transaction, out of connections or out of reach: %w", err)
	}
	return err
}
