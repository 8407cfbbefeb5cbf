package main

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"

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
	rows := table{{"Measure"}}
	for _, database := range durable.Databases() {
		speed, err := mirrorSpeed(ctx, database, firstImport, loop)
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

func mirrorSpeed(ctx context.Context, database durable.Database, load mirroring.Load, loop mirroring.Cost) ([]cell, error) {
	ours, err := load.ByMirror(ctx, database)
	if err != nil {
		return nil, err
	}
	seconds := func(c mirroring.Cost) string {
		return fmt.Sprintf("%.2f (%.1f s)", c.Wall.Seconds()/ours.Wall.Seconds(), c.Wall.Seconds())
	}
	cells := []cell{{"Import: mirror", seconds(ours)}, {"Import: bare loop", seconds(loop)}}
	for _, outbox := range []struct {
		label    string
		settings mirroring.Outbox
	}{
		{"Import: outbox", mirroring.Outbox{Workers: 10, FetchCooldown: river.FetchCooldownDefault, FetchPollInterval: 200 * time.Millisecond}},
		{"Import: outbox, tuned", mirroring.Outbox{Workers: 16, FetchCooldown: time.Millisecond, FetchPollInterval: 2 * time.Millisecond}},
	} {
		cost, err := load.ByOutbox(ctx, database, outbox.settings)
		if err != nil {
			return nil, err
		}
		cells = append(cells, cell{outbox.label, seconds(cost)})
	}
	load.Records = 20
	requests, err := load.RequestsForEdits(ctx, database, 10)
	return append(cells, cell{"Requests for ten edits", fmt.Sprintf("%.2f", requests)}), err
}

// mirrorGrowth gives the processor time and the wall time for each record, and the live heap.
func mirrorGrowth(ctx context.Context, database durable.Database) (cells []cell, err error) {
	for _, size := range []struct {
		label                   string
		records, accounts, runs int
	}{{"5,000 records", 5000, 1, 3}, {"100,000 records", 100_000, 1, 1}, {"10,000 accounts of 10 records", 100_000, 10_000, 1}} {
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
