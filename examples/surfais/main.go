// Command surfais shows the two traps among Surfais's 409s, against the fake
// server: one needs a new key, and the other must never get one.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	fake := surfaistest.New()
	server := httptest.NewServer(fake)
	defer server.Close()

	client, err := surfais.NewClient(
		sursa.WithAPIKey("any-key-will-do"),
		sursa.WithBaseURL(server.URL),
		sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 200 * time.Millisecond}),
		sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) {
			fmt.Printf("   attempt %d, key %.8s: status %d, replayed %t, error %v\n", a.Number, a.IdempotencyKey, a.StatusCode, a.Replayed, a.Err)
		}),
	)
	if err != nil {
		return err
	}

	fmt.Println("1. prompt_writes_busy is saved under its key, so the retry takes a new one.")
	fake.FailWrites(1, http.StatusConflict, surfais.CodePromptWritesBusy)
	_, err = client.Prompts.Create(ctx, surfaistest.OrgID, surfais.CreatePromptRequest{
		BrandID: surfaistest.BrandID, Text: "quiet campsites near Porto", Countries: []string{"PT"},
	})
	if err != nil {
		return err
	}

	fmt.Println("2. A rotation outlasts its attempt. While it is in flight, the key stays.")
	fake.Inject(surfaistest.Fault{Hold: time.Second})
	_, err = client.WebhookEndpoints.RotateSecret(ctx, surfaistest.EndpointID, sursa.WithAttemptTimeout(300*time.Millisecond))
	if err != nil {
		return err
	}

	fmt.Printf("Prompts: %d. Rotations: %d.\n", len(fake.Prompts()), len(fake.Secrets()))
	return nil
}
