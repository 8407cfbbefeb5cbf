package sursatest_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestTenantsHaveTheirOwnCardsLimitsAndFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		acme, globex := server.Tenant("acme"), server.Tenant("globex")
		expect.Equal(t, "the tenant of the same key", server.Tenant("acme"), acme)
		upsert := func(apiKey, id string) error {
			_, err := server.Client(sursa.WithAPIKey(apiKey)).Cards.UpsertByExternalID(t.Context(), id, sursa.UpsertCardRequest{Title: apiKey})
			return err
		}
		acme.SetCardLimit(1)
		acme.Inject(sursatest.Fault{AfterApply: true})
		expect.NoError(t, errors.Join(upsert("globex", "a"), upsert("acme", "a"), upsert("other", "a"), upsert("globex", "b")))
		expect.Is(t, upsert("acme", "b"), sursa.ErrPaymentRequired)

		for title, fake := range map[string]*sursatest.Fake{"acme": acme, "globex": globex, "other": server.Fake} {
			expect.Equal(t, "title", fake.Cards()[0].Title, title)
		}
		expect.Equal(t, "requests", [3]int{len(acme.Requests()), len(globex.Requests()), len(server.Requests())}, [3]int{3, 2, 1})
	})
}

func TestTenantsKeysExpireWithTheServersClock(t *testing.T) {
	server := sursatest.NewServer(t)
	acme := server.Tenant("acme")
	for range 2 {
		_, err := server.Client(sursa.WithAPIKey("acme")).Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "A"}, sursa.WithIdempotencyKey("k"))
		expect.NoError(t, err)
		server.Advance(25 * time.Hour)
	}
	expect.Equal(t, "cards", len(acme.Cards()), 2)
}

func TestRotatedKeySeesTheCardsAndTheRevokedOneIsRefused(t *testing.T) {
	server := sursatest.NewServer(t)
	create := func(apiKey string) error {
		_, err := server.Client(sursa.WithAPIKey(apiKey)).Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "A"}, sursa.WithIdempotencyKey("k"))
		return err
	}
	acme := server.Tenant("old")
	server.AddAPIKey("old", "new")
	expect.NoError(t, errors.Join(create("old"), create("new")))
	expect.Equal(t, "cards, since each API key has its own idempotency keys", len(acme.Cards()), 2)

	server.RevokeAPIKey("old")
	expect.Is(t, create("old"), sursa.ErrUnauthorized)
	server.Advance(13 * time.Hour) // which would expire the key if it moved the tenant's clock once for each API key
	expect.NoError(t, create("new"))
	expect.Equal(t, "cards", len(acme.Cards()), 2)
	expect.Equal(t, "the tenant's requests", len(acme.Requests()), 4)
}

func TestSecondKeyOfTheServerItselfSeesItsCards(t *testing.T) {
	server := sursatest.NewServer(t)
	server.AddCards(sursa.Card{ID: "a"})
	server.AddAPIKey("old", "new")
	_, err := server.Client(sursa.WithAPIKey("new")).Cards.Get(t.Context(), "a")
	expect.NoError(t, err)
}
