package surfais_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
)

func TestSecretIsRotatedOnce(t *testing.T) {
	rotate := func(t *testing.T, server *surfaistest.Server, opts ...sursa.CallOption) error {
		rotated, err := server.Client().WebhookEndpoints.RotateSecret(t.Context(), surfaistest.EndpointID, opts...)
		expect.Equal(t, "rotations", len(server.Secrets()), 1)
		expect.Equal(t, "keys", len(keysSent(server)), 1)
		if err == nil {
			expect.Equal(t, "secret", rotated.Secret, server.Secrets()[0])
		}
		return err
	}
	withServer(t, "when replies are lost", func(t *testing.T, server *surfaistest.Server) {
		server.Inject(surfaistest.Fault{AfterApply: true, Times: 4})
		is(t, rotate(t, server), nil)
	})
	withServer(t, "when the client disconnects", func(t *testing.T, server *surfaistest.Server) {
		server.Inject(surfaistest.Fault{Hold: time.Minute})
		is(t, rotate(t, server), nil)
	})
	withServer(t, "when the process restarts", func(t *testing.T, server *surfaistest.Server) {
		server.Inject(surfaistest.Fault{AfterApply: true, Times: 5})
		failed := expect.As[*sursa.CallError](t, rotate(t, server))
		expect.Equal(t, "outcome", failed.Outcome, sursa.OutcomeUnknown)
		time.Sleep(time.Minute)
		is(t, rotate(t, server, sursa.WithReceipt(failed.Receipt)), nil)
	})
	withServer(t, "when the key is stuck", func(t *testing.T, server *surfaistest.Server) {
		server.Inject(surfaistest.Fault{AfterApply: true, StickKey: true})
		start := time.Now()
		err := rotate(t, server)
		is(t, err, surfais.CodeIdempotencyKeyInFlight)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
		expect.Contains(t, err.Error(), "may be stuck")
		expect.Between(t, "the wait", time.Since(start), time.Minute+1, 122*time.Second-1)
	})
}

func TestNewKeyAfterAStuckCreateFindsTheExistingPrompt(t *testing.T) {
	withServer(t, "prompt", func(t *testing.T, server *surfaistest.Server) {
		server.Inject(surfaistest.Fault{AfterApply: true, StickKey: true})
		_, err := create(t, server)
		_, found := surfais.ExistingID(err)
		expect.Equal(t, "found by the stuck call", found, false)

		for range 2 { // the conflict is stored too
			_, err = server.Client().Prompts.Create(t.Context(), org, hotels(), sursa.WithIdempotencyKey("new"))
			is(t, err, surfais.CodeConflict)
			id, _ := surfais.ExistingID(err)
			expect.Equal(t, "ID", id, server.Prompts()[0].ID)
		}
	})
}

func TestStoredConflictIsRetriedUnderASuccessorKey(t *testing.T) {
	for _, code := range []sursa.Code{surfais.CodePromptWritesBusy, surfais.CodeDeliveryInFlight} {
		withServer(t, string(code), func(t *testing.T, server *surfaistest.Server) {
			server.FailWrites(2, 409, code)
			start := time.Now()
			resp, err := create(t, server)
			is(t, err, nil)
			expect.Between(t, "the time of two waits", time.Since(start), 2400*time.Millisecond, time.Hour)
			expect.Equal(t, "key in the response", resp.IdempotencyKey, "k")
			// Golden: a job that a later release restarts must walk the same chain.
			expect.Equal(t, "second key", server.Requests()[1].IdempotencyKey, "d9a29fdc7a57d56917cb2498e639037b1d77b5338325787b8a874311dd00d5d3")
			expect.Equal(t, "third key", server.Requests()[2].IdempotencyKey, sursa.DeriveIdempotencyKey("successor", server.Requests()[1].IdempotencyKey))
		})
	}
}

func TestRestartedJobWalksTheSameChain(t *testing.T) {
	withServer(t, "to one prompt", func(t *testing.T, server *surfaistest.Server) {
		server.FailWrites(3, 409, surfais.CodePromptWritesBusy)
		start := time.Now()
		for run := 1; run <= 3; run++ {
			_, err := create(t, server, once())
			is(t, err, surfais.CodePromptWritesBusy)
			e, _ := errors.AsType[*sursa.CallError](err)
			expect.Equal(t, "error", fmt.Sprint(e.IdempotencyKey, e.Attempts, e.Outcome, e.Retryable), fmt.Sprint("k", run, sursa.OutcomeNotApplied, true))
		}
		server.Inject(surfaistest.Fault{Skip: 3, AfterApply: true})
		expect.Equal(t, "outcome of the run that wrote", sursa.OutcomeOf(errOf(create(t, server, once()))), sursa.OutcomeUnknown)

		resp, err := create(t, server, once())
		is(t, err, nil)
		expect.Equal(t, "replayed", resp.Replayed, true)
		expect.Equal(t, "prompts", len(server.Prompts()), 1)
		expect.Equal(t, "keys", len(keysSent(server)), 4)
		expect.Equal(t, "time spent on replayed links", time.Since(start), 0)
	})
	withServer(t, "and an unknown outcome stays unknown", func(t *testing.T, server *surfaistest.Server) {
		server.FailWrites(9, 409, surfais.CodePromptWritesBusy)
		server.Inject(surfaistest.Fault{AfterApply: true})
		expect.Equal(t, "outcome", sursa.OutcomeOf(errOf(create(t, server))), sursa.OutcomeUnknown)
	})
	withServer(t, "for at most 100 links", func(t *testing.T, server *surfaistest.Server) {
		server.FailWrites(200, 409, surfais.CodePromptWritesBusy)
		for range 2 {
			resp, err := create(t, server, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 500}))
			expect.Equal(t, "attempts", resp.Attempts, 101)
			expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
		}
	})
}

func TestKeyedDeleteDoesNotTakeA404ForSuccess(t *testing.T) {
	withServer(t, "after a lost reply", func(t *testing.T, server *surfaistest.Server) {
		server.Inject(surfaistest.Fault{AfterApply: true})
		is(t, server.Client().Prompts.Delete(t.Context(), org, "never-was"), sursa.ErrNotFound)
	})
}

func TestPacingIsPerOrganisationAndCollection(t *testing.T) {
	withServer(t, "after a 429", func(t *testing.T, server *surfaistest.Server) {
		server.Inject(surfaistest.Fault{Status: 429, RetryAfter: time.Minute})
		client, start := server.Client(), time.Now()
		is(t, errOf(client.Prompts.Create(t.Context(), org, hotels(), once())), sursa.ErrRateLimited)

		is(t, errOf(client.ScanRequests.Create(t.Context(), org, surfaistest.BrandID)), nil)
		is(t, client.Prompts.Delete(t.Context(), "other", "p"), sursa.ErrNotFound)
		is(t, errOf(client.WebhookEndpoints.RotateSecret(t.Context(), surfaistest.EndpointID)), nil)
		expect.Equal(t, "time for other scopes", time.Since(start), 0)
		is(t, client.Prompts.Delete(t.Context(), org, "p"), sursa.ErrNotFound)
		expect.Equal(t, "time for the same scope", time.Since(start), time.Minute)
	})
}

func TestEachScanIsQueuedOnceUnderFaultsAndARateLimit(t *testing.T) {
	withServer(t, "50 scans", func(t *testing.T, server *surfaistest.Server) {
		server.SetFaultRate(0.3, 1)
		server.SetRateLimit(1)
		client, start := server.Client(sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 20, BaseDelay: time.Millisecond})), time.Now()
		for range 50 {
			is(t, errOf(client.ScanRequests.Create(t.Context(), org, surfaistest.BrandID)), nil)
		}
		expect.Equal(t, "scans", len(server.ScanRequests()), 50)
		expect.Between(t, "the time under the limit", time.Since(start), 49*time.Second, time.Hour)
		expect.Equal(t, "some replies were lost", slices.ContainsFunc(server.Requests(), func(r surfaistest.Request) bool { return r.Applied && r.Status != 202 }), true)
		expect.Different(t, "scopes", client.KeyScope(), server.Client(sursa.WithAPIKey("other")).KeyScope())
	})
}
