// Command outbox keeps the articles of two accounts in sync with their cards in
// Sursa. Each create, edit and delete is queued in the transaction that makes it.
//
// The files to copy are setup.go, articles.go and redrive.go. The rest is a demo
// against the fake server, in which a reply is lost and one account's plan is
// full. It uses a temporary SQLite file, or PostgreSQL if DATABASE_URL is set.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func main() {
	if err := run(os.Getenv("DATABASE_URL")); err != nil {
		log.Fatal(err)
	}
}

func run(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	name, remove, err := scratch(ctx, url)
	if err != nil {
		return err
	}
	defer remove()
	db, driver, err := open(url, name)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	if err := migrate(ctx, db, driver); err != nil {
		return err
	}

	fake := sursatest.New()
	server := httptest.NewServer(fake)
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithAPIKey("replaced-for-each-account"), sursa.WithBaseURL(server.URL))
	if err != nil {
		return err
	}
	apiKeys := map[string]string{"acme": "key-1", "globex": "key-2"}
	s := &store{db: db}
	if s.queue, err = river.NewClient(driver, s.riverConfig(client, apiKeys)); err != nil {
		return err
	}
	err = demo(ctx, s, fake.Tenant(apiKeys["acme"]), fake.Tenant(apiKeys["globex"]))
	return errors.Join(err, s.queue.Stop(ctx))
}

func demo(ctx context.Context, s *store, acme, globex *sursatest.Fake) error {
	acme.Inject(sursatest.Fault{AfterApply: true}) // a reply is lost
	globex.SetCardLimit(0)                         // the plan is full
	for n := range 50 {
		if err := s.save(ctx, "acme", fmt.Sprint("faq-", n), fmt.Sprint("Question ", n), "An answer."); err != nil {
			return err
		}
	}
	err := errors.Join(
		s.delete(ctx, "acme", "faq-7"), // before its card's ID is known
		s.save(ctx, "globex", "shipping", "Shipping", "It takes a week."),
		s.save(ctx, "globex", "refunds", "Refunds", "Ask within 14 days."),
		s.save(ctx, "globex", "refunds", "Refunds", "Ask within 30 days."),
		s.queue.Start(ctx),
	)
	if err != nil {
		return err
	}
	if err := showProgress(ctx, s, "acme", "globex"); err != nil {
		return err
	}

	fmt.Println("globex raises its plan.")
	globex.SetCardLimit(-1)
	if err := s.redriveFailed(ctx, log.New(os.Stdout, "", 0)); err != nil {
		return err
	}
	if err := showProgress(ctx, s, "globex"); err != nil {
		return err
	}
	fmt.Printf("acme holds %d cards, and globex holds %d cards.\n", len(acme.Cards()), len(globex.Cards()))
	return nil
}

// unfinished selects a job that has not ended.
func unfinished() *river.JobListParams {
	return river.NewJobListParams().First(1).States(rivertype.JobStateAvailable,
		rivertype.JobStateRunning, rivertype.JobStateRetryable, rivertype.JobStateScheduled)
}

// showProgress prints each account's progress when it changes, until all jobs have ended.
func showProgress(ctx context.Context, s *store, accounts ...string) error {
	shown := map[string]string{}
	for {
		left, err := s.queue.JobList(ctx, unfinished()) // fails once ctx has ended
		if err != nil {
			return err
		}
		for _, account := range accounts {
			done, total, err := s.progress(ctx, account)
			if err != nil {
				return err
			}
			if line := fmt.Sprintf("%s: %d of %d articles have a card", account, done, total); line != shown[account] {
				fmt.Println(line)
				shown[account] = line
			}
		}
		if len(left.Jobs) == 0 {
			return nil
		}
		time.Sleep(200 * time.Millisecond)
	}
}
