package sursasql_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/sqlite"
	"github.com/sursa-go/sursa/sursatest"
)

func ExampleNewJournal() {
	fake := sursatest.New()
	server := httptest.NewServer(fake)
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithAPIKey("any-key-will-do"), sursa.WithBaseURL(server.URL))
	if err != nil {
		log.Panic(err)
	}
	dir, err := os.MkdirTemp("", "journal")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path, req := filepath.Join(dir, "sursa.db"), sursa.CreateTextCardRequest{Title: "Ticket 42"}

	job := func(ctx context.Context) error {
		db, err := sqlite.Open(path) // or your own *sql.DB on PostgreSQL
		if err != nil {
			return err
		}
		defer func() { _ = db.Close() }()
		journal, err := sursasql.NewJournal(ctx, db)
		if err != nil {
			return err
		}
		card, err := client.Cards.CreateText(ctx, req, journal.Once("acme", "ticket-42"))
		if err != nil {
			return err
		}
		fmt.Println(card.ID)
		return nil
	}
	for range 2 { // the second run has only the file to go by
		if err := job(context.Background()); err != nil {
			log.Panic(err)
		}
	}
	fmt.Println("requests:", len(fake.Requests()))
	// Output:
	// card_000000001
	// card_000000001
	// requests: 1
}
