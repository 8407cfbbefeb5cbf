// Package database has what the tables of package sursasql share: the dialect, and their versions.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// DB is a database whose dialect is known. Statements number their parameters as $1, $2 and so on, which both take.
type DB struct {
	*sql.DB
	IsPostgres bool
}

// Open finds the dialect by a query, since a driver may be wrapped.
func Open(ctx context.Context, db *sql.DB) (DB, error) {
	if ctx == nil || db == nil {
		return DB{}, errors.New("the context or the database is nil")
	}
	var version string
	postgresErr := db.QueryRowContext(ctx, `SELECT current_setting('server_version')`).Scan(&version)
	if postgresErr == nil {
		return DB{db, true}, nil
	}
	if err := db.QueryRowContext(ctx, `SELECT sqlite_version()`).Scan(&version); err != nil {
		return DB{}, fmt.Errorf("the database cannot be reached, or is neither PostgreSQL nor SQLite (as PostgreSQL: %w; as SQLite: %w)", postgresErr, err)
	}
	return DB{db, false}, nil
}

// Pick returns the text for the database's dialect.
func (db DB) Pick(postgres, sqlite string) string {
	if db.IsPostgres {
		return postgres
	}
	return sqlite
}

// Now is the database's clock, in nanoseconds since 1970, as an expression that takes this process's as a parameter.
// SQLite runs in this process, and so has the same clock. On PostgreSQL a test can have the parameter
// used, with a clock_timestamp() that returns NULL in a schema that search_path puts before pg_catalog.
func (db DB) Now(parameter string) string {
	return db.Pick(`COALESCE((date_part('epoch', clock_timestamp()) * 1e9)::BIGINT, `+parameter+`)`, parameter)
}

// InTx runs f in a transaction, and commits that unless f fails.
func (db DB) InTx(ctx context.Context, f func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // which does nothing after a commit
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Migrate brings the tables of a component to its latest version. Each step is the
// statements that lead to one version, separated by semicolons. A released step must never change.
func (db DB) Migrate(ctx context.Context, component string, steps ...string) error {
	const readVersion = `SELECT version FROM sursa_versions WHERE component = $1`
	var version int
	// A program that may not create tables can still use those that are there.
	if db.QueryRowContext(ctx, readVersion, component).Scan(&version) == nil && version == len(steps) {
		return nil
	}
	return db.InTx(ctx, func(tx *sql.Tx) error {
		// On PostgreSQL, concurrent runs of CREATE TABLE IF NOT EXISTS fail. The number is "sursa" in ASCII.
		// Whoever waited for the lock must see what its holder committed, whatever the default isolation is.
		lock := db.Pick(`SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(495891673953);`, ``)
		if err := execAll(ctx, tx, lock+`CREATE TABLE IF NOT EXISTS sursa_versions (component TEXT PRIMARY KEY, version INTEGER NOT NULL)`); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO sursa_versions VALUES ($1, 0) ON CONFLICT DO NOTHING`, component); err != nil {
			return err
		}
		if err := tx.QueryRowContext(ctx, readVersion, component).Scan(&version); err != nil {
			return err
		}
		if version < 0 || version > len(steps) {
			return fmt.Errorf("the %s's tables have version %d, and this release knows only up to %d: upgrade this program", component, version, len(steps))
		}
		if err := execAll(ctx, tx, strings.Join(steps[version:], ";")); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE sursa_versions SET version = $1 WHERE component = $2`, len(steps), component)
		return err
	})
}

func execAll(ctx context.Context, tx *sql.Tx, statements string) error {
	for statement := range strings.SplitSeq(statements, ";") {
		if strings.TrimSpace(statement) == "" {
			continue
		}
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
