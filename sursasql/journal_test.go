package sursasql_test

import (
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
	"github.com/sursa-go/sursa/sursatest"
)

func TestNameOutlivesItsProcessUntilItIsPruned(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		server := sursatest.NewServer(t)
		run := func() *sursa.Journal {
			journal, err := sursasql.NewJournal(t.Context(), testdb.Open(t, address))
			expect.NoError(t, err)
			card, err := server.Client().Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "a", BodyMarkdown: "b"}, journal.Once("acme", "a"))
			expect.NoError(t, err)
			expect.Equal(t, "title", card.Title, "a")
			for entry, err := range journal.Unknown(t.Context()) {
				t.Errorf("unknown: %v, %v", entry, err)
			}
			return journal
		}
		run()
		journal := run()
		expect.Equal(t, "requests", len(server.Requests()), 1)
		pruned, err := journal.Prune(t.Context(), time.Now())
		expect.NoError(t, err)
		expect.Equal(t, "pruned", pruned, 1)
		run()
		expect.Equal(t, "cards", len(server.Cards()), 2)
	})
}
