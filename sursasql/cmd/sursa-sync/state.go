package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/sursa-go/sursa/sursasql/internal/database"
	"github.com/sursa-go/sursa/sursasql/sqlite"
)

// version1 is released, so it must never change: add a step to Migrate instead.
// An account of the mirror is named after the key scope that first used it.
const version1 = `
CREATE TABLE sursa_sync_keys (key_scope TEXT PRIMARY KEY, account TEXT NOT NULL);
CREATE TABLE sursa_sync_cards (
	account TEXT NOT NULL, external_id TEXT NOT NULL,
	folder TEXT NOT NULL, prefix TEXT NOT NULL, removing INTEGER NOT NULL,
	PRIMARY KEY (account, external_id)
) WITHOUT ROWID`

// state is the SQLite file, which holds the mirror's tables and the command's own.
type state struct {
	db   database.DB
	lock *flock.Flock
}

// owner says which folder and prefix last wrote a card, and whether that has queued its removal.
type owner struct {
	source
	removing bool
}

// openState waits until no other run has the file, since a mirror works on all that is in it.
func openState(ctx context.Context, path string, progress *progress) (_ *state, err error) {
	if path == "" {
		if path, err = defaultState(); err != nil {
			return nil, fmt.Errorf("there is no cache folder for the state, so give -state: %w", err)
		}
	}
	db, err := sqlite.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w: give another -state", err)
	}
	s := &state{db: database.DB{DB: db}, lock: flock.New(path + ".lock")}
	locked, err := s.lock.TryLock()
	if err == nil && !locked {
		progress.note(fmt.Sprintf("Waiting for another run that uses %s.", path))
		_, err = s.lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err == nil {
		err = s.db.Migrate(ctx, "folder sync", version1)
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("the state in %q cannot be used: %w", path, err)
	}
	return s, nil
}

func defaultState() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "sursa-sync")
	return filepath.Join(dir, "state.db"), os.MkdirAll(dir, 0o700)
}

// close has nothing to lose, since every change is committed.
func (s *state) close() { _, _ = s.db.Close(), s.lock.Close() }

// accountOf returns "" for a key scope that is new.
func (s *state) accountOf(ctx context.Context, keyScope string) (account string, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT account FROM sursa_sync_keys WHERE key_scope = $1`, keyScope).Scan(&account)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return account, err
}

func (s *state) setAccount(ctx context.Context, keyScope, account string) error {
	_, err := s.db.ExecContext(ctx, `INSERT INTO sursa_sync_keys VALUES ($1, $2)`, keyScope, account)
	return err
}

// accounts returns the one with the newest key first.
func (s *state) accounts(ctx context.Context) (accounts []string, err error) {
	rows, err := s.db.QueryContext(ctx, `SELECT account FROM sursa_sync_keys GROUP BY account ORDER BY max(rowid) DESC`)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // whose error is that of rows.Err
	for rows.Next() {
		var account string
		if err := rows.Scan(&account); err != nil {
			return nil, err
		}
		accounts = append(accounts, account)
	}
	return accounts, rows.Err()
}

// owners returns the owner of each of the account's cards, by external ID.
func (s *state) owners(ctx context.Context, account string) (map[string]owner, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT external_id, folder, prefix, removing FROM sursa_sync_cards WHERE account = $1`, account)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // whose error is that of rows.Err
	owners := map[string]owner{}
	for rows.Next() {
		var id string
		var o owner
		if err := rows.Scan(&id, &o.path, &o.prefix, &o.removing); err != nil {
			return nil, err
		}
		owners[id] = o
	}
	return owners, rows.Err()
}

func setOwner(ctx context.Context, tx *sql.Tx, account, id string, o owner) error {
	_, err := tx.ExecContext(ctx, `INSERT OR REPLACE INTO sursa_sync_cards VALUES ($1, $2, $3, $4, $5)`, account, id, o.path, o.prefix, o.removing)
	return err
}

func dropOwner(ctx context.Context, tx *sql.Tx, account, id string) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM sursa_sync_cards WHERE account = $1 AND external_id = $2`, account, id)
	return err
}
