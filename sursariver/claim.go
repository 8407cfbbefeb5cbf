package sursariver

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

var errLost = errors.New("sursariver: this run has lost its job, which River has rescued or ended")

// check returns errLost unless the run holds the job, which River gives to another worker if this one
// stalls. The attempt's number would not tell the two apart, since a snooze reuses it.
func (r *run[TTx]) check(job *rivertype.JobRow, err error) error {
	if err != nil && !errors.Is(err, rivertype.ErrNotFound) {
		return err
	}
	if r.lost = r.lost || err != nil || job.State != rivertype.JobStateRunning ||
		job.AttemptedAt == nil || r.job.AttemptedAt == nil || !job.AttemptedAt.Equal(*r.job.AttemptedAt); r.lost {
		return errLost
	}
	return nil
}

// save stores the record if the run holds the job. A worker that is killed writes nothing afterwards, so this cannot be left to the job's end.
func (r *run[TTx]) save(ctx context.Context) error {
	ctx, cancel := detach(ctx)
	defer cancel()
	return inTx(ctx, r.queue, func(tx TTx) error { return r.store(ctx, tx, r.record) })
}

func (r *run[TTx]) store(ctx context.Context, tx TTx, record record) error {
	return r.check(r.queue.JobUpdateTx(ctx, tx, r.job.ID, &river.JobUpdateParams{Output: record}))
}

// confirm returns nil if the run still holds its job.
func (r *run[TTx]) confirm(ctx context.Context) error {
	ctx, cancel := detach(ctx)
	defer cancel()
	return r.check(r.queue.JobGet(ctx, r.job.ID))
}

// standAside is the result of a run that has lost its job. River applies any result to the job if
// another worker is running it, so this one waits a little for that run to end. Failing that it
// snoozes, which costs the job nothing but a restart of that run.
func (r *run[TTx]) standAside(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	for ctx.Err() == nil {
		job, err := r.queue.JobGet(ctx, r.job.ID)
		if errors.Is(err, rivertype.ErrNotFound) || err == nil && job.State != rivertype.JobStateRunning {
			return errLost
		}
		pause(ctx)
	}
	return river.JobSnooze(0)
}
