package sursariver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
)

// ErrAPIKeyChanged is a job that may have been sent under another API key or to
// another address. Its idempotency key means nothing here, so it is not sent. It
// runs again, in case a worker with the old settings takes it.
var ErrAPIKeyChanged = errors.New("sursariver: the job may have been sent under another API key or address: " +
	"restore those, or check whether the write happened")

// sendRecord is a job's output in River. It is empty while no send can have been
// applied. Each field is always written, since SQLite merges an output into the last.
type sendRecord struct {
	Version   int       `json:"version"`
	FirstSent time.Time `json:"first_sent"`
	KeyScope  string    `json:"key_scope"`
}

const recordVersion = 1

// deliver makes one run's call, unless that would be blind.
func (w *Worker[TTx]) deliver(ctx context.Context, job *river.Job[Args], resp *sursa.Response) error {
	if w.Client == nil {
		return errors.New("sursariver: Worker.Client is nil: set it to a client from sursa.NewClient")
	}
	var record sendRecord
	if output := job.Output(); output != nil && (json.Unmarshal(output, &record) != nil || record.Version != recordVersion) {
		return errors.New("sursariver: the job's output is not this release's record of its sends: was river.RecordOutput called?")
	}

	switch record.KeyScope {
	case "":
		return w.sendFirst(ctx, job, resp)
	case w.Client.KeyScope():
		return w.send(ctx, job.Args, resp, sursa.WithResend(record.FirstSent))
	default:
		return ErrAPIKeyChanged
	}
}

func (w *Worker[TTx]) sendFirst(ctx context.Context, job *river.Job[Args], resp *sursa.Response) error {
	queue, err := river.ClientFromContextSafely[TTx](ctx)
	if err != nil {
		return fmt.Errorf("sursariver: the worker's TTx must be that of River's driver: %w", err)
	}
	store := func(firstSent time.Time, keyScope string) error {
		_, err := queue.JobUpdate(ctx, job.ID, &river.JobUpdateParams{Output: sendRecord{recordVersion, firstSent, keyScope}})
		return err
	}

	// Before the send, since a worker that is killed writes nothing afterwards.
	if err := store(time.Now().UTC(), w.Client.KeyScope()); err != nil {
		return fmt.Errorf("sursariver: not sent, since the send could not be recorded: %w", err)
	}
	err = w.send(ctx, job.Args, resp)
	if sursa.OutcomeOf(err) == sursa.OutcomeNotApplied {
		// The job is as good as new: its key does not age, and a wrong API key can
		// be replaced. If this fails, the record only makes the next run more careful.
		_ = store(time.Time{}, "")
	}
	return err
}

func (w *Worker[TTx]) send(ctx context.Context, args Args, resp *sursa.Response, opts ...sursa.CallOption) error {
	var body sursa.RawBody
	if len(args.Body) > 0 {
		body = sursa.RawBody{ContentType: jsonType, Data: args.Body}
	}
	err := w.Client.Do(ctx, args.Method, args.Path, body, nil, append(opts, sursa.WithIdempotencyKey(args.Key), sursa.WithResponseInto(resp))...)
	if err == nil && resp.StatusCode/100 == 2 && len(resp.Body) > 0 && !json.Valid(resp.Body) {
		// A proxy's page must not complete a job that the API never saw.
		return fmt.Errorf("sursariver: %w: the body of the %d is not JSON", sursa.ErrUnexpectedResponse, resp.StatusCode)
	}
	return err
}
