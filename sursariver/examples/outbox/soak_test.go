//go:build unix

package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// soak is the application's side of the soak test.
type soak struct {
	t      *testing.T
	store  *store
	fleet  *fleet
	random *rand.Rand
	long   bool
	began  time.Time

	live           []string          // the articles that random changes choose from
	owner          map[string]string // the account of each article
	edits, deletes int
	earlyDeletes   int // made before the card's ID was known
	rescues        int
}

// With OUTBOX_LONG=1 this runs at full size, and waits for River's own rescuer.
func TestCardsMatchArticlesAfterABadDay(t *testing.T) {
	articles, kills := 90, 2
	long := os.Getenv("OUTBOX_LONG") == "1" && !raceDetector
	if long {
		articles, kills = 2000, 5
	}
	onEachDatabase(t, func(t *testing.T, p place) {
		s := &soak{
			t: t, store: newStore(t, p, nil, nil), fleet: newFleet(t, p), long: long, began: time.Now(), owner: map[string]string{},
			random: rand.New(rand.NewPCG(1, 2)), //nolint:gosec // the changes must be repeatable
		}
		f := s.fleet
		full := f.fake.Tenant(apiKeys["globex"])
		full.SetCardLimit(articles / 9)
		for n := range articles {
			id := fmt.Sprint("article-", n)
			s.live = append(s.live, id)
			s.owner[id] = accounts[n%len(accounts)]
			check(t, s.store.save(t.Context(), s.owner[id], id, id, "The first text."))
		}

		overwritten := s.freezeSleeper()
		f.start("worker-a")
		f.start("worker-b")
		for n := range kills {
			s.change(articles / 2 / kills)
			f.locked(func() { f.killsDue++ })
			s.await("a worker is killed", func() (done bool) {
				s.edit(s.live[0]) // so that there is a request to kill it in
				f.locked(func() { done = f.killsDue == 0 })
				return done
			})
			f.start(fmt.Sprint("worker-", n))
		}
		s.await("the sleeper's jobs are rescued and overwritten", overwritten)
		f.thaw()
		s.await("the sleeper works again", func() (done bool) {
			s.change(1)
			f.locked(func() { done = f.afterThaw > 0 })
			return done
		})
		s.settle()

		// The plan is raised, and the failed jobs are redriven while the articles go on changing.
		full.SetCardLimit(-1)
		var report strings.Builder
		ended := make(chan error, 1)
		go func() { ended <- s.store.redriveFailed(t.Context(), log.New(&report, "", 0)) }()
		s.change(articles / 2)
		check(t, <-ended)
		redriven, overtaken := countReport(report.String())
		s.settle()
		if again, _ := redrive(t, s.store); again != 0 {
			t.Errorf("%d jobs failed after the plan was raised", again)
		}

		cards := checkInSync(t, s.store, f.fake)
		if want := articles - s.deletes; cards != want {
			t.Errorf("there are %d cards, want %d", cards, want)
		}
		refused := 0
		for _, r := range full.Requests() {
			if r.Status == http.StatusPaymentRequired {
				refused++
			}
		}
		s.checkHappened(kills, map[string]int{
			"edit": s.edits, "delete": s.deletes, "delete before the ID": s.earlyDeletes,
			"402": refused, "redriven": redriven, "overtaken": overtaken,
		})
	})
}

func (s *soak) edit(id string) {
	s.edits++
	check(s.t, s.store.save(s.t.Context(), s.owner[id], id, id, fmt.Sprint("Edit ", s.edits)))
}

// change edits or deletes n articles at random.
func (s *soak) change(n int) {
	for range n {
		i := s.random.IntN(len(s.live))
		id := s.live[i]
		if s.random.IntN(5) > 0 || len(s.live) <= len(s.owner)/2 {
			s.edit(id)
			continue
		}
		var early bool
		check(s.t, s.store.db.QueryRowContext(s.t.Context(), `SELECT card_id = '' FROM articles WHERE id = $1`, id).Scan(&early))
		if early {
			s.earlyDeletes++
		}
		check(s.t, s.store.delete(s.t.Context(), s.owner[id], id))
		s.live = slices.Delete(s.live, i, i+1)
		s.deletes++
	}
}

// freezeSleeper freezes a worker in mid-send, and edits the articles that it was sending for the
// last time. The function that it returns reports whether other workers have delivered those edits.
func (s *soak) freezeSleeper() (overwritten func() bool) {
	f := s.fleet
	f.start(sleeper)
	await(s.t, "the sleeper awaits its replies", func() (done bool) {
		f.locked(func() { done = len(f.held) == len(accounts) })
		return done
	})
	f.freeze(s.store)
	var ids []string
	for held := range f.held {
		id := path.Base(held)
		ids = append(ids, id)
		s.edit(id)
		s.live = slices.DeleteFunc(s.live, func(other string) bool { return other == id })
		f.fake.Tenant(apiKeys[s.owner[id]]).AddCards(sursa.Card{ExternalID: id}) // so that a full plan cannot refuse the edit
	}
	return func() bool {
		var n int
		check(s.t, s.store.db.QueryRowContext(s.t.Context(), `SELECT count(*) FROM articles WHERE id IN ($1, $2, $3) AND tried = version`,
			ids[0], ids[1], ids[2]).Scan(&n))
		return n == len(ids)
	}
}

func (s *soak) settle() { s.await("all jobs have ended", func() bool { return idle(s.t, s.store) }) }

// await also cuts short the wait of a job whose run has failed. A job that waits for its turn is left alone.
func (s *soak) await(what string, done func() bool) {
	await(s.t, what, func() bool {
		_, err := s.store.db.ExecContext(s.t.Context(), `UPDATE river_job SET state = 'available', scheduled_at = created_at
			WHERE state = 'retryable' OR (state = 'available' AND attempt > 0 AND scheduled_at <> created_at)`)
		check(s.t, err)
		if !s.long {
			s.rescue()
		}
		return done()
	})
	s.t.Logf("%5.1f s: %s", time.Since(s.began).Seconds(), what)
}

// rescue does at once what River's rescuer does every 30 s, for the workers that are killed or frozen.
func (s *soak) rescue() {
	running, err := s.store.queue.JobList(s.t.Context(), river.NewJobListParams().States(rivertype.JobStateRunning).First(1000))
	check(s.t, err)
	for _, job := range running.Jobs {
		name := job.AttemptedBy[len(job.AttemptedBy)-1]
		var stuck bool
		s.fleet.locked(func() { stuck = s.fleet.killed[name] })
		if stuck || (name == sleeper && job.ID <= int64(len(accounts))) {
			_, err := s.store.db.ExecContext(s.t.Context(), `UPDATE river_job SET state = 'retryable' WHERE id = $1 AND state = 'running'`, job.ID)
			check(s.t, err)
			s.rescues++
		}
	}
}

// checkHappened fails the test if it did not meet one of the disturbances that it is about.
func (s *soak) checkHappened(kills int, counts map[string]int) {
	var rescuedByRiver int
	query := `SELECT count(*) FROM river_job WHERE CAST(errors AS text) LIKE '%rescued%'`
	if s.fleet.place.url == "" {
		query = `SELECT count(*) FROM river_job WHERE json(errors) LIKE '%rescued%'`
	}
	check(s.t, s.store.db.QueryRowContext(s.t.Context(), query).Scan(&rescuedByRiver))
	counts["rescue"] = s.rescues + rescuedByRiver
	s.fleet.locked(func() {
		counts["request"] = s.fleet.requests
		counts["SIGKILL"] = s.fleet.faults["SIGKILL"]
		for _, fault := range faults {
			counts[fault] = s.fleet.faults[fault]
		}
	})
	s.t.Logf("%d articles: %v", len(s.owner), counts)
	for what, n := range counts {
		if want := max(1, map[string]int{"SIGKILL": kills, "rescue": kills + len(accounts)}[what]); n < want {
			s.t.Errorf("%q happened %d times, want at least %d", what, n, want)
		}
	}
}
