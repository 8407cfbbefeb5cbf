//go:build unix

package crash_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
)

// fault is what the server does to the first request of a write.
type fault int

const (
	none fault = iota
	throttled
	held // until the test lets it go, and then saved
	requestLost
	replyLost
)

// server honours a key on one path, and saves every request to the others.
type server struct {
	holding chan struct{} // gets a value for each request that is held
	release chan struct{}

	mu     sync.Mutex
	faults map[string]fault
	ledger map[string][]int // for each name, the ID of every object saved
	keys   map[string]int
	lastID int
	onSave func()
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var o object
	if err := json.NewDecoder(r.Body).Decode(&o); err != nil { // its sender was killed
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path == "/find" {
		_ = json.NewEncoder(w).Encode(len(s.saved(o.Name)) > 0)
		return
	}
	fault := s.swapFault(o.Name, none)
	switch fault {
	case throttled:
		w.WriteHeader(http.StatusTooManyRequests)
		return
	case requestLost:
		panic(http.ErrAbortHandler)
	case held:
		s.holding <- struct{}{}
		<-s.release
	}
	if o.ID = s.save(r, o.Name); fault == replyLost {
		panic(http.ErrAbortHandler)
	}
	_ = json.NewEncoder(w).Encode(o)
}

func (s *server) swapFault(name string, next fault) (last fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, s.faults[name] = s.faults[name], next
	return last
}

func (s *server) save(r *http.Request, name string) (id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	if id, ok := s.keys[key]; ok && key != "" && r.URL.Path == "/"+string(keyed) {
		return id
	}
	s.lastID++
	s.keys[key], s.ledger[name] = s.lastID, append(s.ledger[name], s.lastID)
	if s.onSave != nil {
		s.onSave()
	}
	return s.lastID
}

func (s *server) saved(name string) []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ledger[name])
}

// afterSaves returns a channel that is closed once n more objects have been saved.
func (s *server) afterSaves(n int) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	done := make(chan struct{})
	s.onSave = func() {
		if n--; n == 0 {
			close(done)
		}
	}
	return done
}
