//go:build unix

package crash_test

import (
	"database/sql"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
)

// world is a test with its server and its database.
type world struct {
	*testing.T
	address, url string
	db           *sql.DB
	server       *server
	letGo        func() // of the requests that the server holds
}

func newWorld(t *testing.T, address string) *world {
	s := &server{
		holding: make(chan struct{}, len(jobsAtEachPoint())), release: make(chan struct{}),
		faults: map[string]fault{}, ledger: map[string][]int{}, keys: map[string]int{},
	}
	listening, letGo := httptest.NewServer(s), sync.OnceFunc(func() { close(s.release) })
	t.Cleanup(listening.Close)
	t.Cleanup(letGo)
	return &world{T: t, address: address, url: listening.URL, db: testdb.Open(t, address), server: s, letGo: letGo}
}

func (w *world) start(jobs []job) *process { return w.startTogether(jobs, 1)[0] }

func (w *world) startTogether(jobs []job, n int) (processes []*process) {
	for range n {
		processes = append(processes, spawn(w.T))
	}
	for _, p := range processes {
		p.begin(plan{Database: w.address, Server: w.url, Jobs: jobs})
	}
	return processes
}

// stopAll starts a worker, and returns once each of its jobs is at its point.
func (w *world) stopAll(jobs []job) *process {
	for _, j := range jobs {
		w.server.swapFault(j.name(j.In), map[point]fault{afterRefusal: throttled, atServer: held, inLookup: requestLost}[j.At])
	}
	p := spawn(w.T).begin(plan{Database: w.address, Server: w.url, Jobs: jobs, Stops: true})
	for _, j := range jobs {
		if j.At == atServer {
			w.await(w.server.holding)
		} else if !p.awaitStop() {
			w.Fatalf("the worker ended before every job had stopped, and reported %+v", p.reports)
		}
	}
	return p
}

func (w *world) await(event <-chan struct{}) {
	select {
	case <-event:
	case <-time.After(patience):
		w.Fatal("the server did not get the requests that it waited for")
	}
}

// end is the state in which a write is left.
type end string

const (
	applied           end = "applied"
	unknownAndSaved   end = "unknown and saved"
	unknownAndUnsaved end = "unknown and not saved"
)

// expectEnd runs the jobs once more, and compares the ledger with the journal and with all that the workers were told.
// Only a job's unfindable write may stay unknown. If want is given, it says how that write ends.
func (w *world) expectEnd(jobs []job, told []report, want func(job) end) {
	outcomes := map[string]report{}
	for some := range slices.Chunk(jobs, 50) {
		for _, r := range w.start(some).finish() {
			outcomes[r.Name], told = r, append(told, r)
		}
	}
	expect.Equal(w, "writes in the last run", len(outcomes), len(jobs)*len(kinds()))
	for _, r := range told {
		saved := w.server.saved(r.Name)
		if r.Outcome == sursa.OutcomeNotApplied || r.Outcome == sursa.OutcomeApplied && len(saved) == 0 || r.ID != 0 && !slices.Contains(saved, r.ID) {
			w.Errorf("a worker was told %+v, and the server saved %v", r, saved)
		}
	}
	listed, counts := w.unknown(), map[end]int{}
	for _, j := range jobs {
		for _, k := range kinds() {
			name, got := j.name(k), applied
			saved, last := len(w.server.saved(name)), outcomes[name]
			if saved > 1 {
				w.Errorf("%s: made %d times", name, saved)
			}
			if listed[name] == (last.Outcome == sursa.OutcomeApplied) {
				w.Errorf("%s: listed as unknown = %t, and the last run was told %+v", name, listed[name], last)
			}
			if listed[name] && saved > 0 {
				got = unknownAndSaved
			} else if listed[name] {
				got = unknownAndUnsaved
			}
			if counts[got]++; k != unfindable {
				expect.Equal(w, name, got, applied)
			} else if want != nil {
				expect.Equal(w, name, got, want(j))
			}
		}
	}
	w.Logf("%d jobs, whose writes ended so: %v", len(jobs), counts)
}

func (w *world) unknown() map[string]bool {
	journal, err := sursasql.NewJournal(w.Context(), w.db)
	expect.NoError(w, err)
	listed := map[string]bool{}
	for entry, err := range journal.Unknown(w.Context()) {
		expect.NoError(w, err)
		listed[entry.Name] = true
	}
	return listed
}
