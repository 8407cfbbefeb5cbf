package sursa_test

import (
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/journaltest"
	"github.com/sursa-go/sursa/internal/memstore"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

func TestJournalInMemory(t *testing.T) {
	journaltest.Run(t, func(*testing.T) sursa.JournalStore { return new(memstore.Store) })
}

func TestEachJournalForTestsHasItsOwnNames(t *testing.T) {
	server, one, another := sursatest.NewServer(t), sursatest.NewJournal(), sursatest.NewJournal()
	for _, journal := range []*sursa.Journal{one, one, another} {
		expect.NoError(t, testkit.Creates(journal.Once("acme", "ticket"))(t, server.Client()))
	}
	expect.Equal(t, "requests", len(server.Requests()), 2)
}
