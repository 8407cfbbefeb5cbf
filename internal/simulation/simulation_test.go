// Package simulation tests the promise. In each seeded world, callers write
// through net/http's real transport and a hostile network to a vendor's fake, on
// the fake clock. What they were told is then checked against the vendor's ledger.
//
//   - The network carries HTTP/1.1 and HTTP/2 over pipes. It loses, cuts and stalls replies,
//     refuses connections, and delivers requests late. Whole pools of connections die together.
//   - Gateways answer in the API's place, before or after the write. They send HTML under many
//     statuses including 200, a 200 that lacks the Mark, and a 404, 408 or 409 with no error code.
//   - The servers are slow to write, and Surfais leaves keys stuck in progress.
//   - The callers create with and without a key, upsert and delete. They cancel at random, and
//     restart up to 30 hours later, with a Receipt stored as JSON or with a derived key. Some
//     restart under a new API key, or with a changed request.
//   - A third of the calls go through Transport and Track, and half of those have a client
//     that retries by itself.
//
// A seed fixes each job's choices and the fault of each of its sends. It does not
// fix the order of goroutines or the SDK's jitter, so a failure may need a few
// runs of its seed to come back.
package simulation

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

var (
	wantedCalls = flag.Int("calls", 5000, "run worlds until this many calls were made")
	firstSeed   = flag.Uint64("seed", 1, "the seed of the first world")
)

// runWorlds runs a world on each core, again and again, and reports each broken promise.
func runWorlds(t *testing.T, calls int, s subject, report func(seed uint64, example string) (stop bool)) map[string]int {
	total := map[string]int{duplicates: 0, falseOutcomes: 0, extraSends: 0}
	stop := false
	for seed := *firstSeed; total["calls"] < calls && !stop; {
		worlds := make([]tally, min(runtime.GOMAXPROCS(0), calls))
		var wg sync.WaitGroup
		for i := range uint64(len(worlds)) {
			wg.Go(func() { synctest.Test(t, func(t *testing.T) { worlds[i] = simulate(t, seed+i, s) }) })
		}
		wg.Wait()
		for _, world := range worlds {
			for name, n := range world.counts {
				total[name] += n
			}
			for _, example := range world.examples {
				stop = report(seed, example) || stop
			}
			seed++
		}
	}
	return total
}

func TestPromiseHolds(t *testing.T) {
	total := runWorlds(t, *wantedCalls, honest(), func(seed uint64, example string) bool {
		t.Errorf("seed %d: %s\nTo run it alone: make simulate SEED=%d CALLS=1", seed, example, seed)
		return true
	})
	for _, name := range slices.Sorted(maps.Keys(total)) {
		t.Log(fmt.Sprintf("%9d", total[name]), name)
	}
	for _, name := range []string{"succeeded", "failed, applied", "failed, not applied", "failed, unknown", "expired keys", "changed key scopes", "changed requests", "calls through Track", "attempts that net/http resent"} {
		if total[name] == 0 && *wantedCalls >= 5000 {
			t.Errorf("no call counts as %q, so the worlds are too tame", name)
		}
	}
}
