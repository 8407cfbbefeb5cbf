//go:build unix

package interop_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"code.gitea.io/sdk/gitea"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/interop/internal/servers"
)

// One process runs many jobs and stops each at a different point, so that one signal covers every point.
func TestJournalMakesNoWriteTwiceAtStripeAndGitea(t *testing.T) {
	s := giteaServer{servers.StartGitea(t)}
	// Not t.Parallel, which runs only as many as there are cores, while these mostly wait for a lease.
	var tests sync.WaitGroup
	for kind, newDatabase := range map[string]func(*testing.T) string{"SQLite": newSQLite, "PostgreSQL": newPostgres} {
		for name, test := range map[string]func(*crashTest){
			"killed at each point": (*crashTest).kill,
			"frozen at each point": (*crashTest).freeze,
			"raced":                (*crashTest).race,
		} {
			tests.Go(func() { t.Run(kind+"/"+name, func(t *testing.T) { test(newCrashTest(t, s, newDatabase(t))) }) })
		}
	}
	tests.Wait()
}

// crashTest has a journal, a Stripe mock and a repository of its own.
type crashTest struct {
	t       *testing.T
	plan    plan
	gitea   giteaServer
	charges func() []string
}

func newCrashTest(t *testing.T, s giteaServer, database string) *crashTest {
	addr, charges := stripeMock(0).start(t)
	repository := s.newRepository(t)
	p := plan{Database: database, Stripe: "http://" + addr, Gitea: s.Gitea, Repository: repository, Issue: s.newIssue(t, repository)}
	for _, s := range steps() {
		for _, at := range []point{beforeSend, atReply, afterCall} {
			p.Jobs = append(p.Jobs, job{fmt.Sprint("stopped in the ", s, " ", at), s, at})
		}
	}
	return &crashTest{t, p, s, charges}
}

func (c *crashTest) kill() {
	c.expectEnd(c.stopAll().kill(), map[point]int{beforeSend: 0, atReply: 1})
}

func (c *crashTest) freeze() {
	// To be frozen just before a send for longer than Lag is a stated limit of the promise.
	c.plan.Jobs = slices.DeleteFunc(c.plan.Jobs, func(j job) bool { return j.In == issueStep && j.At == beforeSend })
	frozen := c.stopAll()

	// A process that was frozen inside a commit would lock every other out of SQLite. This transaction prevents that.
	tx, err := openDatabase(c.t, c.plan.Database).BeginTx(c.t.Context(), nil)
	noError(c.t, err)
	frozen.freeze()
	noError(c.t, tx.Rollback())

	rival := spawn(c.t).begin(c.plan).finish() // which waits for the leases to lapse
	c.expectEnd(append(rival, frozen.finish()...), nil)
}

func (c *crashTest) race() {
	racers := []*child{spawn(c.t), spawn(c.t), spawn(c.t)}
	for _, p := range racers {
		p.begin(c.plan)
	}
	var told []report
	for _, p := range racers {
		told = append(told, p.finish()...)
	}
	c.expectEnd(told, nil)
}

// stopAll starts a worker, and returns once each of its jobs is at its point.
func (c *crashTest) stopAll() *child {
	stopping := c.plan
	stopping.Stops = true
	p := spawn(c.t).begin(stopping)
	for range stopping.Jobs {
		if !p.awaitStop() {
			c.t.Fatalf("the worker ended before every job had stopped, and reported %+v", p.reports)
		}
	}
	return p
}

// expectEnd runs the jobs once more. Each write must then be applied and stored once, except for a comment
// that was stopped at one of the given points. That must be listed as unknown, and stored as often as is given.
func (c *crashTest) expectEnd(told []report, unknown map[point]int) {
	t, last, listed := c.t, map[string]report{}, map[string]bool{}
	for _, r := range spawn(t).begin(c.plan).finish() {
		last[r.Name] = r
	}
	expect.Equal(t, "writes in the last run", len(last), len(c.plan.Jobs)*len(steps()))
	for entry, err := range openJournal(t, c.plan.Database).Unknown(t.Context()) {
		noError(t, err)
		listed[entry.Name] = true
	}
	stored := c.stored()
	for _, r := range told {
		if r.Outcome == sursa.OutcomeNotApplied || r.Outcome == sursa.OutcomeApplied && stored[r.Name] == 0 {
			t.Errorf("a worker was told %+v, and the server has %d", r, stored[r.Name])
		}
	}
	for _, j := range c.plan.Jobs {
		for _, s := range steps() {
			name, times, outcome := j.name(s), 1, sursa.OutcomeApplied
			if n, ok := unknown[j.At]; ok && j.In == commentStep && s == commentStep {
				times, outcome = n, sursa.OutcomeUnknown
			}
			if stored[name] != times || last[name].Outcome != outcome || listed[name] != (outcome == sursa.OutcomeUnknown) {
				t.Errorf("%+v is stored %d times, and listed as unknown = %t; want %d times and %v", last[name], stored[name], listed[name], times, outcome)
			}
		}
	}
	t.Logf("%d writes, of which %d are listed as unknown", len(last), len(listed))
}

// stored counts the charges, issues and comments that the servers have, by their text.
func (c *crashTest) stored() map[string]int {
	counts := map[string]int{}
	for _, text := range append(c.charges(), c.gitea.openTitles(c.t, c.plan.Repository)...) {
		counts[text]++
	}
	comments, _, err := c.gitea.direct(c.t).ListIssueComments(c.gitea.User, c.plan.Repository, c.plan.Issue, gitea.ListIssueCommentOptions{ListOptions: gitea.ListOptions{PageSize: 50}})
	noError(c.t, err)
	for _, comment := range comments {
		counts[comment.Body]++
	}
	return counts
}
