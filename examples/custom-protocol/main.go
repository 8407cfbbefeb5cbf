// Command custom-protocol calls an API that the SDK has never heard of: a small
// bank, in bank.go, which loses the reply to its first payment.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/sursa-go/sursa"
)

func bankProtocol(address string) sursa.Protocol {
	return sursa.Protocol{
		BaseURL:      address,
		ReplayHeader: "X-Replayed",
		KeyLifetime:  time.Hour,
		Atomic:       true,           // the bank saves nothing of a payment that it refuses
		Mark:         "X-Bank-Trace", // a gateway's 200 lacks it
		FormatKey:    strconv.Quote,
		Authorize:    func(h http.Header, apiKey string) { h.Set("X-Api-Key", apiKey) },
		DecodeError: func(e *sursa.APIError) {
			var problem struct{ Type, Title string }
			_ = json.Unmarshal(e.Body, &problem) // a proxy's page leaves both empty
			e.Code, e.Message = sursa.Code(problem.Type), problem.Title
		},
		Classify: func(e *sursa.APIError) sursa.Action {
			if e.Code == "key-reused" {
				return sursa.ActionFailUnknown
			}
			return sursa.ActionDefault
		},
	}
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	server := httptest.NewServer(&bank{payments: map[string]payment{}})
	defer server.Close()

	client, err := sursa.NewClient(sursa.WithProtocol(bankProtocol(server.URL)), sursa.WithAPIKey("any-key-will-do"))
	if err != nil {
		return err
	}

	var paid payment
	var resp sursa.Response
	key := sursa.WithIdempotencyKey("invoice-1042")
	if err := client.Do(ctx, "POST", "/payments", payment{Cents: 1250}, &paid, key, sursa.WithResponseInto(&resp)); err != nil {
		return err
	}
	fmt.Printf("Payment number %d took %d attempts. Replayed: %t.\n", paid.Number, resp.Attempts, resp.Replayed)

	fmt.Println("Another amount under the same key is refused:")
	fmt.Println(client.Do(ctx, "POST", "/payments", payment{Cents: 99}, nil, key))
	return nil
}
