package simulation

import (
	"errors"
	"fmt"

	"github.com/sursa-go/sursa"
)

// tally counts what happened, by name. The broken promises also have examples.
type tally struct {
	counts   map[string]int
	examples []string
}

const (
	duplicates    = "duplicates"
	falseOutcomes = "false outcomes"
)

func (t *tally) broke(promise, format string, args ...any) {
	t.counts[promise]++
	t.examples = append(t.examples, promise+": "+fmt.Sprintf(format, args...))
}

// audit checks the claims of each job's runs against what the vendor executed.
func audit(v vendor, jobs [][]claim) tally {
	t := tally{counts: map[string]int{}}
	writes, total := map[string]int{}, 0
	for _, r := range v.Requests() {
		t.counts["requests"]++
		if r.Applied {
			writes[r.Header.Get(runHeader)]++
			total++
		}
	}
	held := v.held()
	if total != len(held) {
		t.broke(falseOutcomes, "the log has %d writes and the vendor holds %d objects", total, len(held))
	}

	owner := map[string]int{}
	for id, claims := range jobs {
		all := 0
		for run := range claims {
			all += writes[fmt.Sprint(id, "/", run)]
		}
		if all > 1 {
			t.broke(duplicates, "job %d was written %d times", id, all)
		}
		soFar := 0 // by this run and those before it, however late their requests arrived
		for run, c := range claims {
			soFar += writes[fmt.Sprint(id, "/", run)]
			t.count(c)
			if c.outcome == sursa.OutcomeNotApplied && soFar > 0 || c.outcome == sursa.OutcomeApplied && soFar == 0 {
				t.broke(falseOutcomes, "job %d, run %d: %v after %d writes: %v", id, run, c.outcome, soFar, c.err)
			}
			if other, taken := owner[c.id]; c.err == nil && (!held[c.id] || taken && other != id) {
				t.broke(falseOutcomes, "job %d, run %d: got %q, which is not its own object", id, run, c.id)
			}
			owner[c.id] = id
		}
	}
	return t
}

func (t *tally) count(c claim) {
	t.counts["calls"]++
	if c.err == nil {
		t.counts["succeeded"]++
	} else {
		t.counts["failed, "+c.outcome.String()]++
	}
	if errors.Is(c.err, sursa.ErrKeyExpired) {
		t.counts["expired keys"]++
	}
}
