package sursariver

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
)

// A worker that stalls can have its job rescued and given to another. A run holds its job only
// while the row is running under the same attempted_at. The attempt's number would not do,
// since a snooze reuses it.

var errLost = errors.New("sursariver: this run has lost its job, which River has rescued or ended")

// justNow is how long a save shows that the run still holds its job.
const justNow = 20 * time.Millisecond

// save stores the record, or returns errLost. A worker that is killed writes nothing
// afterwards, so this cannot be left to the job's end. River's JobUpdate takes no condition.
func (r *run[TTx]) save(ctx context.Context) error {
	output, err := json.Marshal(r.record)
	if err != nil {
		return err
	}
	set := `jsonb_set(metadata, '{output}', $3::text::jsonb)`
	if r.onSQLite() {
		set = `jsonb_set(metadata, '$.output', jsonb(?3))`
	}
	err = r.ifHeld(ctx, "UPDATE "+jobTable(r.queue)+" SET metadata = "+set, " RETURNING id", string(output))
	if err == nil {
		r.savedAt = time.Now()
	}
	return err
}

// confirm returns nil if the run still holds its job. A save that has just been made serves once.
func (r *run[TTx]) confirm(ctx context.Context) error {
	saved := r.savedAt
	r.savedAt = time.Time{}
	if time.Since(saved) < justNow {
		return nil
	}
	return r.ifHeld(ctx, "SELECT id FROM "+jobTable(r.queue), "")
}

// ifHeld runs a statement on the job's row, if the run holds it. The condition goes between head and tail.
func (r *run[TTx]) ifHeld(ctx context.Context, head, tail string, more ...any) error {
	if r.lost || r.job.AttemptedAt == nil {
		return errLost
	}
	args := append([]any{r.job.ID, *r.job.AttemptedAt}, more...)
	held := `id = $1 AND state = 'running' AND attempted_at = $2`
	if r.onSQLite() { // where a time is text, with more than one spelling
		args[1] = r.job.AttemptedAt.UTC().Format(time.RFC3339Nano)
		held = `id = ?1 AND state = 'running' AND julianday(attempted_at) = julianday(?2)`
	}
	if !r.record.Overtaken { // a later job may have marked this one since it was fetched
		held += ` AND metadata -> 'output' ->> 'overtaken' IS NULL`
	}

	ctx, cancel := detach(ctx)
	defer cancel()
	found, err := findRow(ctx, r.queue, head+" WHERE "+held+tail, args...)
	if !found && err == nil {
		r.lost = true
		return errLost
	}
	return err
}

func (r *run[TTx]) onSQLite() bool {
	return r.queue.Driver().DatabaseName() == riverdriver.DatabaseNameSQLite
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
