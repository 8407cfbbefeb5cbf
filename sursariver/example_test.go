package sursariver_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursariver"
)

func ExampleWorker_clientFor() {
	base, _ := sursa.NewClient(sursa.WithAPIKey("the-service's-own-key"), sursa.WithBaseURL("http://127.0.0.1"))
	apiKeys := map[string]string{"acme": "key-of-acme"}
	worker := &sursariver.Worker[*sql.Tx]{
		ClientFor: func(_ context.Context, args sursariver.Args) (*sursa.Client, error) {
			return base.With(sursa.WithAPIKey(apiKeys[args.Account]))
		},
	}

	args, _ := sursariver.NewArgs("article 7", "PUT", "/v1/cards-by-external-id/7", sursa.UpsertCardRequest{Title: "Refunds"})
	args.Account, args.Sequence = "acme", "card 7"
	client, err := worker.ClientFor(context.Background(), args)
	fmt.Println(client.KeyScope() != base.KeyScope(), err)
	// Output: true <nil>
}
