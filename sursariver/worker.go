package sursariver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// Result says how a job ended.
type Result struct {
	Args Args
	// Response is the reply to the job's last run. It is empty if an earlier
	// run made the write and it was not safe to ask the server for that reply
	// again.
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
// A job ends when it succeeds, when the API itself answers with a 4xx, when its
// idempotency key has expired, or after its last run.
//
// It runs again after a retryable error. It also runs again after an error that
// an operator can fix: a 401, a redirect, a gateway's page, a bad certificate
// or [ErrAPIKeyChanged].
//
// A job is snoozed, which does not use up a run, while it waits for its turn in
// a sequence or for a Retry-After, and when the worker shuts down.
type Worker[TTx any] struct {
	// Client sends the jobs that have no Account, unless ClientFor is set.
	Client *sursa.Client
	// ClientFor returns the client for a job, typically by its Account. It is called
	// on each run, and is used in place of Client. An error makes the job run again.
	ClientFor func(context.Context, Args) (*sursa.Client, error)
	// MaxResendAge limits how long a job with an idempotency key is retried,
	// counted from the first send that may have been applied. After that, the
	// job ends with [sursa.ErrKeyExpired]. Keep it below the time for which the
	// server remembers a key. The default is 23 hours.
	MaxResendAge time.Duration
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

func (w *Worker[TTx]) clientFor(ctx context.Context, args Args) (*sursa.Client, error) {
	switch {
	case w.MaxResendAge < 0:
		return nil, errors.New("Worker.MaxResendAge is negative: make it positive, or zero for the default")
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
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultRunLimit)
		defer cancel()
	}

	r := &run[TTx]{worker: w, queue: queue, job: job}
	if r.record, err = recordOf(job.JobRow); err != nil {
		return r.report(ctx, false, r.unsent(err)) // and leave that output as it is
	}
	if err := r.awaitTurn(ctx); err != nil {
		return err
	}
	return r.take(ctx)
}

func (r *run[TTx]) sequence() sequence[TTx] {
	return sequence[TTx]{r.queue, r.job.Args.Account, r.job.Args.Sequence}
}

// awaitTurn returns nil if the job may be sent now, and otherwise what River should do with it.
func (r *run[TTx]) awaitTurn(ctx context.Context) error {
	if r.record.RedrivenAs != 0 {
		return river.JobCancel(fmt.Errorf("sursariver: the job is not sent again, since it was redriven as job %d", r.record.RedrivenAs))
	}
	if r.job.Args.Sequence == "" {
		return nil
	}
	wait, err := r.sequence().wait(ctx, r.job.JobRow)
	var overtaken bool
	if err == nil && r.record.Ended && !r.record.Applied { // it is back through JobRetry, or after a crash at its very end
		overtaken, err = r.sequence().hasJobAfter(ctx, r.job.ID)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return river.JobSnooze(0)
	case err != nil: // a waiting job spends no runs, even if the database is in trouble
		r.record.Error, r.record.ErrorsBefore = "sursariver: the job's sequence cannot be read: "+err.Error(), len(r.job.Errors)
		_ = river.RecordOutput(ctx, r.record) // it fails only outside a worker
		return river.JobSnooze(time.Second)
	case overtaken:
		return river.JobCancel(errors.New("sursariver: the job is not sent again, since a later job of its sequence may have been sent: use Redrive"))
	case wait > 0:
		return river.JobSnooze(wait)
	}
	return nil
}

// take makes the run whose turn has come, and returns what River should do with the job.
func (r *run[TTx]) take(ctx context.Context) error {
	// Only an applied job stays ended, so that its sequence need not wait for it twice.
	r.record.Ended = r.record.Ended && r.record.Applied
	ended := r.isLast() // unless it is snoozed, and even if the user's code panics
	defer func() {
		if ended {
			r.release(ctx)
		}
	}()

	final, err := r.deliver(ctx)
	snooze, snoozes := snoozeFor(ctx, err)
	if snoozes = snoozes && !final; snoozes {
		r.record.Error, r.record.ErrorsBefore = err.Error(), len(r.job.Errors)
	}
	if r.save(ctx) != nil {
		_ = river.RecordOutput(ctx, &r.record) // River then tries to store it with the run's result
	}
	if snoozes {
		ended = errors.Is(context.Cause(ctx), river.ErrJobCancelledRemotely)
		return river.JobSnooze(snooze)
	}
	result := r.report(ctx, final, err)
	ended = ended || result == nil || errors.As(result, new(*river.JobCancelError))
	return result
}

func (r *run[TTx]) isLast() bool { return r.job.Attempt >= r.job.MaxAttempts }

func snoozeFor(ctx context.Context, err error) (time.Duration, bool) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return 0, true
	}
	if reply, ok := errors.AsType[*sursa.APIError](err); ok && reply.RetryAfter > 0 && sursa.IsRetryable(err) {
		return min(reply.RetryAfter, maxSnooze), true
	}
	return 0, false
}

// report calls OnResult if the job is ending, and returns the run's result for River.
func (r *run[TTx]) report(ctx context.Context, final bool, err error) error {
	if !final && !r.isLast() {
		return err
	}
	result := Result{Args: r.job.Args, Response: r.response, Err: err}
	if err != nil && r.record.Applied { // only the replay has failed
		result = Result{Args: r.job.Args}
	}
	if onResult := r.worker.OnResult; onResult != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), onResultTimeout)
		defer cancel()
		if err := onResult(ctx, result); err != nil {
			return errors.Join(fmt.Errorf("sursariver: OnResult: %w", err), result.Err)
		}
	}
	if result.Err != nil && final {
		return river.JobCancel(result.Err)
	}
	return result.Err
}

// release lets the job's sequence go on. River saves the job's end only after Work
// has returned, so the record says it first. If any of this fails, the next job's snooze ends by itself.
func (r *run[TTx]) release(ctx context.Context) {
	if r.job.Args.Sequence == "" {
		return
	}
	if r.record.Ended = true; r.save(ctx) == nil {
		ctx, cancel := detach(ctx)
		defer cancel()
		_ = r.sequence().wakeNext(ctx, r.job.ID)
	}
}

// NextRetry implements [river.Worker]. The waits are 1 s, 16 s, 81 s and so on, up to 30 minutes.
func (*Worker[TTx]) NextRetry(job *river.Job[Args]) time.Time {
	seconds := min(math.Pow(float64(job.Attempt), 4), maxRetryDelay.Seconds())
	return time.Now().Add(time.Duration(max(seconds, 1)) * time.Second)
}

// Timeout implements [river.Worker]. River's JobTimeout bounds a run, with the
// client's own retries. If that is switched off, a run lasts at most a minute.
func (*Worker[TTx]) Timeout(job *river.Job[Args]) time.Duration {
	// River asks as a run starts, when any answer but zero would override JobTimeout.
	// Its rescuer asks much later, and never rescues a job that has no timeout.
	if job != nil && job.JobRow != nil && job.AttemptedAt != nil && time.Since(*job.AttemptedAt) > defaultRunLimit {
		return defaultRunLimit
	}
	return 0
}

// Middleware implements [river.Worker]. There is none.
func (*Worker[TTx]) Middleware(*rivertype.JobRow) []rivertype.WorkerMiddleware { return nil }
