package sursasql_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/sqlite"
	"github.com/sursa-go/sursa/sursatest"
)

func ExampleMirror() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	fake := sursatest.New()
	fake.AddCards(sursa.Card{ExternalID: "article-3", Title: "Old news"})
	server := httptest.NewServer(fake)
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithAPIKey("any-key-will-do"), sursa.WithBaseURL(server.URL))
	check(err)
	dir, err := os.MkdirTemp("", "mirror")
	check(err)
	defer func() { _ = os.RemoveAll(dir) }()
	db, err := sqlite.Open(filepath.Join(dir, "sursa.db"))
	check(err)
	defer func() { _ = db.Close() }()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()

	mirror, err := sursasql.NewMirror(ctx, db, sursasql.MirrorConfig{
		ClientFor: func(context.Context, string) (*sursa.Client, error) { return client, nil },
	})
	check(err)
	go func() { check(mirror.Run(ctx)) }()

	check(mirror.Put(ctx, nil, "acme", "article-7", sursa.UpsertCardRequest{Title: "Refunds", BodyMarkdown: "They take 14 days."}))
	check(mirror.Delete(ctx, nil, "acme", "article-3"))

	for range time.Tick(50 * time.Millisecond) {
		status, err := mirror.Status(ctx, "acme")
		if check(err); status.Pending == 0 {
			break
		}
	}
	for _, card := range fake.Cards() {
		fmt.Println(card.ExternalID, card.Title)
	}
	// Output: article-7 Refunds
}
