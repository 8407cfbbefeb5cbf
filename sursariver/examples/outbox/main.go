// Command outbox saves articles and queues a card for each in the same
// transaction. A worker then delivers the cards to the fake server, which loses
// a reply and refuses the second card. That job is then found and redriven. It
// uses a temporary SQLite file, or PostgreSQL if DATABASE_URL is set.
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
	"github.com/riverqueue/river/rivertype"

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
	fake.SetCardLimit(1)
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
	for _, title := range []string{"Refunds", "Shipping", "A draft"} {
		verdict := map[string]error{"A draft": errWithdrawn}[title]
		args, err := sursariver.CreateTextCard(title, sursa.CreateTextCardRequest{Title: title})
		if err != nil {
			return err
		}
		args.Sequence = "articles" // so that they arrive in this order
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

	ended, unsubscribe := queue.Subscribe(river.EventKindJobCompleted, river.EventKindJobCancelled)
	defer unsubscribe()
	if err := queue.Start(ctx); err != nil {
		return err
	}
	for n := range 3 {
		if n == 2 {
			fake.SetCardLimit(-1) // someone raises the plan
			if err := redriveRefused(ctx, queue); err != nil {
				return err
			}
		}
		select {
		case <-ended:
			r := <-results
			fmt.Printf("%s: %v, on attempt %d\n", r.Args.Ref, sursa.OutcomeOf(r.Err), r.Response.Attempts)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	fmt.Printf("The server got %d requests and holds %d cards.\n", len(fake.Requests()), len(fake.Cards()))
	return queue.Stop(ctx)
}

// redriveRefused finds the failed jobs, and queues again those that are known not to have been applied.
func redriveRefused[TTx any](ctx context.Context, queue *river.Client[TTx]) error {
	failed, err := queue.JobList(ctx, river.NewJobListParams().Kinds(sursariver.Args{}.Kind()).
		States(rivertype.JobStateCancelled, rivertype.JobStateDiscarded).First(1000))
	if err != nil {
		return err
	}
	for _, job := range failed.Jobs {
		status := sursariver.StatusOf(job)
		fmt.Printf("Job %d is %v: %s\n", job.ID, status.Outcome, status.LastError)
		if status.Outcome == sursa.OutcomeNotApplied {
			if _, err := sursariver.Redrive(ctx, queue, job.ID); err != nil {
				return err
			}
		}
	}
	return nil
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
