package sursariver_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivertest"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

func (d driven[TTx]) underTestWorker(t testing.TB, hasPool bool, s settings, args sursariver.Args) error {
	driver := d.driver
	for _, poolless := range []any{riverpgxv5.New(nil), riversqlite.New(nil)} {
		if same, ok := poolless.(riverdriver.Driver[TTx]); ok && !hasPool {
			driver = same
		}
	}
	tx := must(d.executor().Begin(t.Context()))(t)
	defer func() { _ = tx.Rollback(context.Background()) }()
	worker := rivertest.NewWorker(t, driver, &river.Config{Logger: slog.New(slog.DiscardHandler)}, new(sursariver.Worker[TTx](s)))
	_, err := worker.Work(t.Context(), t, d.driver.UnwrapTx(tx), args, nil)
	return err
}

func TestRiversTestWorkerIsToldWhatToUse(t *testing.T) {
	for name, hasPool := range map[string]bool{"with a pool": true, "with no pool": false} {
		t.Run(name, func(t *testing.T) {
			onEachDatabase(t, func(t *testing.T, _ string, db database) {
				server := sursatest.NewServer(t)
				for _, sequence := range []string{"", "s"} {
					expect.Says(t, db.underTestWorker(t, hasPool, settings{Client: server.Client()}, inSequence(card(t, "A"), "", sequence)), "start a river.Client")
				}
				expect.Equal(t, "requests", len(server.Requests()), 0)
			})
		})
	}
}
