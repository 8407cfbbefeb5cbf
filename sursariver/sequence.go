package sursariver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// A job that is not first in its sequence snoozes, and the job before it wakes it on ending. In case
// that wake-up is lost, the jobs at the front and the last one look again soon, and wake whichever is first.
const (
	front     = 10               // jobs; if all looked soon, a long sequence would cost runs by the square of its length
	lookSoon  = 20 * time.Second // River's scheduler adds up to 5 s
	lookLater = 5 * time.Minute
)

// These conditions are valid on PostgreSQL and on SQLite, and can use the documented indexes.
const (
	inSequence = `args ->> 'sequence' = @sequence AND coalesce(args ->> 'account', '') = @account`
	isLive     = `finalized_at IS NULL`
	isInLine   = isLive + ` AND metadata -> 'output' ->> 'ended' IS NULL`
	isFailed   = `finalized_at IS NOT NULL AND state IN ('cancelled', 'discarded')`
	// A job that has ended still matters to the next if that must mark it, or wait out its send.
	stillMatters = `(coalesce(metadata -> 'output' ->> 'applied', metadata -> 'output' ->> 'overtaken') IS NULL
		OR metadata -> 'output' ->> 'abandoned_at' IS NOT NULL)`
)

var errOvertaken = fmt.Errorf("%w: it is overtaken, and could undo a later job of its sequence: queue the newest content as a new job", sursa.ErrInvalidArgument)

var errHidden = errors.New(`the job is not sent, since its order cannot be kept: a hook has rewritten its stored args, so leave "account" and "sequence" as they are there, or clear Args.Sequence`)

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

func jobsOf(found *river.JobListResult, err error) ([]*rivertype.JobRow, error) {
	if err != nil {
		return nil, err
	}
	return found.Jobs, nil
}

func (s sequence[TTx]) list(ctx context.Context, condition string, id int64, limit int) ([]*rivertype.JobRow, error) {
	return jobsOf(s.queue.JobList(ctx, s.query(condition, id, limit)))
}

// checkNotOvertaken returns errOvertaken if a job was queued after one that has ended, or between a redriven
// job and the one that took its place. Redrive cannot see the latter while its transaction is still open.
func (s sequence[TTx]) checkNotOvertaken(ctx context.Context, tx TTx, id int64, r record) error {
	later := fmt.Sprintf("id > %d AND id <> @job", cmp.Or(r.Replaces, id))
	if !r.Ended {
		later += " AND id < @job"
	}
	found, err := jobsOf(s.queue.JobListTx(ctx, tx, s.query(later, id, 1)))
	if r.Overtaken || len(found) > 0 {
		return errOvertaken
	}
	return err
}

// enter returns how long a job should snooze, or zero if its turn has come.
func (s sequence[TTx]) enter(ctx context.Context, id int64, lag time.Duration) (time.Duration, error) {
	line, err := s.list(ctx, isInLine+" AND id <= @job", id, front)
	switch {
	case len(line) == 0:
		return 0, cmp.Or(err, errHidden)
	case line[0].ID == id:
		return s.overtake(ctx, id, lag)
	case line[len(line)-1].ID != id: // it is not at the front, so it looks soon only if it is last
		later, err := s.list(ctx, isLive+" AND id > @job AND (state = 'available' OR attempted_at IS NOT NULL)", id, 1)
		if len(later) > 0 || err != nil {
			return lookLater, err
		}
	}
	_, err = s.wake(ctx, line[0])
	return lookSoon, err
}

// overtake returns how long a send of the failed jobs before a job may still be running. If none can be, it marks them.
func (s sequence[TTx]) overtake(ctx context.Context, id int64, lag time.Duration) (wait time.Duration, err error) {
	before, err := s.endedBefore(ctx, id)
	var unmarked []int64
	for _, job := range before {
		r, err := recordOf(job)
		r.abandon(job)
		if wait = max(wait, r.lagLeft(lag)); err == nil && !r.Overtaken {
			unmarked = append(unmarked, job.ID)
		}
	}
	slices.Sort(unmarked)
	for i := 0; i < len(unmarked) && wait == 0 && err == nil; i++ {
		err = s.mark(ctx, unmarked[i])
	}
	return wait, err
}

// endedBefore returns the earlier jobs that have failed, or whose end River has not yet saved. Marks go oldest first, so the
// search stops at the first that it meets. Each query asks for both kinds, since River and JobRetry turn one into the other.
func (s sequence[TTx]) endedBefore(ctx context.Context, id int64) (jobs []*rivertype.JobRow, err error) {
	const riversLimit = 10_000
	earlier := fmt.Sprintf("SELECT id FROM %s WHERE kind = '%s' AND %s AND id < @job", jobTable(s.queue), kind, inSequence)
	condition := fmt.Sprintf("id IN (%[1]s AND %s AND %s UNION ALL SELECT id FROM (%[1]s AND %[4]s ORDER BY id DESC LIMIT 1) AS latest)", earlier, isLive, stillMatters, isFailed)
	for {
		found, err := s.list(ctx, condition, id, riversLimit)
		jobs = append(jobs, found...)
		i := slices.IndexFunc(found, func(job *rivertype.JobRow) bool { return job.FinalizedAt != nil })
		if i < 0 {
			return jobs, err
		} else if r, _ := recordOf(found[i]); r.Overtaken {
			return jobs, nil
		}
		id = found[i].ID
	}
}

func (s sequence[TTx]) mark(ctx context.Context, id int64) error {
	return locked(ctx, s.queue, id, func(tx TTx, job *rivertype.JobRow) error {
		r, err := recordOf(job)
		if err != nil || job.State == rivertype.JobStateRunning && !r.Ended {
			return errors.Join(err, errors.New("an earlier job has just been retried"))
		}
		r.Overtaken, r.Ended = true, true
		_, err = s.queue.JobUpdateTx(ctx, tx, id, &river.JobUpdateParams{Output: r})
		return err
	})
}

// wakeNext makes the first unfinished job available, now that the given job has ended.
func (s sequence[TTx]) wakeNext(ctx context.Context, ended int64) error {
	for {
		first, err := s.list(ctx, isInLine+" AND id <> @job", ended, 1)
		if len(first) == 0 {
			return err
		}
		if isTooSoon, err := s.wake(ctx, first[0]); !isTooSoon || err != nil {
			return err
		}
		pause(ctx)
	}
}

// wake ends the snooze of a job that waits for its turn. It leaves one that the user has scheduled, or that waits to be tried again.
// It is too soon if the job is running: that may have just found that it must wait, and River would ignore a wake-up until it has saved the snooze.
func (s sequence[TTx]) wake(ctx context.Context, job *rivertype.JobRow) (isTooSoon bool, err error) {
	isWaiting := func(job *rivertype.JobRow) bool {
		r, err := recordOf(job)
		waits := job.AttemptedAt != nil && job.FinalizedAt == nil && err == nil && !r.Started
		isTooSoon = waits && job.State == rivertype.JobStateRunning
		return waits && !isTooSoon
	}
	if !isWaiting(job) {
		return isTooSoon, nil
	}
	err = locked(ctx, s.queue, job.ID, func(tx TTx, job *rivertype.JobRow) error {
		if !isWaiting(job) { // JobRetry would revive a job that has just been cancelled
			return nil
		}
		if _, err := s.queue.JobRetryTx(ctx, tx, job.ID); err != nil {
			return err
		}
		return notify(ctx, s.queue, tx, job.Queue)
	})
	return isTooSoon, err
}
