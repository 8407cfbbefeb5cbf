package sequences

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sursa-go/sursa"
)

// audit returns the worst thing that is wrong with a run, or "" if nothing is.
func audit(r *run) string {
	if n := writes(r.sends); n > 1 && r.write != unkeyedPut { // a second PUT changes nothing
		return fmt.Sprintf("duplicate: the write was made %d times", n)
	}
	for _, check := range []func(*run, call) string{checkTruth, checkProof, checkRetries, checkChange, checkAdvice, checkRemedy, checkHook, checkSettle} {
		for i, c := range r.calls {
			if c.crashed {
				continue
			}
			if problem := check(r, c); problem != "" {
				return fmt.Sprintf("%s (call %d)", problem, i+1)
			}
		}
	}
	if problem := checkKeys(r); problem != "" {
		return problem
	}
	if len(r.calls) == maxCalls || len(r.sends) == maxSends {
		return "no end: the write is still being sent, although the server is honest"
	}
	return ""
}

func writes(sends []send) (n int) {
	for i := range sends {
		if sends[i].ran {
			n++
		}
	}
	return n
}

// lies reports a reply that denies a write which has run. No client can see through it, but it must cause no duplicate.
func (s send) lies() bool { return s.step.timing == after && s.verdict.proof == notApplied }

// covered returns the sends that a call speaks for. With a receipt, those of the earlier calls are among them,
// unless Settle has dealt with them.
func (r *run) covered(c call) []send {
	if r.way == transport {
		return r.sends[c.first:c.end]
	}
	return r.sends[c.since:c.end]
}

// checkTruth compares a call's outcome with the server's ledger.
func checkTruth(r *run, c call) string {
	switch {
	case c.outcome == sursa.OutcomeApplied && !c.wasDone:
		return `false "applied": the write had not been made`
	case c.outcome == sursa.OutcomeNotApplied && writes(r.covered(c)) > 0 && !slices.ContainsFunc(r.covered(c), send.lies):
		return `false "not applied": the write was made`
	case c.outcome != sursa.OutcomeNotApplied && errors.Is(c.err, sursa.ErrNotSent):
		return fmt.Sprintf("false ErrNotSent: the outcome is %v", c.outcome)
	}
	return ""
}

// checkProof compares a call's outcome with what its sends proved, so that neither caution nor luck passes for truth.
func checkProof(r *run, c call) string {
	switch want := proven(r.covered(c), c.keyInDoubt); {
	case c.byStatus:
		return ""
	case c.outcome == want:
		return checkSuccess(r, c)
	case c.outcome == sursa.OutcomeUnknown:
		return fmt.Sprintf(`needless "unknown": the sends proved %q`, want)
	default:
		return fmt.Sprintf("unproven %q: the sends add up to %q", c.outcome, want)
	}
}

// checkSuccess keeps an error that says "applied" from passing for a success, and the other way round.
func checkSuccess(r *run, c call) string {
	if c.first == c.end {
		return ""
	}
	switch last := r.sends[c.end-1]; {
	case last.verdict.proof != applied:
	case c.err != nil && (last.step.fault == nil || last.reply.body == card):
		return "needless error: the last reply was the server's own success"
	case c.err != nil && r.tracked() && last.reply == alreadyCreated():
		return `needless error: Track's function takes "already created" for a success`
	case c.err == nil && r.byClient() && last.reply.action == sursa.ActionApplied:
		return `false success: "already created" leaves a Client without the value`
	}
	return ""
}

// proven adds up the proofs. Only a success clears a doubt.
func proven(sends []send, inDoubt bool) sursa.Outcome {
	outcome := sursa.OutcomeNotApplied
	if inDoubt {
		outcome = sursa.OutcomeUnknown
	}
	for i := range sends {
		switch sends[i].verdict.proof {
		case applied:
			return sursa.OutcomeApplied
		case nothing:
			outcome = sursa.OutcomeUnknown
		}
	}
	return outcome
}

// checkRetries checks that a call ends at a final reply, and that it is retryable after any other.
func checkRetries(r *run, c call) string {
	sends := r.sends[c.first:c.end]
	if len(sends) == 0 {
		if c.retryable {
			return "wrong Retryable: the call was refused unsent"
		}
		return ""
	}
	last := len(sends) - 1
	for i := range last {
		if sends[i].verdict.sequel == final && r.way != trackRetrying {
			return "needless retry: a send followed a final reply"
		}
	}
	if sends[last].verdict.sequel == successor {
		return "needless error: the call ended at a replayed refusal, and did not go on under the successor key"
	}
	couldRepeat := !r.keyed() && !r.repeatable() && c.outcome == sursa.OutcomeUnknown
	// A 2xx that was handed over is final for its whole Track, even if the client then sends again.
	handedOver := slices.ContainsFunc(sends, func(s send) bool { return s.reply.status/100 == 2 && s.verdict.sequel == final })
	want := sends[last].verdict.sequel == again && !couldRepeat && !handedOver
	if c.retryable != want && !c.byStatus {
		return fmt.Sprintf("wrong Retryable: it should be %t", want)
	}
	return ""
}
