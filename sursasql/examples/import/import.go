package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/sqlite"
	"golang.org/x/sync/errgroup"
)

type record struct{ id, title, body string }

// importRecords makes at most one card of each record, however often it runs, and returns each record's error.
func importRecords(ctx context.Context, client *sursa.Client, journalPath string, records []record) ([]error, error) {
	db, err := sqlite.Open(journalPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }()
	journal, err := sursasql.NewJournal(ctx, db)
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(8)
	var done atomic.Int64
	errs := make([]error, len(records))
	for i, r := range records {
		group.Go(func() error {
			card := sursa.CreateTextCardRequest{Title: r.title, BodyMarkdown: r.body}
			_, errs[i] = client.Cards.CreateText(ctx, card, journal.Once("acme", "import/"+r.id))
			fmt.Printf("\r%d of %d", done.Add(1), len(records))
			return nil
		})
	}
	return errs, group.Wait()
}
