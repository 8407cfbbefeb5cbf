package sursariver_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

func BenchmarkDelivery(b *testing.B) {
	ownCard := func(i int) sursariver.Args {
		return must(sursariver.UpsertCard("ref", strconv.Itoa(i), sursa.UpsertCardRequest{Title: "T"}))(b)
	}
	oneCard := func(sequence string) func(int) sursariver.Args {
		return func(i int) sursariver.Args {
			args := must(sursariver.UpsertCard("ref", "a", sursa.UpsertCardRequest{Title: strconv.Itoa(i)}))(b)
			args.Sequence = sequence
			return args
		}
	}
	defaultPolling := river.Config{FetchCooldown: river.FetchCooldownDefault, FetchPollInterval: river.FetchPollIntervalDefault}

	for _, kind := range []string{"SQLite", "PostgreSQL"} {
		for _, c := range []struct {
			name   string
			job    func(int) sursariver.Args
			config river.Config
			jobs   int
		}{
			{"unordered", oneCard(""), quickFetch(), 2000},
			{"sequence-for-each-card", ownCard, quickFetch(), 2000},
			{"one-sequence", oneCard("s"), quickFetch(), 2000},
			{"one-sequence-default-polling", oneCard("s"), defaultPolling, 30},
		} {
			b.Run(kind+"/"+c.name, func(b *testing.B) {
				db := open(b, newAddress(b, kind))
				db.migrate(b)
				is(b, db.executor().Exec(b.Context(), indexes), nil)
				for b.Loop() {
					jobs := make([]river.JobArgs, c.jobs)
					for i := range jobs {
						jobs[i] = c.job(i)
					}
					queueAndDeliver(b, db, c.config, jobs)
				}
				b.ReportMetric(float64(b.N*c.jobs)/b.Elapsed().Seconds(), "jobs/s")
			})
		}
	}
}

func queueAndDeliver(b *testing.B, db database, config river.Config, jobs []river.JobArgs) {
	server, results := sursatest.NewServer(b), make(chan error, len(jobs))
	q := db.newQueue(b, config, settings{
		Client:   server.Client(once()),
		OnResult: func(_ context.Context, result sursariver.Result) error { results <- result.Err; return nil },
	})
	db.insertInTx(b, true, jobs...)
	is(b, q.Start(b.Context()), nil)
	defer func() { is(b, q.StopAndCancel(b.Context()), nil) }()
	for n := range jobs {
		select {
		case err := <-results:
			is(b, err, nil)
		case <-time.After(time.Minute):
			b.Fatalf("delivery stopped after %d of %d jobs", n, len(jobs))
		}
	}
	expect.Equal(b, "requests", len(server.Requests()), len(jobs))
}
