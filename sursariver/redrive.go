package sursariver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"github.com/google/uuid"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// Redrive queues a job that has ended again. It inserts a new job with 100
// runs, and returns it. Use it instead of River's JobRetry, which would only
// get the failure that the server has saved under the job's idempotency key.
//
// If the write is known not to have been applied, the new job gets a new key.
// That is computed from the old one, so two jobs that shared a key still do. A
// job whose body or path contains its key keeps it.
//
// If the write may have been applied, the job keeps the key and the time of the first send, so it cannot
// repeat the write, and it may end with [sursa.ErrKeyExpired]. If you call
// Redrive again, even concurrently, it returns the same new job. The original
// job is never sent again.
//
// The new job goes to the end of its sequence, so it can undo a newer write.
// Check [Status.Overtaken] first, on a row from [Failed]. That check cannot see
// a job that is queued after it.
//
// If the job was applied or has not ended, the error matches
// [sursa.ErrInvalidArgument].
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
	case r.outcome() == sursa.OutcomeNotApplied:
		args.Key = redriveKey(args)
	}

	inserted, err := c.InsertTx(ctx, tx, args, &river.InsertOpts{
		MaxAttempts: maxRuns, Queue: job.Queue, Priority: job.Priority, Tags: job.Tags,
		Metadata: inheritedMetadata(job, record{Version: versionSendable, FirstSent: r.FirstSent, KeyScope: r.KeyScope, Keyed: r.Keyed}),
	})
	if err != nil {
		return nil, err
	}
	r.Version, r.RedrivenAs, r.Ended = versionRedriven, inserted.Job.ID, true
	_, err = c.JobUpdateTx(ctx, tx, job.ID, &river.JobUpdateParams{Output: r})
	return inserted.Job, err
}

// inheritedMetadata is the user's own metadata, without River's notes on the old job, and with the given record.
func inheritedMetadata(job *rivertype.JobRow, r record) []byte {
	metadata := metadataOf(job)
	maps.DeleteFunc(metadata, func(key string, _ json.RawMessage) bool {
		return key == "snoozes" || key == "cancel_attempted_at" || key == "unique_key_conflict" || strings.HasPrefix(key, "river:")
	})
	return withRecord(metadata, r)
}

// redriveKey is the key under which a refused write is sent again. Users have these stored, so it must never change.
func redriveKey(args Args) string {
	if args.Key == "" { // which no job was sent under, and which unrelated jobs must not come to share
		return sursa.NewIdempotencyKey()
	}
	inJSON, _ := json.Marshal(args.Key) // a string always encodes
	for _, spelling := range []string{args.Key, string(inJSON[1 : len(inJSON)-1]), url.QueryEscape(args.Key), url.PathEscape(args.Key)} {
		if bytes.Contains(args.Body, []byte(spelling)) || strings.Contains(args.Path, spelling) {
			return args.Key // the server reads the one that is there
		}
	}
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("sursa:redrive:"+args.Key)).String()
}
