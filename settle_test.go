package sursa_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
)

func neverFound(context.Context) (bool, error) { return false, nil }

func TestSettleLeavesAKnownOutcomeAlone(t *testing.T) {
	lookup := sursa.Lookup{Find: func(context.Context) (bool, error) { t.Error("Find was called"); return false, nil }}
	for _, err := range []error{nil, creates()(t, answering(t, 400, "")), creates()(t, answering(t, 204, ""))} {
		equal(t, "error", sursa.Settle(t.Context(), err, lookup), err)
	}
}

func TestSettleLooksUntilTheLagHasPassed(t *testing.T) {
	for name, r := range map[string]struct {
		lag, takes, showsAt time.Duration
		want                string // the outcome, and when each Find began
	}{
		"found at once":         {second, 0, 0, "applied [0s]"},
		"found late":            {second, 0, 500 * ms, "applied [0s 100ms 300ms 700ms]"},
		"never found":           {second, 0, time.Hour, "not applied [0s 100ms 300ms 700ms 1s]"},
		"found by the last":     {second, 0, second, "applied [0s 100ms 300ms 700ms 1s]"},
		"a slow Find":           {second, 2 * second, time.Hour, "not applied [0s 2s]"},
		"not found, but no lag": {0, 0, time.Hour, "unknown [0s]"},
	} {
		bothWays(t, name, func(t *testing.T, send post) {
			err, start := send(t, unkeyed(), newScript(t, drop).transport), time.Now()
			var looks []time.Duration
			err = sursa.Settle(t.Context(), err, sursa.Lookup{Lag: r.lag, Find: func(context.Context) (bool, error) {
				looks = append(looks, time.Since(start))
				time.Sleep(r.takes)
				return looks[len(looks)-1] >= r.showsAt, nil
			}})
			equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), " ", looks), r.want)
		})
	}
}

func TestWriteThatIsNotFoundCanBeSentAgain(t *testing.T) {
	replayed := func(status int) http.HandlerFunc { return failure(status, "Idempotency-Replayed", "true") }
	for name, r := range map[string]struct {
		last                http.HandlerFunc
		retryable, keepsKey bool
	}{
		"no reply":        {drop, true, true},
		"a 503":           {failure(503), true, true},
		"a replayed 500":  {replayed(500), true, false},
		"a gateway's 404": {reply(404, ""), true, true},
		"the API's 400":   {failure(400), false, false},
		"the API's 408":   {failure(408), true, false},
		"in progress":     {inProgress, true, false},
		"the API's 429":   {failure(429), true, true},
		"the API's 499":   {failure(499), true, false},
	} {
		bothWays(t, name, func(t *testing.T, send post) {
			p := sursa.DefaultProtocol()
			failed := send(t, p, newScript(t, drop, r.last).transport)
			err := sursa.Settle(t.Context(), fmt.Errorf("saving: %w", failed), sursa.Lookup{Find: neverFound, Lag: second})
			is(t, err, failed)
			omits(t, err.Error(), "unknown")
			e := as[*sursa.CallError](t, err)
			equal(t, "outcome", e.Outcome, notApplied)
			equal(t, "retryable", e.Retryable, r.retryable)
			equal(t, "keeps its key", e.Receipt.Key == receiptOf(t, failed).Key, r.keepsKey)
			equal(t, "FirstSent", e.Receipt.FirstSent, time.Time{})
			noError(t, send(t, p, replying(201, ""), sursa.WithReceipt(e.Receipt)))
		})
	}
}

func TestSettleThatCannotLookLeavesTheDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := postByDo(t, sursa.DefaultProtocol(), replying(503, ""))
		broken := func(context.Context) (bool, error) { return true, io.ErrClosedPipe }
		var noContext context.Context
		for cause, err := range map[error]error{
			io.ErrClosedPipe:         sursa.Settle(t.Context(), failed, sursa.Lookup{Find: broken, Lag: second}),
			context.DeadlineExceeded: sursa.Settle(within(t, second), failed, sursa.Lookup{Find: neverFound, Lag: time.Hour}),
			sursa.ErrInvalidArgument: sursa.Settle(t.Context(), failed, sursa.Lookup{}),
			sursa.ErrServer:          sursa.Settle(noContext, failed, sursa.Lookup{Find: neverFound}),
		} {
			is(t, err, cause, failed)
			equal(t, "outcome and retryable", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err)), "unknown true")
			equal(t, "receipt", receiptOf(t, err), receiptOf(t, failed))
		}
		err := sursa.Settle(t.Context(), io.EOF, sursa.Lookup{Find: neverFound, Lag: second})
		is(t, err, io.EOF)
		equal(t, "result for an error of another kind", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err)), "not applied true")
	})
}

func TestSettleGoesByTheLastReplyOfATrackWhoseRepeatWasNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		write := posting(above(t, sursa.DefaultProtocol(), newScript(t, drop, failure(400)).transport), things, "")
		calls := 0
		err := sursa.Track(t.Context(), retrying(2, write), sursa.WithCallHook(func(ctx context.Context, _ sursa.Call) (context.Context, func(*sursa.Response, error)) {
			ctx, cancel := context.WithCancel(ctx)
			if calls++; calls == 2 {
				cancel()
			}
			return ctx, func(*sursa.Response, error) { cancel() }
		}))
		err = sursa.Settle(t.Context(), err, sursa.Lookup{Find: neverFound, Lag: second})
		equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
		equal(t, "key, under which the 400 is saved", receiptOf(t, err).Key, "")
	})
}
