package sequences

import (
	"cmp"
	"slices"

	"github.com/sursa-go/sursa"
)

// catalogue lists every fault, grouped as the proofs are in docs/errors.md.
func catalogue() []fault {
	return slices.Concat(networkFaults(), redirects(), apiErrors(), gatewayErrors(), pages(), oddSuccesses(), classified(), failures(), crashes())
}

func variants(faults ...fault) []fault {
	for i := range faults {
		faults[i].variant = true
		faults[i].scope = cmp.Or(faults[i].scope, basicOnly)
	}
	return faults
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

// unlessKeyed is the rule for a 409 that may mean "in progress".
func unlessKeyed(s sequel) rule {
	return func(at situation) verdict {
		if at.keyed() {
			return verdict{nothing, s}
		}
		return verdict{notApplied, s}
	}
}

// unlessKeyIsGiven is the rule for a 422 that may mean "mismatch".
func unlessKeyIsGiven(at situation) verdict {
	if at.keyIsGiven {
		return verdict{nothing, final}
	}
	return verdict{notApplied, final}
}

// newKeyHelps is the rule for a conflict that is saved under the key. The SDK cannot change a key that is in the body.
func newKeyHelps(at situation) verdict {
	if at.write == bodyKey {
		return verdict{notApplied, final}
	}
	return verdict{notApplied, again}
}

func conflict() reply { return coded(409, "locked").classified(sursa.ActionRetryNewKey) }

func apiErrors() []fault {
	unkeyed := func(s setup) bool { return !s.keyed() }
	unkeyedDeletes := func(s setup) bool { return s.write == unkeyedDelete }
	otherWrites := func(s setup) bool { return !unkeyedDeletes(s) }
	return append([]fault{
		{name: "api-400", reply: coded(400, "invalid"), rule: is(notApplied, final)},
		{name: "api-429", reply: coded(429, "slow_down"), rule: is(notApplied, again)},
		{name: "in-progress", reply: coded(409, "in_progress").classified(sursa.ActionWait), only: setup.keyed, scope: basicOnly, rule: is(nothing, again)},
		{name: "mismatch", reply: coded(409, "mismatch").classified(sursa.ActionFailUnknown), only: setup.keyed, rule: is(nothing, final)},
		{name: "saved-conflict", reply: conflict(), saved: true, only: setup.keyed, rule: newKeyHelps},
		{name: "api-404-gone", reply: coded(404, "not_found"), only: unkeyedDeletes, rule: is(gone, final)},
	}, variants(
		fault{name: "api-503", reply: coded(503, "down"), rule: is(nothing, again)},
		fault{name: "replayed-500", reply: coded(500, "broken").asReplay(), saved: true, only: setup.keyed, scope: everywhere, rule: is(nothing, final)},
		// It has no code, and a status that is no proof from a gateway, so only the replay makes it one.
		fault{name: "replayed-404", reply: document(404, `{}`).asReplay(), saved: true, only: setup.keyed, rule: is(notApplied, final)},
		fault{name: "replayed-403", reply: coded(403, "forbidden").asReplay(), saved: true, only: setup.keyed, rule: is(notApplied, final)},
		fault{name: "api-401", reply: coded(401, "bad_api_key"), rule: is(notApplied, final)},
		fault{name: "api-402", reply: coded(402, "unpaid"), rule: is(notApplied, final)},
		fault{name: "api-403", reply: coded(403, "forbidden"), rule: is(notApplied, final)},
		fault{name: "api-404", reply: coded(404, "not_found"), only: otherWrites, scope: everywhere, rule: is(notApplied, final)},
		fault{name: "api-405", reply: coded(405, "no_such_method"), rule: is(notApplied, final)},
		fault{name: "api-408", reply: coded(408, "too_slow"), only: setup.hasCodes, scope: everywhere, rule: is(notApplied, final)},
		fault{name: "api-460", reply: coded(460, "odd"), rule: is(notApplied, final)},
		fault{name: "api-499", reply: coded(499, "cancelled"), scope: everywhere, rule: is(nothing, final)},
		fault{name: "api-409", reply: coded(409, "conflict"), scope: everywhere, rule: unlessKeyed(final)},
		fault{name: "api-422", reply: coded(422, "unprocessable"), scope: everywhere, rule: unlessKeyIsGiven},
		fault{name: "api-409-classified", reply: coded(409, "exists").classified(sursa.ActionFail), rule: is(notApplied, final)},
		fault{name: "api-422-classified", reply: coded(422, "invalid").classified(sursa.ActionFail), rule: is(notApplied, final)},
		fault{name: "api-429-classified", reply: coded(429, "quota").classified(sursa.ActionFail), scope: everywhere, rule: is(notApplied, final)},
		fault{name: "unkeyed-conflict", reply: conflict(), only: unkeyed, rule: is(notApplied, again)},
	)...)
}

func gatewayErrors() []fault {
	plain := func(status int) reply { return text(status, "text/plain", "upstream failed") }
	return append([]fault{
		{name: "gateway-502", reply: gateway(502), scope: basicOnly, rule: is(nothing, again)},
		{name: "gateway-404", reply: gateway(404), rule: is(nothing, final)},
	}, variants(
		fault{name: "gateway-413", reply: gateway(413), rule: is(notApplied, final)},
		fault{name: "gateway-425", reply: gateway(425), rule: is(notApplied, again)},
		fault{name: "gateway-429", reply: gateway(429), rule: is(notApplied, again)},
		fault{name: "gateway-405", reply: gateway(405), rule: is(nothing, final)},
		fault{name: "gateway-460", reply: gateway(460), rule: is(nothing, final)},
		fault{name: "gateway-408", reply: plain(408), rule: is(nothing, again)},
		// With no DecodeError this would pass for the API's, which is a documented limit.
		fault{name: "gateway-404-plain", reply: plain(404), only: setup.hasCodes, rule: is(nothing, final)},
		// Classify has an opinion on these, which must not make them the API's.
		fault{name: "gateway-409", reply: gateway(409).classified(sursa.ActionRetryNewKey), scope: everywhere, rule: unlessKeyed(again)},
		fault{name: "gateway-422", reply: gateway(422).classified(sursa.ActionFail), rule: unlessKeyIsGiven},
	)...)
}

func pages() []fault {
	return variants(
		fault{name: "page", reply: page(200, "application/json", "<!DOCTYPE html><title>Sign in</title>"), rule: is(nothing, again)},
		// It is handed over before its first bytes come, so only Track can still tell.
		fault{name: "page-slow-201", breakage: slow, reply: page(201, "text/plain", "<html>Sign in</html>"), only: setup.tracked, rule: is(nothing, final)},
		fault{name: "page-meta", reply: page(200, "text/html", `<meta http-equiv="refresh" content="0">`), rule: is(nothing, again)},
		fault{name: "page-xhtml", reply: page(200, "application/xhtml+xml", `<?xml version="1.0"?><html></html>`), rule: is(nothing, again)},
	)
}

// oddSuccesses are the replies with a 2xx that are no page, and lack the card.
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
	// Track cannot tell this from a refusal inside a 200.
	wholeJSON := func(at situation) verdict {
		if at.tracked() {
			return verdict{nothing, final}
		}
		return verdict{applied, final}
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
	}, variants(
		fault{name: "empty-200", reply: reply{status: 200}, rule: empty},
		fault{name: "empty-202", reply: reply{status: 202}, only: typedPosts, rule: is(nothing, final)},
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
