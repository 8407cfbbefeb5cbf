//go:build unix

package soak_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursatest"
)

// audit believes the mirror when it says that it is done. It stops the workers, and then looks at the server.
func (w *world) audit() {
	w.await("nothing is pending", w.idle)
	for id, running := range w.workers {
		running.shutDown()
		delete(w.workers, id)
	}
	w.await("the last request has landed", w.quiet)

	expect.Equal(w, "requests under a key of no account", len(w.fake.Requests()), 0)
	if err := w.compare(w.records.loaded); err != nil {
		w.Error(err)
	}
	senders := map[string]int{}
	for _, a := range w.accounts {
		w.auditCards(a)
		for _, r := range a.tenant.Requests() {
			senders[r.Header.Get(workerHeader)]++
			if !a.allows(r) {
				w.Errorf("%s was sent %s %s %s", a.name, r.Method, r.Path, r.Body)
			}
		}
		drifted, err := w.mirror.Verify(w.Context(), a.name)
		expect.NoError(w, err)
		expect.Equal(w, a.name+": cards that Verify finds wrong", drifted, 0)
	}
	w.Logf("%d records; requests of each worker: %v; %v", len(w.records.loaded), slices.Sorted(maps.Values(senders)), w.events.with(w.accounts))
	expect.NoError(w, w.happened(append(randomEvents(), planFull, revoked, killed, frozen)...))
	if w.postgres != nil {
		expect.NoError(w, w.happened(restarted))
	}
}

func (w *world) quiet() error { return unless(w.gateway.active.Load() == 0, "a request is on its way") }

func (w *world) idle() error {
	if err := w.quiet(); err != nil {
		return err
	}
	for _, a := range w.accounts {
		for r, err := range w.mirror.Records(w.Context(), a.name) {
			if err != nil || r.State != sursasql.StateSynced {
				return errors.Join(err, fmt.Errorf("%s has %+v", a.name, r))
			}
		}
	}
	return nil
}

// compare returns an error unless the cards of some records are as they should be.
func (w *world) compare(some []record) error {
	wrong := w.wrong(some)
	return unless(len(wrong) == 0, "%d cards are wrong, such as:\n%s", len(wrong), strings.Join(wrong[:min(5, len(wrong))], "\n"))
}

func (w *world) wrong(some []record) (wrong []string) {
	for _, a := range w.accounts {
		want, got := w.records.live(a), map[string]sursa.UpsertCardRequest{}
		for _, card := range a.tenant.Cards() {
			got[card.ExternalID] = sursa.UpsertCardRequest{Title: card.Title, BodyMarkdown: card.BodyMarkdown}
		}
		for _, r := range some {
			if r.account == a && !reflect.DeepEqual(got[r.id], want[r.id]) {
				wrong = append(wrong, fmt.Sprintf("%s: the card has %q, and the record %q", r, got[r.id].BodyMarkdown, want[r.id].BodyMarkdown))
			}
		}
	}
	return wrong
}

// auditCards checks that the tenant has its foreign cards as they were, and beside them only those that the mirror reports.
func (w *world) auditCards(a *account) {
	foreign, own, reported := map[string]sursa.Card{}, map[string]string{}, map[string]string{}
	for _, card := range a.tenant.Cards() {
		if _, ok := a.foreign[card.ID]; ok {
			foreign[card.ID] = card
		} else {
			own[card.ID] = card.ExternalID
		}
	}
	for r, err := range w.mirror.Records(w.Context(), a.name) {
		expect.NoError(w, err)
		reported[r.CardID] = r.ExternalID
	}
	expect.Equal(w, a.name+": the foreign cards are unchanged", reflect.DeepEqual(foreign, a.foreign), true)
	expect.Equal(w, a.name+": Records gives the other cards", maps.Equal(reported, own), true)
	status, err := w.mirror.Status(w.Context(), a.name)
	expect.NoError(w, err)
	expect.Equal(w, a.name+": status", status, sursasql.MirrorStatus{Synced: len(w.records.live(a))})
}

// allows reports whether a request is a read, an upsert of one of the account's records, or a delete of no foreign card.
func (a *account) allows(r sursatest.Request) bool {
	switch r.Method {
	case http.MethodGet:
		return true
	case http.MethodPut:
		var card sursa.UpsertCardRequest
		id, err := url.PathUnescape(strings.TrimPrefix(r.Path, upsertPath))
		return err == nil && json.Unmarshal(r.Body, &card) == nil && card.Title == record{a, id}.String()
	case http.MethodDelete:
		id, isCard := strings.CutPrefix(r.Path, cardsPath)
		_, isForeign := a.foreign[id]
		return isCard && !isForeign
	}
	return false
}
