package protocols_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/protocols"
)

func ExampleNoKeys() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithProtocol(protocols.NoKeys(server.URL)), sursa.WithAPIKey("any-key-will-do"))
	if err != nil {
		log.Panic(err)
	}

	var resp sursa.Response
	err = client.Do(context.Background(), "POST", "/orders", map[string]string{"ref": "A-1"}, nil, sursa.WithResponseInto(&resp))
	fmt.Println(sursa.OutcomeOf(err), "after", resp.Attempts, "attempt")
	// Output: unknown after 1 attempt
}

func ExampleRoutes() {
	repeatable, err := protocols.Routes("PUT /v1/users/{id}", "DELETE /v1/users/{id}")
	if err != nil {
		log.Panic(err)
	}
	p := protocols.NoKeys("https://api.example.com")
	p.Repeatable = repeatable

	fmt.Println(p.Repeatable("PUT", "/v1/users/7"), p.Repeatable("PUT", "/v1/tokens"))
	// Output: true false
}

func ExampleGraphQL() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"errors":[{"message":"context deadline exceeded"}]}`)
	}))
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithProtocol(protocols.GraphQL(server.URL+"/graphql")), sursa.WithAPIKey("any-key-will-do"))
	if err != nil {
		log.Panic(err)
	}

	err = client.Do(context.Background(), "POST", "", map[string]string{"query": "mutation { placeOrder { id } }"}, nil, sursa.WithOperation("PlaceOrder"))
	fmt.Println(err)
	// Output: sursa: PlaceOrder: 200 graphql_error: context deadline exceeded; 1 attempt, outcome unknown
}
