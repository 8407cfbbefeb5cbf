//go:build gateways

package gateways_test

import (
	"net/http"

	"github.com/sursa-go/sursa"
)

// limit says which writes a gateway resends by itself, in a row where that does harm which no client can prevent.
// Only two of the limits in docs/errors.md apply here, and both need such a resend. A nil limit explains nothing.
type limit func(kind) bool

func anyWrite(kind) bool { return true }

func putOrDelete(k kind) bool { return k.method != http.MethodPost }

func withoutBody(k kind) bool { return k.body == "" }

func keyedWithoutBody(k kind) bool { return k.route == keyedRoute && withoutBody(k) }

func onlyDelete(k kind) bool { return k.method == http.MethodDelete }

// explains reports whether all the harm in a result is within the two limits.
func (resends limit) explains(r result) bool {
	return resends != nil && resends(r.kind) && r.resentByGateway() &&
		(!r.duplicate() || unrepeatableWasResent(r)) && (!r.falseOutcome() || resendMetUnrelatedRefusal(r))
}

// unrepeatableWasResent is the limit on duplicates: the write has no key, is not Repeatable, and left the SDK only once.
func unrepeatableWasResent(r result) bool { return r.kind.route == unkeyedRoute && r.sends == 1 }

// resendMetUnrelatedRefusal is the limit on false outcomes. The 404 or 412 that a write's own first run causes is not within it.
func resendMetUnrelatedRefusal(r result) bool {
	return r.fault == diesThenRefuses && r.told == sursa.OutcomeNotApplied
}
