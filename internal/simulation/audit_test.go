package simulation

import (
	"errors"
	"fmt"
	"net/http"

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
	extraSends    = "attempts sent too often"
)

func (t *tally) broke(promise, format string, args ...any) {
	t.counts[promise]++
	t.examples = append(t.examples, promise+": "+fmt.Sprintf(format, args...))
}

// audit checks the claims of each job's runs against what the vendor executed.
func audit(n *network, jobs []job) tally {
	t := tally{counts: map[string]int{}}
	for _, a := range n.arrivals {
		if t.counts["requests"] += a.count; a.count > a.limit {
			t.broke(extraSends, "run %s: one attempt reached the server %d times", a.run, a.count)
		} else if a.count > 1 {
			t.counts["attempts that net/http resent"]++
		}
	}

	writes, objects := map[string]int{}, 0
	for _, r := range n.vendor.Requests() {
		if r.Applied {
			writes[r.Header.Get(runHeader)]++
		}
		switch {
		case r.Applied && r.Method == http.MethodDelete:
			objects--
		case r.Applied && r.Method == http.MethodPost:
			objects++
		}
	}
	held, owner := n.vendor.held(), map[string]int{}
	for _, j := range jobs {
		soFar := 0 // by this run and those before it, however late their requests arrived
		for run, c := range j.claims {
			soFar += writes[fmt.Sprint(j.id, "/", run)]
			t.count(j.order, c)
			if c.outcome == sursa.OutcomeNotApplied && soFar > 0 || c.outcome == sursa.OutcomeApplied && soFar == 0 {
				t.broke(falseOutcomes, "job %d, run %d: %v after %d writes: %v", j.id, run, c.outcome, soFar, c.err)
			}
			if other, taken := owner[c.id]; c.err == nil && j.order.kind != remove && (!held[c.id] || taken && other != j.id) {
				t.broke(falseOutcomes, "job %d, run %d: got %q, which is not its own object", j.id, run, c.id)
			}
			owner[c.id] = j.id
		}
		if j.order.kind == upsert {
			objects += min(soFar, 1)
		} else if soFar > 1 {
			t.broke(duplicates, "job %d was written %d times", j.id, soFar)
		}
	}
	if objects != len(held) {
		t.broke(falseOutcomes, "the log accounts for %d objects and the vendor holds %d", objects, len(held))
	}
	return t
}

func (t *tally) count(o order, c claim) {
	t.counts[o.kind.String()]++
	if o.tries > 0 {
		t.counts["calls through Track"]++
	}
	t.counts["calls"]++
	if c.err == nil {
		t.counts["succeeded"]++
	} else {
		t.counts["failed, "+c.outcome.String()]++
	}
	if errors.Is(c.err, sursa.ErrKeyExpired) {
		t.counts["expired keys"]++
	}
	if errors.Is(c.err, sursa.ErrRequestChanged) {
		t.counts["changed requests"]++
	}
	if errors.Is(c.err, sursa.ErrKeyScopeChanged) {
		t.counts["changed key scopes"]++
	}
}
