package main

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"sync"
)

type payment struct {
	Number int `json:"number,omitempty"`
	Cents  int `json:"cents"`
}

// bank is an API with idempotency keys and rules of its own.
type bank struct {
	mu       sync.Mutex
	payments map[string]payment // by key
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Bank-Trace", rand.Text())
	var asked payment
	if r.Header.Get("X-Api-Key") == "" || json.NewDecoder(r.Body).Decode(&asked) != nil {
		http.Error(w, `{"type":"bad-request","title":"send an API key and a payment"}`, http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	paid, seen := b.payments[key]
	switch {
	case !seen:
		paid = payment{Number: len(b.payments) + 1, Cents: asked.Cents}
		if b.payments[key] = paid; paid.Number == 1 {
			panic(http.ErrAbortHandler) // drops the connection
		}
	case paid.Cents != asked.Cents:
		http.Error(w, `{"type":"key-reused","title":"the key belongs to another payment"}`, http.StatusUnprocessableEntity)
		return
	default:
		w.Header().Set("X-Replayed", "true")
	}
	_ = json.NewEncoder(w).Encode(paid)
}
