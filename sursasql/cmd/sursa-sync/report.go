package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// report is what a run did. Its maps are by the file's name.
type report struct {
	done         map[change]int
	unchanged    int
	skipped      map[string]error
	refused      map[string]string // with the API's reason
	left         map[string]string // with the last failure, if it was tried
	blocked      string            // why the account is held up
	foundNothing bool              // -delete found no Markdown
}

func newReport() *report {
	return &report{done: map[change]int{}, refused: map[string]string{}, left: map[string]string{}}
}

func (r *report) isClean() bool {
	return len(r.skipped)+len(r.refused)+len(r.left) == 0 && !r.foundNothing
}

// String gives each cause once, and ends with the counts.
func (r *report) String() string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(r.skipped)) {
		lines = append(lines, fmt.Sprintf("Skipped %q: %v", name, r.skipped[name]))
	}
	lines = append(lines, byCause("Refused", r.refused, "")...)
	lines = append(lines, byCause("Failed", r.left, r.blocked)...)
	if r.blocked != "" && len(r.left) > 0 {
		lines = append(lines, "Stopped, since the rest would fail in the same way: "+r.blocked)
	}
	if r.foundNothing {
		lines = append(lines, "The folder has no Markdown to send, so -delete removed nothing. Check its path.")
	}
	counts := fmt.Sprintf("%d created, %d changed, %d removed, %d unchanged, %d skipped, %d refused",
		r.done[create], r.done[edit], r.done[remove], r.unchanged, len(r.skipped), len(r.refused))
	if len(r.left) > 0 {
		counts += fmt.Sprintf(", %d left for the next run", len(r.left))
	}
	return strings.Join(append(lines, counts+".\n"), "\n")
}

// byCause names the files under each cause, but for those that have none, or the one that is given elsewhere.
func byCause(verb string, reasons map[string]string, given string) (lines []string) {
	names := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(reasons)) {
		if reason := causeOf(reasons[name]); reason != "" && reason != causeOf(given) {
			names[reason] = append(names[reason], name)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(names)) {
		lines = append(lines, fmt.Sprintf("%s: %s", verb, reason))
		for _, name := range names[reason] {
			lines = append(lines, fmt.Sprintf("  %q", name))
		}
	}
	return lines
}

// causeOf leaves out what the SDK adds to some of a network's errors, such as that it skipped the retries.
func causeOf(reason string) string {
	if hasStatus := strings.IndexAny(reason, "12345") == 0; !hasStatus {
		reason, _, _ = strings.Cut(reason, "; ")
	}
	return reason
}
