package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/sursa-go/sursa"
)

// service saves its tenants' notes as cards, and answers within two seconds.
type service struct {
	tenants map[string]*sursa.Client

	// A real service keeps the unsettled writes in its database, or queues them with sursariver.
	mu        sync.Mutex
	unsettled map[noteID]note
}

type noteID struct{ tenant, key string }

type note struct {
	card    sursa.CreateTextCardRequest
	receipt sursa.Receipt
}

func newService(base *sursa.Client, apiKeys map[string]string) (*service, error) {
	s := &service{tenants: map[string]*sursa.Client{}, unsettled: map[noteID]note{}}
	for tenant, apiKey := range apiKeys {
		client, err := base.With(
			sursa.WithAPIKey(apiKey),
			sursa.WithCallTimeout(2*time.Second),
			sursa.WithAttemptTimeout(800*time.Millisecond),
			sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 100 * time.Millisecond}),
		)
		if err != nil {
			return nil, fmt.Errorf("tenant %q: %w", tenant, err)
		}
		s.tenants[tenant] = client
	}
	return s, nil
}

// ServeHTTP creates a note. A real service would authenticate the tenant.
func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := noteID{r.Header.Get("X-Tenant"), r.Header.Get("Idempotency-Key")}
	var card sursa.CreateTextCardRequest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&card); err != nil || id.key == "" || s.tenants[id.tenant] == nil {
		http.Error(w, "send a note as JSON, with X-Tenant and Idempotency-Key", http.StatusBadRequest)
		return
	}
	switch err := s.save(r.Context(), id, card); {
	case sursa.OutcomeOf(err) == sursa.OutcomeApplied:
		w.WriteHeader(http.StatusCreated)
	case isAnotherNote(err):
		http.Error(w, "this key belongs to a different note", http.StatusConflict)
	case sursa.OutcomeOf(err) == sursa.OutcomeUnknown:
		http.Error(w, "the note may have been saved; repeat this request to find out", http.StatusAccepted)
	default:
		http.Error(w, "the note was refused; change it and use a new key", http.StatusUnprocessableEntity)
	}
}

// save sends a note under its caller's key, or under its receipt if an earlier try is unsettled.
func (s *service) save(ctx context.Context, id noteID, card sursa.CreateTextCardRequest, opts ...sursa.CallOption) error {
	s.mu.Lock()
	n, pending := s.unsettled[id]
	s.mu.Unlock()
	// A receipt with only this key would say that it is new, and an earlier request may have used it.
	identity := sursa.WithIdempotencyKey(sursa.DeriveIdempotencyKey("create-note", id.key))
	if pending {
		identity = sursa.WithReceipt(n.receipt)
	}
	_, err := s.tenants[id.tenant].Cards.CreateText(ctx, card, append(opts, identity)...)

	s.mu.Lock()
	defer s.mu.Unlock()
	if e, ok := errors.AsType[*sursa.CallError](err); !ok || e.Outcome == sursa.OutcomeApplied {
		delete(s.unsettled, id)
	} else if e.Outcome == sursa.OutcomeUnknown && !isAnotherNote(err) {
		s.unsettled[id] = note{card, e.Receipt}
	}
	return err
}

// isAnotherNote reports whether the server, or the receipt, knows the key as that of a different note.
func isAnotherNote(err error) bool {
	return errors.Is(err, sursa.CodeIdempotencyMismatch) || errors.Is(err, sursa.ErrRequestChanged)
}

// settle tries each unsettled write again, with time to spare. Call it every minute
// or so. An error that is not retryable needs a person to look the card up.
func (s *service) settle(ctx context.Context) error {
	s.mu.Lock()
	notes := maps.Clone(s.unsettled)
	s.mu.Unlock()
	var errs []error
	for id, n := range notes {
		errs = append(errs, s.save(ctx, id, n.card, sursa.WithCallTimeout(time.Minute), sursa.WithAttemptTimeout(30*time.Second)))
	}
	return errors.Join(errs...)
}
