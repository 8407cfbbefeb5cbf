package sequences

import "github.com/sursa-go/sursa"

// extendedVariants marks faults that need the extended dialect. Each has the verdict of a basic fault.
func extendedVariants(faults ...fault) []fault {
	for i := range faults {
		faults[i].scope = extendedOnly
	}
	return variants(faults...)
}

// ifKeyed is the rule for the API's "already created". With no key, it may speak of a rival's write.
func ifKeyed(at situation) verdict {
	if at.keyed() {
		return verdict{applied, final}
	}
	return verdict{nothing, final}
}

// classified are the errors of which Classify says whether anything was done. Their statuses alone would say otherwise.
func classified() []fault {
	return extendedVariants(
		fault{name: "already-created", reply: alreadyCreated(), rule: ifKeyed},
		// Track's function does not know this code, and fails.
		fault{name: "already-created-400", reply: coded(400, "duplicate").classified(sursa.ActionApplied), rule: ifKeyed},
		fault{name: "gateway-already-created", reply: gateway(400).classified(sursa.ActionApplied), rule: is(nothing, final)},
		fault{name: "rejected-500", reply: coded(500, "invalid").classified(sursa.ActionReject), rule: is(notApplied, final)},
		fault{name: "throttled-503", reply: coded(503, "slow_down").classified(sursa.ActionThrottle), rule: is(notApplied, again)},
		// Classify knows that neither of these answers a proxy's resend of a DELETE.
		fault{name: "rejected-404", reply: coded(404, "no_such_route").classified(sursa.ActionReject), only: setup.deletes, rule: is(notApplied, final)},
		fault{name: "throttled-404", reply: coded(404, "slow_down").classified(sursa.ActionThrottle), rule: is(notApplied, again)},
	)
}

// failures are the replies with a 2xx that Protocol.Failed objects to. They hold the card, so nothing else would.
func failures() []fault {
	bare := func(status int) reply { return document(status, `{`+cardID+`,`+failedMark+`}`) }
	withCode := document(200, `{`+cardID+`,`+failedMark+`,"code":"declined"}`)
	return extendedVariants(
		fault{name: "failed-200", reply: bare(200), rule: is(nothing, final)},
		fault{name: "failed-201", reply: bare(201), rule: is(nothing, final)},
		fault{name: "failed-retry", reply: withCode.classified(sursa.ActionRetry), rule: is(nothing, again)},
		fault{name: "failed-rejected", reply: withCode.classified(sursa.ActionReject), rule: is(notApplied, final)},
		fault{name: "failed-throttled", reply: withCode.classified(sursa.ActionThrottle), rule: is(notApplied, again)},
		fault{name: "failed-already-created", reply: withCode.classified(sursa.ActionApplied), rule: ifKeyed},
	)
}

// crashes are the faults of the application itself. A reply that it never reads matters only by what
// the server keeps, so these also stand for a crash between any other fault and the storing of its receipt.
func crashes() []fault {
	keyed := func(s setup) bool { return s.mayCrash() && s.keyed() }
	return append([]fault{
		{name: "crash", breakage: crash, mayLag: true, only: setup.mayCrash, rule: is(nothing, again)},
		{name: "save-fails", breakage: saveFails, only: setup.mayCrash, rule: is(notApplied, final)},
	}, extendedVariants(
		fault{name: "crash-at-saved-conflict", breakage: crash, reply: conflict(), saved: true, only: keyed, rule: newKeyHelps},
	)...)
}
