package surfais_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
)

func TestReceiptOutlivesTheConflictThatLedToItsKey(t *testing.T) {
	for name, start := range map[string]sursa.CallOption{
		"from a receipt":  sursa.WithReceipt(sursa.Receipt{Key: "k1"}),
		"from a bare key": sursa.WithIdempotencyKey("k1"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := surfaistest.NewServer(t)
				rotate := func(opt sursa.CallOption) error {
					_, err := server.Client().WebhookEndpoints.RotateSecret(t.Context(), surfaistest.EndpointID, opt, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1}))
					return err
				}
				server.FailWrites(1, 409, surfais.CodeDeliveryInFlight)
				server.Inject(surfaistest.Fault{Skip: 2, AfterApply: true})
				expect.Is(t, rotate(start), surfais.CodeDeliveryInFlight)

				time.Sleep(24*time.Hour - time.Minute) // the fake still has the conflict
				failed, ok := errors.AsType[*sursa.CallError](rotate(start))
				if !ok || failed.Outcome != sursa.OutcomeUnknown {
					t.Fatalf("got %v, want an unknown outcome", failed)
				}

				time.Sleep(2 * time.Minute) // and now it has forgotten it
				expect.NoError(t, rotate(sursa.WithReceipt(failed.Receipt)))
				expect.Equal(t, "rotations", len(server.Secrets()), 1)
			})
		})
	}
}
