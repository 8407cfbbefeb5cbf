// Command service is a small HTTP service with a client for each tenant, a deadline
// of two seconds, and a journal that makes each write once. It starts
// itself and a fake Sursa on loopback, and sends itself a few requests.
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

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	fake := sursatest.New()
	api := httptest.NewServer(fake)
	defer api.Close()
	base, err := sursa.NewClient(sursa.WithAPIKey("the-service's-own-key"), sursa.WithBaseURL(api.URL))
	if err != nil {
		return err
	}
	defer base.CloseIdleConnections()
	// This journal is in memory. A real service keeps it in its database, with sursasql.NewJournal.
	s, err := newService(base, sursatest.NewJournal(), map[string]string{"acme": "key-of-acme", "globex": "key-of-globex"})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /", s)
	mux.HandleFunc("GET /chat", s.chat)
	server := httptest.NewServer(mux)
	defer server.Close()

	post := func(tenant string) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader(`{"title":"Refunds"}`))
		req.Header = http.Header{"X-Tenant": {tenant}, "Idempotency-Key": {"note-1"}}
		resp, err := server.Client().Do(req)
		if err != nil {
			log.Panic(err)
		}
		defer resp.Body.Close()
		fmt.Printf("%s: %s. Cards: %d.\n", tenant, resp.Status, len(fake.Cards()))
	}
	post("acme")
	fmt.Println("A gateway now loses five replies.")
	fake.Inject(sursatest.Fault{AfterApply: true, Gateway: true, Status: http.StatusBadGateway, Times: 5})
	post("globex")
	unknown, err := s.unknown(ctx)
	if err != nil {
		return err
	}
	fmt.Println("Unknown:", unknown)
	post("globex")
	unknown, err = s.unknown(ctx)
	fmt.Println("Unknown:", unknown)
	return err
}
