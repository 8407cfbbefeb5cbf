package sursariver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/queued"
)

// ErrAPIKeyChanged means that a job may already have been applied under another
// API key or address. Its idempotency key would not protect it under this one,
// so it is not sent. The job runs again later, in case a worker with the old
// settings takes it. The error also matches [sursa.ErrKeyScopeChanged].
var ErrAPIKeyChanged = fmt.Errorf("%w", sursa.ErrKeyScopeChanged)

const defaultMaxResendAge = 23 * time.Hour

// deliver sends the job, unless that could repeat its write. It reports whether another run could change nothing.
func (r *run[TTx]) deliver(ctx context.Context) (final bool, err error) {
	client, err := r.worker.clientFor(ctx, r.job.Args)
	if err != nil {
		return false, r.unsent(r.worker.Client, err)
	}
	if r.record.wasSent() && r.record.Keyed == nil { // older records do not say
		p, args := client.Protocol(), r.job.Args
		r.record.Keyed = new(slices.Contains(p.KeyMethods, args.Method) && (p.Keyed == nil || p.Keyed(args.Method, args.route())))
	}
	tooOld := r.record.hasKey() && r.timeToResend() <= 0
	switch {
	case r.record.Applied && (!r.record.hasKey() || tooOld):
		return true, nil // only a replay would be harmless
	case tooOld:
		return true, r.unsent(client, sursa.ErrKeyExpired)
	}

	ending, err := r.send(ctx, client)
	switch outcome := sursa.OutcomeOf(err); {
	case outcome == sursa.OutcomeApplied:
		r.record.Applied, r.record.ObjectID = true, cmp.Or(objectID(r.response), r.record.ObjectID)
		return true, nil
	case errors.Is(err, sursa.ErrKeyScopeChanged):
		return r.record.Applied, r.unsent(client, ErrAPIKeyChanged)
	case outcome == sursa.OutcomeNotApplied:
		// The job is as good as new: its key does not age, and a wrong API key can be replaced.
		r.record.FirstSent, r.record.KeyScope, r.record.Keyed = time.Time{}, "", nil
	}
	return isFinal(err, ending, r.response.Body), err
}

func (r *run[TTx]) timeToResend() time.Duration {
	return cmp.Or(r.worker.MaxResendAge, defaultMaxResendAge) - time.Since(r.record.FirstSent)
}

var errTooOldToRetry = errors.New("the run has reached Worker.MaxResendAge")

func (r *run[TTx]) send(ctx context.Context, client *sursa.Client) (queued.Ending, error) {
	// The client's own waits and retries must stop at MaxResendAge too. A first attempt is always safe.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(time.Hour, func() { cancel(errTooOldToRetry) })
	timer.Stop()
	defer timer.Stop()
	limitResends := func() {
		if r.record.hasKey() {
			timer.Reset(r.timeToResend())
		}
	}
	limitResends()

	var lastFailure error
	ending, err := queued.Send(ctx, client, r.job.Args.write(), r.confirm,
		sursa.WithReceipt(r.record.receipt(r.job.Args.Key)),
		sursa.WithReceiptHook(r.saveReceipt),
		sursa.WithResponseInto(&r.response),
		sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) {
			if lastFailure = a.Err; a.WillRetry {
				limitResends()
			}
		}))
	if e, ok := errors.AsType[*sursa.CallError](err); ok && errors.Is(err, errOtherKey) {
		// After an attempt the other key is a successor, and the job ends with the refusal that was replayed.
		e.Err, e.Receipt.Key = cmp.Or(lastFailure, errOtherKey), r.job.Args.Key
	}
	return ending, err
}

var errOtherKey = fmt.Errorf("%w: Args.Key must not be empty, and must be the idempotency key that the request carries, if it has one", sursa.ErrInvalidArgument)

// saveReceipt lets a job be sent under its own key only, so the record need not hold one. Getting past a
// replayed refusal is left to Redrive: if a run took a successor too, two jobs that share a key could both write.
func (r *run[TTx]) saveReceipt(ctx context.Context, receipt sursa.Receipt) error {
	if receipt.Key != "" && receipt.Key != r.job.Args.Key {
		return errOtherKey
	}
	r.record.FirstSent, r.record.KeyScope, r.record.Keyed = receipt.FirstSent, receipt.KeyScope, new(receipt.Key != "")
	return r.save(ctx)
}

// unsent is the error of a run that sent nothing. It has the outcome of the earlier runs.
func (r *run[TTx]) unsent(client *sursa.Client, cause error) error {
	args := r.job.Args
	return &sursa.CallError{
		Operation: queued.Operation(client, args.write()), Method: args.Method, Path: args.route(),
		IdempotencyKey: args.Key, Receipt: r.record.receipt(args.Key), Outcome: r.record.outcome(), Err: cause,
	}
}

// objectID returns the top-level "id" of a successful reply, if it is a string that a database can hold.
func objectID(resp sursa.Response) (id string) {
	var fields map[string]json.RawMessage // a struct would match "ID" too
	if resp.StatusCode/100 != 2 || json.Unmarshal(resp.Body, &fields) != nil || json.Unmarshal(fields["id"], &id) != nil || !isStorable(id) {
		return ""
	}
	return id
}

// isFinal reports whether another run could not change how a call has failed. The body is that of its last reply.
func isFinal(err error, end queued.Ending, body []byte) bool {
	switch {
	case !end.SafeToResend, errors.Is(err, sursa.ErrKeyExpired), errors.Is(err, sursa.ErrInvalidArgument):
		return true
	case sursa.IsRetryable(err):
		return false
	case end.Replayed:
		return true
	case end.Status == 0, end.Status/100 == 3, end.Status == http.StatusUnauthorized: // an operator can fix these, or a bad certificate
		return false
	case end.Status == http.StatusBadRequest, end.Status == http.StatusUnprocessableEntity:
		return end.FromAPI || json.Valid(body) // a framework's validator may give no code
	default:
		return end.FromAPI || end.Status/100 != 4
	}
}
