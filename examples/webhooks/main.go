// Command webhooks registers a webhook at the fake server, which loses the one
// reply that shows its secret. The retry gets that same reply.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	fake := sursatest.New()
	fake.Inject(sursatest.Fault{AfterApply: true})
	server := httptest.NewServer(fake)
	defer server.Close()

	client, err := sursa.NewClient(sursa.WithAPIKey("any-key-will-do"), sursa.WithBaseURL(server.URL))
	if err != nil {
		return err
	}

	var resp sursa.Response
	webhook, err := client.Webhooks.Create(ctx, sursa.CreateWebhookRequest{
		URL:    "https://example.com/hooks/sursa",
		Events: []string{"card.created"},
	}, sursa.WithResponseInto(&resp))
	if err != nil {
		return err
	}
	// Store webhook.Secret now: no later call returns it.
	fmt.Printf("Created %s in %d attempts. Replayed: %t. Has its secret: %t.\n", webhook.ID, resp.Attempts, resp.Replayed, webhook.Secret != "")

	if _, err := client.Webhooks.Update(ctx, webhook.ID, sursa.UpdateWebhookRequest{Active: new(false)}); err != nil {
		return err
	}
	fmt.Println("Paused it. The server holds:")
	for webhook, err := range client.Webhooks.All(ctx, sursa.ListWebhooksParams{}) {
		if err != nil {
			return err
		}
		fmt.Printf("  %s %s active=%t\n", webhook.ID, webhook.URL, webhook.Active)
	}
	return nil
}
