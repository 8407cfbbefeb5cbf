package sursariver

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
)

var errLost = errors.New("sursariver: this run has lost its job, which River has rescued or ended")

// ifHeld runs a statement on the job's row, or returns errLost. River gives the job to another worker if this one
// stalls. The attempt's number would not tell the two apart, since a snooze reuses it. The condition goes between head and tail.
func (r *run[TTx]) ifHeld(ctx context.Context, db riverdriver.Executor, head, tail string, more ...any) error {
	if r.lost = r.lost || r.job.AttemptedAt == nil; r.lost {
		return errLost
	}
	isHeld := r.dialect(`id = $1 AND attempted_at = $2::text::timestamptz`, `id = ?1 AND julianday(attempted_at) = julianday(?2)`)
	args := append([]any{r.job.ID, r.job.AttemptedAt.UTC().Format(time.RFC3339Nano)}, more...)
	ctx, cancel := detach(ctx)
	defer cancel()
	err := db.QueryRow(ctx, head+" WHERE state = 'running' AND "+isHeld+tail, args...).Scan(new(int64))
	if r.lost = errors.Is(err, sql.ErrNoRows); r.lost { // which pgx's own error matches too
		return errLost
	}
	return err
}

func (r *run[TTx]) dialect(postgreSQL, sqlite string) string {
	if r.queue.Driver().DatabaseName() == riverdriver.DatabaseNameSQLite {
		return sqlite
	}
	return postgreSQL
}

// save stores the record if the run holds the job. A worker that is killed writes nothing afterwards, so this cannot be left to the job's end.
func (r *run[TTx]) save(ctx context.Context) error {
	return r.store(ctx, r.queue.Driver().GetExecutor(), r.record)
}

// store uses SQL of our own, since River's JobUpdate takes no condition, and a transaction around it delivers a third fewer jobs a second.
func (r *run[TTx]) store(ctx context.Context, db riverdriver.Executor, record record) error {
	output, _ := json.Marshal(record) // which cannot fail
	set := r.dialect(`jsonb_set(metadata, '{output}', $3::text::jsonb)`, `jsonb_set(metadata, '$.output', jsonb(?3))`)
	return r.ifHeld(ctx, db, "UPDATE "+jobTable(r.queue)+" SET metadata = "+set, " RETURNING id", string(output))
}

// confirm returns nil if the run still holds its job.
func (r *run[TTx]) confirm(ctx context.Context) error {
	return r.ifHeld(ctx, r.queue.Driver().GetExecutor(), "SELECT id FROM "+jobTable(r.queue), "")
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
