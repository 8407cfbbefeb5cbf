package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // needs no cgo
)

// open opens the named schema of the PostgreSQL at url, or the named SQLite file if url is empty.
func open(url, name string) (*sql.DB, riverdriver.Driver[*sql.Tx], error) {
	if url == "" {
		db, err := sql.Open("sqlite", name+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_txlock=immediate")
		if err != nil {
			return nil, nil, err
		}
		db.SetMaxOpenConns(1) // SQLite has one writer, and River would meet SQLITE_BUSY
		return db, riversqlite.New(db), nil
	}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, nil, err
	}
	config.RuntimeParams["search_path"] = name
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(10)
	db.SetMaxIdleConns(10)
	return db, riverdatabasesql.New(db), nil
}

// scratch makes an empty schema or a place for a file, so that the demo leaves nothing behind.
func scratch(ctx context.Context, url string) (name string, remove func(), err error) {
	if url == "" {
		dir, err := os.MkdirTemp("", "outbox")
		return filepath.Join(dir, "app.db"), func() { _ = os.RemoveAll(dir) }, err
	}
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", nil, err
	}
	name = "outbox_example_" + strings.ToLower(rand.Text())
	_, err = conn.Exec(ctx, "CREATE SCHEMA "+name)
	return name, func() {
		ctx := context.WithoutCancel(ctx)
		_, _ = conn.Exec(ctx, "DROP SCHEMA "+name+" CASCADE")
		_ = conn.Close(ctx)
	}, err
}
