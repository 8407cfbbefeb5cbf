package main

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
)

type order struct {
	Ref string `json:"ref"`
}

type fault int

const (
	loseRequest fault = iota + 1
	loseReply
)

// shop stores every order that it is sent, even a repeat.
type shop struct {
	mu     sync.Mutex
	orders map[string]int   // how often each was stored
	faults map[string]fault // each happens once
}

func (s *shop) count(ref string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.orders[ref]
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o := order{Ref: r.URL.Query().Get("ref")}
	if r.Method == http.MethodGet {
		_ = json.NewEncoder(w).Encode(slices.Repeat([]order{o}, s.count(o.Ref)))
		return
	}
	if err := json.NewDecoder(r.Body).Decode(&o); err != nil {
		http.Error(w, "send an order as JSON", http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.faults[o.Ref]
	delete(s.faults, o.Ref)
	if f != loseRequest {
		s.orders[o.Ref]++
	}
	if f != 0 {
		panic(http.ErrAbortHandler) // drops the connection
	}
	w.WriteHeader(http.StatusCreated)
}
