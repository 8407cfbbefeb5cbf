// Command outbox saves articles and queues a card for each in the same
// transaction. A worker then delivers the cards to the fake server, which loses
// a reply. It uses a temporary SQLite file, or PostgreSQL if DATABASE_URL is set.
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
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	var err error
	if url := os.Getenv("DATABASE_URL"); url != "" {
		err = onPostgres(ctx, url)
	} else {
		err = onSQLite(ctx)
	}
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

// saveArticle saves an article and calls also in one transaction, which an error rolls back.
type saveArticle[TTx any] func(title string, also func(TTx) error) error

func run[TTx any](ctx context.Context, driver riverdriver.Driver[TTx], save saveArticle[TTx]) error {
	if err := migrate(ctx, driver); err != nil {
		return err
	}
	fake := sursatest.New()
	fake.Inject(sursatest.Fault{AfterApply: true})
	server := httptest.NewServer(fake)
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithAPIKey("any-key-will-do"), sursa.WithBaseURL(server.URL))
	if err != nil {
		return err
	}

	results := make(chan sursariver.Result, 10)
	workers := river.NewWorkers()
	river.AddWorker(workers, &sursariver.Worker[TTx]{
		Client: client,
		OnResult: func(_ context.Context, r sursariver.Result) error {
			results <- r // a real program would note it in its database
			return nil
		},
	})
	queue, err := river.NewClient(driver, &river.Config{
		Workers:              workers,
		Queues:               map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}},
		RescueStuckJobsAfter: 5 * time.Minute, // a killed worker's jobs wait an hour by default
	})
	if err != nil {
		return err
	}

	errWithdrawn := errors.New("withdrawn")
	for title, verdict := range map[string]error{"Refunds": nil, "Shipping": nil, "A draft": errWithdrawn} {
		args, err := sursariver.CreateTextCard(title, sursa.CreateTextCardRequest{Title: title})
		if err != nil {
			return err
		}
		err = save(title, func(tx TTx) error {
			_, err := queue.InsertTx(ctx, tx, args, nil)
			return errors.Join(err, verdict)
		})
		if errors.Is(err, errWithdrawn) {
			fmt.Printf("%s: rolled back, so nothing is sent\n", title)
		} else if err != nil {
			return err
		}
	}

	if err := queue.Start(ctx); err != nil {
		return err
	}
	for range 2 {
		select {
		case r := <-results:
			fmt.Printf("%s: %v, on attempt %d\n", r.Args.Ref, sursa.OutcomeOf(r.Err), r.Response.Attempts)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	fmt.Printf("The server got %d requests and holds %d cards.\n", len(fake.Requests()), len(fake.Cards()))
	return queue.Stop(ctx)
}

// migrate creates River's tables, or brings them up to date.
func migrate[TTx any](ctx context.Context, driver riverdriver.Driver[TTx]) error {
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}
