package pace

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	never = time.Duration(math.MaxInt64)
	// staleAfter is how long a scope may be idle before what it has learned no longer counts.
	staleAfter = 15 * time.Second
	// catchUp is how far the sends may make up for a timer that fires late.
	catchUp = 20 * time.Millisecond
)

// scope paces the calls under one rate limit. Its Pacer's lock guards it.
type scope struct {
	lock *sync.Mutex
	born time.Time // its clock counts from here

	rate     controller
	health   health
	locks    locks
	progress progress
	waiting  queue
	flying   flight

	sends     uint64
	lastTurn  time.Duration
	lastUsed  time.Duration
	timerAt   time.Duration // when the next dispatch is due, or zero
	sweptHold time.Duration // the end of the hold that the queue was last checked against
	outage    bool          // it was found to be down, and nothing has passed since
	recovered chan struct{} // closed by the next send that passes
	announced State
}

func (s *scope) now() time.Duration { return time.Since(s.born) }

func (s *scope) down(now time.Duration) bool {
	var oldest time.Duration
	if t := s.flying.oldest; t != nil {
		oldest = now - t.sentAt
	}
	return s.health.down(now, oldest)
}

// doubt is how long it will take to know whether the oldest send in flight fails like the others.
func (s *scope) doubt(now time.Duration) time.Duration {
	if t := s.flying.oldest; t != nil {
		return min(t.sentAt+s.health.failsWithin()+1-now, probeInterval)
	}
	return 0
}

// nextTurn is when the rate and any hold allow another send.
func (s *scope) nextTurn(now time.Duration) time.Duration {
	if gap := s.rate.gap(); gap > 0 && !s.down(now) {
		return max(s.lastTurn+gap, s.health.holdUntil)
	}
	return s.health.holdUntil
}

// join answers a call at once if it can, and otherwise puts it in the queue.
func (s *scope) join(t *Ticket, now time.Duration) {
	if s.idleFor(now) >= staleAfter {
		s.rate, s.outage = controller{}, false
		s.health.failures, s.health.resets = 0, doubted
	}
	s.lastUsed = now
	s.rate.advance(now)
	if t.sendBy = never; t.deadline != never {
		wait := (t.deadline - now - s.health.usualTime()) / 2
		if t.Skippable && wait > 0 {
			// Calls that were refused together would otherwise all give up waiting together.
			wait -= rand.N(wait) / 2 //nolint:gosec // jitter is no secret
		}
		t.sendBy = now + wait
	}
	if len(s.waiting) == 0 && now >= s.nextTurn(now) || s.excused(t, now) {
		t.answer = s.admit(t, now)
		return
	}
	t.answered = make(chan struct{})
	s.waiting.add(t)
	s.dispatch(now)
}

// excused reports whether a call need not wait for its turn.
func (s *scope) excused(t *Ticket, now time.Duration) bool {
	return t.MaxWait == 0 || t.sendBy <= now || t.sendBy < s.health.holdUntil || t.Skippable && s.down(now)
}

// patience is when a call that has waited since the given time stops waiting. That
// is later for as long as other calls pass, so it must be asked again at that time.
func (s *scope) patience(t *Ticket, since, now time.Duration) time.Duration {
	from, wait := max(since, s.health.first), t.MaxWait
	if s.health.failures == 0 && (now > since || !s.health.held(now)) {
		from, wait = now, max(wait, time.Second)
	}
	return min(t.sendBy, from+min(wait, never-from))
}

// admit decides on a call that waits no longer, and counts its send.
func (s *scope) admit(t *Ticket, now time.Duration) Answer {
	switch {
	case t.NeedsTime && t.deadline-now < s.health.usualTime():
		return TooLate
	case t.Skippable && s.down(now) && !s.health.probe(now):
		return Skip
	}
	if s.health.resets == checking && !s.health.held(now) {
		s.health.hold(now+checkPause, s.sends) // until this send has its answer
	}
	s.sends++
	t.scope, t.send, t.sentAt, t.round = s, s.sends, now, s.rate.sent(now)
	s.flying.add(t)
	s.lastTurn, s.lastUsed = now, now
	return Send
}

// leave takes a call out of the queue, and wakes it.
func (s *scope) leave(t *Ticket, answer Answer) {
	s.waiting.remove(t)
	close(t.answered)
	t.answer, t.answered = answer, nil
}

// dispatch lets in the calls whose turn has come, and sets a timer for the next.
func (s *scope) dispatch(now time.Duration) {
	for len(s.waiting) > 0 {
		turn := s.nextTurn(now)
		if turn > now {
			s.dispatchAt(turn, now)
			return
		}
		t := s.nextInLine()
		answer := s.admit(t, now)
		if s.leave(t, answer); answer == Send {
			s.lastTurn = max(turn, now-catchUp)
		}
	}
}

func (s *scope) dispatchAt(at, now time.Duration) {
	if s.timerAt != 0 && s.timerAt <= at {
		return
	}
	s.timerAt = at
	time.AfterFunc(at-now, func() {
		s.lock.Lock()
		defer s.lock.Unlock()
		if s.timerAt == at {
			s.timerAt = 0
			s.dispatch(s.now())
		}
	})
}

// recovery returns a channel that is closed when a send next passes.
func (s *scope) recovery() <-chan struct{} {
	if s.recovered == nil {
		s.recovered = make(chan struct{})
	}
	return s.recovered
}

// finish learns from a send's result.
func (s *scope) finish(t *Ticket, r Report, now time.Duration) {
	s.flying.remove(t)
	t.scope, s.lastUsed = nil, now
	wasRefused := t.wasRefused() // before progress notes this reply
	switch r.Result {
	case Passed:
		s.rate.passed(t.round, wasRefused)
		s.locks.passed(wasRefused, now)
		s.progress.passed(t, now)
		s.health.passed(t.send)
		if s.outage = false; s.recovered != nil {
			close(s.recovered)
			s.recovered = nil
		}
		if !r.Untimed {
			s.health.timed(r.ToHeaders)
		}
	case Refused:
		s.progress.refused(t, s.sends)
		// Servers round up, so one second may mean a millisecond.
		holds := r.RetryAfter > time.Second
		if isLocked := s.locks.refused(wasRefused, now); holds || !isLocked {
			s.rate.refused(t.round, holds)
		}
		if holds {
			s.health.hold(now+min(r.RetryAfter, never/2), s.sends)
		}
		fallthrough
	case Failed:
		s.health.failed(now, now-t.sentAt)
		s.reconsider(now)
	}
	s.dispatch(now)
}

// reconsider looks through the queue when an outage or a hold begins, since some calls are then excused.
func (s *scope) reconsider(now time.Duration) {
	newOutage := !s.outage && s.down(now)
	// The refusals of one burst each move the hold a little, and one look serves them all.
	if !newOutage && (!s.health.held(now) || (s.health.holdUntil-s.sweptHold).Abs() < time.Second) {
		return
	}
	s.outage, s.sweptHold = s.outage || newOutage, s.health.holdUntil
	for _, t := range s.waiting.those(func(t *Ticket) bool { return s.excused(t, now) }) {
		s.leave(t, s.admit(t, now))
	}
}

// change returns what has changed since it was last called.
func (s *scope) change(now time.Duration) Change {
	from := s.announced
	// A hold counts until a send passes, so that a row of holds is announced once.
	s.announced = State{Down: s.outage, Slowed: s.rate.gap() > 0 || s.health.held(now) || from.Slowed && s.health.failures > 0}
	return Change{from, s.announced}
}

func (s *scope) idleFor(now time.Duration) time.Duration {
	if len(s.waiting) > 0 || s.flying.oldest != nil {
		return -1
	}
	return now - max(s.lastUsed, s.health.holdUntil)
}

// needed reports whether the scope should be kept. One that has met no failure is kept only until it has been idle that long.
func (s *scope) needed(idle time.Duration) bool {
	switch {
	case s.announced != State{}:
		idle = time.Minute // so that the next call can say that this has ended
	case s.health.failures > 0:
		idle = staleAfter
	}
	return s.idleFor(s.now()) < idle || s.progress.matters(s.now())
}
