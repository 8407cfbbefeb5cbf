package main

import (
	"context"
	"database/sql"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql"
)

// newMirror serves every account whose API key you can look up. Call its Run in a goroutine.
func newMirror(ctx context.Context, db *sql.DB, base *sursa.Client, apiKey func(account string) string) (*sursasql.Mirror, error) {
	clientFor := func(_ context.Context, account string) (*sursa.Client, error) {
		return base.With(sursa.WithAPIKey(apiKey(account)))
	}
	return sursasql.NewMirror(ctx, db, sursasql.MirrorConfig{ClientFor: clientFor})
}

// articleChanged belongs in each transaction that creates, edits or deletes an article.
func articleChanged(ctx context.Context, tx *sql.Tx, mirror *sursasql.Mirror, a article) error {
	if a.Deleted {
		return mirror.Delete(ctx, tx, a.Account, a.ID)
	}
	return mirror.Put(ctx, tx, a.Account, a.ID, sursa.UpsertCardRequest{Title: a.Title, BodyMarkdown: a.Body})
}
