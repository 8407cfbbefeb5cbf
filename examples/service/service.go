package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sursa-go/sursa"
)

// service saves its tenants' notes as cards, and answers within two seconds.
type service struct {
	tenants map[string]*sursa.Client
	journal *sursa.Journal
}

func newService(base *sursa.Client, journal *sursa.Journal, apiKeys map[string]string) (*service, error) {
	s := &service{tenants: map[string]*sursa.Client{}, journal: journal}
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
	tenant, key := r.Header.Get("X-Tenant"), r.Header.Get("Idempotency-Key")
	client := s.tenants[tenant]
	var card sursa.CreateTextCardRequest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&card); err != nil || key == "" || client == nil {
		http.Error(w, "send a note as JSON, with X-Tenant and Idempotency-Key", http.StatusBadRequest)
		return
	}
	_, err := client.Cards.CreateText(r.Context(), card, s.journal.Once(tenant, "note/"+key))
	switch outcome := sursa.OutcomeOf(err); {
	case errors.Is(err, sursa.ErrRequestChanged):
		http.Error(w, "this key belongs to a different note", http.StatusConflict)
	case outcome == sursa.OutcomeApplied:
		w.WriteHeader(http.StatusCreated)
	case outcome == sursa.OutcomeUnknown:
		http.Error(w, "the note may have been saved; repeat this request to find out", http.StatusAccepted)
	case sursa.IsRetryable(err):
		http.Error(w, "the note was not saved; try again later", http.StatusServiceUnavailable)
	default:
		http.Error(w, "the note was refused", http.StatusUnprocessableEntity)
	}
}

// unknown lists the notes that may have been saved. If nobody repeats the request
// for one, a person must look its card up and give the answer to Journal.Resolve.
func (s *service) unknown(ctx context.Context) (names []string, err error) {
	for entry, err := range s.journal.Unknown(ctx) {
		if err != nil {
			return nil, err
		}
		names = append(names, entry.Account+" "+entry.Name)
	}
	return names, nil
}
