package mirroring

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/bench/durable"
)

// Cost is what an import took, from the first record that was queued to the server's last reply.
type Cost struct {
	Wall, Processor time.Duration // the latter leaves out PostgreSQL's own processes
	Heap            uint64        // the most that a collection found live, above what was live before
}

// trial is one run, with a database and a server of its own.
type trial struct {
	Load
	db       *sql.DB
	isSQLite bool
	server   *server
	client   *sursa.Client
}

func (l Load) try(ctx context.Context, database durable.Database, run func(context.Context, trial) error) error {
	t := trial{Load: l, isSQLite: database.URL == ""}
	var err error
	if t.server, t.client, err = newServer(l); err != nil {
		return err
	}
	var remove func() error
	if t.db, remove, err = database.Empty(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	return errors.Join(run(ctx, t), remove())
}

// queue calls put for each record, in transactions of a thousand.
func (t trial) queue(ctx context.Context, put func(tx *sql.Tx, record int) error) error {
	const batch = 1000
	for first := 0; first < t.Records; first += batch {
		tx, err := t.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		for record := first; record < min(first+batch, t.Records); record++ {
			if err := put(tx, record); err != nil {
				return errors.Join(err, tx.Rollback())
			}
		}
		if err := tx.Commit(); err != nil {
			return err
		}
	}
	return nil
}

// measure calls start, and waits for the server to have every record.
func (t trial) measure(ctx context.Context, start func() error) (Cost, error) {
	stopWatching := watchHeap()
	began, used := time.Now(), processorTime()
	err := start()
	if err == nil {
		err = t.server.await(ctx, t.Records)
	}
	return Cost{Wall: time.Since(began), Processor: processorTime() - used, Heap: stopWatching()}, err
}

// watchHeap reads what each collection found live. It forces none while it watches.
func watchHeap() (stop func() (growth uint64)) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	live := func() uint64 {
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	runtime.GC() // the second empties the pools
	before, growth := live(), make(chan uint64)
	go func() {
		for peak, tick := before, time.Tick(20*time.Millisecond); ; {
			select {
			case <-tick:
				peak = max(peak, live())
			case growth <- peak - before:
				return
			}
		}
	}()
	return func() uint64 { return <-growth }
}
