package main

import (
	"context"
	"database/sql"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursariver"
)

// newQueue creates River's tables, and returns a queue that stores the ID of each card that it creates.
func newQueue(ctx context.Context, db *sql.DB, driver riverdriver.Driver[*sql.Tx], client *sursa.Client) (*river.Client[*sql.Tx], error) {
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	return river.NewClient(driver, riverConfig(&sursariver.Worker[*sql.Tx]{
		Client: client,
		OnResult: func(ctx context.Context, r sursariver.Result) error {
			if r.Err != nil {
				return nil //nolint:nilerr // the job has ended, and sursariver.Failed lists it
			}
			_, err := db.ExecContext(ctx, `UPDATE tickets SET card_id = $1 WHERE id = $2`, r.ObjectID, r.Args.Ref)
			return err
		},
	}))
}

func riverConfig(worker *sursariver.Worker[*sql.Tx]) *river.Config {
	workers := river.NewWorkers()
	river.AddWorker(workers, worker)
	return &river.Config{
		Workers:              workers,
		Queues:               map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}},
		FetchPollInterval:    200 * time.Millisecond,
		RescueStuckJobsAfter: 5 * time.Minute,
		// A failed job is the only record of its write, so keep it until you delete it.
		CancelledJobRetentionPeriod: -1,
		DiscardedJobRetentionPeriod: -1,
	}
}

// resolve stores the answer to a ticket, and queues a card that is created only if tx commits.
func resolve(ctx context.Context, tx *sql.Tx, queue *river.Client[*sql.Tx], ticket, question, answer string) error {
	if _, err := tx.ExecContext(ctx, `INSERT INTO tickets (id, answer) VALUES ($1, $2)`, ticket, answer); err != nil {
		return err
	}
	args, err := sursariver.CreateTextCard(ticket, sursa.CreateTextCardRequest{Title: question, BodyMarkdown: answer})
	if err != nil {
		return err
	}
	_, err = queue.InsertTx(ctx, tx, args, nil)
	return err
}
