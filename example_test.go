package sursa_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// exampleClient returns a client of a fake server on loopback, with short waits.
func exampleClient() (client *sursa.Client, fake *sursatest.Fake, stop func()) {
	fake = sursatest.New()
	server := httptest.NewServer(fake)
	client, err := sursa.NewClient(
		sursa.WithAPIKey("any-key-will-do"),
		sursa.WithBaseURL(server.URL),
		sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: time.Millisecond}),
	)
	check(err)
	return client, fake, server.Close
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func ExampleCardService_CreateText() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{AfterApply: true}) // the card is saved, and the reply lost

	var resp sursa.Response
	card, err := client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{
		Title:        "Refund policy",
		BodyMarkdown: "Refunds take 14 days.",
	}, sursa.WithResponseInto(&resp))
	check(err)
	fmt.Println(card.Title)
	fmt.Println("attempts:", resp.Attempts, "replayed:", resp.Replayed, "cards:", len(fake.Cards()))
	// Output:
	// Refund policy
	// attempts: 2 replayed: true cards: 1
}

func ExampleCardService_UpsertByExternalID() {
	client, fake, stop := exampleClient()
	defer stop()

	for _, text := range []string{"14 days.", "30 days."} {
		_, err := client.Cards.UpsertByExternalID(context.Background(), "policies/refunds.md",
			sursa.UpsertCardRequest{Title: "Refund policy", BodyMarkdown: text})
		check(err)
	}
	fmt.Println(len(fake.Cards()), fake.Cards()[0].BodyMarkdown)
	// Output: 1 30 days.
}

func ExampleDeriveIdempotencyKey() {
	client, fake, stop := exampleClient()
	defer stop()
	ctx, ticketID, req := context.Background(), "1042", sursa.CreateTextCardRequest{Title: "Ticket 1042"}

	for range 2 { // the job runs, loses its memory, and runs again
		key := sursa.DeriveIdempotencyKey("card-from-ticket", ticketID)
		card, err := client.Cards.CreateText(ctx, req, sursa.WithIdempotencyKey(key))
		check(err)
		fmt.Println(card.ID, len(fake.Cards()))
	}
	// Output:
	// card_000000001 1
	// card_000000001 1
}

func ExampleOutcomeOf() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{Status: 400})
	fake.Inject(sursatest.Fault{AfterApply: true, Status: 502, Times: 5})

	for range 3 {
		_, err := client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{Title: "Refund policy"})
		fmt.Println(sursa.OutcomeOf(err))
	}
	// Output:
	// not applied
	// unknown
	// applied
}

func ExampleWithReceipt() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{AfterApply: true, Status: 502, Times: 5})
	ctx, req := context.Background(), sursa.CreateTextCardRequest{Title: "Refund policy"}

	_, err := client.Cards.CreateText(ctx, req)
	if e, ok := errors.AsType[*sursa.CallError](err); ok && e.Retryable {
		_, err = client.Cards.CreateText(ctx, req, sursa.WithReceipt(e.Receipt))
	}
	fmt.Println(err, len(fake.Cards()))
	// Output: <nil> 1
}

func ExampleAPIError() {
	client, _, stop := exampleClient()
	defer stop()

	_, err := client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{})
	fmt.Println(errors.Is(err, sursa.ErrUnprocessable), errors.Is(err, sursa.CodeValidationFailed))
	if e, ok := errors.AsType[*sursa.APIError](err); ok {
		for _, field := range e.Fields {
			fmt.Println(field.Path, field.Type)
		}
	}
	// Output:
	// true true
	// body.title string_too_short
}

func ExampleClient_Do() {
	client, _, stop := exampleClient()
	defer stop()
	ctx := context.Background()

	var out struct{ ID string }
	err := client.Do(ctx, "POST", "/v1/cards/text", map[string]string{"title": "Refund policy"}, &out)
	check(err)
	fmt.Println(out.ID)
	// Output: card_000000001
}

func ExampleWithAttemptHook() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{Status: 503})

	_, err := client.Cards.Get(context.Background(), "missing", sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) {
		fmt.Println(a.Operation, a.Number, a.StatusCode, a.WillRetry)
	}))
	fmt.Println(errors.Is(err, sursa.ErrNotFound))
	// Output:
	// Cards.Get 1 503 true
	// Cards.Get 2 404 false
	// true
}

func ExampleTrack() {
	fake := sursatest.New()
	server := httptest.NewServer(fake)
	defer server.Close()
	fake.Inject(sursatest.Fault{AfterApply: true, Status: 502, Times: -1})

	transport, err := sursa.NewTransport(sursa.DefaultProtocol(), sursa.WithBaseURL(server.URL),
		sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: time.Millisecond}))
	check(err)
	client := &http.Client{Transport: transport} // give this to any SDK

	err = sursa.Track(context.Background(), func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, "POST", server.URL+"/v1/cards/text", strings.NewReader(`{"title":"Refund policy"}`))
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer any-key-will-do")
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	})
	fmt.Println(sursa.OutcomeOf(err), len(fake.Requests()), len(fake.Cards()))
	// Output: unknown 5 1
}
