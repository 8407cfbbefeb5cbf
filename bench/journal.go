package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/bench/durable"
)

// journal is durable writes a second, each under a new name, with every commit synced to disk.
func journal(ctx context.Context) (table, error) {
	rows := table{{
		"Database", "Goroutines", "Journal", "DBOS", "Floor",
		"Journal ÷ DBOS", "Journal ÷ floor", "Time with a million entries ÷ with none",
	}}
	for _, database := range durable.Databases() {
		more, err := journalRows(ctx, database)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", database.Name, err)
		}
		rows = append(rows, more...)
	}
	return rows, nil
}

func journalRows(ctx context.Context, database durable.Database) (rows table, err error) {
	text := markdown(200)
	field, err := durable.Open(ctx, database, inMemory(cardJSON(text)), text)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, field.Close()) }()

	const ours, dbos, floor, filled = 0, 1, 2, 3
	writes := []durable.Write{ours: field.Journal, dbos: field.DBOS, floor: field.Floor, filled: field.FilledJournal}
	for _, goroutines := range []int{1, 64} {
		rates, err := takeTurns(ctx, writes, goroutines)
		if err != nil {
			return nil, err
		}
		rate := func(i int) string {
			return fmt.Sprintf("%.0f", median(rates, func(round []float64) float64 { return round[i] }))
		}
		ratio := func(i int) string {
			return fmt.Sprintf("%.2f", median(rates, func(round []float64) float64 { return round[ours] / round[i] }))
		}
		rows = append(rows, []string{
			database.Name, fmt.Sprint(goroutines), rate(ours), rate(dbos), rate(floor), ratio(dbos), ratio(floor), ratio(filled),
		})
	}
	return rows, nil
}

// takeTurns returns, for each round, the writes a second of each contender.
func takeTurns(ctx context.Context, writes []durable.Write, goroutines int) ([][]float64, error) {
	const warmUp, measured = 1, 7
	rates := make([][]float64, warmUp+measured)
	for round := range rates {
		for _, write := range writes {
			rate, err := writesASecond(ctx, write, goroutines)
			if err != nil {
				return nil, err
			}
			rates[round] = append(rates[round], rate)
		}
	}
	return slices.Delete(rates, 0, warmUp), nil
}

// writesASecond runs for a time and not for a count, since disks differ a hundredfold in how fast they sync.
func writesASecond(ctx context.Context, write durable.Write, goroutines int) (float64, error) {
	const turn = 250 * time.Millisecond
	var done atomic.Int64
	var wg sync.WaitGroup
	errs, start := make([]error, goroutines), time.Now()
	for i := range goroutines {
		wg.Go(func() {
			for errs[i] == nil && time.Since(start) < turn {
				// The names fall at random among those of the filled journal, which is the worst case for its index.
				errs[i] = write(ctx, fmt.Sprintf("%d/%x", durable.Entries+rand.N(durable.Entries), rand.Uint64())) //nolint:gosec // it is no secret
				done.Add(1)
			}
		})
	}
	wg.Wait()
	return float64(done.Load()) / time.Since(start).Seconds(), errors.Join(errs...)
}
