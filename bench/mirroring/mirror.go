package mirroring

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/bench/durable"
	"github.com/sursa-go/sursa/sursasql"
)

// ByMirror puts every record, and then runs a mirror that has its default settings.
func (l Load) ByMirror(ctx context.Context, database durable.Database) (cost Cost, err error) {
	err = l.withMirror(ctx, database, func(ctx context.Context, t trial, mirror *sursasql.Mirror, start func()) (err error) {
		cost, err = t.measure(ctx, func() error {
			defer start()
			return t.queue(ctx, func(tx *sql.Tx, record int) error {
				return mirror.Put(ctx, tx, l.account(record), strconv.Itoa(record), l.card(finalTitle))
			})
		})
		return err
	})
	return cost, err
}

// RequestsForEdits is the mean number of requests for a record that is edited that many times
// while a mirror runs. Each edit has its own commit, and follows the last with no pause.
func (l Load) RequestsForEdits(ctx context.Context, database durable.Database, edits int) (float64, error) {
	var counter *server
	err := l.withMirror(ctx, database, func(ctx context.Context, t trial, mirror *sursasql.Mirror, start func()) error {
		counter = t.server
		start()
		for record := range l.Records {
			for left := edits - 1; left >= 0; left-- {
				title := finalTitle
				if left > 0 {
					title = fmt.Sprint("Draft ", left)
				}
				if err := mirror.Put(ctx, nil, l.account(record), strconv.Itoa(record), l.card(title)); err != nil {
					return err
				}
			}
			if err := t.server.await(ctx, record+1); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return float64(counter.requests.Load()) / float64(l.Records), nil
}

// withMirror gives use a new mirror and a function that starts it. It then checks that every record is synced.
func (l Load) withMirror(ctx context.Context, database durable.Database, use func(context.Context, trial, *sursasql.Mirror, func()) error) error {
	return l.try(ctx, database, func(ctx context.Context, t trial) error {
		mirror, err := sursasql.NewMirror(ctx, t.db, sursasql.MirrorConfig{ClientFor: func(_ context.Context, account string) (*sursa.Client, error) {
			return t.client.With(sursa.WithAPIKey("key-of-" + account))
		}})
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var running sync.WaitGroup
		var runErr error
		err = use(ctx, t, mirror, func() {
			running.Go(func() {
				defer stop()
				runErr = mirror.Run(ctx)
			})
		})
		if err == nil {
			err = l.awaitSynced(ctx, mirror)
		}
		stop()
		running.Wait()
		return errors.Join(err, runErr)
	})
}

func (l Load) awaitSynced(ctx context.Context, mirror *sursasql.Mirror) error {
	synced := 0
	for account := 0; account < l.Accounts; {
		status, err := mirror.Status(ctx, l.account(account))
		switch {
		case err != nil:
			return err
		case status.Pending > 0:
			time.Sleep(20 * time.Millisecond)
		default:
			synced += status.Synced
			account++
		}
	}
	if synced != l.Records {
		return fmt.Errorf("%d of %d records are synced", synced, l.Records)
	}
	return nil
}
