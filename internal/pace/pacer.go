// Package pace decides who may send when. An attempt asks [Pacer.Wait] once
// before it sends, and tells [Pacer.Done] once afterwards.
package pace

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Pacer holds a client's gates: one for each scope that lately got a 429. A nil Pacer lets every call pass.
type Pacer struct {
	begun atomic.Uint64 // calls
	busy  atomic.Bool   // there are gates; without any, a call takes no lock

	mu    sync.Mutex
	gates map[string]*gate
}

// New returns a Pacer with no gates.
func New() *Pacer { return &Pacer{gates: map[string]*gate{}} }

// Ticket is one call's standing with a Pacer.
type Ticket struct {
	Scope   func(path string) string
	Path    string
	MaxWait time.Duration
	NoWait  bool
	// AttemptsLeft falls while the call waits behind a limit that lets no call through.
	AttemptsLeft int
	// Queued is whether the last Wait met a gate.
	Queued bool

	sequence uint64
	turn     turn
	sending  bool // between Wait and Done
}

// Wait blocks while a 429 holds back the call's scope. If the call may not send, it returns why, and that 429.
func (p *Pacer) Wait(ctx context.Context, t *Ticket) (by *Hold, err error) {
	if p == nil {
		return nil, nil
	}
	if t.sequence == 0 {
		t.sequence = p.begun.Add(1)
	}
	t.sending, t.Queued = true, false
	if !p.busy.Load() || t.NoWait {
		return nil, nil
	}
	w := &waiter{sequence: t.sequence, maxRetryAfter: t.MaxWait, attemptsLeft: t.AttemptsLeft}
	w.deadline, _ = ctx.Deadline()
	t.turn, by, err = p.wait(ctx, t.Scope(t.Path), w)
	t.AttemptsLeft, t.Queued = w.attemptsLeft, true
	return by, err
}

// Done ends a turn, and reports whether that closed the gate. Only the first report of a send counts.
func (p *Pacer) Done(t *Ticket, passed bool, hold *Hold) (closed bool) {
	if !t.sending {
		return false
	}
	if hold != nil || p.busy.Load() {
		p.finish(t.Scope(t.Path), t.turn, passed, hold)
	}
	t.sending, t.turn = false, turn{}
	return hold != nil
}

// turn is a place in a gate's window. The zero value is that of a call that met no gate.
type turn struct {
	gate    *gate
	opening int
}

// wait blocks until w may send. If it may not, the Hold is the 429 that held it.
func (p *Pacer) wait(ctx context.Context, scope string, w *waiter) (turn, *Hold, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.gates[scope]
	if g == nil {
		return turn{}, nil, nil
	}
	w.decided = make(chan struct{})
	g.join(w)

	p.mu.Unlock()
	select {
	case <-w.decided:
	case <-ctx.Done():
	}
	p.mu.Lock()

	switch {
	case g.leave(w):
		return turn{}, g.hold, ctx.Err()
	case w.refusal != nil:
		return turn{}, g.hold, w.refusal
	default:
		return turn{g, w.opening}, nil, nil
	}
}

// finish ends a turn. The send either passed, or got a 429 that holds the scope, or neither.
func (p *Pacer) finish(scope string, t turn, passed bool, hold *Hold) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.gates[scope]
	if g == nil && hold != nil {
		g = p.newGate(scope)
	}
	if g == nil {
		return
	}
	if t.gate == g {
		g.inFlight--
	}
	if hold != nil {
		g.shut(hold, t.opening)
	} else if passed {
		g.pass()
	}
	g.letIn()
}

func (p *Pacer) newGate(scope string) *gate {
	g := &gate{window: steadyWindow}
	g.timer = time.AfterFunc(time.Second, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.gates[scope] == g && !g.tick() {
			delete(p.gates, scope)
			p.busy.Store(len(p.gates) > 0)
		}
	})
	p.gates[scope] = g
	p.busy.Store(true)
	return g
}
