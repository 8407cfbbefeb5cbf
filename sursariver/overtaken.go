package sursariver

import (
	"context"
	"errors"
	"slices"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// Before a job is sent, it marks the failed jobs ahead of it as overtaken. They are marked
// oldest first, so the search for them stops at the newest that has a mark.

// isFailed can use the second documented index.
const isFailed = `finalized_at IS NOT NULL AND state IN ('cancelled', 'discarded')`

var errBackInSequence = errors.New("an earlier job has just been retried")

// overtake marks the failed jobs before a job. It is given those whose end River has not yet saved.
func (s sequence[TTx]) overtake(ctx context.Context, id int64, ending []*rivertype.JobRow) error {
	ids, err := s.unmarkedBefore(ctx, id)
	for _, job := range ending {
		ids = append(ids, job.ID)
	}
	slices.Sort(ids)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = s.mark(ctx, ids[i])
	}
	return err
}

func (s sequence[TTx]) unmarkedBefore(ctx context.Context, id int64) (ids []int64, err error) {
	const limit = 2 // there is seldom more than one
	for {
		found, err := s.queue.JobList(ctx, s.query(isFailed+" AND id < @job", id, limit).OrderBy(river.JobListOrderByID, river.SortOrderDesc))
		if err != nil {
			return nil, err
		}
		for _, job := range found.Jobs {
			if r, _ := recordOf(job); r.Overtaken {
				return ids, nil
			}
			id = job.ID
			ids = append(ids, id)
		}
		if len(found.Jobs) < limit {
			return ids, nil
		}
	}
}

func (s sequence[TTx]) mark(ctx context.Context, id int64) error {
	err := locked(ctx, s.queue, id, func(tx TTx, job *rivertype.JobRow) error {
		r, err := recordOf(job)
		switch {
		case err != nil:
			return nil //nolint:nilerr // such a job is never sent, and its output is not ours to replace
		case job.FinalizedAt == nil && !r.Ended:
			return errBackInSequence
		}
		r.Overtaken, r.Ended = true, true
		_, err = s.queue.JobUpdateTx(ctx, tx, id, &river.JobUpdateParams{Output: r})
		return err
	})
	if errors.Is(err, rivertype.ErrNotFound) { // River's cleaner has taken it
		return nil
	}
	return err
}
