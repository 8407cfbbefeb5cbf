package sursariver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sursa-go/sursa"
)

// ErrAPIKeyChanged means that a job may already have been applied under another
// API key or address. Its idempotency key would not protect it under this one,
// so it is not sent. The job runs again later, in case a worker with the old
// settings takes it. The error also matches [sursa.ErrKeyScopeChanged].
var ErrAPIKeyChanged = fmt.Errorf("%w", sursa.ErrKeyScopeChanged)

// deliver makes the job's call. The SDK decides, from the job's receipt, whether it may be sent and under which key.
// The result is final if another run could change nothing.
func (r *run[TTx]) deliver(ctx context.Context) (final bool, err error) {
	client, err := r.worker.clientFor(ctx, r.job.Args)
	if err != nil {
		return false, r.unsent(r.worker.Client, err)
	}
	args, p := r.job.Args, client.Protocol()
	isRepeatable := p.Repeatable != nil && p.Repeatable(args.Method, args.route())
	if r.record.Applied && (isRepeatable || r.record.receipt(args).Key == "") {
		return true, nil // only a replay would be harmless
	}

	last, err := r.send(ctx, client, isRepeatable)
	r.record.Sending = false
	switch outcome := sursa.OutcomeOf(err); {
	case outcome == sursa.OutcomeApplied || r.record.Applied:
		r.record.Applied, r.record.ObjectID = true, cmp.Or(objectID(r.response), r.record.ObjectID)
		if outcome != sursa.OutcomeApplied {
			r.response = sursa.Response{} // only the replay has failed
		}
		return true, nil
	case errors.Is(err, sursa.ErrKeyScopeChanged):
		return false, r.unsent(client, ErrAPIKeyChanged)
	case outcome == sursa.OutcomeNotApplied:
		r.record.sent = sent{Key: r.record.Key} // its key does not age, and a wrong API key can be replaced
	case errors.Is(err, sursa.ErrKeyExpired), r.record.receipt(args).Key == "" && !isRepeatable:
		return true, err
	}
	return isFinal(err, last, p), err
}

func (r *run[TTx]) send(ctx context.Context, client *sursa.Client, isRepeatable bool) (last sursa.Attempt, err error) {
	args, isResend := r.job.Args, r.record.KeyScope != ""
	isTooOld := func(after time.Duration) bool {
		limit := r.worker.MaxResendAge
		return limit > 0 && isResend && !isRepeatable && time.Since(r.record.FirstSent)+after >= limit
	}
	deadline, _ := ctx.Deadline()
	halfTime := deadline.Add(-time.Until(deadline) / 2)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out, opts := args.asTyped(client)
	err = client.Do(ctx, args.Method, args.Path, args.body(), out, append(opts,
		sursa.WithReceipt(r.record.receipt(args)),
		sursa.WithResponseInto(&r.response),
		sursa.WithReceiptHook(func(ctx context.Context, receipt sursa.Receipt) error {
			if last.Number == 0 && receipt.Key != "" && receipt.Key != r.record.receipt(args).Key {
				return invalid("Args.Key must not be empty, and must be the idempotency key that the request carries, if it has one")
			}
			r.record.sent = sent{FirstSent: receipt.FirstSent, KeyScope: receipt.KeyScope, Keyed: new(receipt.Key != "")}
			if !isRepeatable { // which may go to a new address
				r.record.Request = receipt.Request
			}
			if receipt.Key != args.Key {
				r.record.Key = receipt.Key
			}
			if r.record.Sending { // it has moved to a new key, and the send hook may have had its turn
				return r.save(ctx)
			}
			return nil
		}),
		sursa.WithSendHook(func(ctx context.Context) error {
			if isTooOld(0) {
				return sursa.ErrKeyExpired
			}
			r.record.Sending = true
			return r.save(ctx) // which also shows that the run still holds its job
		}),
		sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) {
			if last, isResend = a, true; a.MayBeRunning && !r.record.Applied {
				r.record.AbandonedAt = time.Now().UTC()
			}
			// The run's timeout could cut off a late retry, and a write with no key would then stay unknown for good.
			isTooLate := a.IdempotencyKey == "" && !isRepeatable && a.Wait > time.Until(halfTime)
			if a.WillRetry && (isTooLate || isTooOld(a.Wait)) {
				cancel() // which leaves the rest to the next run
			}
		}))...)
	return last, err
}

// unsent is the error of a run that sent nothing. It has the outcome of the earlier runs.
func (r *run[TTx]) unsent(client *sursa.Client, cause error) error {
	args := r.job.Args
	return &sursa.CallError{
		Operation: args.operation(client), Method: args.Method, Path: args.route(),
		IdempotencyKey: args.Key, Receipt: r.record.receipt(args), Outcome: r.record.outcome(), Err: cause,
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

// isFinal reports whether another run could not change how a call has failed.
func isFinal(err error, last sursa.Attempt, p sursa.Protocol) bool {
	reply, isErrorReply := errors.AsType[*sursa.APIError](last.Err)
	switch status := last.StatusCode; {
	case errors.Is(err, sursa.ErrInvalidArgument), errors.Is(err, sursa.ErrRequestChanged):
		return true
	case sursa.IsRetryable(err):
		return false
	case last.Replayed:
		return true
	case status == 0, status/100 == 3, status == http.StatusUnauthorized: // an operator can fix these, or a bad certificate
		return false
	case status/100 != 4 || !isErrorReply || reply.Code != "":
		return true
	default: // a gateway's answer may pass, but JSON with no code can be a framework's validator
		return json.Valid(reply.Body) && (p.DecodeError == nil || status == http.StatusBadRequest || status == http.StatusUnprocessableEntity)
	}
}
