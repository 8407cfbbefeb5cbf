package sursariver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

func upsert(t testing.TB, id, title string) sursariver.Args {
	return must(sursariver.NewArgs("ref "+title, "PUT", "/v1/cards-by-external-id/"+id, sursa.UpsertCardRequest{Title: title}))(t)
}

// status checks what StatusOf says of the job.
func (r *rig) status(outcome sursa.Outcome, lastError string) {
	r.t.Helper()
	s := sursariver.StatusOf(r.job())
	if s.Outcome != outcome || s.FirstSent.IsZero() != (outcome == sursa.OutcomeNotApplied) || !strings.Contains(s.LastError, lastError) || lastError == "" && s.LastError != "" {
		r.t.Errorf("status = %+v, want %v and %q", s, outcome, lastError)
	}
}

func TestOnlyTheAPIsOwn4xxEndsAJob(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 0)
		for _, status := range []int{404, 403, 400, 409} {
			r.server.Inject(sursatest.Fault{Gateway: true, Status: status})
			r.run("failed")
		}
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 5, 1)

		r = newRig(t, db, card(t, "under a protocol with no codes"), 0)
		r.server.Inject(sursatest.Fault{Gateway: true, Status: 404})
		r.server.Inject(sursatest.Fault{Status: 404})
		noCodes := sursa.WithProtocol(sursa.Protocol{KeyHeader: "Idempotency-Key"})
		r.run("failed", noCodes) // a page is a gateway's under any protocol
		r.run("cancelled", noCodes)

		for _, status := range []int{400, 422} {
			r = newRig(t, db, upsert(t, "a", "A"), 0)
			r.run("failed", answering(t, status, "Bad Request")...)
			r.run("cancelled", answering(t, status, `{"detail":[{"msg":"a validator's, with no code"}]}`)...)
		}

		r = newRig(t, db, card(t, "A"), 0)
		r.server.Handle("POST /v1/cards/text", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotFound) }))
		r.run("failed")
		r.run("cancelled") // it has no code, but is a replay
	})
}

func TestErrorInsideA200DoesNotCompleteACard(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 0)
		r.server.Handle("POST /v1/cards/text", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"error":{"code":"no"}}`) }))
		r.run("cancelled")
		r.ended(sursa.Code("no"), sursa.OutcomeUnknown, 1, 0)
	})
}

func TestJobIsNotSentAfterMaxResendAge(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		server := surfaistest.NewServer(t)
		opts := []sursa.ClientOption{sursa.WithProtocol(surfais.Protocol()), sursa.WithBaseURL(server.URL), sursa.WithHTTPClient(server.HTTPClient())}
		r := newRig(t, db, must(sursariver.NewArgs("ref", "POST", "/v1/webhook-endpoints/"+surfaistest.EndpointID+"/rotate-secret", nil))(t), 0)
		server.Inject(surfaistest.Fault{AfterApply: true})
		server.Inject(surfaistest.Fault{Status: 429, RetryAfter: 24 * time.Hour})
		r.run("failed", opts...)
		r.run("snoozed", opts...)
		r.age(24 * time.Hour)
		server.Advance(24 * time.Hour)
		r.run("cancelled", opts...)
		r.ended(sursa.ErrKeyExpired, sursa.OutcomeUnknown, 0, 0)
		expect.Equal(t, "rotations", len(server.Secrets()), 1)

		r = newRig(t, db, upsert(t, "a", "has no key, so neither age nor API key holds it"), 0)
		r.worker.MaxResendAge = time.Nanosecond
		r.server.Inject(sursatest.Fault{AfterApply: true})
		r.run("failed")
		r.run("completed", sursa.WithAPIKey("other"))
	})
}

func TestMaxResendAgeDefaultsToTheProtocolsLimit(t *testing.T) {
	p := sursa.DefaultProtocol()
	p.KeyLifetime = 72 * time.Hour
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		inDoubtFor := func(age time.Duration) *rig {
			r := newRig(t, db, card(t, "A"), 0)
			r.server.Inject(sursatest.Fault{AfterApply: true})
			r.run("failed", sursa.WithProtocol(p))
			r.age(age)
			return r
		}
		r := inDoubtFor(48 * time.Hour)
		r.run("completed", sursa.WithProtocol(p))
		r.ended(nil, sursa.OutcomeApplied, 2, 1)

		r = inDoubtFor(72 * time.Hour)
		r.run("cancelled", sursa.WithProtocol(p))
		r.ended(sursa.ErrKeyExpired, sursa.OutcomeUnknown, 1, 1)
	})
}

// age moves the job's first send back in time.
func (r *rig) age(d time.Duration) {
	var output map[string]json.RawMessage
	is(r.t, json.Unmarshal(r.job().Output(), &output), nil)
	output["first_sent"] = must(json.Marshal(sursariver.StatusOf(r.job()).FirstSent.Add(-d)))(r.t)
	r.setOutput(string(must(json.Marshal(output))(r.t)))
}

func TestClientsOwnRetriesStopAtMaxResendAge(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 0)
		r.server.Inject(sursatest.Fault{Status: 503, RetryAfter: 30 * time.Second})
		r.worker = settings{MaxResendAge: time.Nanosecond, ClientFor: func(context.Context, sursariver.Args) (*sursa.Client, error) { return r.server.Client(), nil }}
		r.run("snoozed")
		r.run("cancelled")
		r.ended(sursa.ErrKeyExpired, sursa.OutcomeUnknown, 1, 0)
	})
}

func TestRateLimitDoesNotPushAnUnkeyedWriteIntoTheRunsTimeout(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 1)
		p := sursa.DefaultProtocol()
		p.Keyed = func(string, string) bool { return false }
		r.worker.ClientFor = func(context.Context, sursariver.Args) (*sursa.Client, error) {
			return r.server.Client(sursa.WithProtocol(p)), nil
		}
		r.server.Inject(sursatest.Fault{Status: 429, RetryAfter: 4 * time.Second})
		r.config.JobTimeout = 5 * time.Second
		r.run("snoozed") // a retry would have a second at most, and the job would end unknown if that were too little
		r.status(sursa.OutcomeNotApplied, "429")
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 2, 1)
	})
}

func TestShutdownLeavesAnUnsentJobUnsent(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r, refused := newRig(t, db, card(t, "A"), 0), make(chan struct{})
		r.server.Inject(sursatest.Fault{Status: 429, RetryAfter: 30 * time.Second})
		patient := r.server.Client(sursa.WithAttemptHook(func(context.Context, sursa.Attempt) { close(refused) }))
		r.worker.ClientFor = func(context.Context, sursariver.Args) (*sursa.Client, error) { return patient, nil }
		q, _ := r.start()
		<-refused
		is(t, q.StopAndCancel(t.Context()), nil)
		r.status(sursa.OutcomeNotApplied, "429")

		r.worker = settings{MaxResendAge: time.Nanosecond} // as if days had passed
		r.run("completed")
	})
}

func TestAppliedWriteIsNotRepeatedForOnResult(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for _, c := range []struct {
			args     sursariver.Args
			fault    bool
			opts     []sursa.ClientOption
			requests int
		}{
			{upsert(t, "a", "secret title"), false, nil, 1},
			{card(t, "secret title"), false, []sursa.ClientOption{sursa.WithAPIKey("other")}, 1},
			{card(t, "secret title"), true, nil, 2}, // its replay fails
		} {
			r := newRig(t, db, c.args, 0)
			r.refuse = errors.New("the database is down")
			job := r.run("failed")
			r.status(sursa.OutcomeApplied, "the database is down")
			expect.Equal(t, "copies of the reply", strings.Count(fmt.Sprint(string(job.Metadata), job.Errors), "secret title"), 0)
			if r.refuse, r.results = nil, nil; c.fault {
				r.server.Inject(sursatest.Fault{Status: 403})
			}
			r.run("completed", c.opts...)
			r.ended(nil, sursa.OutcomeApplied, c.requests, 1)
			expect.Equal(t, "body", string(r.results[0].Response.Body), "")
		}
	})
}

func TestAccounts(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		args := card(t, "A")
		args.Account = "acme"
		r := newRig(t, db, args, 0)
		r.run("failed")
		r.status(sursa.OutcomeNotApplied, "set Worker.ClientFor")
		for want, err := range map[string]error{"vault is down": errors.New("the vault is down"), "nil or zero": nil} {
			r.worker.ClientFor = func(context.Context, sursariver.Args) (*sursa.Client, error) { return nil, err }
			r.run("failed")
			r.status(sursa.OutcomeNotApplied, want)
		}
		r.worker.ClientFor = func(_ context.Context, args sursariver.Args) (*sursa.Client, error) {
			return r.server.Client().With(sursa.WithAPIKey("key-of-" + args.Account))
		}
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 1, 1)
		expect.Equal(t, "API key", r.server.Requests()[0].Header.Get("Authorization"), "Bearer key-of-acme")

		r = newRig(t, db, args, 1)
		r.run("failed")
		expect.Equal(t, "outcome of a job that no worker could send", sursa.OutcomeOf(r.results[0].Err), sursa.OutcomeNotApplied)
	})
}

func TestAnyRawBodyIsDelivered(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for given, sent := range map[string]string{"text/csv": "text/csv", "": "application/octet-stream"} {
			r := newRig(t, db, must(sursariver.NewArgs("ref", "POST", "/v1/imports", sursa.RawBody{ContentType: given, Data: []byte("\x00\xff")}))(t), 0)
			r.server.Handle("POST /v1/imports", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
			r.run("completed")
			expect.Equal(t, "request", r.server.Requests()[0].Header.Get("Content-Type")+string(r.server.Requests()[0].Body), sent+"\x00\xff")
		}
	})
}

func TestStatusFollowsAJob(t *testing.T) {
	expect.Equal(t, "status of nil", sursariver.StatusOf(nil), sursariver.Status{})
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 0)
		r.status(sursa.OutcomeNotApplied, "")
		r.server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Hour})
		r.server.Inject(sursatest.Fault{Status: 502})
		r.run("snoozed")
		r.status(sursa.OutcomeNotApplied, "429")
		r.run("failed")
		r.status(sursa.OutcomeUnknown, "502")
		r.run("completed")
		r.status(sursa.OutcomeApplied, "")
	})
}

func TestRedrive(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		refused := func(r *rig, why string) {
			_, err := db.redrive(t, r.id)
			is(t, err, sursa.ErrInvalidArgument)
			expect.Contains(t, err.Error(), why)
		}
		r := newRig(t, db, card(t, "meets a full plan"), 3)
		refused(r, "has not ended")
		r.server.SetCardLimit(0)
		r.run("cancelled")
		r.server.SetCardLimit(-1)
		original, ids := r.id, make([]int64, 8)
		var wg sync.WaitGroup
		for i := range ids {
			wg.Go(func() {
				if job, err := db.redrive(t, original); err == nil {
					ids[i] = job.ID
				}
			})
		}
		wg.Wait()
		expect.Equal(t, "new jobs", fmt.Sprint(slices.Compact(ids)), fmt.Sprint([]int64{original + 1}))
		r.id, r.results = original+1, nil
		expect.Equal(t, "runs", r.run("completed").MaxAttempts, 100)
		refused(r, "was applied")

		r.id = must(r.idle().JobRetry(t.Context(), original))(t).ID
		r.run("cancelled")
		r.ended(nil, sursa.OutcomeApplied, 3, 1) // the refusal, its replay, and the write under the next key

		for age, want := range map[time.Duration]error{time.Hour: nil, 23 * time.Hour: sursa.ErrKeyExpired} {
			r = newRig(t, db, card(t, "may have been applied"), 1)
			r.server.Inject(sursatest.Fault{AfterApply: true})
			r.run("failed")
			r.age(age)
			before := sursariver.StatusOf(r.job())
			r.id, r.results = must(db.redrive(t, r.id))(t).ID, nil
			expect.Equal(t, "first send", sursariver.StatusOf(r.job()).FirstSent, before.FirstSent)
			r.run(map[error]string{nil: "completed", sursa.ErrKeyExpired: "cancelled"}[want])
			is(t, r.results[0].Err, want)
			expect.Equal(t, "cards", len(r.server.Cards()), 1)
		}
		_, err := db.redrive(t, 9999)
		is(t, err, rivertype.ErrNotFound)
	})
}

func TestRunIsAlwaysBounded(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for jobTimeout, want := range map[time.Duration]time.Duration{-1: time.Minute, 30 * time.Minute: 30 * time.Minute} {
			r := newRig(t, db, card(t, "A"), 0)
			r.config.JobTimeout = jobTimeout
			r.run("completed", sursa.WithAttemptHook(func(ctx context.Context, _ sursa.Attempt) {
				deadline, _ := ctx.Deadline()
				expect.Equal(t, "time left", time.Until(deadline).Round(time.Minute), want)
			}))
		}
	})
}

func TestJobOfAKilledWorkerIsRescuedWithNoJobTimeout(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		job := must(db.executor().JobInsertFull(t.Context(), &riverdriver.JobInsertFullParams{
			Kind: goldenKind, EncodedArgs: []byte(goldenArgs), State: rivertype.JobStateRunning, Attempt: 1, AttemptedAt: new(time.Now().Add(-2 * time.Hour)),
			MaxAttempts: 100, Priority: 1, Queue: river.QueueDefault, Metadata: []byte("{}"),
		}))(t)
		q := db.newQueue(t, river.Config{JobTimeout: -1}, settings{Client: sursatest.NewServer(t).Client()})
		is(t, q.Start(t.Context()), nil)
		defer func() { is(t, q.StopAndCancel(t.Context()), nil) }()
		await(t, q, job.ID, rivertype.JobStateRetryable)
	})
}

// await polls, since River's tables are on a real clock.
func await(t testing.TB, q queue, id int64, states ...rivertype.JobState) *rivertype.JobRow {
	t.Helper()
	deadline := time.After(4 * time.Minute)
	for {
		job := must(q.JobGet(t.Context(), id))(t)
		if slices.Contains(states, job.State) {
			return job
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-deadline:
			t.Fatalf("job %d is %s, want %s: %v", id, job.State, states, job.Errors)
		}
	}
}
