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
	want := r.keyed() && maySaveRefusal(r.sends[c.end-1].reply)
	if strings.Contains(text, "new idempotency key") != want {
		return fmt.Sprintf("wrong advice: it should be %t that the error suggests a new key", want)
	}
	if r.write == givenKey && c.first == 0 && !strings.Contains(text, "this call") {
		return `wrong advice: with a given key and no receipt, "not applied" can speak only for "this call"`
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
