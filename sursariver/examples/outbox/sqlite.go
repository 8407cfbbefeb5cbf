package main

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"

	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // needs no cgo
)

func onSQLite(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "outbox")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	db, err := sql.Open("sqlite", filepath.Join(dir, "app.db"))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	db.SetMaxOpenConns(1) // SQLite has one writer, and River would meet SQLITE_BUSY
	if _, err := db.ExecContext(ctx, "CREATE TABLE articles (title text)"); err != nil {
		return err
	}

	return run(ctx, riversqlite.New(db), func(title string, also func(*sql.Tx) error) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if _, err := tx.ExecContext(ctx, "INSERT INTO articles VALUES (?)", title); err != nil {
			return err
		}
		if err := also(tx); err != nil {
			return err
		}
		return tx.Commit()
	})
}
