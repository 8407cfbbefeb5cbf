//go:build gateways

// Package gateways_test puts nginx, HAProxy, Caddy, Squid and Varnish in front of a backend with a ledger, and compares what each
// caller was told with what the backend did. It needs Linux and Debian's packages of the five programs.
package gateways_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// scenario is one row of the table.
type scenario struct {
	name    string
	program program
	setting setting
	faults  []fault
	reloads int    // if not zero, the gateway is reloaded this often under load
	signs   []sign // what the clients must see on the wire, or else the gateway did not do what the row is about
	limit   limit  // nil if the SDK may do no harm at all

	resendsDelete bool // the gateway must resend a DELETE that has run, so that the client gets only the 404
}

func scenarios() []scenario {
	timeouts := []fault{healthy, refuses, hangs, keepsHanging}
	deathsAndTimeouts := slices.Concat(timeouts, []fault{diesBefore, diesAfter, keepsDying})
	all := slices.Concat(deathsAndTimeouts, []fault{diesThenRefuses})
	refusedResend := []fault{healthy, refuses, diesThenRefuses}
	badGateway, timedOut := status(http.StatusBadGateway), status(http.StatusGatewayTimeout)
	return []scenario{
		{name: "nginx: the backend dies or times out", program: nginx, faults: all, signs: []sign{badGateway, timedOut}},
		{name: "nginx: a timeout, and no 504 page", program: nginx, setting: missingPage, faults: timeouts, signs: []sign{notFoundPage}},
		{name: "nginx: it resends a PUT or DELETE", program: nginx, setting: twoUpstreams, faults: deathsAndTimeouts, resendsDelete: true},
		{name: "nginx: reloads", program: nginx, reloads: 10},
		{name: "HAProxy: the backend dies or times out", program: haproxy, faults: all, signs: []sign{refusedStream, timedOut}},
		{name: "HAProxy: reloads", program: haproxy, reloads: 10},
		{name: "Caddy: the backend dies or times out", program: caddy, faults: deathsAndTimeouts, signs: []sign{badGateway, timedOut}},
		{
			name: "Caddy: an empty 200 for an unmatched route", program: caddy, setting: unmatchedRoute,
			faults: []fault{unreached}, signs: []sign{status(http.StatusOK)},
		},
		{name: "Caddy: reloads", program: caddy, reloads: 3},
		{
			name: "Squid: the backend dies or times out", program: squid,
			faults: deathsAndTimeouts, signs: []sign{badGateway, timedOut}, resendsDelete: true,
		},
		{
			name: "Squid: a reply over reply_body_max_size", program: squid, setting: replyLimit,
			faults: []fault{healthy, refuses, repliesAtLength, streamsAtLength}, signs: []sign{status(http.StatusForbidden)},
		},
		{name: "Varnish: the backend times out", program: varnish, faults: timeouts, signs: []sign{status(http.StatusServiceUnavailable)}},

		{name: "nginx's resend is refused", program: nginx, setting: twoUpstreams, faults: refusedResend, limit: putOrDelete},
		{name: "Caddy's resend is refused", program: caddy, faults: refusedResend, limit: keyedWithoutBody},
		{name: "Squid's resend is refused", program: squid, faults: refusedResend, limit: onlyDelete},
		{name: "Varnish resends a write with no body", program: varnish, faults: all, resendsDelete: true, limit: withoutBody},
		{name: "nginx with non_idempotent", program: nginx, setting: nonIdempotent, faults: all, resendsDelete: true, limit: anyWrite},
		{name: "HAProxy with retry-on", program: haproxy, setting: retryOn, faults: all, resendsDelete: true, limit: anyWrite},
	}
}

func TestOutcomesAreTrueBehindGateways(t *testing.T) {
	rows := make([]string, len(scenarios()))
	t.Cleanup(func() {
		t.Log("\n| Gateway and fault | SDK: writes | Duplicates | False | Unknown | net/http: writes | Duplicates | False |\n" +
			"|---|--:|--:|--:|--:|--:|--:|--:|\n" + strings.Join(rows, ""))
	})
	for i, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			if s.reloads == 0 {
				t.Parallel() // these rows mostly wait, but a row with reloads keeps the machine busy
			}
			results := s.run(t)
			checkFaultsFired(t, s, results)
			checkHarmIsWithinLimit(t, s, results)
			checkClearCasesAreKnown(t, results)
			sdk, control := count(results)
			mustDuplicate := s.limit == nil && s.setting != unmatchedRoute
			if s.reloads == 0 && (control.falseOutcomes == 0 || mustDuplicate && control.duplicates == 0) {
				t.Errorf("plain net/http has %+v, so these faults are too mild to show anything", control)
			}
			name := s.name
			if s.limit != nil {
				name = "Known limit: " + name
			}
			rows[i] = fmt.Sprintf("| %s | %d | %d | %d | %d | %d | %d | %d |\n", name,
				sdk.writes, sdk.duplicates, sdk.falseOutcomes, sdk.unknowns, control.writes, control.duplicates, control.falseOutcomes)
		})
	}
}

// run makes the scenario's writes, and returns each with its entry in the ledger.
func (s scenario) run(t *testing.T) []result {
	api := startBackend(t)
	gw := startGateway(t, s.program, s.setting, api.port())
	var results []result
	if s.reloads > 0 {
		results = writeDuringReloads(t, gw, api, s.reloads)
	} else {
		results = writeWithFaults(t, gw, s.faults)
	}
	// A request may still be on its way, so the ledger is final only when both have stopped.
	gw.stop()
	api.server.Close()
	for i := range results {
		results[i].entry = api.entry(results[i].id)
	}
	return results
}
