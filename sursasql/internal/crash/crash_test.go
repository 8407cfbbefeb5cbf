//go:build unix

package crash_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
)

func TestNoWriteIsMadeTwice(t *testing.T) {
	// Not t.Parallel, which runs only as many as there are cores, while these mostly wait for a lease.
	var tests sync.WaitGroup
	for database, address := range map[string]func(testing.TB) string{"SQLite": testdb.SQLite, "PostgreSQL": testdb.Postgres} {
		for name, test := range map[string]func(*world){
			"killed at each point": killAtEachPoint,
			"frozen at each point": freezeAtEachPoint,
			"raced":                race,
			"killed at random":     killAtRandom,
		} {
			tests.Go(func() { t.Run(database+"/"+name, func(t *testing.T) { test(newWorld(t, address(t))) }) })
		}
	}
	tests.Wait()
}

func killAtEachPoint(w *world) {
	jobs := jobsAtEachPoint()
	told := w.stopAll(jobs).kill()
	w.letGo()
	w.expectEnd(jobs, told, func(j job) end {
		switch {
		case j.In == unfindable && (j.At == beforeSend || j.At == afterRefusal):
			return unknownAndUnsaved
		case j.In == unfindable && (j.At == atServer || j.At == atReply):
			return unknownAndSaved
		}
		return applied
	})
}

func freezeAtEachPoint(w *world) {
	// To be frozen just before a send for longer than Lag is a stated limit of the promise.
	jobs := slices.DeleteFunc(jobsAtEachPoint(), func(j job) bool { return j.In == findable && j.At == beforeSend })
	frozen := w.stopAll(jobs)

	// A process that was frozen inside a commit would lock every other out of SQLite. There, this transaction prevents that.
	tx, err := w.db.BeginTx(w.Context(), nil)
	expect.NoError(w, err)
	frozen.freeze()
	expect.NoError(w, tx.Rollback())
	w.letGo()

	rival := w.start(jobs).finish() // which waits for the leases to lapse
	thawed := frozen.finish()
	for _, r := range thawed {
		if r.Retried {
			w.Errorf("%s: a call retried after its lease had lapsed", r.Name)
		}
	}
	// The rival could only leave an unfindable write as it was, so the thawed process ends the doubt.
	w.expectEnd(jobs, append(rival, thawed...), func(job) end { return applied })
}

func race(w *world) {
	var jobs []job
	lost := map[string]fault{}
	for _, f := range []fault{none, throttled, requestLost, replyLost} {
		for _, j := range plainJobs(fmt.Sprint("fault ", f), 6) {
			jobs, lost[j.ID] = append(jobs, j), f
			for _, k := range kinds() {
				w.server.swapFault(j.name(k), f)
			}
		}
	}
	var told []report
	for _, p := range w.startTogether(jobs, 4) {
		told = append(told, p.finish()...)
	}
	w.expectEnd(jobs, told, func(j job) end {
		return map[fault]end{none: applied, throttled: applied, requestLost: unknownAndUnsaved, replyLost: unknownAndSaved}[lost[j.ID]]
	})
}

// killAtRandom also reaches the points that no hook does, such as the middle of a commit.
func killAtRandom(w *world) {
	if os.Getenv("SURSA_LONG") == "" {
		w.Skip("set SURSA_LONG=1, or run make test-long")
	}
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // it is no secret
	var all []job
	var told []report
	for round := range 100 {
		jobs := plainJobs(fmt.Sprint("round ", round), 8)
		due := w.server.afterSaves(1 + random.IntN(len(jobs)*len(kinds())))
		racers := w.startTogether(jobs, 2)
		w.await(due)
		for _, p := range racers {
			time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
			told = append(told, p.kill()...)
		}
		all = append(all, jobs...)
	}
	w.expectEnd(all, told, nil)
}

func jobsAtEachPoint() (jobs []job) {
	for way, track := range map[string]bool{"Do": false, "Track": true} {
		for _, k := range kinds() {
			for _, p := range []point{beforeCall, beforeSend, afterRefusal, atServer, atReply, inTrack, inLookup, afterCall} {
				if (p != inTrack || track) && (p != inLookup || k == findable) {
					jobs = append(jobs, job{ID: fmt.Sprintf("%s, stopped in the %s write %s", way, k, p), Track: track, In: k, At: p})
				}
			}
		}
	}
	return jobs
}

func plainJobs(prefix string, n int) (jobs []job) {
	for i := range n {
		jobs = append(jobs, job{ID: fmt.Sprint(prefix, ", job ", i), Track: i%2 == 0})
	}
	return jobs
}
