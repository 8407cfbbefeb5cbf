package durable

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sursa-go/sursa/sursasql/sqlite"
)

// Database is PostgreSQL at a URL, or SQLite if that is empty.
type Database struct{ Name, URL string }

// Databases returns SQLite, and the PostgreSQL at DATABASE_URL.
func Databases() []Database {
	databases := []Database{{Name: "SQLite"}}
	if address := os.Getenv("DATABASE_URL"); address != "" {
		return append(databases, Database{Name: "PostgreSQL", URL: address})
	}
	log.Print("PostgreSQL is left out, since DATABASE_URL is not set")
	return databases
}

// connections is the size of each contender's pool on PostgreSQL.
const connections = 20

// Empty returns a new file or schema that syncs each commit, and a function that removes it.
func (d Database) Empty(ctx context.Context) (db *sql.DB, remove func() error, err error) {
	f := &Field{url: d.URL}
	if db, _, err = f.empty(ctx); err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return db, f.Close, nil
}

// empty returns a new file or schema, which Close removes.
func (f *Field) empty(ctx context.Context) (db *sql.DB, schema string, err error) {
	if f.url != "" {
		return f.emptySchema(ctx)
	}
	dir, err := os.MkdirTemp("", "sursa-bench")
	if err != nil {
		return nil, "", err
	}
	f.onClose(func() error { return os.RemoveAll(dir) })
	if db, err = sqlite.Open(filepath.Join(dir, "bench.db")); err == nil {
		f.onClose(db.Close)
	}
	return db, "", err
}

func (f *Field) emptySchema(ctx context.Context) (*sql.DB, string, error) {
	config, err := pgx.ParseConfig(f.url)
	if err != nil {
		return nil, "", err
	}
	schema := "bench_" + strings.ToLower(rand.Text())
	config.RuntimeParams["search_path"] = schema
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	f.onClose(db.Close)

	var syncs bool
	if err := db.QueryRowContext(ctx, `SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'`).Scan(&syncs); err != nil {
		return nil, "", err
	} else if !syncs {
		return nil, "", errors.New("the server does not sync each commit: run POSTGRES_FSYNC=on .ci/with-postgres")
	}
	if _, err := db.ExecContext(ctx, `CREATE SCHEMA `+schema); err != nil {
		return nil, "", err
	}
	f.onClose(func() error {
		_, err := db.ExecContext(ctx, `DROP SCHEMA `+schema+` CASCADE`)
		return err
	})
	return db, schema, nil
}
