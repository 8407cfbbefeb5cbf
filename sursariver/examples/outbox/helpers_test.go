package main

import (
	"fmt"
	"log"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

var (
	accounts = []string{"acme", "globex", "initech"}
	apiKeys  = map[string]string{"acme": "key-1", "globex": "key-2", "initech": "key-3"}
)

// place is what open needs.
type place struct{ url, name string }

func onEachDatabase(t *testing.T, test func(*testing.T, place)) {
	for kind, url := range map[string]string{"SQLite": "", "PostgreSQL": os.Getenv("DATABASE_URL")} {
		t.Run(kind, func(t *testing.T) {
			if kind == "PostgreSQL" && url == "" {
				t.Skip("DATABASE_URL is not set")
			}
			name, remove, err := scratch(t.Context(), url)
			check(t, err)
			t.Cleanup(remove)
			db, driver, err := open(url, name)
			check(t, err)
			check(t, migrate(t.Context(), db, driver))
			check(t, db.Close())
			test(t, place{url, name})
		})
	}
}

// newStore returns a store that polls faster than the example's. It is not started.
func newStore(t *testing.T, p place, client *sursa.Client, adjust func(*river.Config)) *store {
	db, driver, err := open(p.url, p.name)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	s := &store{db: db}
	config := s.riverConfig(client, apiKeys)
	config.FetchCooldown = 10 * time.Millisecond
	config.FetchPollInterval = 40 * time.Millisecond
	config.Logger = slog.New(slog.DiscardHandler)
	config.TestOnly = true
	if adjust != nil {
		adjust(config)
	}
	s.queue, err = river.NewClient(driver, config)
	check(t, err)
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func idle(t *testing.T, s *store) bool {
	left, err := s.queue.JobList(t.Context(), unfinished())
	check(t, err)
	return len(left.Jobs) == 0
}

// redrive runs the example's loop, and counts what it reports.
func redrive(t *testing.T, s *store) (redriven, overtaken int) {
	var report strings.Builder
	check(t, s.redriveFailed(t.Context(), log.New(&report, "", 0)))
	return countReport(report.String())
}

func countReport(report string) (redriven, overtaken int) {
	return strings.Count(report, "is redriven"), strings.Count(report, "is overtaken")
}

// checkInSync compares the ID and content of each tenant's cards with its articles.
func checkInSync(t *testing.T, s *store, fake *sursatest.Fake) (cards int) {
	t.Helper()
	for _, account := range accounts {
		want := map[string]string{}
		rows, err := s.db.QueryContext(t.Context(), `SELECT id, card_id, title, body FROM articles WHERE account = $1 AND NOT deleted`, account)
		check(t, err)
		for rows.Next() {
			var a article
			check(t, rows.Scan(&a.id, &a.cardID, &a.title, &a.body))
			want[a.id] = fmt.Sprint([]string{a.cardID, a.title, a.body})
		}
		check(t, rows.Err())
		for _, card := range fake.Tenant(apiKeys[account]).Cards() {
			if got := fmt.Sprint([]string{card.ID, card.Title, card.BodyMarkdown}); got != want[card.ExternalID] {
				t.Errorf("%s: the card of %s is %q, want %q", account, card.ExternalID, got, want[card.ExternalID])
			}
			delete(want, card.ExternalID)
			cards++
		}
		for id := range want {
			t.Errorf("%s: %s has no card", account, id)
		}
	}
	return cards
}
