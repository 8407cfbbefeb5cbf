package sursariver

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

func jobTable[TTx any](queue *river.Client[TTx]) string {
	if schema := queue.Schema(); schema != "" {
		return `"` + strings.ReplaceAll(schema, `"`, `""`) + `".river_job`
	}
	return "river_job"
}

// findRow runs a statement that returns a job's ID, and reports whether it did.
func findRow[TTx any](ctx context.Context, queue *river.Client[TTx], statement string, args ...any) (found bool, err error) {
	err = queue.Driver().GetExecutor().QueryRow(ctx, statement, args...).Scan(new(int64))
	if errors.Is(err, sql.ErrNoRows) { // which pgx's own error matches too
		return false, nil
	}
	return err == nil, err
}

// pause waits between two looks at a row.
func pause(ctx context.Context) {
	select {
	case <-time.After(20 * time.Millisecond):
	case <-ctx.Done():
	}
}

const databaseTimeout = 10 * time.Second

// detach returns a context for bookkeeping that must be done even during a shutdown.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), databaseTimeout)
}

// locked runs f on a job's row, in a transaction that keeps River and other callers from changing it.
func locked[TTx any](ctx context.Context, queue *river.Client[TTx], id int64, f func(TTx, *rivertype.JobRow) error) error {
	driver := queue.Driver()
	if !driver.PoolIsSet() {
		return errors.New("the River client has no database pool")
	}
	transaction, err := driver.GetExecutor().Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = transaction.Rollback(context.WithoutCancel(ctx)) }() // does nothing after a commit
	tx := driver.UnwrapTx(transaction)
	// An update of nothing takes the lock. River would take an output from the context of a running job.
	job, err := queue.JobUpdateTx(withoutValues{ctx}, tx, id, nil)
	if err == nil {
		err = f(tx, job)
	}
	if err != nil {
		return err
	}
	return transaction.Commit(ctx)
}

type withoutValues struct{ context.Context }

func (withoutValues) Value(any) any { return nil }
