package sequences

import (
	"fmt"
	"strings"

	"github.com/sursa-go/sursa"
)

// run is one write under one sequence, and the record of what happened.
type run struct {
	situation
	sequence []step
	server   server
	sends    []send
	calls    []call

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
	step step // its fault is nil if the server was honest
	key  string
	ran  bool // this very send made the write
}

// call is what the application was told by one call.
type call struct {
	first, end int // it made sends[first:end]
	err        error
	outcome    sursa.Outcome
	retryable  bool
	byStatus   bool // a Transport handed a reply over, and the application drew its own conclusion
	wasDone    bool // the server had made the write when the call returned
}

// meet lets the next fault, or else the honest server, deal with a send.
func (r *run) meet(key string) *send {
	n := len(r.sends)
	r.sends = append(r.sends, send{key: key})
	s := &r.sends[n]
	if n >= len(r.sequence) || r.closed {
		if n == len(r.sequence) && !r.closed {
			r.fork = &opening{r.situation, r.server.state(key)}
		}
		s.answer = r.server.serve(s, r.deletes())
		return s
	}

	s.step = r.sequence[n]
	f := s.step.fault
	s.answer = answer{f.reply, f.rule(r.situation)}
	if s.step.timing == after {
		r.server.serve(s, r.deletes())
	}
	if f.saved {
		r.server.save(key, s.answer)
	}
	if s.verdict.proof == gone {
		r.server.done = true // someone else has deleted it, if no send of ours has
	}
	return s
}

// serveLate runs the requests that were still on their way.
func (r *run) serveLate() {
	for i := range r.sends {
		if s := &r.sends[i]; s.step.timing == late {
			r.server.serve(s, r.deletes())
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
		fmt.Fprintf(&b, "call %d: %v; retryable: %t; error: %v\n", i+1, c.outcome, c.retryable, c.err)
	}
	return b.String()
}
