package sursariver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
)

// River does not promise that Driver stays as it is. It is used only to begin a transaction, to send a notice, and in claim.go.

// inTx runs f in a transaction, and commits that unless f fails.
func inTx[TTx any](ctx context.Context, queue *river.Client[TTx], f func(TTx) error) error {
	if !queue.Driver().PoolIsSet() {
		return errors.New("the River client has no database pool")
	}
	tx, err := queue.Driver().GetExecutor().Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(context.WithoutCancel(ctx)) }() // does nothing after a commit
	if err := f(queue.Driver().UnwrapTx(tx)); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

func jobTable[TTx any](queue *river.Client[TTx]) string {
	if schema := queue.Schema(); schema != "" {
		return `"` + strings.ReplaceAll(schema, `"`, `""`) + `".river_job`
	}
	return "river_job"
}

// notify has the workers of a queue fetch, as the insert of a job does. They would otherwise wait for their next poll.
func notify[TTx any](ctx context.Context, queue *river.Client[TTx], tx TTx, name string) error {
	if !queue.Driver().SupportsListenNotify() {
		return nil
	}
	notice := &riverdriver.NotifyManyParams{Topic: "river_insert", Payload: []string{fmt.Sprintf(`{"queue":%q}`, name)}, Schema: queue.Schema()}
	return queue.Driver().UnwrapExecutor(tx).NotifyMany(ctx, notice)
}

// locked runs f on a job's row, in a transaction that keeps River and other callers from changing it.
func locked[TTx any](ctx context.Context, queue *river.Client[TTx], id int64, f func(TTx, *rivertype.JobRow) error) error {
	return inTx(ctx, queue, func(tx TTx) error {
		// An update of nothing takes the lock. River would take an output from the context of a running job.
		job, err := queue.JobUpdateTx(withoutValues{ctx}, tx, id, nil)
		if err != nil {
			return err
		}
		return f(tx, job)
	})
}

type withoutValues struct{ context.Context }

func (withoutValues) Value(any) any { return nil }

// pause waits between two looks at a row.
func pause(ctx context.Context) {
	select {
	case <-time.After(20 * time.Millisecond):
	case <-ctx.Done():
	}
}

// detach returns a context for bookkeeping that must be done even during a shutdown.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}
