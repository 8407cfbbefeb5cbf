package sequences

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/sursa-go/sursa"
)

// hasSpentKey reports whether the latest send shows that a receipt's key can only ever get its saved refusal.
func (r *run) hasSpentKey(s *send) bool {
	isRefusal := s.reply.replayed && s.verdict == verdict{notApplied, final}
	return isRefusal && r.hasReceipt && r.keyInHeader() && proven(r.sends[r.settled:], r.keyInDoubt) == sursa.OutcomeNotApplied
}

// rulesOutEarlierWrite reports whether a call's replies show that no earlier process made the write under its bare key.
func rulesOutEarlierWrite(sends []send, at setup) (ruledOut bool) {
	mayComeBeforeTheKey := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests}
	for i := range sends {
		switch got, v := sends[i].reply, sends[i].verdict; {
		case v.proof != notApplied || got.status/100 != 4:
		case got.replayed: // whoever first got a saved conflict may have gone on under its successor
			ruledOut = v.sequel == final
		case at.isAtomic() && at.hasCodes() && got.hasCode() && !slices.Contains(mayComeBeforeTheKey, got.status):
			ruledOut = true
		}
	}
	return ruledOut
}

// checkKeys checks that each send has a key where it should, and that the key changes only for a reason.
func checkKeys(r *run) string {
	for i := range r.sends {
		s := &r.sends[i]
		if hasKey := s.key != ""; hasKey != r.keyed() {
			return fmt.Sprintf("wrong key: it should be %t that send %d has one", r.keyed(), i+1)
		}
		if s.hasKeyHeader && r.write == bodyKey {
			return fmt.Sprintf("wrong key: send %d has one in the header as well as in the body", i+1)
		}
		if i == 0 || !r.keyed() {
			continue
		}
		switch previous := &r.sends[i-1]; {
		case previous.revision != s.revision:
			if slices.ContainsFunc(r.sends[:i], func(earlier send) bool { return earlier.key == s.key }) {
				return fmt.Sprintf("wrong key: send %d has that of a different request", i+1)
			}
		case previous.verdict.sequel == successor:
			if s.key != sursa.DeriveIdempotencyKey("successor", previous.key) {
				return fmt.Sprintf("wrong key: send %d does not have the successor of the spent one", i+1)
			}
		case s.key != previous.key && !r.mayChangeKey(i):
			return fmt.Sprintf("wrong key: send %d has a new one for the same request", i+1)
		}
	}
	return ""
}

// mayChangeKey reports whether a send may have another key than the one before it, although its request is the same.
func (r *run) mayChangeKey(i int) bool {
	if r.sends[i-1].isSavedConflict() {
		return true
	}
	// A receipt names the key that met the conflict, so a later call starts from there.
	if slices.ContainsFunc(r.sends[:i], func(s send) bool { return s.key == r.sends[i].key && s.isSavedConflict() }) {
		return true
	}
	// A reply from a Transport has no receipt, and checkNotFound knows which key Settle leaves.
	beginsCall := slices.ContainsFunc(r.calls, func(c call) bool { return c.first == i })
	return beginsCall && (r.way == transport || r.recovery == settles)
}

func (s send) isSavedConflict() bool {
	return s.reply.action == sursa.ActionRetryNewKey && !s.reply.isPage
}

// checkChange checks that a changed request is sent if the first was not applied, and is otherwise refused.
func checkChange(r *run, c call) string {
	want := c.changed && proven(r.sends[:c.first], c.keyInDoubt) != sursa.OutcomeNotApplied
	switch {
	case errors.Is(c.err, sursa.ErrRequestChanged) != want:
		return fmt.Sprintf("wrong error: it should be %t that it matches ErrRequestChanged", want)
	case want && c.first != c.end:
		return "needless send: the receipt is for a different request, which may have been applied"
	case want && receiptOf(c.err) != c.given:
		return "wrong receipt: a different request has changed it"
	case c.changed && !want && c.first == c.end:
		return "needless error: the corrected request was not sent"
	}
	return ""
}
