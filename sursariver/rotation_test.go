package sursariver_test

import (
	"context"
	"testing"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// rotating is the recipe in docs/outbox.md.
func rotating(config *river.Config, worker *settings, oldClient, newClient *sursa.Client) {
	type useOldKey struct{}
	config.Middleware = append(config.Middleware, river.WorkerMiddlewareFunc(func(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error) error {
		inDoubt := sursariver.StatusOf(job).Outcome == sursa.OutcomeUnknown
		return work(context.WithValue(ctx, useOldKey{}, inDoubt && job.Attempt%2 == 0))
	}))
	worker.ClientFor = func(ctx context.Context, _ sursariver.Args) (*sursa.Client, error) {
		if ctx.Value(useOldKey{}) == true {
			return oldClient, nil
		}
		return newClient, nil
	}
}

func TestJobsInDoubtOutliveARotation(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for firstKey, runs := range map[string][]string{"old": {"completed"}, "new": {"failed", "completed"}} {
			r := newRig(t, db, card(t, "A"), 0)
			r.server.Inject(sursatest.Fault{AfterApply: true})
			r.run("failed", sursa.WithAPIKey(firstKey))
			rotating(&r.config, &r.worker, r.server.Client(sursa.WithAPIKey("old")), r.server.Client(sursa.WithAPIKey("new")))
			for _, want := range runs {
				r.run(want)
			}
			r.ended(nil, sursa.OutcomeApplied, 2, 1)

			db.insertInTx(t, true, card(t, "B"))
			r.run("completed")
			expect.Equal(t, "API key of a new job", r.server.Requests()[2].Header.Get("Authorization"), "Bearer new")
		}
	})
}
