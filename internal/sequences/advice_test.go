package sequences

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa"
)

// checkAdvice reads the text of a final "not applied". A new key gives up the protection
// of the old one, so the error must suggest it only where the API may have saved its refusal.
func checkAdvice(r *run, c call) string {
	if c.byStatus || c.outcome != sursa.OutcomeNotApplied || c.retryable || c.first == c.end {
		return ""
	}
	text := c.err.Error()
	last := r.sends[c.end-1]
	if c.end-c.first > 1 && last.step.fault != nil && last.step.fault.breakage == saveFails {
		last = r.sends[c.end-2] // the successor key was never sent
	}
	want := r.keyed() && maySaveRefusal(last.reply)
	if strings.Contains(text, "new idempotency key") != want {
		return fmt.Sprintf("wrong advice: it should be %t that the error suggests a new key", want)
	}
	if r.write == givenKey && c.first == 0 && !strings.Contains(text, "this call") {
		return `wrong advice: with a given key and no receipt, "not applied" can speak only for "this call"`
	}
	return ""
}

// checkRemedy reads the text of an "unknown", which must name what the protocol could have stated.
func checkRemedy(r *run, c call) string {
	if c.byStatus || c.outcome != sursa.OutcomeUnknown || c.first == c.end {
		return ""
	}
	isOnlyDoubt := proven(r.sends[c.since:c.end-1], false) == sursa.OutcomeNotApplied
	var remedy string
	switch last := r.sends[c.end-1]; {
	case last.verdict.proof != nothing:
	case last.reply.status == http.StatusOK && last.reply.unmarked && !last.reply.isPage:
		remedy = markHeader
	case last.verdict.sequel == again && r.write == creatingPut:
		remedy = "Repeatable"
	case isOnlyDoubt && last.verdict.sequel == final && last.reply.status == http.StatusBadRequest && last.reply.hasCode() && last.reply.action == sursa.ActionDefault:
		remedy = "Atomic"
	}
	if remedy != "" && !strings.Contains(c.err.Error(), remedy) {
		return "missing advice: the error should name " + remedy
	}
	return ""
}

// maySaveRefusal is asked only about a reply that proves "not applied". Such a 4xx is the API's unless it is a page.
func maySaveRefusal(r reply) bool {
	switch r.status {
	case http.StatusUnauthorized, http.StatusTooManyRequests:
		return false
	case http.StatusPaymentRequired, http.StatusForbidden:
		return r.replayed
	default:
		return r.status/100 == 4 && !r.isPage
	}
}
