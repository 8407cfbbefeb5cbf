//go:build gateways

// Package gateways_test puts nginx, HAProxy and Caddy in front of a backend with a ledger, and compares what each
// caller was told with what the backend did. It needs Linux and Debian's packages of the three programs.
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
}

func scenarios() []scenario {
	timeouts := []fault{healthy, refuses, hangs, keepsHanging}
	deathsAndTimeouts := slices.Concat(timeouts, []fault{diesBefore, diesAfter, keepsDying})
	all := slices.Concat(deathsAndTimeouts, []fault{diesThenRefuses})
	badGateway, timedOut := status(http.StatusBadGateway), status(http.StatusGatewayTimeout)
	return []scenario{
		{name: "nginx: the backend dies or times out", program: nginx, faults: all, signs: []sign{badGateway, timedOut}},
		{name: "nginx: a timeout, and no 504 page", program: nginx, setting: missingPage, faults: timeouts, signs: []sign{notFoundPage}},
		{name: "nginx: reloads", program: nginx, reloads: 10},
		{name: "HAProxy: the backend dies or times out", program: haproxy, faults: all, signs: []sign{refusedStream, timedOut}},
		{name: "HAProxy: reloads", program: haproxy, reloads: 10},
		{
			name: "Caddy: the backend dies or times out", program: caddy,
			faults: deathsAndTimeouts, signs: []sign{badGateway, timedOut}, // the remaining fault is a known limit, and has its own row
		},
		{name: "Caddy: reloads", program: caddy, reloads: 3},
		{name: "nginx resends a PUT or DELETE", program: nginx, setting: twoUpstreams, faults: all, limit: resendsPutAndDelete},
		{name: "nginx with non_idempotent", program: nginx, setting: nonIdempotent, faults: all, limit: resendsAnyWrite},
		{name: "HAProxy with retry-on", program: haproxy, setting: retryOn, faults: all, limit: resendsAnyWrite},
		{
			name: "Caddy resends a keyed POST with no body", program: caddy,
			faults: []fault{healthy, refuses, diesThenRefuses}, limit: resendsKeyedEmptyPost,
		},
		{name: "Caddy's empty 200 for an unmatched route", program: caddy, setting: unmatchedRoute, faults: []fault{unreached}, limit: emptySuccess},
	}
}

func TestOutcomesAreTrueBehindGateways(t *testing.T) {
	var table strings.Builder
	table.WriteString("| Gateway and fault | SDK: writes | Duplicates | False | Unknown | net/http: writes | Duplicates | False |\n")
	table.WriteString("|---|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			results := s.run(t)
			checkFaultsFired(t, s, results)
			checkHarmIsWithinLimit(t, s, results)
			checkClearCasesAreKnown(t, results)
			sdk, control := count(results)
			if s.reloads == 0 && s.limit == nil && (control.duplicates == 0 || control.falseOutcomes == 0) {
				t.Errorf("plain net/http has %+v, so these faults are too mild to show anything", control)
			}
			name := s.name
			if s.limit != nil {
				name = "Known limit: " + name
			}
			fmt.Fprintf(&table, "| %s | %d | %d | %d | %d | %d | %d | %d |\n", name,
				sdk.writes, sdk.duplicates, sdk.falseOutcomes, sdk.unknowns, control.writes, control.duplicates, control.falseOutcomes)
		})
	}
	t.Log("\n" + table.String())
}

// run makes the scenario's writes, and returns each with its entry in the ledger.
func (s scenario) run(t *testing.T) []result {
	api := startBackend(t)
	gw := startGateway(t, s.program, s.setting, api.address())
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
