package sursariver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
)

// ErrAPIKeyChanged means that a job may already have been applied under another
// API key or address. Its idempotency key would not protect it under this one,
// so it is not sent. The job runs again later, in case a worker with the old
// settings takes it. The error also matches [sursa.ErrKeyScopeChanged].
var ErrAPIKeyChanged = fmt.Errorf("%w", sursa.ErrKeyScopeChanged)

const defaultMaxResendAge = 23 * time.Hour

// run is one run of a job.
type run[TTx any] struct {
	worker *Worker[TTx]
	queue  *river.Client[TTx]
	job    *river.Job[Args]
	record record

	response  sursa.Response
	lastReply *sursa.APIError // of the last attempt, if that was an error
}

// save stores the record. A worker that is killed writes nothing afterwards, so it cannot be left to the job's end.
func (r *run[TTx]) save(ctx context.Context) error {
	ctx, cancel := detach(ctx)
	defer cancel()
	r.record.Started = true
	_, err := r.queue.JobUpdate(ctx, r.job.ID, &river.JobUpdateParams{Output: r.record})
	return err
}

// unsent is the error of a run that sent nothing. It has the outcome of the earlier runs.
func (r *run[TTx]) unsent(cause error) error {
	args := r.job.Args
	return &sursa.CallError{
		Operation: "Do", Method: args.Method, Path: pathOf(args), IdempotencyKey: args.Key, Outcome: r.record.outcome(), Err: cause,
		Receipt: sursa.Receipt{Key: args.Key, FirstSent: r.record.FirstSent, KeyScope: r.record.KeyScope},
	}
}

func pathOf(args Args) string {
	path, _, _ := strings.Cut(args.Path, "?")
	return path
}

// deliver sends the job, unless that could repeat its write. It reports whether another run could change nothing.
func (r *run[TTx]) deliver(ctx context.Context) (final bool, err error) {
	client, err := r.worker.clientFor(ctx, r.job.Args)
	if err != nil {
		return false, r.unsent(err)
	}
	p, method := client.Protocol(), r.job.Args.Method
	keyed := slices.Contains(p.KeyMethods, method) && (p.Keyed == nil || p.Keyed(method, pathOf(r.job.Args)))
	first, maxAge := r.record.KeyScope == "", cmp.Or(r.worker.MaxResendAge, defaultMaxResendAge)
	tooOld, otherScope := time.Since(r.record.FirstSent) >= maxAge, r.record.KeyScope != client.KeyScope()
	switch {
	case r.record.Applied && (!keyed || tooOld || otherScope):
		return true, nil // only a replay would be harmless
	case first:
		r.record.FirstSent, r.record.KeyScope = time.Now().UTC(), client.KeyScope()
		if err := r.save(ctx); err != nil {
			r.record.FirstSent, r.record.KeyScope = time.Time{}, ""
			return false, r.unsent(fmt.Errorf("the job is not sent, since the send could not be recorded: %w", err))
		}
	case keyed && tooOld:
		return true, r.unsent(sursa.ErrKeyExpired)
	case keyed && otherScope:
		return false, r.unsent(ErrAPIKeyChanged)
	}

	err = r.send(ctx, client, first, keyed, r.record.FirstSent.Add(maxAge))
	switch sursa.OutcomeOf(err) {
	case sursa.OutcomeApplied:
		r.record.Applied = true
	case sursa.OutcomeNotApplied:
		// The job is as good as new: its key does not age, and a wrong API key can be replaced.
		r.record.FirstSent, r.record.KeyScope = time.Time{}, ""
	case sursa.OutcomeUnknown:
		if !keyed && (method == http.MethodPost || method == http.MethodPatch) {
			return true, err
		}
	}
	return isFinal(err, r.lastReply, p.DecodeError != nil), err
}

var errTooOldToRetry = errors.New("the run has reached Worker.MaxResendAge")

func (r *run[TTx]) send(ctx context.Context, client *sursa.Client, first, keyed bool, expiry time.Time) error {
	args := r.job.Args
	resume := sursa.WithIdempotencyKey(args.Key)
	if !first {
		resume = sursa.WithReceipt(sursa.Receipt{Key: args.Key, FirstSent: r.record.FirstSent, KeyScope: r.record.KeyScope})
	}

	// The client's own waits and retries must stop at the expiry too. A first attempt is always safe.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(time.Hour, func() { cancel(errTooOldToRetry) })
	defer timer.Stop()
	if timer.Stop(); keyed && !first {
		timer.Reset(time.Until(expiry))
	}
	watch := sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) {
		if r.lastReply, _ = errors.AsType[*sursa.APIError](a.Err); keyed && a.WillRetry {
			timer.Reset(time.Until(expiry))
		}
	})

	if err := client.Do(ctx, args.Method, args.Path, args.body(), nil, resume, watch, sursa.WithResponseInto(&r.response)); err != nil {
		return err
	}
	return r.checkCard(client.Protocol())
}

// checkCard finds an error in place of a new card, as the typed method does. Do knows no route, so it cannot.
func (r *run[TTx]) checkCard(p sursa.Protocol) error {
	var card struct{ ID string }
	if _ = json.Unmarshal(r.response.Body, &card); r.job.Args.Path != createTextPath || card.ID != "" || p.DecodeError == nil {
		return nil
	}
	e := &sursa.APIError{StatusCode: r.response.StatusCode, Header: r.response.Header, Body: r.response.Body, RequestID: r.response.RequestID}
	if p.DecodeError(e); e.Code == "" {
		return nil
	}
	// Only the code is kept, since this body has not been redacted.
	r.lastReply = &sursa.APIError{StatusCode: e.StatusCode, Code: e.Code, RequestID: r.response.RequestID}
	return r.unsent(r.lastReply)
}

// isFinal reports whether another run could not change how a call has ended. The
// reply is that of its last attempt, and hasCodes is whether the API's errors have codes.
func isFinal(err error, reply *sursa.APIError, hasCodes bool) bool {
	switch {
	case err == nil, errors.Is(err, sursa.ErrKeyExpired), errors.Is(err, sursa.ErrInvalidArgument):
		return true
	case sursa.IsRetryable(err):
		return false
	case reply == nil: // a fault in the set-up, such as a bad certificate, is for an operator to fix
		return errors.Is(err, sursa.ErrUnexpectedResponse)
	case reply.Replayed:
		return true
	case reply.StatusCode/100 == 3, reply.StatusCode == http.StatusUnauthorized:
		return false
	default:
		return reply.StatusCode/100 != 4 || reply.Code != "" || !hasCodes // a 4xx with no code is a gateway's
	}
}
