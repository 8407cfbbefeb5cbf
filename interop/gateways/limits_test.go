//go:build gateways

package gateways_test

import (
	"net/http"

	"github.com/sursa-go/sursa"
)

// limit reports whether a documented limit explains a duplicate or a false outcome.
type limit func(result) bool

// resendsPutAndDelete is nginx's default when it has another upstream to try.
func resendsPutAndDelete(r result) bool {
	return r.kind.method != http.MethodPost && misledByResend(r)
}

// resendsKeyedEmptyPost is what Caddy inherits from net/http when a reused connection dies.
func resendsKeyedEmptyPost(r result) bool {
	return r.kind.route == keyedRoute && r.kind.body == "" && misledByResend(r)
}

// resendsAnyWrite also allows a duplicate, but only of a write that has no key and that the SDK sent once.
func resendsAnyWrite(r result) bool {
	if r.duplicate() {
		return r.kind.route == unkeyedRoute && r.sends == 1 && (!r.falseOutcome() || misledByResend(r))
	}
	return misledByResend(r)
}

// misledByResend reports whether the caller got only the refusal of a resend that the gateway made by itself.
func misledByResend(r result) bool {
	return r.told == sursa.OutcomeNotApplied && r.entry.arrivals > r.sends
}

// emptySuccess is an empty 200 to a call that needs no value, which no client can tell from the API's own.
func emptySuccess(r result) bool {
	return !r.kind.needsValue() && r.told == sursa.OutcomeApplied && r.entry.arrivals == 0
}
