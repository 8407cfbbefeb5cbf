package main

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursariver"
)

// store keeps articles in a table, and a card in Sursa for each of them.
type store struct {
	db    *sql.DB
	queue *river.Client[*sql.Tx]
}

const schema = `
CREATE TABLE IF NOT EXISTS articles (
	id      text PRIMARY KEY,               -- the card's external ID, which is never reused
	account text NOT NULL,
	title   text NOT NULL,
	body    text NOT NULL,
	deleted boolean NOT NULL DEFAULT FALSE,
	card_id text NOT NULL DEFAULT '',       -- empty while no card is known
	version integer NOT NULL DEFAULT 1,     -- counts the changes
	tried   integer NOT NULL DEFAULT 0      -- the highest version whose job has ended
);
CREATE INDEX IF NOT EXISTS river_job_sursa_sequence ON river_job ((args ->> 'sequence'), id) WHERE finalized_at IS NULL;
CREATE INDEX IF NOT EXISTS river_job_sursa_failed ON river_job ((args ->> 'sequence'), id) WHERE state IN ('cancelled', 'discarded');`

// migrate creates River's tables and ours, or brings them up to date.
func migrate(ctx context.Context, db *sql.DB, driver riverdriver.Driver[*sql.Tx]) error {
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, schema)
	return err
}

// riverConfig gives each account its API key, and a queue of its own so that it cannot hold up the others.
func (s *store) riverConfig(base *sursa.Client, apiKeys map[string]string) *river.Config {
	workers := river.NewWorkers()
	river.AddWorker(workers, &sursariver.Worker[*sql.Tx]{
		ClientFor: func(_ context.Context, args sursariver.Args) (*sursa.Client, error) {
			apiKey, ok := apiKeys[args.Account]
			if !ok {
				return nil, fmt.Errorf("account %q has no API key", args.Account)
			}
			return base.With(sursa.WithAPIKey(apiKey))
		},
		OnResult: s.onResult,
	})
	queues := map[string]river.QueueConfig{}
	for account := range apiKeys {
		queues[queueOf(account)] = river.QueueConfig{MaxWorkers: 10}
	}
	return &river.Config{
		Workers:              workers,
		Queues:               queues,
		FetchPollInterval:    200 * time.Millisecond,
		RescueStuckJobsAfter: 5 * time.Minute, // a killed worker's jobs wait an hour by default
	}
}

// queueOf names an account's queue. River allows lower-case letters, digits, "-" and "_".
func queueOf(account string) string { return "sursa-" + account }

func (s *store) inTx(ctx context.Context, f func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}
