package sursariver_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// rig works one job a run at a time, each run in a new River client, as after a restart.
type rig struct {
	t       *testing.T
	db      database
	server  *sursatest.Server
	id      int64
	results []sursariver.Result
	refuse  error    // what OnResult returns
	worker  settings // apart from Client and OnResult
	config  river.Config
}

func card(t testing.TB, title string) sursariver.Args {
	return must(sursariver.CreateTextCard("ref "+title, sursa.CreateTextCardRequest{Title: title}))(t)
}

func newRig(t *testing.T, db database, args river.JobArgs, maxRuns int) *rig {
	r := &rig{t: t, db: db, server: sursatest.NewServer(t)}
	r.id = must(r.idle().Insert(t.Context(), args, &river.InsertOpts{MaxAttempts: maxRuns}))(t).Job.ID
	return r
}

func once() sursa.Option { return sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1}) }

func (r *rig) job() *rivertype.JobRow { return must(r.idle().JobGet(r.t.Context(), r.id))(r.t) }

func (r *rig) idle() queue { return r.db.newQueue(r.t, river.Config{}, settings{}) }

func (r *rig) start(opts ...sursa.ClientOption) (queue, <-chan *river.Event) {
	s := r.worker
	s.Client = r.server.Client(append(opts, once())...)
	s.OnResult = func(_ context.Context, result sursariver.Result) error {
		r.results = append(r.results, result)
		return r.refuse
	}
	q := r.db.newQueue(r.t, r.config, s)
	events, _ := q.Subscribe(river.EventKindJobCompleted, river.EventKindJobFailed, river.EventKindJobCancelled, river.EventKindJobSnoozed)
	if job := must(q.JobGet(r.t.Context(), r.id))(r.t); job.ScheduledAt.After(time.Now()) {
		must(q.JobRetry(r.t.Context(), r.id))(r.t)
	}
	is(r.t, q.Start(r.t.Context()), nil)
	return q, events
}

// run works the job once, and checks how River recorded that.
func (r *rig) run(want string, opts ...sursa.ClientOption) *rivertype.JobRow {
	r.t.Helper()
	q, events := r.start(opts...)
	defer func() { is(r.t, q.StopAndCancel(r.t.Context()), nil) }()
	select {
	case event := <-events:
		expect.Equal(r.t, fmt.Sprint("the run, with errors ", event.Job.Errors), string(event.Kind), "job_"+want)
		return event.Job
	case <-time.After(time.Minute):
		r.t.Fatal("the job did not run")
		return nil
	}
}

func (r *rig) setOutput(output string) {
	must(r.idle().JobUpdate(r.t.Context(), r.id, &river.JobUpdateParams{Output: json.RawMessage(output)}))(r.t)
}

// ended checks the one result that OnResult heard, and what the server got.
func (r *rig) ended(want error, outcome sursa.Outcome, requests, cards int) {
	r.t.Helper()
	if len(r.results) != 1 {
		r.t.Fatalf("results = %v, want one", r.results)
	}
	is(r.t, r.results[0].Err, want)
	expect.Equal(r.t, "outcome", sursa.OutcomeOf(r.results[0].Err), outcome)
	expect.Equal(r.t, "requests", len(r.server.Requests()), requests)
	expect.Equal(r.t, "cards", len(r.server.Cards()), cards)
}

func TestRolledBackJobIsNeverSent(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		db.insertInTx(t, false, card(t, "rolled back"))
		r := newRig(t, db, card(t, "kept"), 0)
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 1, 1)
		expect.Equal(t, "ref", r.results[0].Args.Ref, "ref kept")
		expect.Equal(t, "jobs", len(must(r.idle().JobList(t.Context(), river.NewJobListParams()))(t).Jobs), 1)
	})
}

func TestLaterRunSendsTheSameKeyAndBytes(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		const body = `{"title":"T","body_markdown":"\u0000é","a":1.0}` // jsonb would change all of this
		args := must(sursariver.NewArgs("ref", "POST", "/v1/cards/text", json.RawMessage(body)))(t)
		r := newRig(t, db, args, 0)
		r.server.Inject(sursatest.Fault{AfterApply: true})
		r.run("failed", sursa.WithAPIKey("sk_secret"))
		job := r.run("completed", sursa.WithAPIKey("sk_secret"))
		r.ended(nil, sursa.OutcomeApplied, 2, 1)
		expect.Equal(t, "replayed", r.results[0].Response.Replayed, true)
		expect.Equal(t, "request", r.server.Requests()[1].IdempotencyKey+string(r.server.Requests()[1].Body), args.Key+body)
		if stored := fmt.Sprintf("%s%s%v", job.EncodedArgs, job.Metadata, job.Errors); strings.Contains(stored, "sk_secret") {
			t.Errorf("the API key is stored in %s", stored)
		}
	})
}

func TestRejectionEndsTheJob(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, ""), 0)
		r.run("cancelled")
		r.ended(sursa.CodeValidationFailed, sursa.OutcomeNotApplied, 1, 0)

		r = newRig(t, db, card(t, "A"), 0)
		r.server.Inject(sursatest.Fault{AfterApply: true})
		r.server.Inject(sursatest.Fault{Status: 403})
		r.run("failed")
		r.run("cancelled")
		r.ended(sursa.ErrForbidden, sursa.OutcomeUnknown, 2, 1)
	})
}

func TestRetryAfterSnoozes(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 1)
		r.server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Hour})
		job := r.run("snoozed")
		expect.Equal(t, "hours to the next run", time.Until(job.ScheduledAt).Round(time.Hour), time.Hour)
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 2, 1)
	})
}

func TestShutdownSnoozes(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r, sending := newRig(t, db, card(t, "A"), 1), make(chan struct{})
		silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			close(sending)
			<-req.Context().Done()
		}))
		defer silent.Close()
		q, _ := r.start(sursa.WithBaseURL(silent.URL), sursa.WithHTTPClient(silent.Client()))
		<-sending
		is(t, q.StopAndCancel(t.Context()), nil)
		job := must(q.JobGet(t.Context(), r.id))(t)
		expect.Equal(t, "job", fmt.Sprint(job.State, " ", job.Attempt, len(r.results)), "available 0 0")
	})
}

func TestChangedAPIKey(t *testing.T) {
	other := sursa.WithAPIKey("other")
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "may have been applied"), 3)
		r.server.Inject(sursatest.Fault{AfterApply: true})
		r.run("failed")
		r.run("failed", other)
		expect.Equal(t, "state", r.run("failed", other).State, rivertype.JobStateDiscarded)
		r.ended(sursariver.ErrAPIKeyChanged, sursa.OutcomeUnknown, 1, 1)

		r = newRig(t, db, card(t, "was only ever refused"), 0)
		r.server.Inject(sursatest.Fault{Status: 401})
		r.server.Inject(sursatest.Fault{Status: 308})
		r.run("failed")
		r.run("failed")
		r.run("completed", other)
		r.ended(nil, sursa.OutcomeApplied, 3, 1)
	})
}

type failingTransport struct{ err error }

func (f failingTransport) RoundTrip(*http.Request) (*http.Response, error) { return nil, f.err }

func TestBadCertificateDoesNotEndTheJob(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 0)
		for _, err := range []error{
			&tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}},
			x509.UnknownAuthorityError{}, // as a custom VerifyConnection returns it
		} {
			r.run("failed", sursa.WithHTTPClient(&http.Client{Transport: failingTransport{err}}))
		}
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 1, 1)
	})
}

func TestFailedOnResultHearsAgain(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 0)
		r.refuse = errors.New("the database is down")
		r.run("failed")
		r.refuse, r.results = nil, nil
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 2, 1)
	})
}

func TestProxyPageCompletesNoJob(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		portal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }))
		defer portal.Close()
		r := newRig(t, db, card(t, "A"), 1)
		r.run("failed", sursa.WithBaseURL(portal.URL), sursa.WithHTTPClient(portal.Client()))
		r.ended(sursa.ErrUnexpectedResponse, sursa.OutcomeUnknown, 0, 0)
	})
}

func TestDeleteThatFindsNothingEndsAtOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, must(sursariver.NewArgs("ref", "DELETE", "/v1/cards/card_000000001", nil))(t), 0)
		must(r.server.Client().Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "A"}))(t)
		r.server.Inject(sursatest.Fault{AfterApply: true})
		r.run("failed")
		r.run("cancelled")
		r.ended(sursa.ErrNotFound, sursa.OutcomeUnknown, 3, 0)

		r = newRig(t, db, must(sursariver.DeleteCard("ref", "card_000000001"))(t), 0)
		r.run("failed", answering(t, 404, "<html>No such site</html>")...) // a gateway's, which an operator can fix
		r.run("cancelled")
		r.ended(sursa.ErrNotFound, sursa.OutcomeUnknown, 1, 0)
	})
}

func TestUnkeyedJobBehindAGatewayThatRefusesTheReplyWritesOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for _, method := range []string{"POST", "PUT"} {
			var writes atomic.Int32
			gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				writes.Add(1)
				w.WriteHeader(http.StatusForbidden)
				_, _ = io.WriteString(w, "<html>The reply is too large</html>")
			}))
			defer gateway.Close()
			opts := []sursa.ClientOption{sursa.WithProtocol(protocols.NoKeys("")), sursa.WithBaseURL(gateway.URL), sursa.WithHTTPClient(gateway.Client())}
			r := newRig(t, db, must(sursariver.NewArgs("ref", method, "/orders", nil))(t), 0)
			r.run("cancelled", opts...)
			r.ended(sursa.ErrForbidden, sursa.OutcomeUnknown, 0, 0)

			r.id = must(db.redrive(t, r.id))(t).ID
			expect.Equal(t, "outcome after Redrive", sursariver.StatusOf(r.run("cancelled", opts...)).Outcome, sursa.OutcomeUnknown)
			expect.Equal(t, method+" writes", writes.Load(), 1)
		}
	})
}

func TestSurfaisJobWalksItsChainAcrossRuns(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		server := surfaistest.NewServer(t)
		opts := []sursa.ClientOption{sursa.WithProtocol(surfais.Protocol()), sursa.WithBaseURL(server.URL), sursa.WithHTTPClient(server.HTTPClient())}
		r := newRig(t, db, must(sursariver.NewArgs("ref", "POST", "/v1/webhook-endpoints/"+surfaistest.EndpointID+"/rotate-secret", nil))(t), 0)
		server.FailWrites(1, 409, surfais.CodeDeliveryInFlight)
		server.Inject(surfaistest.Fault{Skip: 2, AfterApply: true})
		r.run("failed", opts...) // busy
		r.run("failed", opts...) // rotated under the successor key, and the reply lost
		r.run("completed", opts...)
		expect.Equal(t, "rotations", len(server.Secrets()), 1)
		expect.Contains(t, string(r.results[0].Response.Body), server.Secrets()[0])
	})
}

func TestMisconfiguredWorkerSendsNothing(t *testing.T) {
	client := sursatest.NewServer(t).Client()
	job := &river.Job[sursariver.Args]{JobRow: &rivertype.JobRow{MaxAttempts: 2}, Args: card(t, "A")}
	for want, worker := range map[string]*sursariver.Worker[int]{"Client is nil": {}, "TTx": {Client: client}} {
		err := worker.Work(t.Context(), job)
		expect.Contains(t, fmt.Sprint(err), want)
	}
}

func TestRetriesStayWithinAKeysLife(t *testing.T) {
	var total time.Duration
	for attempt := 1; attempt < (sursariver.Args{}).InsertOpts().MaxAttempts; attempt++ {
		delay := time.Until(new(sursariver.Worker[int]).NextRetry(&river.Job[sursariver.Args]{JobRow: &rivertype.JobRow{Attempt: attempt}}))
		expect.Between(t, "delay", delay, 0, 30*time.Minute)
		total += delay
	}
	expect.Between(t, "all the delays", total, 24*time.Hour+1, 100*30*time.Minute)
}
