package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sursa-go/sursa/bench/durable"
	"github.com/sursa-go/sursa/bench/mirroring"
)

// cell is one figure of a database's column, with the label of its row.
type cell struct{ label, figure string }

// mirror compares the mirror with the outbox and with a bare loop, and then with itself at larger sizes.
func mirror(ctx context.Context) (table, error) {
	firstImport := mirroring.Load{Records: 5000, Accounts: 1, Text: markdown(200), Latency: 20 * time.Millisecond}
	loop, err := firstImport.ByLoop(ctx, 16)
	if err != nil {
		return nil, err
	}
	databases := durable.Databases()
	outboxes, err := byOutboxes(ctx, databases, firstImport)
	if err != nil {
		return nil, err
	}
	rows := table{{"Measure"}}
	for column, database := range databases {
		speed, err := mirrorSpeed(ctx, database, firstImport, loop, outboxes[column])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", database.Name, err)
		}
		growth, err := mirrorGrowth(ctx, database)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", database.Name, err)
		}
		rows[0] = append(rows[0], database.Name)
		for i, c := range append(speed, growth...) {
			if i+1 == len(rows) {
				rows = append(rows, []string{c.label})
			}
			rows[i+1] = append(rows[i+1], c.figure)
		}
	}
	return rows, nil
}

// byOutboxes runs on all the databases at once. That saves a minute, which each spends waiting for River's next fetch.
func byOutboxes(ctx context.Context, databases []durable.Database, load mirroring.Load) ([]mirroring.Cost, error) {
	costs, errs := make([]mirroring.Cost, len(databases)), make([]error, len(databases))
	var wg sync.WaitGroup
	for i, database := range databases {
		wg.Go(func() { costs[i], errs[i] = load.ByOutbox(ctx, database) })
	}
	wg.Wait()
	return costs, errors.Join(errs...)
}

func mirrorSpeed(ctx context.Context, database durable.Database, load mirroring.Load, loop, outbox mirroring.Cost) ([]cell, error) {
	ours, err := load.ByMirror(ctx, database)
	if err != nil {
		return nil, err
	}
	seconds := func(c mirroring.Cost) string {
		return fmt.Sprintf("%.2f (%.1f s)", c.Wall.Seconds()/ours.Wall.Seconds(), c.Wall.Seconds())
	}
	load.Records = 10
	requests, err := load.RequestsForEdits(ctx, database, 10)
	return []cell{
		{"Import: mirror", seconds(ours)}, {"Import: outbox", seconds(outbox)}, {"Import: bare loop", seconds(loop)},
		{"Requests for ten edits", fmt.Sprintf("%.1f", requests)},
	}, err
}

// mirrorGrowth gives the processor time and the wall time for each record, and the live heap.
func mirrorGrowth(ctx context.Context, database durable.Database) (cells []cell, err error) {
	for _, size := range []struct {
		label                   string
		records, accounts, runs int
	}{{"5,000 records", 5000, 1, 3}, {"100,000 records", 100_000, 1, 1}, {"10,000 accounts, one record each", 10_000, 10_000, 1}} {
		load := mirroring.Load{Records: size.records, Accounts: size.accounts, Text: markdown(200)}
		costs := make([]mirroring.Cost, size.runs)
		for i := range costs {
			if costs[i], err = load.ByMirror(ctx, database); err != nil {
				return nil, fmt.Errorf("%s: %w", size.label, err)
			}
		}
		each := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(size.records) }
		cells = append(cells, cell{size.label, fmt.Sprintf("%.0f µs, %.0f µs, %.1f MiB",
			median(costs, func(c mirroring.Cost) float64 { return each(c.Processor) }),
			median(costs, func(c mirroring.Cost) float64 { return each(c.Wall) }),
			median(costs, func(c mirroring.Cost) float64 { return float64(c.Heap) / (1 << 20) }))})
	}
	return cells, nil
}
