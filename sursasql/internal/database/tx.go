package database

import (
	"context"
	"database/sql"
)

// Tx is a transaction that runs the same few statements many times. On SQLite, where parsing one
// costs more than running it, each is parsed once. PostgreSQL is left to its driver, as for a [Statement].
type Tx struct {
	*sql.Tx
	prepared map[string]*sql.Stmt // nil on PostgreSQL; the end of the transaction closes them
}

// Reusing wraps a transaction that only one goroutine uses.
func (db DB) Reusing(tx *sql.Tx) Tx {
	if db.IsPostgres {
		return Tx{Tx: tx}
	}
	return Tx{tx, map[string]*sql.Stmt{}}
}

// statement returns nil if a query should run unprepared, which also reports any error in it.
func (tx Tx) statement(ctx context.Context, query string) *sql.Stmt {
	if tx.prepared != nil && tx.prepared[query] == nil {
		tx.prepared[query], _ = tx.PrepareContext(ctx, query)
	}
	return tx.prepared[query]
}

// ExecContext is that of [sql.Tx].
func (tx Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if s := tx.statement(ctx, query); s != nil {
		return s.ExecContext(ctx, args...)
	}
	return tx.Tx.ExecContext(ctx, query, args...)
}

// QueryContext is that of [sql.Tx]. Close the rows before running the same query again.
func (tx Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if s := tx.statement(ctx, query); s != nil {
		return s.QueryContext(ctx, args...)
	}
	return tx.Tx.QueryContext(ctx, query, args...)
}

// QueryRowContext is that of [sql.Tx].
func (tx Tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	if s := tx.statement(ctx, query); s != nil {
		return s.QueryRowContext(ctx, args...)
	}
	return tx.Tx.QueryRowContext(ctx, query, args...)
}
