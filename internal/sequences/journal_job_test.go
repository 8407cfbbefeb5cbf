package sequences

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/memstore"
)

const (
	account   = "acme"
	writeName = "order-1"
	lease     = 10 * time.Second
)

// jobRunner runs a job that makes one write under a name. Each call is a process of its own, and they share only the store.
type jobRunner struct {
	*application
	replies []fault
}

func newJobRunner(t *testing.T, s setup) *jobRunner {
	// Short waits keep a live call from renewing its lease, which would put a point at no fixed place.
	policy := sursa.RetryPolicy{MaxAttempts: s.maxAttempts(), BaseDelay: time.Millisecond, MaxDelay: time.Millisecond, MaxInProgressWait: time.Millisecond}
	a := &application{setup: s, t: t, network: &network{run: new(run)}}
	a.connect(processNetwork{}, policy)
	return &jobRunner{a, journalReplies(s)}
}

// job is one write under one sequence of events, and the record of what happened.
type job struct {
	run
	runner *jobRunner
	store  memstore.Store
	events []event

	met       int     // how many of the events have come
	next      []event // each that could have followed them
	points    []point
	processes int
	reports   []result
	breach    string // the first rule that a send broke
	listed    bool   // by Unknown, at the end
}

type point struct {
	place   place
	process int
}

// result is what a process was told by a call or by Settle.
type result struct {
	call
	of       string // "call" or "Settle"
	process  int
	after    int  // how many results there were when it began
	sent     int  // how many sends it made
	known    int  // how many sends there had been when it last dealt with the store or the server
	troubled bool // a use of the store failed
	ousted   bool // another process changed the entry while this one was frozen with the name
}

// run runs the job from the top until a run of it meets no fault and has no more to do. It then runs it once more.
func (a *jobRunner) run(events []event) *job {
	j := &job{runner: a, events: events}
	j.setup, j.server = a.setup, server{saved: map[string]reply{}}
	for range maxCalls {
		met := j.met
		c := j.start(false)
		if j.met > met {
			j.awaitLeases(events[met:j.met])
		} else if c.outcome == sursa.OutcomeApplied || c.outcome == sursa.OutcomeUnknown && !c.retryable {
			break
		}
	}
	j.closed = true
	j.start(false)
	j.serveLate(time.Now().Add(lease + lag))
	for entry, err := range sursa.NewJournal(&j.store).Unknown(a.t.Context()) {
		expect.NoError(a.t, err)
		j.listed = entry.Account == account && entry.Name == writeName
	}
	return j
}

// awaitLeases waits out the lease that a mishap may have left behind.
func (j *job) awaitLeases(events []event) {
	for _, e := range events {
		if e.mishap == dies || e.mishap == storeFails {
			time.Sleep(lease)
			return
		}
	}
}

// start runs one process to its end, and returns the last thing that it was told.
func (j *job) start(isRival bool) call {
	j.processes++
	p := &process{job: j, id: j.processes, isRival: isRival}
	ctx, kill := context.WithCancel(context.WithValue(j.runner.t.Context(), processKey{}, p))
	defer kill()
	p.kill = kill
	if !isRival && p.reach(atStart, false).mishap == daysLater {
		j.serveLate(time.Now().Add(lease + lag))
		time.Sleep(30 * time.Hour)
		clear(j.server.saved)
	}

	c := p.record("call", func() error { return j.makeWrite(ctx, sursa.NewJournal(p).Once(account, writeName)) })
	if j.recovery != rerunsAndSettles || c.err == nil || c.outcome == sursa.OutcomeNotApplied || p.isDead.Load() {
		return c
	}
	if isRival { // which would otherwise wait for ever for the process that it has paused
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, lag+time.Millisecond)
		defer cancel()
	}
	return p.record("Settle", func() error { return sursa.Settle(ctx, c.err, sursa.Lookup{Lag: lag, Find: p.find}) })
}

func (j *job) makeWrite(ctx context.Context, once sursa.CallOption) error {
	if j.tracked() {
		return sursa.Track(ctx, j.runner.sendAndCheck, once)
	}
	_, err := j.runner.client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "t", BodyMarkdown: "b"}, once)
	return err
}

// record notes what a process is told, if it lives to hear it.
func (p *process) record(of string, do func() error) call {
	j := p.job
	p.result, p.last = result{of: of, process: p.id, after: len(j.reports), known: p.result.known}, ""
	p.result.call = told(do())
	p.result.wasDone = j.server.done
	if !p.isDead.Load() {
		j.reports = append(j.reports, p.result)
	}
	return p.result.call
}

type processKey struct{}

// processNetwork gives each request to the process that made it.
type processNetwork struct{}

func (processNetwork) RoundTrip(req *http.Request) (*http.Response, error) {
	p, _ := req.Context().Value(processKey{}).(*process)
	return p.send(req)
}
