// Command settle writes to an API that has no idempotency keys: a small shop, in
// shop.go. The reply to one order is lost, and another order never arrives. Both
// are unknown at first, and a look-up tells them apart.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"net/url"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/protocols"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	store := &shop{orders: map[string]int{}, faults: map[string]fault{"A-1": loseReply, "A-2": loseRequest}}
	server := httptest.NewServer(store)
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithProtocol(protocols.NoKeys(server.URL)), sursa.WithAPIKey("any-key-will-do"))
	if err != nil {
		return err
	}

	for _, ref := range []string{"A-1", "A-2"} {
		err := place(ctx, client, order{Ref: ref})
		if e, ok := errors.AsType[*sursa.CallError](err); ok && e.Retryable {
			fmt.Printf("Order %s is %v, so it is sent again.\n", ref, e.Outcome)
			err = place(ctx, client, order{Ref: ref}, sursa.WithReceipt(e.Receipt))
		}
		if err != nil {
			return err
		}
		fmt.Printf("Order %s is placed. Times stored: %d.\n", ref, store.count(ref))
	}
	return nil
}

// place sends an order, and looks it up by its reference if the outcome is unknown.
func place(ctx context.Context, client *sursa.Client, o order, opts ...sursa.CallOption) error {
	err := client.Do(ctx, "POST", "/orders", o, nil, opts...)
	fmt.Printf("Order %s was sent, and is %v.\n", o.Ref, sursa.OutcomeOf(err))

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute) // the write's context may have ended
	defer cancel()
	return sursa.Settle(ctx, err, sursa.Lookup{
		Lag: time.Second, // the longest that a request can take to show in this shop's list
		Find: func(ctx context.Context) (bool, error) {
			var found []order
			err := client.Do(ctx, "GET", "/orders?ref="+url.QueryEscape(o.Ref), nil, &found)
			return len(found) > 0, err
		},
	})
}
