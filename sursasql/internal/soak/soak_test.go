//go:build unix

package soak_test

import (
	"os"
	"sync"
	"testing"
	"time"
)

// Each account waits out a lease or meets its troubles while the others do, so that the run takes only one lease.
func TestCardsEqualRecordsAfterOneOfEachTrouble(t *testing.T) {
	onEachDatabase(t, scale{records: [3]int{40, 30, 120}, lag: time.Second, editEvery: 25 * time.Millisecond, lateShare: 0.06}, func(w *world) {
		first, second, third := w.accounts[0], w.accounts[1], w.accounts[2]
		w.startWorker()
		thaw := w.freezeInMidRequest(func() { w.records.load(first) })
		w.startWorker()
		w.killInMidRequest(func() { w.records.load(second) })

		raise := w.fillPlan(third)
		raise()
		w.rotateKey(third)
		w.restartPostgres()
		w.calmDown()
		thaw()
	})
}

func TestCardsEqualRecordsAfterALongRun(t *testing.T) {
	if os.Getenv("SURSA_LONG") == "" {
		t.Skip("set SURSA_LONG=1, or run make test-long")
	}
	onEachDatabase(t, scale{records: [3]int{900, 600, 500}, lag: 3 * time.Second, editEvery: 5 * time.Millisecond, lateShare: 0.03}, func(w *world) {
		w.startWorker()
		w.startWorker()
		w.records.load(w.accounts[0])
		w.records.load(w.accounts[2])
		raise := w.fillPlan(w.accounts[1])
		w.killInMidRequest(nil)
		raise()
		w.awaitProgress()

		w.rotateKey(w.accounts[0])
		w.restartPostgres()
		w.freezeInMidRequest(nil)()
		w.awaitProgress()

		w.killAtRandom()
		w.rotateKey(w.accounts[2])
		w.awaitProgress()
		w.restartPostgres()
		w.killInMidRequest(nil)
		w.calmDown()
	})
}

func onEachDatabase(t *testing.T, s scale, troubles func(*world)) {
	// Not t.Parallel, which runs only as many as there are cores, while these mostly wait for a lease.
	var tests sync.WaitGroup
	for name, onPostgres := range map[string]bool{"SQLite": false, "PostgreSQL": true} {
		tests.Go(func() {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, s, onPostgres)
				troubles(w)
				w.audit()
			})
		})
	}
	tests.Wait()
}
