// Command quickstart shows a card being created exactly once although its reply
// is lost. It runs against the fake server, on loopback. With SURSA_API_KEY set,
// it instead creates one card at the configured address.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func main() {
	run := tour
	if os.Getenv("SURSA_API_KEY") != "" {
		run = createOne
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func createOne(ctx context.Context) error {
	client, err := sursa.NewClient()
	if err != nil {
		return err
	}
	return create(ctx, client, "Refund policy")
}

func create(ctx context.Context, client *sursa.Client, title string) error {
	card, err := client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{
		Title:        title,
		BodyMarkdown: "Made by the quickstart of the Go SDK.",
	})
	if err != nil {
		return err
	}
	fmt.Printf("   created %s %q\n", card.ID, card.Title)
	return nil
}

func tour(ctx context.Context) error {
	fake := sursatest.New()
	server := httptest.NewServer(fake)
	defer server.Close()

	client, err := sursa.NewClient(
		sursa.WithAPIKey("any-key-will-do"),
		sursa.WithBaseURL(server.URL),
		sursa.WithAttemptHook(printAttempt),
	)
	if err != nil {
		return err
	}

	fmt.Println("1. The server saves the card, and its reply is lost.")
	fake.Inject(sursatest.Fault{AfterApply: true})
	if err := create(ctx, client, "Refund policy"); err != nil {
		return err
	}

	fmt.Println("2. The server answers 429 with Retry-After: 1.")
	fake.Inject(sursatest.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Second})
	if err := create(ctx, client, "Shipping times"); err != nil {
		return err
	}

	fmt.Println("3. The title is empty.")
	err = create(ctx, client, "")
	apiErr, ok := errors.AsType[*sursa.APIError](err)
	if !ok {
		return errors.Join(errors.New("wanted a validation error"), err)
	}
	for _, field := range apiErr.Fields {
		fmt.Printf("   %s: %s (outcome: %v)\n", field.Path, field.Message, sursa.OutcomeOf(err))
	}

	fmt.Printf("The server got %d requests and holds %d cards.\n", len(fake.Requests()), len(fake.Cards()))
	return nil
}

func printAttempt(_ context.Context, a sursa.Attempt) {
	result := "no reply"
	if a.StatusCode != 0 {
		result = fmt.Sprint(a.StatusCode, " ", http.StatusText(a.StatusCode))
	}
	if a.Replayed {
		result += ", replayed"
	}
	if a.WillRetry {
		result += ", will retry"
	}
	fmt.Printf("   attempt %d, key %.8s: %s\n", a.Number, a.IdempotencyKey, result)
}
