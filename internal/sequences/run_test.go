package sequences

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
)

// run is one write under one sequence, and the record of what happened.
type run struct {
	situation
	sequence []step
	server   server
	sends    []send
	calls    []call

	kill    context.CancelFunc // ends the call that is running
	stored  sursa.Receipt      // all that outlives a crash
	saves   []save
	settled int // Settle has shown that none of sends[:settled] made the write

	revision   int  // how often the application has corrected its request
	keyInDoubt bool // a call under a bare key could not rule out an earlier write, and its receipt says so

	closed bool     // the application has had a final error, so no more faults come
	fork   *opening // nil unless a longer sequence would have had a send to act on
}

// opening is how things stood at the first send that had no fault left to meet.
type opening struct {
	at  situation
	key keyState
}

// send is one trip of the request towards the server.
type send struct {
	answer
	step         step // its fault is nil if the server was honest
	key          string
	hasKeyHeader bool
	revision     int
	movesReceipt bool      // it got a replayed conflict, which the server may be about to forget
	ran          bool      // this very send made the write
	due          time.Time // when it reaches the server, if it is late and still on its way
}

// call is what the application was told by one call.
type call struct {
	first, end int // it made sends[first:end]
	err        error
	outcome    sursa.Outcome
	retryable  bool
	byStatus   bool          // a Transport handed a reply over, and the application drew its own conclusion
	wasDone    bool          // the server had made the write when the call returned
	since      int           // Settle had cleared the doubt of the sends before this one
	given      sursa.Receipt // what the application made the call with
	keyInDoubt bool          // as the call left it
	changed    bool          // its request is not that of its receipt
	saves      []save
	crashed    bool        // so the application was told nothing
	settlement *settlement // nil unless the application called Settle
}

// meet lets the next fault, or else the honest server, deal with a send.
func (r *run) meet(key string) *send {
	n := len(r.sends)
	r.sends = append(r.sends, send{key: key, revision: r.revision})
	s := &r.sends[n]
	if n < len(r.sequence) && !r.closed {
		r.suffer(s, r.sequence[n])
	} else {
		if n == len(r.sequence) && !r.closed {
			r.fork = &opening{r.situation, r.server.state(key)}
		}
		s.answer = r.server.serve(s, r.situation)
	}
	if r.hasSpentKey(s) {
		s.verdict.sequel = successor
	}
	s.movesReceipt = s.isSavedConflict() && s.reply.replayed && r.keyInHeader() && proven(r.sends[r.settled:], r.keyInDoubt) == sursa.OutcomeNotApplied
	r.justSaved = false
	return s
}

func (r *run) suffer(s *send, step step) {
	f := step.fault
	s.step, s.answer = step, answer{f.reply, f.rule(r.situation)}
	if step.timing == after {
		r.server.serve(s, r.situation)
	}
	if step.timing == late {
		s.due = time.Now().Add(lag)
	}
	if f.saved {
		r.server.save(s.key, f.reply)
	}
	if f.breakage == crash {
		s.verdict.proof = nothing // whatever the reply proves, nobody has read it
	}
}

func (r *run) nextBreakage() breakage {
	if len(r.sends) < len(r.sequence) && !r.closed {
		return r.sequence[len(r.sends)].fault.breakage
	}
	return intact
}

// serveLate runs the late requests that are due by the given time.
func (r *run) serveLate(by time.Time) {
	for i := range r.sends {
		if s := &r.sends[i]; !s.due.IsZero() && !s.due.After(by) {
			s.due = time.Time{}
			r.server.serve(s, r.situation)
		}
	}
}

// nextSteps returns the steps that could follow the run's sequence.
func (r *run) nextSteps(faults []fault) (steps []step) {
	if r.fork == nil {
		return nil
	}
	for i := range faults {
		steps = append(steps, faults[i].steps(r.fork.at, r.fork.key)...)
	}
	return steps
}

// String returns the argument of -replay.
func (r *run) String() string {
	words := []string{r.setup.String()}
	for _, s := range r.sequence {
		words = append(words, s.String())
	}
	return strings.Join(words, " ")
}

// story has a line for each send and for each call.
func (r *run) story() string {
	var b strings.Builder
	for i, c := range r.calls {
		for _, s := range r.sends[c.first:c.end] {
			what := fmt.Sprintf("an honest %d", s.reply.status)
			if s.step.fault != nil {
				what = s.step.String()
			}
			fmt.Fprintf(&b, "  send with key %.8q: %s, which %s; made the write: %t\n", s.key, what, s.verdict.proof, s.ran)
		}
		if c.crashed {
			fmt.Fprintf(&b, "call %d: crashed\n", i+1)
			continue
		}
		fmt.Fprintf(&b, "call %d: %v; retryable: %t; error: %v\n", i+1, c.outcome, c.retryable, c.err)
		if s := c.settlement; s != nil {
			fmt.Fprintf(&b, "Settle: %v; retryable: %t; receipt: %+v; error: %v\n", sursa.OutcomeOf(s.err), sursa.IsRetryable(s.err), receiptOf(s.err), s.err)
		}
	}
	return b.String()
}
