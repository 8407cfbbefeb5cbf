package sursariver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
)

// run is one run of a job.
type run[TTx any] struct {
	worker   *Worker[TTx]
	queue    *river.Client[TTx]
	job      *river.Job[Args]
	record   record
	sequence sequence[TTx]

	response sursa.Response
	lost     bool // the job is no longer this run's
}

// work returns what River should do with the job, unless the run loses it.
func (r *run[TTx]) work(ctx context.Context) (err error) {
	switch r.record, err = recordOf(r.job.JobRow); {
	case err != nil:
		return r.report(ctx, false, r.unsent(r.worker.Client, err)) // and leave that output as it is
	case r.record.RedrivenAs != 0:
		return river.JobCancel(fmt.Errorf("sursariver: the job is not sent again, since it was redriven as job %d", r.record.RedrivenAs))
	case r.record.Reported:
		return r.complete(ctx)
	}
	if r.record.abandon(r.job.JobRow); r.sequence.name != "" && !r.record.Applied {
		if err := r.awaitTurn(ctx); err != nil {
			return err
		}
	}
	return r.take(ctx)
}

// awaitTurn returns nil if the job may be sent now, and otherwise what River should do with it.
func (r *run[TTx]) awaitTurn(ctx context.Context) error {
	var wait time.Duration
	err := r.rejoin(ctx)
	if err == nil {
		wait, err = r.sequence.enter(ctx, r.job.ID, r.worker.lag())
	}
	switch {
	case errors.Is(err, errOvertaken):
		r.record.Overtaken = true
		r.release(ctx)
		return river.JobCancel(fmt.Errorf("sursariver: the job is not sent again: %w", err))
	case errors.Is(err, errHidden) && r.confirm(ctx) == nil:
		return r.report(ctx, true, r.unsent(r.worker.Client, err))
	case err != nil && ctx.Err() != nil:
		return river.JobSnooze(0)
	case err != nil: // a waiting job spends no runs, even if the database is in trouble
		r.record.Error, r.record.ErrorsBefore = "sursariver: the job's sequence cannot be read: "+err.Error(), len(r.job.Errors)
		_ = r.save(ctx) // the note only helps an operator
		return river.JobSnooze(time.Second)
	case wait > 0:
		return river.JobSnooze(wait)
	}
	return nil
}

// rejoin puts a job that has failed before back in line, unless it is overtaken. That is a redriven job, or one that
// runs after JobRetry or a crash at its very end. Its row is locked while it looks, so a job that is queued meanwhile waits for it.
func (r *run[TTx]) rejoin(ctx context.Context) error {
	if !r.record.Ended && !r.record.Overtaken && r.record.Replaces == 0 {
		return nil
	}
	inLine := r.record
	inLine.Ended = false
	err := inTx(ctx, r.queue, func(tx TTx) error {
		return cmp.Or(r.store(ctx, r.queue.Driver().UnwrapExecutor(tx), inLine), r.sequence.checkNotOvertaken(ctx, tx, r.job.ID, r.record))
	})
	if err == nil {
		r.record = inLine
	}
	return err
}

// take makes the run whose turn has come, and returns what River should do with the job.
func (r *run[TTx]) take(ctx context.Context) error {
	r.record.Started = true
	failed := r.isLast() // unless it is snoozed, and even if the user's code panics
	defer func() {
		if failed {
			r.release(ctx)
		}
	}()

	final, err := r.deliver(ctx)
	snooze, snoozes := snoozeFor(ctx, err)
	if snoozes = snoozes && !final; snoozes {
		r.record.Error, r.record.ErrorsBefore = err.Error(), len(r.job.Errors)
		failed = errors.Is(context.Cause(ctx), river.ErrJobCancelledRemotely)
	}
	switch saveErr := r.save(ctx); {
	case r.lost:
		return errLost
	case saveErr != nil && r.record.Applied: // OnResult must not hear what a later run might not know
		failed = false
		_ = river.RecordOutput(ctx, &r.record) // River then tries to store it with the snooze
		return river.JobSnooze(time.Second)
	case saveErr != nil && !snoozes:
		return fmt.Errorf("sursariver: the result of the run could not be stored: %w", saveErr)
	case snoozes:
		return river.JobSnooze(snooze)
	}

	result := r.report(ctx, final, err)
	failed = result != nil && (failed || errors.As(result, new(*river.JobCancelError)))
	if r.sequence.name == "" && r.worker.OnResult != nil { // in a sequence, the next save finds this out
		_ = r.confirm(ctx) // OnResult may have stalled
	}
	if result == nil {
		return r.complete(ctx)
	}
	return result
}

// complete ends a job that has succeeded. No index finds a completed job, so it stays in its sequence while an abandoned send may be running.
func (r *run[TTx]) complete(ctx context.Context) error {
	if wait := r.record.lagLeft(r.worker.lag()); wait > 0 && r.sequence.name != "" {
		r.record.Reported = true
		_ = r.save(ctx) // at worst, OnResult is called again
		return river.JobSnooze(wait)
	}
	r.release(ctx)
	return nil
}

func (r *run[TTx]) isLast() bool { return r.job.Attempt >= r.job.MaxAttempts }

func snoozeFor(ctx context.Context, err error) (time.Duration, bool) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return 0, true
	}
	if reply, ok := errors.AsType[*sursa.APIError](err); ok && reply.RetryAfter > 0 && sursa.IsRetryable(err) {
		return min(reply.RetryAfter, maxSnooze), true
	}
	return 0, false
}

// report calls OnResult if the job is ending, and returns the run's result for River.
func (r *run[TTx]) report(ctx context.Context, final bool, err error) error {
	if !final && !r.isLast() {
		return err
	}
	if r.record.Applied { // whatever has failed since
		err = nil
	}
	result := Result{Args: r.job.Args, ObjectID: r.record.ObjectID, Response: r.response, Err: err}
	if onResult := r.worker.OnResult; onResult != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), onResultTimeout)
		defer cancel()
		if err := onResult(ctx, result); err != nil {
			return errors.Join(fmt.Errorf("sursariver: OnResult: %w", err), result.Err)
		}
	}
	if result.Err != nil && final {
		return river.JobCancel(result.Err)
	}
	return result.Err
}

// release lets the job's sequence go on. River saves the job's end only after Work
// has returned, so the record says it first. If any of this fails, the next job's snooze ends by itself.
func (r *run[TTx]) release(ctx context.Context) {
	if r.sequence.name == "" {
		return
	}
	r.record.Ended = true
	if r.save(ctx) == nil {
		ctx, cancel := detach(ctx)
		defer cancel()
		_ = r.sequence.wakeNext(ctx, r.job.ID)
	}
}
