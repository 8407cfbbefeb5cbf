// Package pace decides who may send when. An attempt asks [Pacer.Wait] once before
// it sends, and tells [Pacer.Done] once afterwards.
//
// Each scope has five parts. The controller (rate.go, plan.go) chooses a rate, and locks (locks.go) says which refusals
// it should ignore. Health (health.go) says whether the server is down or has asked for a pause, and progress
// (progress.go) whether a refused call should go on. Those only do arithmetic. The queue (queue.go) says who goes
// next, and scope.go joins them.
//
// A refusal is a 429, a 503 with Retry-After, or what the protocol calls a throttle. Once a
// second, a scope looks at what it sent. If some of that was refused, it next sends as much
// as passed, evenly spaced. If nothing was, it tries a little more, and doubles that step
// each second. A Retry-After of more than a second pauses the scope, until that time is over
// or a request that was sent later passes.
//
// A call's spare time is its time left, less the time that calls have lately taken to get their
// headers. It waits for at most half of that, and is then sent whether or not its turn has
// come. A retry of a write that is so far not applied is not sent if it has no spare time,
// since the deadline would probably cut it off and make its outcome unknown.
//
// In an outage, retries are skipped, except for a probe twice a second, or once a second
// during a pause. A skipped retry spends an attempt and lasts as long as the call's last real
// one. Polls of a key that is in progress are never skipped, and nor is the next key after a
// replayed conflict.
//
// An announced limit is used only for its reset (reset.go). Other uses of it did harm: keeping no more in
// flight than remains tripled the time of a job on a shallow bucket, and pausing when nothing
// remains let one false header stop a job for an hour.
package pace

import (
	"context"
	"strings"
	"sync"
	"time"
)

// Key names a scope, which is the calls that fall under one rate limit.
type Key struct{ Account, Name string }

// Ticket is one call's standing with a Pacer. The caller sets the exported fields.
type Ticket struct {
	Key Key
	// MaxWait bounds a wait during which nothing passes. If it is zero, the call never waits.
	MaxWait time.Duration
	// Skippable marks a retry that need not be sent during an outage.
	Skippable bool
	// SkipFor is how long a skipped retry lasts. If the outage ends in that time, it is sent after all.
	SkipFor time.Duration
	// NeedsTime marks a retry that is better not sent than cut off by the deadline.
	NeedsTime bool

	age          uint64 // the order in which calls first asked
	refusedAfter uint64 // how many sends had left the scope when the call was first refused
	scope        *scope // set from Wait until Done

	// While it waits. Times are on the scope's clock.
	deadline, sendBy time.Duration
	place            int
	answered         chan struct{}
	answer           Answer

	// While it is in flight.
	send         uint64
	round        int
	sentAt       time.Duration
	older, newer *Ticket
}

// wasRefused reports whether an earlier send of the call was refused.
func (t *Ticket) wasRefused() bool { return t.refusedAfter != 0 }

// Answer is what a call should do about its next attempt.
type Answer int

// The answers. Only Send is followed by Done.
const (
	Send      Answer = iota
	Skip             // the server is down
	TooLate          // less time is left than calls have lately taken
	Cancelled        // the context ended during the wait
)

// Result is how a send went.
type Result int

// The results.
const (
	Abandoned Result = iota // it was cancelled or never left, which says nothing about the server
	Passed                  // the server dealt with it, whatever it answered
	Failed                  // by a network error, a timeout or a server error
	Refused                 // by a rate limit
)

// Report describes a send that has ended.
type Report struct {
	Result     Result
	RetryAfter time.Duration // of a refusal, if the caller would wait that long
	Reset      time.Duration // when a refusal with no Retry-After says that its limit resets, likewise
	ToHeaders  time.Duration // how long the reply's headers took
	Untimed    bool          // that time is not typical, as an upload's is not
}

// State is what a scope is doing about its server.
type State struct{ Slowed, Down bool }

// Change is a scope's state before and after a call's step. Each change is given to only one call.
type Change struct{ From, To State }

// Pacer paces the calls of many scopes. It is safe for concurrent use, and its zero value is ready.
type Pacer struct {
	mu       sync.Mutex
	calls    uint64
	scopes   map[Key]*scope
	sweeping bool // a timer will call sweep
	sweepAt  int  // so will this many scopes
}

// Wait blocks until the call may send, or should not. It returns how long it blocked.
func (p *Pacer) Wait(ctx context.Context, t *Ticket) (_ Answer, waited time.Duration, _ Change) {
	deadline, hasDeadline := ctx.Deadline()
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.age == 0 {
		p.calls++
		t.age = p.calls
	}
	s := p.scope(t.Key)
	if t.deadline = never; hasDeadline {
		t.deadline = deadline.Sub(s.born)
	}
	start := s.now()
	now := start
	for again := true; again; {
		if s.join(t, now); t.answered != nil {
			p.awaitAnswer(ctx, s, t, now)
			now = s.now()
		}
		if again = false; t.answer == Skip {
			p.pause(ctx, s.recovery(), max(t.SkipFor, s.doubt(now)))
			now = s.now()
			again = !s.down(now) && ctx.Err() == nil
		}
	}
	return t.answer, now - start, s.change(now)
}

// awaitAnswer blocks until a call that joined the queue at the given time has left it.
func (p *Pacer) awaitAnswer(ctx context.Context, s *scope, t *Ticket, since time.Duration) {
	for t.answered != nil {
		now := s.now()
		switch limit := s.patience(t, since, now); {
		case ctx.Err() != nil:
			s.leave(t, Cancelled)
		case now >= limit:
			s.leave(t, s.admit(t, now))
		default:
			p.pause(ctx, t.answered, limit-now)
		}
	}
}

// pause releases the lock until the event comes, the time is up or the context ends.
func (p *Pacer) pause(ctx context.Context, event <-chan struct{}, d time.Duration) {
	// Not zero: many timers that are due at once crash -race under synctest (go.dev/issue/78156).
	timer := time.NewTimer(max(d, time.Nanosecond))
	defer timer.Stop()
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-event:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// Done reports the send that Wait allowed. Further reports of that send are ignored.
// It says whether the report's Reset is believed, and so counts as its Retry-After.
func (p *Pacer) Done(t *Ticket, r Report) (_ Change, isBelieved bool) {
	s := t.scope
	if s == nil {
		return Change{}, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := s.now()
	if r.Result == Refused && r.Reset > 0 {
		r.RetryAfter = s.health.announced(r.Reset, now)
		isBelieved = s.health.resets.waits()
	}
	s.finish(t, r, now)
	return s.change(now), isBelieved
}

// LetsThrough reports whether the limit that refuses a call lets calls through, so that it is worth more attempts. If not, the call gives up.
func (p *Pacer) LetsThrough(t *Ticket) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.scope(t.Key)
	ok := s.progress.letsThrough(t, s.now())
	s.progress.gaveUp = s.progress.gaveUp || !ok
	return ok
}

const (
	sweepInterval = 10 * time.Second
	manyScopes    = 1 << 14
)

func (p *Pacer) scope(key Key) *scope {
	s := p.scopes[key]
	if s != nil {
		return s
	}
	if len(p.scopes) >= p.sweepAt {
		p.sweep(0)
	}
	s = &scope{born: time.Now(), lock: &p.mu}
	p.scopes[Key{key.Account, strings.Clone(key.Name)}] = s // the name may be part of a long path
	p.sweepLater()
	return s
}

func (p *Pacer) sweepLater() {
	if p.sweeping || len(p.scopes) == 0 {
		return
	}
	p.sweeping = true
	time.AfterFunc(sweepInterval, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sweeping = false
		p.sweep(staleAfter)
		p.sweepLater()
	})
}

// sweep forgets the scopes that are not needed. It makes a new map, since a map never shrinks.
func (p *Pacer) sweep(idle time.Duration) {
	kept := map[Key]*scope{}
	for key, s := range p.scopes {
		if s.needed(idle) {
			kept[key] = s
		}
	}
	p.scopes, p.sweepAt = kept, 2*len(kept)+manyScopes
}
