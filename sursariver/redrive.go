package sursariver

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// Redrive queues a job that has failed again. It inserts a new job with 100 runs, and returns it. If you
// call Redrive again, even concurrently, it returns the same new job. The original is never sent again.
//
// The new job keeps the idempotency key, and all that is known of the earlier sends, so it cannot repeat the
// write. If that may have been applied, it may end with [sursa.ErrKeyExpired]. If the server replays a
// refusal, such as that of a plan which you have since raised, it goes on under a key derived from the old one.
//
// The error matches [sursa.ErrInvalidArgument] if the job was applied or has not ended, if a River hook
// rewrites its stored args, or if its sequence has a later job, which it could undo.
func Redrive[TTx any](ctx context.Context, c *river.Client[TTx], id int64) (*rivertype.JobRow, error) {
	if ctx == nil || c == nil {
		return nil, invalid("Redrive needs a context and a River client")
	}
	var successor *rivertype.JobRow
	err := locked(ctx, c, id, func(tx TTx, job *rivertype.JobRow) (err error) {
		successor, err = redrive(ctx, c, tx, job)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("sursariver: job %d is not redriven: %w", id, err)
	}
	return successor, nil
}

func redrive[TTx any](ctx context.Context, c *river.Client[TTx], tx TTx, job *rivertype.JobRow) (*rivertype.JobRow, error) {
	var args Args
	r, recordErr := recordOf(job)
	switch {
	case job.Kind != kind || json.Unmarshal(job.EncodedArgs, &args) != nil:
		return nil, fmt.Errorf("%w: it is not an outbox job", sursa.ErrInvalidArgument)
	case r.RedrivenAs != 0:
		successor, err := c.JobGetTx(ctx, tx, r.RedrivenAs)
		if err != nil {
			return nil, fmt.Errorf("it was already redriven as job %d: %w", r.RedrivenAs, err)
		}
		return successor, nil
	case job.FinalizedAt == nil:
		return nil, fmt.Errorf("%w: it has not ended, so wait for it or cancel it", sursa.ErrInvalidArgument)
	case StatusOf(job).Outcome == sursa.OutcomeApplied:
		return nil, fmt.Errorf("%w: its write was applied", sursa.ErrInvalidArgument)
	case recordErr != nil:
		return nil, fmt.Errorf("%w: %w", sursa.ErrInvalidArgument, recordErr)
	}
	if r.Ended = true; args.Sequence != "" {
		if err := (sequence[TTx]{c, args.Account, args.Sequence}).checkNotOvertaken(ctx, tx, job.ID, r); err != nil {
			return nil, err
		}
	}

	r.abandon(job) // the new job waits that out too, since this one may be deleted
	inserted, err := c.InsertTx(ctx, tx, args, &river.InsertOpts{
		MaxAttempts: maxRuns, Queue: job.Queue, Priority: job.Priority, Tags: job.Tags,
		Metadata: withRecord(job, record{Version: version, sent: r.sent, AbandonedAt: r.AbandonedAt, Replaces: job.ID}, isRiversNote),
	})
	if err != nil {
		return nil, err
	}
	var stored Args
	if args.Method == "" || json.Unmarshal(inserted.Job.EncodedArgs, &stored) != nil || !reflect.DeepEqual(stored, args) {
		return nil, fmt.Errorf("%w: a hook rewrites its stored args, so they cannot be copied: call River's JobRetry instead", sursa.ErrInvalidArgument)
	}
	r.RedrivenAs = inserted.Job.ID
	_, err = c.JobUpdateTx(ctx, tx, job.ID, &river.JobUpdateParams{Output: r})
	return inserted.Job, err
}

// isRiversNote tells River's notes on a job from the user's own metadata, which a redriven job keeps.
func isRiversNote(key string) bool {
	return key == "snoozes" || key == "cancel_attempted_at" || key == "unique_key_conflict" || strings.HasPrefix(key, "river:")
}
