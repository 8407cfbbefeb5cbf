// Package sequences tests the promise against every short sequence of faults.
// In a run, an application makes one write, and sends it again by its stored
// receipt. Each send meets the next fault of the sequence, and the server is
// honest once they are used up. What the application was told is then compared
// with the server's ledger, and with what the replies proved. In some set-ups the
// application can also crash at any send, looks an unknown write up with Settle, or
// sends a refused request again, as it is or corrected.
//
// With a journal, the application keeps no receipt and runs its job again from the top.
// A fault can then also come before or after each use of the store: a crash, a
// failure of the store, a second caller, or a freeze that outlasts the lease.
//
// The package uses only the public API, an in-memory network and the fake clock,
// so a sequence always has the same result.
package sequences

import (
	"flag"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
)

var (
	length = flag.Int("length", defaultLength, "try every sequence of up to this many faults; a variant counts as two")
	all    = flag.Bool("all", false, "count a variant as one fault, which takes many times as long")
	replay = flag.String("replay", "", "try only this set-up and sequence, as a failure prints them")
)

// maxReports is how many failures of one set-up are printed. One defect breaks thousands of sequences.
const maxReports = 3

func TestEverySequence(t *testing.T) {
	if *replay != "" {
		replayOne(t, strings.Fields(*replay))
		return
	}
	// The live heap is tiny, so the collector would otherwise run all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))

	total := tally{met: map[string]bool{}}
	for _, s := range setups() {
		t.Run(s.String(), func(t *testing.T) {
			total.setups++
			synctest.Test(t, func(t *testing.T) { trySetup(t, s, &total) })
		})
	}
	t.Logf("%d runs: %d set-ups, %d faults, length %d", total.runs, total.setups, len(total.met), *length)
	if total.setups < len(setups()) {
		return // -run has chosen some, and a fault need not come in those
	}
	for _, f := range catalogue() {
		if *length >= f.weight(*all) && !total.met[f.name] {
			t.Errorf("no run met the fault %s", f.name)
		}
	}
}

type tally struct {
	setups, runs int
	met          map[string]bool // by the fault's name
}

func trySetup(t *testing.T, s setup, total *tally) {
	failures, before := 0, total.runs
	for r := range explore(newApplication(t, s), *length, *all) {
		total.runs++
		if n := len(r.sequence); n > 0 {
			total.met[r.sequence[n-1].fault.name] = true
		}
		problem := audit(r)
		if problem == "" {
			continue
		}
		failures++
		if failures <= maxReports {
			report(t, r, problem)
		}
	}
	t.Logf("%d runs", total.runs-before)
	if failures > maxReports {
		t.Errorf("%d more sequences fail", failures-maxReports)
	}
}

func report(t *testing.T, r *run, problem string) {
	t.Helper()
	t.Errorf("%s\n%sTo run it alone: go test ./internal/sequences -v -replay '%v'", problem, r.story(), r)
}

// replayOne follows the names down the tree, so it accepts exactly the sequences that explore can reach.
func replayOne(t *testing.T, names []string) {
	for _, s := range journalSetups() {
		if len(names) > 0 && s.String() == names[0] {
			synctest.Test(t, func(t *testing.T) { replayJob(t, s, names[1:]) })
			return
		}
	}
	for _, s := range setups() {
		if len(names) == 0 || s.String() != names[0] {
			continue
		}
		synctest.Test(t, func(t *testing.T) {
			r, err := follow(newApplication(t, s), names[1:])
			if err != nil {
				t.Fatal(err)
			}
			if problem := audit(r); problem != "" {
				report(t, r, problem)
			} else {
				t.Logf("%v\n%s", r, r.story())
			}
		})
		return
	}
	t.Fatalf("-replay must start with one of these set-ups: %v", append(setups(), journalSetups()...))
}
