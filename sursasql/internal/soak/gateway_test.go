//go:build unix

package soak_test

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

const (
	cardsPath  = "/v1/cards/"
	upsertPath = "/v1/cards-by-external-id/"
)

// gateway stands in front of the fake. It lets some writes land after their sender has given up,
// and can hold a worker's writes.
type gateway struct {
	fake      *sursatest.Fake
	accounts  []*account
	records   *records
	events    *events
	lateShare float64
	lateness  time.Duration // the longest that a late write takes
	active    atomic.Int32  // requests that have arrived and not yet landed

	mu      sync.Mutex
	random  *rand.Rand
	calm    bool
	stalled map[string]bool // writes whose retries fail too, until the late one lands
	traps   []*trap
}

// trap holds the writes of the first worker that sends one.
type trap struct {
	worker  string
	caught  []*http.Request
	release chan struct{}
	landed  sync.WaitGroup
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.active.Add(1)
	defer g.active.Add(-1)
	body, err := io.ReadAll(r.Body)
	if err != nil { // its sender was killed
		panic(http.ErrAbortHandler)
	}
	r = r.Clone(context.WithoutCancel(r.Context()))
	r.Body = io.NopCloser(bytes.NewReader(body))
	if r.Method != http.MethodGet {
		if t := g.trapFor(r); t != nil {
			defer t.landed.Done()
			<-t.release
		} else if g.delays(r) {
			if len(r.URL.Path)%2 == 0 {
				panic(http.ErrAbortHandler)
			}
			http.Error(w, "The server did not answer in time.", http.StatusGatewayTimeout)
			return
		}
	}
	g.fake.ServeHTTP(w, r)
}

// delays reports whether a write gets no reply from the fake, since it or an earlier copy will land late.
func (g *gateway) delays(r *http.Request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	write := r.Header.Get("Authorization") + r.URL.Path
	if g.stalled[write] {
		return true
	}
	if g.calm || g.random.Float64() >= g.lateShare {
		return false
	}
	g.stalled[write] = g.random.IntN(2) == 0
	g.active.Add(2)
	go func() {
		defer g.active.Add(-1)
		if target, ok := g.target(r); ok && !g.records.isFinal(target) {
			g.records.overtake(target)
		}
	}()
	time.AfterFunc(g.lateness-time.Duration(g.random.Int64N(int64(g.lateness/4))), func() {
		defer g.active.Add(-1)
		g.land(r)
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.stalled, write)
	})
	return true
}

func (g *gateway) land(r *http.Request) {
	defer func() {
		if p := recover(); p != nil && p != any(http.ErrAbortHandler) { // which is how the fake drops a connection
			panic(p)
		}
	}()
	reply := httptest.NewRecorder()
	if g.fake.ServeHTTP(reply, r); reply.Code/100 == 2 {
		g.events.add(landedLate)
	}
}

// target finds the record that a write is for.
func (g *gateway) target(r *http.Request) (record, bool) {
	for _, a := range g.accounts {
		if !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "+a.name) {
			continue
		}
		if id, ok := strings.CutPrefix(r.URL.Path, upsertPath); ok {
			return record{a, id}, true
		}
		for _, card := range a.tenant.Cards() {
			if card.ID == path.Base(r.URL.Path) {
				return record{a, card.ExternalID}, true
			}
		}
	}
	return record{}, false
}

func (g *gateway) setTrap() *trap {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := &trap{release: make(chan struct{})}
	g.traps = append(g.traps, t)
	return t
}

func (g *gateway) trapFor(r *http.Request) *trap {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, t := range g.traps {
		if worker := r.Header.Get(workerHeader); t.worker == "" || t.worker == worker {
			t.worker, t.caught = worker, append(t.caught, r)
			t.landed.Add(1)
			return t
		}
	}
	return nil
}

func (g *gateway) caught(t *trap) (worker string, writes []*http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return t.worker, slices.Clone(t.caught)
}

// open returns once the writes in a trap have landed.
func (g *gateway) open(t *trap) {
	g.mu.Lock()
	if i := slices.Index(g.traps, t); i >= 0 {
		g.traps = slices.Delete(g.traps, i, i+1)
		close(t.release)
	}
	g.mu.Unlock()
	t.landed.Wait()
}

func (g *gateway) calmDown() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calm = true
}
