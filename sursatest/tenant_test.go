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
