package sequences

import (
	"cmp"
	"slices"

	"github.com/sursa-go/sursa"
)

// catalogue lists every fault, grouped as the proofs are in docs/errors.md.
func catalogue() []fault {
	return slices.Concat(networkFaults(), redirects(), apiErrors(), gatewayErrors(), lies(), pages(), unmarked(), oddSuccesses(), classified(), failures(), crashes())
}

func variants(faults ...fault) []fault {
	for i := range faults {
		faults[i].variant = true
		faults[i].scope = cmp.Or(faults[i].scope, basicOnly)
	}
	return faults
}

// bodyVariants differ only in how the body of a 2xx is read. That does not depend
// on who made the key, so the set-ups with a given one leave them out.
func bodyVariants(faults ...fault) []fault {
	for i := range faults {
		only := faults[i].only
		faults[i].only = func(s setup) bool { return s.write != givenKey && (only == nil || only(s)) }
	}
	return variants(faults...)
}

func networkFaults() []fault {
	return append([]fault{
		{name: "never-connected", breakage: neverConnected, rule: is(notApplied, again)},
		{name: "not-sent", breakage: notSent, rule: is(notApplied, final)},
		{name: "lost", breakage: lost, mayLag: true, rule: is(nothing, again)},
		{name: "refused-stream", breakage: refusedStream, rule: is(nothing, again)},
	}, variants(
		fault{name: "goaway", breakage: goAway, rule: is(notApplied, again)},
		fault{name: "cut-200", breakage: cut, reply: document(200, card), rule: is(nothing, again)},
		fault{name: "cut-400", breakage: cut, reply: coded(400, "mismatch"), scope: everywhere, rule: is(nothing, again)},
	)...)
}

func redirects() []fault {
	keepsMethod := func(at situation) verdict {
		if at.byClient() {
			return verdict{notApplied, final}
		}
		return verdict{notApplied, followed}
	}
	return append([]fault{
		{name: "307", reply: reply{status: 307}, rule: keepsMethod},
	}, variants(
		fault{name: "308", reply: reply{status: 308}, rule: keepsMethod},
		fault{name: "301", reply: reply{status: 301}, rule: is(notApplied, final)},
		fault{name: "302", reply: reply{status: 302}, rule: is(nothing, final)},
		fault{name: "303", reply: reply{status: 303}, rule: is(nothing, final)},
	)...)
}

func conflict() reply { return coded(409, "locked").classified(sursa.ActionRetryNewKey) }

func apiErrors() []fault {
	unkeyed := func(s setup) bool { return !s.keyed() }
	unkeyedDeletes := func(s setup) bool { return s.write == unkeyedDelete }
	proves := func(s setup) bool { return s.isAtomic() && s.hasCodes() }
	halfSaves := func(s setup) bool { return !s.isAtomic() }
	keyedAndPersists := func(s setup) bool { return s.keyed() && s.persists() }
	return append([]fault{
		{name: "api-400", reply: coded(400, "invalid"), only: setup.isAtomic, rule: ifAtomic},
		{name: "saved-400", reply: coded(400, "invalid"), saved: true, only: keyedAndPersists, rule: ifAtomic},
		{name: "half-saved-400", reply: coded(400, "partial_write"), saved: true, ran: true, only: halfSaves, rule: is(nothing, final)},
		{name: "api-429", reply: coded(429, "slow_down"), rule: is(notApplied, again)},
		{name: "in-progress", reply: coded(409, "in_progress").classified(sursa.ActionWait), only: setup.keyed, scope: basicOnly, rule: is(nothing, again)},
		{name: "mismatch", reply: coded(409, "mismatch").classified(sursa.ActionFailUnknown), only: setup.keyed, rule: is(nothing, final)},
		{name: "saved-conflict", reply: conflict(), saved: true, only: setup.keyed, rule: newKeyHelps},
		// The proxy's first send has deleted the object, and this is the answer to its second.
		{name: "proxy-resent-delete", reply: coded(404, "not_found"), ran: true, only: unkeyedDeletes, rule: is(nothing, final)},
	}, variants(
		fault{name: "api-503", reply: coded(503, "down"), rule: is(nothing, again)},
		fault{name: "replayed-500", reply: coded(500, "broken").asReplay(), saved: true, only: setup.keyed, scope: everywhere, rule: is(nothing, final)},
		// It has no code, so only the replay makes it a proof.
		fault{name: "replayed-404", reply: document(404, `{}`).asReplay(), saved: true, only: setup.keyed, scope: everywhere, rule: replayedRefusal},
		fault{name: "replayed-403", reply: coded(403, "forbidden").asReplay(), saved: true, only: setup.keyed, rule: replayedRefusal},
		fault{name: "uncoded-400", reply: document(400, `{}`).classified(sursa.ActionFail), rule: is(nothing, final)},
		fault{name: "api-401", reply: coded(401, "bad_api_key"), rule: is(notApplied, final)},
		fault{name: "api-402", reply: coded(402, "unpaid"), only: proves, rule: ifAtomic},
		fault{name: "api-403", reply: coded(403, "forbidden"), rule: ifAtomic},
		fault{name: "api-404", reply: coded(404, "not_found"), scope: everywhere, rule: unlessDeleteWasResent(ifAtomic)},
		fault{name: "api-410", reply: coded(410, "gone"), only: proves, rule: unlessDeleteWasResent(ifAtomic)},
		fault{name: "api-412", reply: coded(412, "stale"), only: proves, rule: unlessResent(ifAtomic)},
		fault{name: "api-408", reply: coded(408, "too_slow"), only: setup.hasCodes, scope: everywhere, rule: ifAtomic},
		fault{name: "api-460", reply: coded(460, "odd"), only: proves, rule: ifAtomic},
		fault{name: "api-499", reply: coded(499, "cancelled"), scope: everywhere, rule: is(nothing, final)},
		fault{name: "api-409", reply: coded(409, "conflict"), scope: everywhere, rule: unlessKeyed(unlessResent(ifAtomic))},
		fault{name: "api-422", reply: coded(422, "unprocessable"), scope: everywhere, rule: unlessKeyIsGiven(ifAtomic)},
		fault{name: "api-409-classified", reply: coded(409, "exists").classified(sursa.ActionFail), rule: unlessResent(ifAtomic)},
		fault{name: "api-422-classified", reply: coded(422, "invalid").classified(sursa.ActionFail), rule: ifAtomic},
		fault{name: "api-429-classified", reply: coded(429, "quota").classified(sursa.ActionFail), scope: everywhere, rule: is(notApplied, final)},
		fault{name: "unkeyed-conflict", reply: conflict(), only: unkeyed, rule: unlessResent(is(notApplied, again))},
	)...)
}

func gatewayErrors() []fault {
	plain := func(status int) reply { return text(status, "text/plain", "upstream failed").withoutMark() }
	return append([]fault{
		{name: "gateway-502", reply: gateway(502), scope: basicOnly, rule: is(nothing, again)},
		{name: "firewall-403", reply: gateway(403), rule: is(nothing, final)},
	}, variants(
		fault{name: "gateway-413", reply: gateway(413), rule: is(notApplied, final)},
		fault{name: "gateway-425", reply: gateway(425), rule: is(notApplied, again)},
		fault{name: "gateway-429", reply: gateway(429), rule: is(notApplied, again)},
		fault{name: "gateway-400", reply: gateway(400), rule: is(nothing, final)},
		fault{name: "gateway-408", reply: plain(408), rule: is(nothing, again)},
		fault{name: "gateway-404", reply: plain(404), rule: is(nothing, final)},
		// Classify has an opinion on these, which must not make them the API's.
		fault{name: "gateway-409", reply: gateway(409).classified(sursa.ActionRetryNewKey), scope: everywhere, rule: unlessResent(is(nothing, again))},
		fault{name: "gateway-422", reply: gateway(422).classified(sursa.ActionFail), rule: is(nothing, final)},
	)...)
}

// lies seem to prove "not applied" after the write has run. The receipt's key must then guard the resend.
func lies() []fault {
	insisting := func(s setup) bool { return s.recovery == insists }
	return append([]fault{
		{name: "false-400", reply: coded(400, "invalid"), ran: true, only: insisting, rule: ifAtomic},
	}, variants(
		fault{name: "false-401", reply: gateway(401), ran: true, only: insisting, scope: everywhere, rule: is(notApplied, final)},
		fault{name: "false-429", reply: gateway(429), ran: true, only: insisting, scope: everywhere, rule: is(notApplied, again)},
	)...)
}

// unmarked are the 200s that lack the Mark. Under a protocol that has none, nothing would tell them from the API's.
func unmarked() []fault {
	// Only a typed method looks for its value in such a reply.
	ifChecked := func(at situation) verdict {
		if at.way == typed {
			return verdict{applied, final}
		}
		return verdict{nothing, again}
	}
	wantsMarkedCard := func(s setup) bool { return s.hasMark() && s.wantsCard() }
	return variants(
		fault{name: "unmarked-empty-200", reply: reply{status: 200}.withoutMark(), only: setup.hasMark, scope: everywhere, rule: is(nothing, again)},
		fault{name: "unmarked-json-200", reply: document(200, `{"message":"ok"}`).withoutMark(), only: setup.hasMark, rule: is(nothing, again)},
		fault{name: "unmarked-card-200", reply: document(200, card).withoutMark(), ran: true, only: wantsMarkedCard, rule: ifChecked},
	)
}

func pages() []fault {
	lacksMark := func(s setup) bool { return !s.hasMark() } // or the missing Mark would give the page away
	return bodyVariants(
		fault{name: "page", reply: page(200, "application/json", "<!DOCTYPE html><title>Sign in</title>"), rule: is(nothing, again)},
		// It is handed over before its first bytes come, so only Track can still tell.
		fault{name: "page-slow-201", breakage: slow, reply: page(201, "text/plain", "<html>Sign in</html>"), only: setup.tracked, rule: is(nothing, final)},
		fault{name: "page-meta", reply: page(200, "text/html", `<meta http-equiv="refresh" content="0">`), only: lacksMark, rule: is(nothing, again)},
		fault{name: "page-xhtml", reply: page(200, "application/xhtml+xml", `<?xml version="1.0"?><html></html>`), only: lacksMark, rule: is(nothing, again)},
	)
}

// oddSuccesses are the API's other replies with a 2xx. All but one lack the card.
func oddSuccesses() []fault {
	const xml = `<?xml version="1.0"?>`
	// A Client asks again for a body that is no JSON. A Transport hands it over.
	noJSON := func(at situation) verdict {
		if at.byClient() {
			return verdict{nothing, again}
		}
		return verdict{nothing, final}
	}
	empty := func(at situation) verdict {
		if at.deletes() {
			return verdict{applied, final} // it needs no value
		}
		return noJSON(at)
	}
	wholeJSON := func(at situation) verdict {
		switch {
		case at.tracked(): // which cannot tell this from a refusal inside a 200
			return verdict{nothing, final}
		case at.byClient() && !at.hasMark(): // so it may be a gateway's
			return verdict{nothing, final}
		default:
			return verdict{applied, final}
		}
	}
	wholeXML := func(at situation) verdict {
		if at.byClient() {
			return noJSON(at)
		}
		return wholeJSON(at)
	}
	// Under Track, a 201 is enough whatever its body.
	createdWithErrors := func(at situation) verdict {
		if at.tracked() {
			return verdict{applied, final}
		}
		return verdict{nothing, final}
	}
	typedPosts := func(s setup) bool { return s.wantsCard() && s.way == typed }
	// Do takes any 2xx for a success if it needs no value.
	codeIsRead := func(s setup) bool { return s.hasCodes() && (s.wantsCard() || s.way != do) }
	clientDeletes := func(s setup) bool { return s.deletes() && s.byClient() }
	return append([]fault{
		{name: "204", reply: reply{status: 204}, only: setup.wantsCard, rule: is(applied, final)},
	}, bodyVariants(
		fault{name: "card-200", reply: document(200, card), only: setup.wantsCard, rule: is(applied, final)},
		fault{name: "unread-207", reply: document(207, `{"failed":1}`), only: clientDeletes, rule: is(nothing, final)},
		fault{name: "empty-200", reply: reply{status: 200}, rule: empty},
		fault{name: "empty-202", reply: reply{status: 202}, only: typedPosts, rule: wholeJSON},
		fault{name: "cut-plain-201", breakage: cut, reply: text(201, "text/plain", "created, or perhaps not"), only: setup.tracked, rule: is(applied, final)},
		fault{name: "json-200", reply: document(200, `{"ok":true}`), only: setup.wantsCard, rule: wholeJSON},
		fault{name: "json-201", reply: document(201, `{"ok":true}`), only: setup.wantsCard, rule: is(applied, final)},
		fault{name: "half-json-200", reply: document(200, `{"ok":`), only: setup.wantsCard, rule: noJSON},
		fault{name: "xml-200", reply: text(200, "application/xml", xml+`<ok/>`), only: setup.wantsCard, rule: wholeXML},
		fault{name: "xml-labelled-html", reply: text(200, "text/html", xml+`<deleted/>`), only: clientDeletes, rule: is(applied, final)},
		fault{name: "json-labelled-html", reply: text(200, "text/html", `{"ok":true}`), only: clientDeletes, rule: is(applied, final)},
		fault{name: "grpc-200", reply: text(200, "application/grpc", "\x00\x00\x00\x00\x00"), only: setup.wantsCard, rule: noJSON},
		fault{name: "code-in-200", reply: coded(200, "declined"), only: codeIsRead, rule: is(nothing, final)},
		fault{name: "code-in-201", reply: coded(201, "declined"), only: codeIsRead, rule: createdWithErrors},
		fault{name: "code-in-plain-201", reply: text(201, "text/plain", `{"code":"declined"}`), only: codeIsRead, rule: createdWithErrors},
		fault{name: "error-in-200", reply: document(200, `{"error":"declined"}`), only: setup.wantsCard, rule: is(nothing, final)},
		fault{name: "errors-in-200", reply: document(200, `{"errors":["declined"]}`), only: setup.wantsCard, rule: is(nothing, final)},
		fault{name: "errors-in-201", reply: document(201, `{"errors":["late"]}`), only: setup.wantsCard, rule: createdWithErrors},
		fault{name: "error-in-xml-200", reply: text(200, "application/xml", xml+`<error>declined</error>`), only: setup.wantsCard, rule: noJSON},
	)...)
}
