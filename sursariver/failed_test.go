package sursariver_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"testing"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

const cancelled = rivertype.JobStateCancelled

// summary lists what Failed returns: each job's ID, with a star if it is overtaken.
func summary(t *testing.T, db database) (text string) {
	for _, job := range db.failed(t) {
		text += fmt.Sprint(job.ID, map[bool]string{true: "* ", false: " "}[sursariver.StatusOf(job).Overtaken])
	}
	return text
}

func TestFailedListsTheJobsThatNeedAttention(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for _, status := range []int{422, 503, 502} {
			r := newRig(t, db, card(t, "A"), 1)
			r.server.Inject(sursatest.Fault{Status: status})
			r.run(map[bool]string{true: "cancelled", false: "failed"}[status == 422])
		}
		r := newRig(t, db, card(t, "applied, and then discarded"), 1)
		r.refuse = io.EOF
		r.run("failed")
		newRig(t, db, card(t, "A"), 1).run("completed")
		must(db.redrive(t, 3))(t)
		expect.Equal(t, "jobs", summary(t, db), "1 2 ")
	})
	for job, err := range sursariver.Failed[*sql.Tx](t.Context(), nil) {
		is(t, err, sursa.ErrInvalidArgument)
		expect.Equal(t, "job", job, nil)
	}
}

func TestFailedSeesLaterJobsOnEveryPage(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		var all []river.JobArgs
		var want string
		for i := range 250 {
			all = append(all, inSequence(card(t, "A"), "acme", fmt.Sprint("it's @job ", i)))
			want += fmt.Sprint(i+1, map[bool]string{true: "* ", false: " "}[i%100 == 10])
		}
		for i := 0; i < 250; i += 10 {
			all = append(all, inSequence(card(t, "A"), map[bool]string{true: "acme", false: "globex"}[i%100 == 10], fmt.Sprint("it's @job ", i)))
		}
		db.insertInTx(t, true, all...)
		is(t, db.executor().Exec(t.Context(), "UPDATE river_job SET state = 'cancelled', finalized_at = created_at WHERE id <= 250"), nil)
		expect.Equal(t, "jobs", summary(t, db), want)
		stored := must(db.newQueue(t, river.Config{}, settings{}).JobGet(t.Context(), 11))(t)
		expect.Equal(t, "stored mark, while the later job is only queued", sursariver.StatusOf(stored).Overtaken, false)
	})
}

func TestOvertakenJobIsNeverSentAgain(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		var l *line
		marks := make(chan string, 1)
		l = newLine(t, db, river.Config{}, func(ctx context.Context, r sursariver.Result) (err error) {
			var seen string
			for id := int64(1); r.Args.Ref == "ref 4" && id <= 3; id++ {
				job, _ := l.JobGet(ctx, id)
				if seen += fmt.Sprint(sursariver.StatusOf(job).Overtaken, " "); id == 3 {
					marks <- seen
				}
			}
			return err
		})
		l.server.Inject(sursatest.Fault{Status: 402})
		l.server.Inject(sursatest.Fault{Status: 503})
		refused, outOfRuns := l.add("acme", "s", "1", river.InsertOpts{}), l.add("acme", "s", "2", river.InsertOpts{MaxAttempts: 1})
		neverRun := l.add("acme", "s", "3", river.InsertOpts{})
		must(l.JobCancel(t.Context(), neverRun))(t)
		newest := l.add("acme", "s", "4", river.InsertOpts{})
		defer l.start()()
		l.await(newest, completed)
		expect.Equal(t, "marks while the later job was running", <-marks, "true true true ")

		must(l.JobDelete(t.Context(), newest))(t) // as River's cleaner does
		for _, id := range []int64{neverRun, outOfRuns, refused} {
			await(t, l, id, cancelled, rivertype.JobStateDiscarded)
			must(l.JobRetry(t.Context(), id))(t)
			l.await(id, cancelled)
		}
		expect.Equal(t, "requests", l.titles(), "124")
		expect.Equal(t, "failed jobs", summary(t, db), "1* 2* 3* ")

		_, err := db.redrive(t, outOfRuns)
		is(t, err, sursa.ErrInvalidArgument)
		_, err = db.redrive(t, neverRun) // whose only later job is gone
		is(t, err, sursa.ErrInvalidArgument)
	})
}

func TestRetriedJobLooksForALaterOneThatHasNotRun(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l := newLine(t, db, river.Config{}, nil)
		l.server.Inject(sursatest.Fault{Status: 402, Times: 2})
		first := l.add("", "s", "1", river.InsertOpts{})
		defer l.start()()
		for i := range 3 {
			if l.await(first, cancelled); i == 1 {
				l.add("", "s", "2", river.InsertOpts{Pending: true})
			}
			must(l.JobRetry(t.Context(), first))(t)
		}
		l.await(first, cancelled)
		expect.Equal(t, "requests", l.titles(), "11")
	})
}

func TestMarkingGrowsInStepWithASequence(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		const jobs = 60
		var seen spied
		l := newLine(t, db.spied(&seen), quickFetch(), nil)
		l.server.Inject(sursatest.Fault{Status: 402, Times: jobs})
		for range jobs {
			l.add("", "s", "x", river.InsertOpts{})
		}
		defer l.start()()
		l.await(jobs, cancelled)
		if rows := seen.rows.Load(); rows > 20*jobs {
			t.Errorf("%d rows were read for %d jobs that all fail", rows, jobs)
		}
		expect.Equal(t, "mark of the last but one", sursariver.StatusOf(l.await(jobs-1, cancelled)).Overtaken, true)
	})
}

func TestJobRetriedWhileTheNextLooksBackIsNotSentAfterIt(t *testing.T) {
	for listings := range 3 {
		t.Run(fmt.Sprint("after listing ", listings+1), func(t *testing.T) {
			onEachDatabase(t, func(t *testing.T, _ string, db database) {
				var seen spied
				l := newLine(t, db.spied(&seen), river.Config{Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1}}}, nil)
				first, second := l.add("", "s", "1", river.InsertOpts{}), l.add("", "s", "x", river.InsertOpts{})
				must(l.JobCancel(t.Context(), first))(t)
				must(l.JobCancel(t.Context(), second))(t)
				next, left := l.add("", "s", "2", river.InsertOpts{}), listings
				seen.listed = func() {
					if left--; left == -1 {
						_, err := l.JobRetry(t.Context(), first)
						expect.Equal(t, "error of JobRetry", err, nil)
					}
				}
				defer l.start()()
				l.await(next, completed)
				await(t, l, first, cancelled, completed)
				expect.Equal(t, "requests", l.titles(), "2")
			})
		})
	}
}
