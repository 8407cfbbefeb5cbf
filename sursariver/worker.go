package sursariver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// Result is how a job ended.
type Result struct {
	Args     Args
	Response sursa.Response // of the job's last run
	// Err is nil on success. Otherwise [sursa.OutcomeOf] says whether any run of
	// the job made the write.
	Err error
}

// Worker delivers [Args]. TTx is the transaction type of River's driver: pgx.Tx
// for PostgreSQL, *sql.Tx for SQLite. Register it with every River client on the
// database, since a leader discards the stuck jobs of kinds that it does not know.
//
// A job ends on success, a 4xx, an expired key, or its last run. It is snoozed,
// which spends no run, on Retry-After and on shutdown. It runs again after a
// retryable error, and after what an operator can mend: an unreplayed 401, a
// redirect, a bad certificate or [ErrAPIKeyChanged].
type Worker[TTx any] struct {
	Client *sursa.Client
	// OnResult hears how each job ended, and must be safe to repeat: each time it
	// fails or the process dies, a job with runs left runs again and gets the
	// server's saved answer. Its context lasts 30 s, even during a shutdown. The
	// job's output is the worker's, so it must not call river.RecordOutput.
	OnResult func(context.Context, Result) error
}

const (
	maxRetryDelay   = 30 * time.Minute // River's own delays grow to weeks, far past a key's life
	maxSnooze       = 24 * time.Hour
	onResultTimeout = 30 * time.Second
)

// Work implements [river.Worker].
func (w *Worker[TTx]) Work(ctx context.Context, job *river.Job[Args]) error {
	result := Result{Args: job.Args}
	result.Err = w.deliver(ctx, job, &result.Response)
	reply, replied := errors.AsType[*sursa.APIError](result.Err)
	final := isFinal(result.Err)
	switch {
	case final:
	case errors.Is(ctx.Err(), context.Canceled):
		return river.JobSnooze(0)
	case replied && reply.RetryAfter > 0 && sursa.IsRetryable(result.Err):
		return river.JobSnooze(min(reply.RetryAfter, maxSnooze))
	case job.Attempt < job.MaxAttempts:
		return result.Err
	}

	if w.OnResult != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), onResultTimeout)
		defer cancel()
		if err := w.OnResult(ctx, result); err != nil {
			return errors.Join(fmt.Errorf("sursariver: OnResult: %w", err), result.Err)
		}
	}
	if result.Err != nil && final {
		return river.JobCancel(result.Err)
	}
	return result.Err
}

// isFinal reports whether another run could not change how the job ends.
func isFinal(err error) bool {
	call, called := errors.AsType[*sursa.CallError](err)
	reply, replied := errors.AsType[*sursa.APIError](err)
	switch {
	case err == nil, errors.Is(err, sursa.ErrKeyExpired):
		return true
	case !called, call.Retryable, errors.As(err, new(*tls.CertificateVerificationError)):
		return false
	case replied && reply.StatusCode == http.StatusUnauthorized:
		return reply.Replayed
	default:
		return !replied || reply.StatusCode/100 != 3
	}
}

// NextRetry implements [river.Worker]: after 1 s, 16 s, 81 s and so on, up to 30 minutes.
func (*Worker[TTx]) NextRetry(job *river.Job[Args]) time.Time {
	seconds := min(math.Pow(float64(job.Attempt), 4), maxRetryDelay.Seconds())
	return time.Now().Add(time.Duration(max(seconds, 1)) * time.Second)
}

// Timeout implements [river.Worker]. It leaves River's JobTimeout in force, which
// is a minute by default and bounds the client's own retries within a run.
func (*Worker[TTx]) Timeout(*river.Job[Args]) time.Duration { return 0 }

// Middleware implements [river.Worker]. There is none.
func (*Worker[TTx]) Middleware(*rivertype.JobRow) []rivertype.WorkerMiddleware { return nil }
