package database

import (
	"context"
	"database/sql"
	"sync"
)

// Batcher lets concurrent statements share one commit. SQLite has one writer at a time and
// syncs each commit, so that is several times as fast there. On PostgreSQL it is slower.
type Batcher struct {
	DB DB

	mu      sync.Mutex
	waiting []*run
	running bool
}

// run is one use of a statement.
type run struct {
	ctx   context.Context
	query *Statement
	args  []any

	done chan struct{} // closed once the fields below are set
	rows int64
	err  error
}

// Exec runs a statement, and returns how many rows it changed once that is committed.
// If ctx ends first, the statement is dropped, unless it has already run.
func (b *Batcher) Exec(ctx context.Context, query *Statement, args ...any) (int64, error) {
	if b.DB.IsPostgres {
		return rowsOf(b.DB.ExecContext(ctx, query.text, args...))
	}
	s := &run{ctx: ctx, query: query, args: args, done: make(chan struct{})}
	b.mu.Lock()
	if b.waiting = append(b.waiting, s); !b.running {
		b.running = true
		go b.commitAll(context.WithoutCancel(ctx)) // and not the caller, since SQLite's wait for a lock ignores a context
	}
	b.mu.Unlock()
	select {
	case <-s.done:
		return s.rows, s.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (b *Batcher) commitAll(ctx context.Context) {
	for batch := b.next(); batch != nil; batch = b.next() {
		err := b.DB.InTx(ctx, func(tx *sql.Tx) (err error) {
			for _, s := range batch {
				if s.err = s.ctx.Err(); s.err == nil {
					if s.rows, err = rowsOf(tx.StmtContext(ctx, s.query.prepared).ExecContext(ctx, s.args...)); err != nil {
						return err
					}
				}
			}
			return nil
		})
		for _, s := range batch {
			if err != nil {
				s.rows, s.err = 0, err
			}
			close(s.done)
		}
	}
}

func (b *Batcher) next() (batch []*run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	batch, b.waiting = b.waiting, nil
	b.running = batch != nil
	return batch
}

func rowsOf(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
