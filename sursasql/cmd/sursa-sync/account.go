package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql"
)

// findAccount returns the mirror's account for the client's API key. A new key
// takes over an account whose cards it sees, and otherwise gets an empty one.
func findAccount(ctx context.Context, s *state, client *sursa.Client, progress *progress) (string, error) {
	account, err := s.accountOf(ctx, client.KeyScope())
	if err != nil || account != "" {
		return account, err
	}
	accounts, err := s.accounts(ctx)
	if err != nil {
		return "", err
	}
	mirror, err := sursasql.NewMirror(ctx, s.db.DB, sursasql.MirrorConfig{
		ClientFor: func(context.Context, string) (*sursa.Client, error) { return client, nil },
	})
	if err != nil {
		return "", err
	}
	for _, account := range accounts {
		progress.show("Looking for the cards with the new API key")
		if sees, err := seesCards(ctx, mirror, account); err != nil {
			// To start afresh on an outage would forget which cards -delete may remove.
			return "", fmt.Errorf("the API key or the address is new, and its cards could not be listed: %w", err)
		} else if sees {
			return account, s.setAccount(ctx, client.KeyScope(), account)
		}
	}
	if len(accounts) > 0 {
		progress.note("This API key sees no card of an earlier run, so every file is sent.")
	}
	return client.KeyScope(), s.setAccount(ctx, client.KeyScope(), client.KeyScope())
}

func seesCards(ctx context.Context, mirror *sursasql.Mirror, account string) (bool, error) {
	// Verify passes under any key while the account has no card.
	if has, err := hasCard(ctx, mirror, account); !has {
		return false, err
	}
	_, err := mirror.Verify(ctx, account)
	if errors.Is(err, sursasql.ErrCardsNotVisible) || errors.Is(err, sursa.ErrForbidden) {
		return false, nil
	}
	return err == nil, err
}

func hasCard(ctx context.Context, mirror *sursasql.Mirror, account string) (bool, error) {
	for record, err := range mirror.Records(ctx, account) {
		if err != nil || record.CardID != "" {
			return err == nil, err
		}
	}
	return false, nil
}
