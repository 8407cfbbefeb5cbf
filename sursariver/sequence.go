package sursariver

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// A job that is not first in its sequence snoozes, and the job before it wakes it
// on ending. So each job runs about twice, however long its sequence is. The snooze
// ends by itself too, in case that job is ended by something other than a worker.

// backstop leaves River's scheduler time to act within five minutes.
const backstop = 5*time.Minute - 10*time.Second

// These conditions are valid on PostgreSQL and on SQLite, and can use the documented index.
const (
	inSequence = `args ->> 'sequence' = @sequence AND coalesce(args ->> 'account', '') = @account`
	unfinished = `finalized_at IS NULL AND metadata -> 'output' ->> 'ended' IS NULL`
	// This adds the jobs that have failed and have no mark, if River has not yet saved their end.
	unfinishedOrFailing = `finalized_at IS NULL AND (metadata -> 'output' ->> 'ended' IS NULL
		OR metadata -> 'output' ->> 'applied' IS NULL AND metadata -> 'output' ->> 'overtaken' IS NULL)`
)

// sequence is the jobs of one account that are sent in order.
type sequence[TTx any] struct {
	queue         *river.Client[TTx]
	account, name string
}

// query selects up to limit of the sequence's jobs that meet a condition on @job, lowest ID first.
func (s sequence[TTx]) query(condition string, id int64, limit int) *river.JobListParams {
	return river.NewJobListParams().Kinds(kind).First(limit).
		Where(inSequence+" AND "+condition, river.NamedArgs{"sequence": s.name, "account": s.account, "job": id})
}

func (s sequence[TTx]) list(ctx context.Context, condition string, id int64, limit int) ([]*rivertype.JobRow, error) {
	found, err := s.queue.JobList(ctx, s.query(condition, id, limit))
	if err != nil {
		return nil, err
	}
	return found.Jobs, nil
}

// enter returns how long a job should snooze. If that is zero, its turn has come, and the failed jobs before it are marked.
func (s sequence[TTx]) enter(ctx context.Context, job *rivertype.JobRow) (time.Duration, error) {
	for limit := 2; ; limit *= 2 {
		ahead, err := s.list(ctx, unfinishedOrFailing+" AND id < @job", job.ID, limit)
		if err != nil {
			return 0, err
		}
		switch i := slices.IndexFunc(ahead, func(job *rivertype.JobRow) bool { r, _ := recordOf(job); return !r.Ended }); {
		case i >= 0 && i == len(ahead)-1: // it is probably next, so it looks again sooner
			var metadata struct{ Snoozes int }
			_ = json.Unmarshal(job.Metadata, &metadata) // River counts them
			return min(10*time.Second<<min(max(metadata.Snoozes, 0), 5), backstop), nil
		case i >= 0:
			return backstop, nil
		case len(ahead) < limit:
			return 0, s.overtake(ctx, job.ID, ahead)
		}
	}
}

func (s sequence[TTx]) hasJobAfter(ctx context.Context, id int64) (bool, error) {
	later, err := s.list(ctx, "id > @job", id, 1)
	return len(later) > 0, err
}

// wakeNext makes the first unfinished job available, now that the given job has ended.
func (s sequence[TTx]) wakeNext(ctx context.Context, ended int64) error {
	for {
		first, err := s.list(ctx, unfinished+" AND id <> @job", ended, 1)
		if len(first) == 0 || !isWaiting(first[0]) {
			return err
		}
		if first[0].State != rivertype.JobStateRunning {
			if woken, err := s.wake(ctx, first[0].ID); woken || err != nil {
				return err
			}
		}
		// It may have just found that it must wait. River would ignore a wake-up until it has saved that snooze.
		pause(ctx)
	}
}

// wake ends a job's snooze. River's JobRetry would also revive a job that has just been cancelled.
func (s sequence[TTx]) wake(ctx context.Context, id int64) (woken bool, err error) {
	return findRow(ctx, s.queue, "UPDATE "+jobTable(s.queue)+` SET state = 'available', scheduled_at = attempted_at
		WHERE id = $1 AND finalized_at IS NULL AND state <> 'running' AND metadata -> 'output' ->> 'started' IS NULL RETURNING id`, id)
}

// isWaiting is false for a job that the user has scheduled for later, and for one that waits to be tried again.
func isWaiting(job *rivertype.JobRow) bool {
	r, err := recordOf(job)
	return job.AttemptedAt != nil && err == nil && !r.Started
}
