package sursariver_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// badGateway disturbs every third request to a fake, and kills the sender of two of those.
type badGateway struct {
	fake  *sursatest.Fake
	fleet *fleet

	mu       sync.Mutex // held throughout, so that no request of a killed worker lands after its job is rescued
	requests int
	killed   map[string]bool
}

func (g *badGateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	pid := r.Header.Get("X-Pid")
	if g.killed[pid] {
		panic(http.ErrAbortHandler)
	}
	if g.requests++; g.requests%3 != 0 {
		g.fake.ServeHTTP(w, r)
		return
	}
	switch g.requests / 3 % 6 {
	case 0:
		g.fake.ServeHTTP(httptest.NewRecorder(), r) // the write is made, and its reply lost
		if len(g.killed) < 2 && g.fleet.kill(pid) {
			g.killed[pid] = true
		}
		panic(http.ErrAbortHandler)
	case 1:
		g.fake.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	case 2:
		w.WriteHeader(http.StatusServiceUnavailable)
	case 3:
		w.WriteHeader(http.StatusTooManyRequests)
	case 4:
		_, _ = io.WriteString(w, "<html>Please sign in</html>")
	case 5:
		w.WriteHeader(http.StatusOK)
	}
}

func (g *badGateway) hasKilled(pid string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.killed[pid]
}

// hurry replaces killed workers and does at once what River does after a wait, until that many jobs are completed.
func (g *badGateway) hurry(t *testing.T, db database, jobs int) (rescuedFrom map[string]bool) {
	q, rescuedFrom := db.newQueue(t, river.Config{}, settings{}), map[string]bool{}
	list := func(state rivertype.JobState) []*rivertype.JobRow {
		return must(q.JobList(t.Context(), river.NewJobListParams().States(state).First(jobs)))(t).Jobs
	}
	for deadline := time.Now().Add(2 * time.Minute); len(list(completed)) < jobs; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("only %d of %d jobs completed", len(list(completed)), jobs)
		}
		for _, job := range list(rivertype.JobStateRunning) {
			if pid := job.AttemptedBy[len(job.AttemptedBy)-1]; g.hasKilled(pid) {
				is(t, db.executor().Exec(t.Context(), fmt.Sprint("UPDATE river_job SET state = 'retryable' WHERE state = 'running' AND id = ", job.ID)), nil)
				if !rescuedFrom[pid] {
					rescuedFrom[pid] = true
					g.fleet.start()
				}
			}
		}
		// A job that waits for its turn is left alone, since the one before it must wake it.
		is(t, db.executor().Exec(t.Context(), `UPDATE river_job SET state = 'available', scheduled_at = created_at
			WHERE state = 'retryable' OR (state = 'available' AND attempt > 0 AND scheduled_at <> created_at)`), nil)
	}
	return rescuedFrom
}

// This is the short form of the tests in crash_test.go. Its workers reach PostgreSQL through database/sql, and theirs through pgx.
func TestUpsertsStayInOrderThroughFaultsAndKills(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, address string, db database) {
		const accounts, sequences, steps = 3, 9, 5
		var all []river.JobArgs
		for i := range sequences * steps {
			id := strconv.Itoa(i % sequences)
			all = append(all, inSequence(upsert(t, id, strconv.Itoa(i/sequences)), strconv.Itoa(i%accounts), id))
		}
		db.insertInTx(t, true, all...)

		f := &fleet{t: t, running: map[string]*os.Process{}, results: map[string]string{}}
		gateway := &badGateway{fake: sursatest.New(), fleet: f, killed: map[string]bool{}}
		var tenants []*sursatest.Fake
		for account := range accounts {
			tenants = append(tenants, gateway.fake.Tenant(fmt.Sprint("key-of-", account)))
		}
		server := httptest.NewServer(gateway)
		defer server.Close()
		defer f.stop()
		f.env = []string{"WORKER_DATABASE=" + address, "WORKER_API=" + server.URL, "WORKER_DRIVER=database/sql"}
		f.start()
		f.start()
		expect.Equal(t, "workers killed in mid-send", len(gateway.hurry(t, db, len(all))), 2)

		for _, tenant := range tenants {
			applied, last := map[string]bool{}, map[string]string{}
			for _, r := range tenant.Requests() {
				var body struct{ Title string }
				is(t, json.Unmarshal(r.Body, &body), nil)
				if body.Title < last[r.Path] {
					t.Errorf("%s got step %s after step %s", r.Path, body.Title, last[r.Path])
				}
				if last[r.Path] = body.Title; r.Applied {
					applied[r.Path+" "+body.Title] = true
				}
			}
			expect.Equal(t, "writes applied", len(applied), len(all)/accounts)
			expect.Equal(t, "cards", len(tenant.Cards()), sequences/accounts)
			for _, card := range tenant.Cards() {
				expect.Equal(t, "title of card "+card.ExternalID, card.Title, strconv.Itoa(steps-1))
			}
		}
	})
}
