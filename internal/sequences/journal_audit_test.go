package sequences

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sursa-go/sursa"
)

// auditJob returns the worst thing that is wrong with a run under a journal, or "" if nothing is.
func auditJob(j *job) string {
	if n := writes(j.sends); n > 1 {
		return fmt.Sprintf("duplicate: the write was made %d times", n)
	}
	if j.met < len(j.events) {
		return fmt.Sprintf("unsteady run: it did not reach %v again", j.events[j.met])
	}
	for _, check := range []func(*job, result) string{checkNameTruth, checkAppliedIsFinal, checkStoreFault, checkNameProof} {
		for _, r := range j.reports {
			if problem := check(j, r); problem != "" {
				return fmt.Sprintf("%s (%s of process %d)", problem, r.of, r.process)
			}
		}
	}
	if j.breach != "" {
		return j.breach
	}
	return checkEnd(j)
}

// checkSend is asked as a send begins, so that a crash during it would leave all that the next call needs.
func (p *process) checkSend(key string) string {
	switch row := p.job.row(); {
	case p.lapsed:
		return "unsafe send: the lease had lapsed"
	case !row.Open || !p.holds:
		return "unsafe send: the entry was not stored as in doubt and held"
	case bytes.Contains(row.Data, []byte(`"reply"`)):
		return "needless send: the entry has a reply"
	case (key != "") != p.job.keyed():
		return fmt.Sprintf("wrong key: it should be %t that the send has one", p.job.keyed())
	case !bytes.Contains(row.Data, []byte(key)) && !slices.ContainsFunc(p.job.sends, send.isSavedConflict):
		return "unsafe send: its key was not stored"
	}
	return ""
}

// checkNameTruth compares an outcome with the server's ledger. It speaks for the name, so the sends of every process count.
func checkNameTruth(j *job, r result) string {
	switch known := j.sends[:r.known]; {
	case r.outcome == sursa.OutcomeApplied && !r.wasDone:
		return `false "applied": the write had not been made`
	case r.outcome != sursa.OutcomeNotApplied:
	case writes(known) > 0 && !slices.ContainsFunc(known, send.lies):
		return `false "not applied": the write was made`
	case r.ousted:
		return `unproven "not applied": the call had lost its name`
	}
	return ""
}

// checkAppliedIsFinal checks the calls that begin after one was told "applied" and could store that.
func checkAppliedIsFinal(j *job, r result) string {
	for _, earlier := range j.reports[:r.after] {
		switch {
		case earlier.outcome != sursa.OutcomeApplied || earlier.troubled:
		case r.sent > 0:
			return "needless send: the name was applied"
		case r.troubled:
		case r.outcome != sursa.OutcomeApplied:
			return fmt.Sprintf("needless %q: the name was applied", r.outcome)
		case j.has("204", "json-200") && j.has(freezes): // of two different replies, the one that lacks the card may have been stored first
		case r.of == "call" && earlier.of == "call" && earlier.err == nil && r.err != nil:
			return "needless error: an earlier call had a reply to store"
		}
	}
	return ""
}

// checkStoreFault checks a call that could not read or take its entry.
func checkStoreFault(j *job, r result) string {
	isOnlyFault := len(j.events) == 1 && j.write != bodyKey // KeyFrom gets over one failure
	if isOnlyFault && r.troubled && r.sent == 0 && (r.outcome != sursa.OutcomeUnknown || !r.retryable) {
		return "wrong error: a fault of the store must be unknown and retryable"
	}
	return ""
}

// checkNameProof keeps caution from passing for truth. With no mishap and no look-up, a name knows all that its sends proved.
func checkNameProof(j *job, r result) string {
	if j.recovery == rerunsAndSettles || j.has(mishaps()...) {
		return ""
	}
	if want := proven(j.sends[:r.known], false); r.outcome != want {
		return fmt.Sprintf("wrong outcome %q: the sends add up to %q", r.outcome, want)
	}
	return ""
}

// checkEnd checks where the job has got to once the faults are over. It insists, so it never ends at "not applied".
func checkEnd(j *job) string {
	last := j.reports[len(j.reports)-1]
	// A key gets past any doubt, unless it has expired or the doubt is an answer that is kept.
	isStuck := !j.keyed() || j.has(daysLater, "replayed-500", "json-200", "saved-400") || j.write == bodyKey && j.has("saved-conflict")
	switch {
	case j.listed != (last.outcome == sursa.OutcomeUnknown):
		return fmt.Sprintf("wrong list: the write ends %q, and it is %t that Unknown lists it", last.outcome, j.listed)
	case last.outcome == sursa.OutcomeNotApplied, last.retryable:
		return "no end: the write still fails, although the server and the store are sound"
	case j.listed && (j.recovery == rerunsAndSettles || !isStuck):
		return `needless "unknown": the key or the look-up could have ended it`
	}
	return ""
}

// has reports whether the sequence has an event with one of these names.
func (j *job) has(names ...string) bool {
	return slices.ContainsFunc(j.events, func(e event) bool { return slices.Contains(names, e.name()) })
}
