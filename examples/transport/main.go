// Command transport shows an ordinary HTTP client, with retries of its own, losing
// a reply and creating a duplicate. With a sursa.Transport under it, it does not.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// createCard stands for a vendor's SDK. It knows nothing of idempotency keys.
func createCard(ctx context.Context, client *http.Client, address string) (err error) {
	for range 3 {
		if err = post(ctx, client, address+"/v1/cards/text", `{"title":"Refund policy"}`); err == nil {
			break
		}
	}
	return err
}

func post(ctx context.Context, client *http.Client, url, body string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer any-key-will-do")
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusCreated {
		return fmt.Errorf("the server answered %s", resp.Status)
	}
	return nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	fake := sursatest.New()
	server := httptest.NewServer(fake)
	defer server.Close()

	fake.Inject(sursatest.Fault{AfterApply: true}) // the card is saved, and the reply is lost
	if err := createCard(ctx, &http.Client{}, server.URL); err != nil {
		return err
	}
	before := len(fake.Cards())
	fmt.Println("Cards made by the client alone:", before)

	transport, err := sursa.NewTransport(sursa.DefaultProtocol(), sursa.WithBaseURL(server.URL))
	if err != nil {
		return err
	}
	client := &http.Client{Transport: transport}

	fake.Inject(sursatest.Fault{AfterApply: true})
	err = sursa.Track(ctx, func(ctx context.Context) error {
		return createCard(ctx, client, server.URL)
	})
	fmt.Printf("Cards made with the Transport: %d (outcome: %v)\n", len(fake.Cards())-before, sursa.OutcomeOf(err))
	return err
}
