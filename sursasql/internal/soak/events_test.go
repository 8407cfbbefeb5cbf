//go:build unix

package soak_test

import (
	"maps"
	"net/http"
	"sync"

	"github.com/sursa-go/sursa/sursatest"
)

// event is something that a run must contain to prove anything.
type event string

const (
	edited      event = "edits"
	deleted     event = "deletes"
	recreated   event = "re-creations"
	requestLost event = "lost requests"
	replyLost   event = "lost replies"
	badGateway  event = "502s"
	unavailable event = "503s"
	throttled   event = "429s"
	landedLate  event = "late writes"

	planFull  event = "402s"
	revoked   event = "401s"
	killed    event = "kills"
	frozen    event = "freezes"
	restarted event = "restarts"
)

func randomEvents() []event {
	return []event{edited, deleted, recreated, requestLost, replyLost, badGateway, unavailable, throttled, landedLate}
}

// eventOf says what went wrong with a request in the fake's log.
func eventOf(r sursatest.Request) (event, bool) {
	if r.Status == 0 && r.Applied {
		return replyLost, true
	}
	e, ok := map[int]event{
		0: requestLost, http.StatusBadGateway: badGateway, http.StatusServiceUnavailable: unavailable,
		http.StatusTooManyRequests: throttled, http.StatusPaymentRequired: planFull, http.StatusUnauthorized: revoked,
	}[r.Status]
	return e, ok
}

// events counts those that the fake's log does not show.
type events struct {
	mu     sync.Mutex
	counts map[event]int
}

func (es *events) add(e event) {
	es.mu.Lock()
	defer es.mu.Unlock()
	es.counts[e]++
}

// with returns the counts together with those of the accounts' logs.
func (es *events) with(accounts []*account) map[event]int {
	es.mu.Lock()
	counts := maps.Clone(es.counts)
	es.mu.Unlock()
	for _, a := range accounts {
		for _, r := range a.tenant.Requests() {
			if e, ok := eventOf(r); ok {
				counts[e]++
			}
		}
	}
	return counts
}
