package sursariver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// awaitSnooze waits until a job is snoozed for about that long. It may first be snoozed for its turn, or for a second.
func (l *line) awaitSnooze(id int64, want time.Duration) {
	l.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		job := await(l.t, l, id, snoozed, completed)
		if wait := time.Until(job.ScheduledAt); wait.Round(time.Minute) == want {
			return
		} else if job.State == completed || time.Now().After(deadline) {
			l.t.Fatalf("job %d is %s, and runs in %v, want a snooze of %v", id, job.State, wait, want)
		}
	}
}

// passLag moves the end of a job's abandoned send two hours back.
func (l *line) passLag(id int64) {
	var output map[string]any
	is(l.t, json.Unmarshal(must(l.JobGet(l.t.Context(), id))(l.t).Output(), &output), nil)
	output["abandoned_at"] = time.Now().Add(-2 * time.Hour)
	delete(output, "sending")
	must(l.JobUpdate(l.t.Context(), id, &river.JobUpdateParams{Output: output}))(l.t)
}

func TestSlowUpsertDoesNotBringBackADeletedCard(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		results := make(chan sursariver.Result, 10)
		l := newLineWithLag(t, db, river.Config{}, unsetLag, func(_ context.Context, r sursariver.Result) error { results <- r; return nil })
		l.server.Inject(sursatest.Fault{Gateway: true, Status: 504})
		put := l.add("", "s", "A", river.InsertOpts{})
		remove := must(l.Insert(t.Context(), inSequence(must(sursariver.DeleteCard("r", "card_000000001"))(t), "", "s"), nil))(t).Job.ID
		defer l.start()()
		l.await(put, retryable)
		must(l.JobRetry(t.Context(), put))(t)
		l.awaitSnooze(put, 2*time.Minute)
		is(t, (<-results).Err, nil) // OnResult has not waited
		must(l.JobRetry(t.Context(), l.await(remove, snoozed).ID))(t)
		l.await(remove, snoozed)
		expect.Equal(t, "requests within Lag", len(l.server.Requests()), 2)

		// The first send lands only now.
		must(l.server.Client().Cards.UpsertByExternalID(t.Context(), "s", sursa.UpsertCardRequest{Title: "A"}))(t)
		l.passLag(put)
		must(l.JobRetry(t.Context(), put))(t)
		l.await(remove, completed)
		expect.Equal(t, "requests, cards and further results", fmt.Sprint(len(l.server.Requests()), len(l.server.Cards()), len(results)), "4 0 1")
	})
}

func TestJobInNoSequenceDoesNotWaitOutLag(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 0)
		r.worker.Lag = unsetLag
		r.server.Inject(sursatest.Fault{AfterApply: true})
		r.run("failed")
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 2, 1)
	})
}

func TestSequenceWaitsOutTheSendOfAJobThatDidNotSucceed(t *testing.T) {
	// stalled runs a job whose request gets no answer, and cancels it. It returns the record as it was during the send.
	stalled := func(l *line, id int64) (record []byte) {
		sending := make(chan struct{})
		l.server.Handle("PUT /v1/cards-by-external-id/first", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			close(sending)
			<-r.Context().Done()
		}))
		must(l.JobRetry(l.t.Context(), id))(l.t)
		<-sending
		record = must(l.JobCancel(l.t.Context(), id))(l.t).Output()
		l.await(id, cancelled)
		return record
	}
	for name, end := range map[string]func(l *line, id int64){
		"failed": func(l *line, id int64) {
			l.server.Inject(sursatest.Fault{Gateway: true, Status: 504})
			must(l.JobRetry(l.t.Context(), id))(l.t)
			l.await(id, rivertype.JobStateDiscarded)
		},
		"cancelled": func(l *line, id int64) { stalled(l, id) },
		"killed": func(l *line, id int64) { // a killed worker leaves that record, and River's rescuer ends the job
			must(l.JobUpdate(l.t.Context(), id, &river.JobUpdateParams{Output: json.RawMessage(stalled(l, id))}))(l.t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachDatabase(t, func(t *testing.T, _ string, db database) {
				l := newLineWithLag(t, db, river.Config{}, time.Hour, nil)
				first := must(l.Insert(t.Context(), inSequence(upsert(t, "first", "1"), "", "s"), &river.InsertOpts{MaxAttempts: 1, Pending: true}))(t).Job.ID
				defer l.start()()
				end(l, first)
				next := l.add("", "s", "2", river.InsertOpts{})
				l.awaitSnooze(next, time.Hour)
				expect.Equal(t, "requests within Lag", l.titles(), "1")

				l.passLag(first)
				must(l.JobRetry(t.Context(), next))(t)
				l.await(next, completed)
				expect.Equal(t, "requests", l.titles(), "12")
			})
		})
	}
}

func TestRescuedJobWaitsOutTheSendOfItsKilledWorker(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, inSequence(card(t, "A"), "", "s"), 0)
		r.worker.Lag = time.Hour
		var duringTheSend []byte
		r.run("completed", sursa.WithAttemptHook(func(context.Context, sursa.Attempt) { duringTheSend = r.job().Output() }))
		r.setOutput(string(duringTheSend))
		must(r.idle().JobRetry(t.Context(), r.id))(t)
		r.results = nil
		expect.Equal(t, "snooze", time.Until(r.run("snoozed").ScheduledAt).Round(time.Hour), time.Hour)
		r.ended(nil, sursa.OutcomeApplied, 2, 1)
	})
}

func TestRedrivenJobWaitsOutTheSendOfADeletedOriginal(t *testing.T) {
	for name, send := range map[string]map[string]any{
		"abandoned": {"version": 1, "abandoned_at": time.Now()},
		"killed":    {"version": 1, "sending": true},
	} {
		t.Run(name, func(t *testing.T) {
			onEachDatabase(t, func(t *testing.T, _ string, db database) {
				l := newLineWithLag(t, db, river.Config{}, 24*time.Hour, nil)
				first := l.add("", "s", "1", river.InsertOpts{})
				must(l.JobUpdate(t.Context(), first, &river.JobUpdateParams{Output: send}))(t)
				must(l.JobCancel(t.Context(), first))(t)
				successor := must(db.redrive(t, first))(t).ID
				must(l.JobDelete(t.Context(), first))(t)
				defer l.start()()
				job := await(t, l, successor, snoozed, completed)
				expect.Equal(t, "time for which it holds its sequence", time.Until(job.ScheduledAt).Round(time.Hour), 24*time.Hour)
				expect.Equal(t, "requests", l.titles(), "1")
			})
		})
	}
}

func TestSequenceWaitsOutASendThatAPanicCutShort(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l := newLineWithLag(t, db, river.Config{}, time.Hour, nil)
		first := l.add("", "s", "1", river.InsertOpts{Pending: true})
		record := map[string]any{"version": 1, "key_scope": "s", "sending": true, "ended": true} // until River saves the end of its last run
		must(l.JobUpdate(t.Context(), first, &river.JobUpdateParams{Output: record}))(t)
		defer l.start()()
		l.awaitSnooze(l.add("", "s", "2", river.InsertOpts{}), time.Hour)
		expect.Equal(t, "requests", l.titles(), "")
	})
}

func TestSequenceWaitsOutAnOvertakenJobWhoseEndRiverHasNotSaved(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		l := newLineWithLag(t, db, river.Config{}, time.Hour, nil)
		first := l.add("", "s", "1", river.InsertOpts{Pending: true})
		record := map[string]any{"version": 1, "key_scope": "s", "ended": true, "overtaken": true, "abandoned_at": time.Now()}
		must(l.JobUpdate(t.Context(), first, &river.JobUpdateParams{Output: record}))(t)
		defer l.start()()
		l.awaitSnooze(l.add("", "s", "2", river.InsertOpts{}), time.Hour)
		expect.Equal(t, "requests", l.titles(), "")
	})
}
