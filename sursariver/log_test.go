package sursariver_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestOnlyAJobThatEndsWithoutSuccessIsLogged(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for _, c := range []struct {
			fault   sursatest.Fault
			maxRuns int
			run     string
			logged  int
		}{
			{sursatest.Fault{Status: 402}, 2, "cancelled", 1},
			{sursatest.Fault{Status: 503}, 1, "failed", 1},
			{sursatest.Fault{Status: 503}, 2, "failed", 0},
			{sursatest.Fault{Status: 429, RetryAfter: time.Hour}, 1, "snoozed", 0},
			{sursatest.Fault{Hold: 1}, 1, "completed", 0},
		} {
			var log bytes.Buffer
			r := newRig(t, db, card(t, "A"), c.maxRuns)
			r.config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))
			r.server.Inject(c.fault)
			r.run(c.run)
			expect.Equal(t, "requests", len(r.server.Requests()), 1)
			line := fmt.Sprintf(`level=ERROR msg="sursariver: a job has ended without success" job_id=%d ref="ref A"`, r.id)
			if expect.Equal(t, fmt.Sprint("lines for ", c), strings.Count(log.String(), line), c.logged); c.logged > 0 {
				expect.Contains(t, log.String(), fmt.Sprint("CreateText: ", c.fault.Status))
			}
		}
	})
}

func TestJobThatEndsUnsentOrIsCancelledAsItRunsIsLogged(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		var log bytes.Buffer
		r := failedUpsert(t, db)
		r.config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))
		later := must(r.idle().Insert(t.Context(), inSequence(upsert(t, "a", "new"), "", "s"), &river.InsertOpts{Pending: true}))(t).Job.ID
		must(r.idle().JobRetry(t.Context(), r.id))(t)
		r.run("cancelled")
		expect.Contains(t, log.String(), "it is overtaken")

		r.id = must(r.idle().JobRetry(t.Context(), later))(t).ID
		r.server.Inject(sursatest.Fault{Status: 503})
		r.run("cancelled", sursa.WithAttemptHook(func(ctx context.Context, _ sursa.Attempt) {
			_, err := r.idle().JobCancel(t.Context(), later)
			expect.Equal(t, "error of JobCancel", err, nil)
			<-ctx.Done()
		}))
		expect.Contains(t, log.String(), fmt.Sprintf(`level=ERROR msg="sursariver: a job has ended without success" job_id=%d`, later))
	})
}
