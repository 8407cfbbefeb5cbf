package sursa_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func ExampleCardService_All() {
	client, _, stop := exampleClient()
	defer stop()
	ctx := context.Background()
	for _, title := range []string{"Refunds", "Shipping", "Returns"} {
		_, err := client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: title})
		check(err)
	}

	for card, err := range client.Cards.All(ctx, sursa.ListCardsParams{Limit: 2}) {
		check(err)
		fmt.Println(card.Title)
	}
	// Output:
	// Refunds
	// Shipping
	// Returns
}

func ExampleWebhookService_Create() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{AfterApply: true}) // the one reply with the secret is lost

	webhook, err := client.Webhooks.Create(context.Background(), sursa.CreateWebhookRequest{
		URL:    "https://example.com/hooks/sursa",
		Events: []string{"card.created"},
	})
	check(err)
	fmt.Println(webhook.Secret != "", len(fake.Webhooks()))
	// Output: true 1
}

func ExampleChatService_Stream() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{CutAfterEvents: 3})

	for event, err := range client.Chat.Stream(context.Background(), sursa.ChatRequest{Question: "How long do refunds take?"}) {
		check(err)
		fmt.Print(event.Text)
	}
	// Output: You asked: How long do refunds take?
}

func ExampleChatService_Ask() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.SetChat(func(sursa.ChatRequest) sursa.ChatAnswer {
		return sursa.ChatAnswer{Text: "14 days.", Sources: []sursa.ChatSource{{Title: "Refund policy"}}}
	})

	answer, err := client.Chat.Ask(context.Background(), sursa.ChatRequest{Question: "How long do refunds take?"})
	check(err)
	fmt.Println(answer.Text, answer.Sources[0].Title)
	// Output: 14 days. Refund policy
}

func ExampleSearchService_Query() {
	client, _, stop := exampleClient()
	defer stop()
	ctx := context.Background()
	for _, title := range []string{"Refund policy", "Shipping times"} {
		_, err := client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: title})
		check(err)
	}

	results, err := client.Search.Query(ctx, sursa.SearchRequest{Query: "refund"})
	check(err)
	for _, hit := range results.Items {
		fmt.Println(hit.Title)
	}
	// Output: Refund policy
}

func ExampleCatalogService_Resolve() {
	client, _, stop := exampleClient()
	defer stop()

	// Both shapes are your own. The fake echoes the request.
	var out struct{ SKU string }
	check(client.Catalog.Resolve(context.Background(), map[string]string{"sku": "A-17"}, &out))
	fmt.Println(out.SKU)
	// Output: A-17
}

func ExampleSourceService_PutDocument() {
	client, _, stop := exampleClient()
	defer stop()

	for _, text := range []string{"14 days.", "14 days.", "30 days."} {
		result, err := client.Sources.PutDocument(context.Background(), "handbook", "refunds.md",
			sursa.PutDocumentRequest{Title: "Refund policy", BodyMarkdown: text})
		check(err)
		fmt.Println(result.Status)
	}
	// Output:
	// created
	// unchanged
	// updated
}

func ExampleWithExtraFields() {
	client, fake, stop := exampleClient()
	defer stop()
	ctx, req := context.Background(), sursa.CreateTextCardRequest{Title: "Refunds"}

	_, err := client.Cards.CreateText(ctx, req, sursa.WithExtraFields(map[string]any{"tags": []string{"billing"}}))
	check(err)
	fmt.Printf("%s", fake.Requests()[0].Body)
	// Output: {"body_markdown":"","tags":["billing"],"title":"Refunds"}
}

func ExampleUpload() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Handle("POST /v1/uploads", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, header, err := r.FormFile("file")
		check(err)
		fmt.Println("stored", header.Filename)
	}))
	fake.Inject(sursatest.Fault{AfterApply: true}) // the first reply is lost
	ctx := context.Background()

	file, err := os.Open("LICENSE")
	check(err)
	defer func() { check(file.Close()) }()
	info, err := file.Stat()
	check(err)
	upload := sursa.Upload{Content: file, Size: info.Size(), ContentType: "text/plain", Field: "file", FileName: "LICENSE"}
	err = client.Do(ctx, "POST", "/v1/uploads", upload, nil, sursa.WithOperation("Uploads.Create"))
	fmt.Println(err, len(fake.Requests()))
	// Output:
	// stored LICENSE
	// <nil> 2
}

func ExampleClient_With() {
	client, fake, stop := exampleClient()
	defer stop()

	tenant, err := client.With(sursa.WithAPIKey("the-tenant's-key"), sursa.WithCallTimeout(2*time.Second))
	check(err)
	_, err = tenant.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{Title: "Refund policy"})
	fmt.Println(err, fake.Requests()[0].Header.Get("Authorization"))
	// Output: <nil> Bearer the-tenant's-key
}
