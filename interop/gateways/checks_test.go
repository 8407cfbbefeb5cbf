//go:build gateways

package gateways_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sursa-go/sursa"
)

// result is what the application was told about one write, beside what the backend did.
type result struct {
	write
	lane
	told  sursa.Outcome
	err   error
	sends int    // how often the request left the client
	signs []sign // what the client had seen on the wire by then
	entry entry
}

func (r result) duplicate() bool { return r.entry.executions > 1 }

func (r result) resentByGateway() bool { return r.entry.arrivals > r.sends }

func (r result) falseOutcome() bool {
	ran := r.entry.executions > 0
	return r.told == sursa.OutcomeNotApplied && ran || r.told == sursa.OutcomeApplied && !ran
}

func (r result) String() string {
	return fmt.Sprintf("%s by %s over %s, fault %q: sent %d, arrived %d, ran %d, told %q (%v)",
		r.kind, r.way, r.version, r.fault, r.sends, r.entry.arrivals, r.entry.executions, r.told, r.err)
}

// tally counts writes, so one that ran three times is one duplicate.
type tally struct{ writes, duplicates, falseOutcomes, unknowns int }

func count(results []result) (sdk, control tally) {
	for _, r := range results {
		sum := &sdk
		if r.way == byPlainHTTP {
			sum = &control
		}
		sum.writes++
		if r.duplicate() {
			sum.duplicates++
		}
		if r.falseOutcome() {
			sum.falseOutcomes++
		}
		if r.told == sursa.OutcomeUnknown {
			sum.unknowns++
		}
	}
	return sdk, control
}

func checkHarmIsWithinLimit(t *testing.T, s scenario, results []result) {
	t.Helper()
	explained := 0
	for _, r := range results {
		switch {
		case r.way == byPlainHTTP, !r.duplicate() && !r.falseOutcome():
		case s.limit.explains(r):
			explained++
		default:
			t.Errorf("a duplicate or a false outcome: %v", r)
		}
	}
	if s.limit != nil && explained == 0 {
		t.Error("no write met the known limit: check the gateway's settings, and whether the docs still need to state it")
	}
}

// checkFaultsFired keeps a row from passing because nothing went wrong in it.
func checkFaultsFired(t *testing.T, s scenario, results []result) {
	t.Helper()
	for _, r := range results {
		if r.fault != healthy && r.fault != unreached && r.entry.faults == 0 {
			t.Errorf("the fault did not fire: %v", r)
		}
		if r.fault == unreached && r.entry.arrivals > 0 {
			t.Errorf("the gateway passed on a route that it should not match: %v", r)
		}
	}
	if s.resendsDelete && !slices.ContainsFunc(results, func(r result) bool {
		return r.way != byPlainHTTP && onlyDelete(r.kind) && r.fault != diesBefore && r.resentByGateway()
	}) {
		t.Error("the gateway resent no DELETE of the SDK's that had already run")
	}
	for _, want := range s.signs {
		for _, by := range []way{byDo, byTrack, byPlainHTTP} {
			if !slices.ContainsFunc(results, func(r result) bool { return r.way == by && slices.Contains(r.signs, want) }) {
				t.Errorf("no write by %s met %s", by, want)
			}
		}
	}
}

// checkClearCasesAreKnown keeps an SDK that always says "unknown" from passing. In each lane it asks for only one write that gets
// an empty 200 and one other, since a busy machine can turn any write into a timeout.
func checkClearCasesAreKnown(t *testing.T, results []result) {
	t.Helper()
	type group struct {
		lane
		empty200 bool
	}
	for f, want := range map[fault]sursa.Outcome{healthy: sursa.OutcomeApplied, refuses: sursa.OutcomeNotApplied} {
		known := map[group]bool{}
		for _, r := range results {
			if r.fault == f {
				g := group{r.lane, r.kind.getsEmpty200()}
				known[g] = known[g] || r.told == want
			}
		}
		for g, ok := range known {
			if !ok {
				t.Errorf("no write in %+v with the fault %q was reported as %q", g, f, want)
			}
		}
	}
}
