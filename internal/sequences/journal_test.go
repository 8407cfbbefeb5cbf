package sequences

import (
	"fmt"
	"iter"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

// journalSetups have an application that makes its write under a name, and keeps nothing itself.
func journalSetups() (list []setup) {
	add := func(way way, recovery recovery, writes ...write) {
		for _, write := range writes {
			list = append(list, setup{way, write, withCodes, recovery})
		}
	}
	add(typed, reruns, freshKey, unkeyedPost)
	add(typed, rerunsAndSettles, unkeyedPost)
	add(track, reruns, bodyKey)
	add(track, rerunsAndSettles, freshKey, bodyKey, unkeyedPost)
	add(trackRetrying, reruns, unkeyedPost)
	return list
}

// TestEverySequenceWithAJournal puts faults at each use of the store as well as at each send.
func TestEverySequenceWithAJournal(t *testing.T) {
	if *replay != "" {
		t.Skip("TestEverySequence follows -replay")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800))

	total := tally{met: map[string]bool{}}
	for _, s := range journalSetups() {
		t.Run(s.String(), func(t *testing.T) {
			total.setups++
			synctest.Test(t, func(t *testing.T) { tryJournalSetup(t, s, &total) })
		})
	}
	t.Logf("%d runs: %d set-ups, length %d, faults %v", total.runs, total.setups, *length, slices.Sorted(maps.Keys(total.met)))
	if total.setups < len(journalSetups()) || *length < 3 {
		return
	}
	for _, name := range slices.Concat(mishaps(), replyNames()) {
		if !total.met[name] {
			t.Errorf("no run met the fault %s", name)
		}
	}
}

func tryJournalSetup(t *testing.T, s setup, total *tally) {
	failures, before := 0, total.runs
	for j := range exploreJournal(newJobRunner(t, s), *length, *all) {
		total.runs++
		if n := len(j.events); n > 0 {
			total.met[j.events[n-1].name()] = true
		}
		if problem := auditJob(j); problem != "" {
			if failures++; failures <= maxReports {
				reportJob(t, j, problem)
			}
		}
	}
	t.Logf("%d runs", total.runs-before)
	if failures > maxReports {
		t.Errorf("%d more sequences fail", failures-maxReports)
	}
}

func reportJob(t *testing.T, j *job, problem string) {
	t.Helper()
	t.Errorf("%s\n%sTo run it alone: go test ./internal/sequences -v -replay '%v'", problem, j.story(), j)
}

// exploreJournal makes a run for every sequence of up to the given length, the shortest first.
// It extends a sequence with each event that could have come after its last one.
func exploreJournal(runner *jobRunner, length int, all bool) iter.Seq[*job] {
	type branch struct {
		events []event
		weight int
	}
	return func(yield func(*job) bool) {
		for queue := []branch{{}}; len(queue) > 0; queue = queue[1:] {
			b := queue[0]
			j := runner.run(b.events)
			if !yield(j) {
				return
			}
			for _, next := range j.next {
				if weight := b.weight + next.weight(all); weight <= length {
					queue = append(queue, branch{append(slices.Clip(b.events), next), weight})
				}
			}
		}
	}
}

// replayJob accepts exactly the sequences that exploreJournal can reach.
func replayJob(t *testing.T, s setup, names []string) {
	runner := newJobRunner(t, s)
	j := runner.run(nil)
	for _, name := range names {
		i := slices.IndexFunc(j.next, func(e event) bool { return e.String() == name })
		if i < 0 {
			t.Fatalf("%s cannot follow %q, but these can: %v", name, j, j.next)
		}
		j = runner.run(append(j.events, j.next[i]))
	}
	if problem := auditJob(j); problem != "" {
		reportJob(t, j, problem)
	} else {
		t.Logf("%v\n%s", j, j.story())
	}
}

// String returns the argument of -replay.
func (j *job) String() string {
	words := []string{j.setup.String()}
	for _, e := range j.events {
		words = append(words, e.String())
	}
	return strings.Join(words, " ")
}

// story has a line for each point, for each send and for each call.
func (j *job) story() string {
	var b strings.Builder
	for i, p := range j.points {
		fmt.Fprintf(&b, "  point %d: %s by process %d\n", i+1, p.place, p.process)
	}
	for _, s := range j.sends {
		fmt.Fprintf(&b, "  send with key %.8q: status %d, which %s; made the write: %t\n", s.key, s.reply.status, s.verdict.proof, s.ran)
	}
	for _, r := range j.reports {
		fmt.Fprintf(&b, "process %d, %s: %v; retryable: %t; error: %v\n", r.process, r.of, r.outcome, r.retryable, r.err)
	}
	fmt.Fprintf(&b, "listed by Unknown: %t\n", j.listed)
	return b.String()
}
