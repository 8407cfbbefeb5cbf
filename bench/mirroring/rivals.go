package mirroring

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/sursa-go/sursa/bench/durable"
	"github.com/sursa-go/sursa/sursariver"
)

// ByLoop upserts every record from that many goroutines, and stores nothing.
func (l Load) ByLoop(ctx context.Context, goroutines int) (Cost, error) {
	server, client, err := newServer(l)
	if err != nil {
		return Cost{}, err
	}
	return trial{Load: l, server: server}.measure(ctx, func() error {
		var wg sync.WaitGroup
		errs := make([]error, goroutines)
		for i := range goroutines {
			wg.Go(func() {
				for record := i; record < l.Records && errs[i] == nil; record += goroutines {
					_, errs[i] = client.Cards.UpsertByExternalID(ctx, strconv.Itoa(record), l.card(finalTitle))
				}
			})
		}
		wg.Wait()
		return errors.Join(errs...)
	})
}

// These are in docs/outbox.md.
const indexes = `
CREATE INDEX river_job_sursa_sequence ON river_job ((args ->> 'sequence'), id) WHERE finalized_at IS NULL;
CREATE INDEX river_job_sursa_failed ON river_job ((args ->> 'sequence'), id) WHERE state IN ('cancelled', 'discarded');`

// ByOutbox queues an upsert of every record, each in a sequence of its own, and then starts River.
func (l Load) ByOutbox(ctx context.Context, database durable.Database) (cost Cost, err error) {
	err = l.try(ctx, database, func(ctx context.Context, t trial) error {
		queue, err := t.newQueue(ctx)
		if err != nil {
			return err
		}
		cost, err = t.measure(ctx, func() error {
			err := t.queue(ctx, func(tx *sql.Tx, record int) error {
				id := strconv.Itoa(record)
				args, err := sursariver.UpsertCard(id, id, l.card(finalTitle))
				if err == nil {
					args.Sequence = id
					_, err = queue.InsertTx(ctx, tx, args, nil)
				}
				return err
			})
			if err != nil {
				return err
			}
			return queue.Start(ctx)
		})
		return errors.Join(err, queue.Stop(ctx))
	})
	return cost, err
}

// newQueue has the settings of docs/outbox.md.
func (t trial) newQueue(ctx context.Context) (*river.Client[*sql.Tx], error) {
	var driver riverdriver.Driver[*sql.Tx] = riverdatabasesql.New(t.db)
	if t.isSQLite {
		t.db.SetMaxOpenConns(1)
		driver = riversqlite.New(t.db)
	}
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	if _, err := t.db.ExecContext(ctx, indexes); err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, &sursariver.Worker[*sql.Tx]{Client: t.client})
	return river.NewClient(driver, &river.Config{
		Workers: workers, Logger: quiet,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}},
		FetchPollInterval: 200 * time.Millisecond,
	})
}
