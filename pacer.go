package sursa

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// pacer holds a client's gates: one for each scope that lately got a 429.
type pacer struct {
	begun atomic.Uint64 // calls
	busy  atomic.Bool   // there are gates; without any, a call takes no lock

	mu    sync.Mutex
	gates map[string]*gate
}

// turn is a place in a gate's window. The zero value is that of a call that met no gate.
type turn struct {
	gate    *gate
	opening int
}

// wait blocks until w may send. If it may not, the holder is the 429 that held it.
func (p *pacer) wait(ctx context.Context, scope string, w *waiter) (turn, *holder, error) {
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
		return turn{}, g.holder, contextError(ctx)
	case w.refusal != nil:
		return turn{}, g.holder, w.refusal
	default:
		return turn{g, w.opening}, nil, nil
	}
}

// finish ends a turn. The send either passed, or got a 429 that holds the scope, or neither.
func (p *pacer) finish(scope string, t turn, passed bool, hold *holder) {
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

func (p *pacer) newGate(scope string) *gate {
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
