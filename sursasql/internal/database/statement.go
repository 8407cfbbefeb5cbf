package database

import (
	"context"
	"database/sql"
	"runtime"
)

// Statement is SQL that is run often. On SQLite it is parsed once for each connection. On PostgreSQL
// that is left to the driver, which its user may have set up for a pooler that allows no prepared statements.
type Statement struct {
	db       DB
	text     string
	prepared *sql.Stmt // nil on PostgreSQL
}

// NewStatement returns a statement that needs no closing.
func (db DB) NewStatement(ctx context.Context, text string) (*Statement, error) {
	s := &Statement{db: db, text: text}
	if db.IsPostgres {
		return s, nil
	}
	var err error
	if s.prepared, err = db.PrepareContext(ctx, text); err != nil {
		return nil, err
	}
	// Close waits for any query that is running, which a cleanup must not.
	runtime.AddCleanup(s, func(prepared *sql.Stmt) { go func() { _ = prepared.Close() }() }, s.prepared)
	return s, nil
}

// QueryRow runs a statement that only reads.
func (s *Statement) QueryRow(ctx context.Context, args ...any) *sql.Row {
	if s.prepared == nil {
		return s.db.QueryRowContext(ctx, s.text, args...)
	}
	defer runtime.KeepAlive(s)
	return s.prepared.QueryRowContext(ctx, args...)
}
