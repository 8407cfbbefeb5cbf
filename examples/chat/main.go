// Command chat streams an answer from the fake server, which cuts the stream
// half way. The reader still sees each word once.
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
	fake.SetChat(func(sursa.ChatRequest) sursa.ChatAnswer {
		return sursa.ChatAnswer{
			Text:    "Refunds reach your card within 14 days of our receiving the parcel.",
			Sources: []sursa.ChatSource{{CardID: "card_1", Title: "Refund policy"}},
		}
	})
	fake.Inject(sursatest.Fault{CutAfterEvents: 6})
	server := httptest.NewServer(fake)
	defer server.Close()

	client, err := sursa.NewClient(sursa.WithAPIKey("any-key-will-do"), sursa.WithBaseURL(server.URL))
	if err != nil {
		return err
	}

	var resp sursa.Response
	question := sursa.ChatRequest{Question: "How long do refunds take?"}
	for event, err := range client.Chat.Stream(ctx, question, sursa.WithResponseInto(&resp)) {
		if err != nil {
			return err
		}
		fmt.Print(event.Text)
		for _, source := range event.Sources {
			fmt.Print("\nSource: ", source.Title)
		}
	}
	fmt.Printf("\nThe pause was a cut stream: that took %d attempts.\n", resp.Attempts)
	return nil
}
