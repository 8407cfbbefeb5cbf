package sursariver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
)

// Result says how a job ended.
type Result struct {
	Args Args
	// ObjectID is the top-level "id" of a successful reply, if that is a JSON string.
	// It is the only part of a reply that is stored, so it is set on a later run too.
	ObjectID string
	// Response is the reply to the job's last run. It is empty if an earlier
	// run made the write, and the server could not be asked for that reply again.
	Response sursa.Response
	// Err is nil on success. Otherwise [sursa.OutcomeOf] says whether any run of
	// the job made the write.
	Err error
}

// Worker sends the writes that were queued as [Args]. TTx is the transaction
// type of River's driver, which is pgx.Tx for PostgreSQL and *sql.Tx for
// SQLite. Register the worker with every River client on the database, because
// River's leader discards stuck jobs of kinds that it does not know.
//
// A job ends when it succeeds, when the API itself answers with a 4xx, when a
// 400 or a 422 has a JSON body, when its idempotency key has expired, or after
// its last run. It also ends if it may have been applied, has no key and is not
// [sursa.Protocol.Repeatable]. A job for one of Sursa's card routes has the
// outcome of the typed method.
//
// Otherwise it runs again after a retryable error. It also runs again after an error that
// an operator can fix: a 401, a redirect, a gateway's page, a bad certificate
// or [ErrAPIKeyChanged].
//
// A job is snoozed, which does not use up a run, while it waits for its turn in
// a sequence or for a Retry-After, and when the worker shuts down.
//
// If a run stalls until River has rescued its job, it stores nothing more, does
// not call OnResult and starts no further send.
type Worker[TTx any] struct {
	river.WorkerDefaults[Args]

	// Client sends the jobs that have no Account, unless ClientFor is set.
	Client *sursa.Client
	// ClientFor returns the client for a job, typically by its Account. It is called
	// on each run, and is used in place of Client. An error makes the job run again.
	ClientFor func(context.Context, Args) (*sursa.Client, error)
	// MaxResendAge ends a job in doubt with [sursa.ErrKeyExpired] that long after its first send, unless its write is
	// Repeatable. By default only the protocol's own limit applies, which at Sursa is 23 hours.
	MaxResendAge time.Duration
	// Lag is the longest that an abandoned request can take to run. After one, the next job of
	// its sequence waits that long, so that it is not undone. OnResult does not wait, but a job
	// that has succeeded is completed only then. The default is 2 minutes.
	Lag time.Duration
	// OnResult is called when a job ends. It must be safe to call twice,
	// because the job runs again if OnResult fails or the process dies, as long
	// as the job has runs left. A job with an idempotency key then gets the
	// server's saved reply. A write with no key is not sent again once it has
	// been applied.
	//
	// The context lasts 30 s, even during a shutdown. Do not call
	// river.RecordOutput, because the worker keeps its own record in the job's
	// output.
	OnResult func(context.Context, Result) error
}

const (
	maxRetryDelay   = 30 * time.Minute // River's own delays grow to weeks, far past a key's life
	maxSnooze       = 24 * time.Hour
	defaultRunLimit = time.Minute
	onResultTimeout = 30 * time.Second
)

func (w *Worker[TTx]) lag() time.Duration { return cmp.Or(w.Lag, 2*time.Minute) }

func (w *Worker[TTx]) clientFor(ctx context.Context, args Args) (*sursa.Client, error) {
	switch {
	case w.MaxResendAge < 0 || w.Lag < 0:
		return nil, errors.New("Worker.MaxResendAge or Worker.Lag is negative: make it positive, or zero for the default")
	case w.ClientFor == nil && args.Account != "":
		return nil, errors.New("the job has an Account, and this worker cannot choose a client for it: set Worker.ClientFor")
	}
	client, err := w.Client, error(nil)
	if w.ClientFor != nil {
		client, err = w.ClientFor(ctx, args)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("Worker.ClientFor: %w", err)
	case client.KeyScope() == "":
		return nil, errors.New("the worker's client is nil or zero: make it with sursa.NewClient")
	}
	return client, nil
}

// Work implements [river.Worker].
func (w *Worker[TTx]) Work(ctx context.Context, job *river.Job[Args]) error {
	queue, err := river.ClientFromContextSafely[TTx](ctx)
	switch {
	case w.Client == nil && w.ClientFor == nil:
		return errors.New("sursariver: Worker.Client is nil: set it to a client from sursa.NewClient, or set ClientFor")
	case err != nil:
		return fmt.Errorf("sursariver: the worker's TTx must be that of River's driver: %w", err)
	case queue.Stopped() == nil: // it was never started
		return errors.New("sursariver: the worker commits on its own, so it cannot run under rivertest.NewWorker: start a river.Client in your test")
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultRunLimit)
		defer cancel()
	}

	r := &run[TTx]{worker: w, queue: queue, job: job, sequence: sequence[TTx]{queue, job.Args.Account, job.Args.Sequence}}
	if err := r.work(ctx); !r.lost {
		return err
	}
	return r.standAside(ctx)
}

// NextRetry implements [river.Worker]. The waits are 1 s, 16 s, 81 s and so on, up to 30 minutes.
func (*Worker[TTx]) NextRetry(job *river.Job[Args]) time.Time {
	seconds := min(math.Pow(float64(job.Attempt), 4), maxRetryDelay.Seconds())
	return time.Now().Add(time.Duration(max(seconds, 1)) * time.Second)
}

// Timeout implements [river.Worker]. River's JobTimeout bounds a run, with the
// client's own retries. If that is switched off, a run lasts at most a minute.
// A write with no key that is not Repeatable is retried only in the first half of a run.
func (*Worker[TTx]) Timeout(job *river.Job[Args]) time.Duration {
	// River asks as a run starts, when any answer but zero would override JobTimeout.
	// Its rescuer asks much later, and never rescues a job that has no timeout.
	if job != nil && job.JobRow != nil && job.AttemptedAt != nil && time.Since(*job.AttemptedAt) > defaultRunLimit {
		return defaultRunLimit
	}
	return 0
}
