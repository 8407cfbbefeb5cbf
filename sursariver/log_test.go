package sursariver_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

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
