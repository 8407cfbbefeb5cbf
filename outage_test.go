package sursa_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/surfais"
)

// takeDown makes enough calls fail for their scope to count as down. It takes 1.25 s.
func takeDown(t *testing.T, client *sursa.Client, path string) {
	inParallel(50, 50, func(i int) error {
		time.Sleep(time.Duration(i) * 25 * ms)
		return client.Do(t.Context(), "GET", path, nil, nil, maxAttempts(1))
	})
}

// arrive starts calls at a steady rate, and returns their errors.
func arrive(calls int, every time.Duration, call func() error) []error {
	return inParallel(calls, calls, func(i int) error {
		time.Sleep(time.Duration(i) * every)
		return call()
	})
}

func TestOutageSkipsRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged bytes.Buffer
		u := newUpstream(50*ms, until(time.Minute, always(failure(503))))
		client := newClient(t, u, debugLogger(&logged))
		takeDown(t, client, "/v1/cards")
		var skipped atomic.Int32
		errs := arrive(1000, 20*ms, func() error {
			var attempts []sursa.Attempt
			start := time.Now()
			err := creates(recordAttempts(&attempts))(t, client)
			e := as[*sursa.CallError](t, err)
			expect.Between(t, "time taken", time.Since(start), 12*second, 19*second)
			equal(t, "attempts", e.Attempts, len(attempts))
			equal(t, "receipt", e.Receipt, sursa.Receipt{Key: attempts[0].IdempotencyKey, FirstSent: start.UTC(), KeyScope: client.KeyScope()})
			equal(t, "result", fmt.Sprint(e.Outcome, e.Retryable, errors.Is(err, sursa.ErrServer)), "unknown true true")
			if len(attempts) == 1 {
				says(t, err, "retries were skipped")
				skipped.Add(1)
			} else {
				first, next := attempts[0], attempts[1]
				equal(t, "time between attempts", next.Start.Sub(first.Start), first.Duration+first.Wait+next.Paced)
			}
			return err
		})
		equal(t, "failures", len(errs), 1000)
		probes := u.requests(10*second, 20*second) - 500
		if probes < 15 || probes > 21 {
			t.Errorf("%d probes in ten seconds, want about 20", probes)
		}
		atMost(t, "calls whose last record does not say so", int(skipped.Load())-strings.Count(logged.String(), "retries were skipped"), 0)
		equal(t, "records of the start", strings.Count(logged.String(), "msg=\"sursa: the server seems to be down"), 1)

		time.Sleep(time.Minute - u.now())
		noError(t, creates()(t, client))
		equal(t, "records of the end", strings.Count(logged.String(), "outage is over"), 1)
	})
}

func TestCallsOutliveAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUpstream(20*ms, until(10*second, always(failure(503))))
		equal(t, "failures", len(bulk(t, newClient(t, u), 500, 500)), 0)
		atMost(t, "requests", u.total(), 1500)
	})
}

func TestUsedUpQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUpstream(20*ms, always(limited("30")))
		client := newClient(t, u)
		var late []sursa.Attempt
		time.AfterFunc(40*second, func() {
			_ = creates(recordAttempts(&late), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxRetryAfter: 10 * second}))(t, client)
		})
		errs := bulk(t, client, 1000, 1000)
		equal(t, "failures", len(errs), 1000)
		expect.Between(t, "time taken", u.now(), 120*second, 150*second)
		atMost(t, "requests", u.total(), 1100)
		for _, err := range errs {
			equal(t, "error", fmt.Sprint(errors.Is(err, sursa.ErrRateLimited), sursa.OutcomeOf(err)), "true not applied")
		}
		equal(t, "wait of a new call under the hold", late[0].Paced, 10*second)
	})
}

func TestSlowSendRulesAnOutageOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUpstream(0, inOrder(append(steps{func(w http.ResponseWriter, r *http.Request) { time.Sleep(25 * second); created(w, r) }},
			slices.Repeat(steps{failure(503)}, 1000)...)...))
		client := newClient(t, u)
		go func() { _ = creates()(t, client) }()
		synctest.Wait()
		bulk(t, client, 100, 100)
		equal(t, "requests", u.total(), 501)
		time.Sleep(time.Minute)
	})
}

func TestOutageLeavesOtherScopesAndUnpacedClientsAlone(t *testing.T) {
	for path, opts := range map[string][]sursa.ClientOption{"/v1/other": nil, "/v1/cards": {sursa.WithoutPacing()}} {
		bubble(t, path, func(t *testing.T) {
			u := newUpstream(0, always(failure(503)))
			client := newClient(t, u, opts...)
			takeDown(t, client, path)
			bulk(t, client, 5, 5)
			equal(t, "requests", u.total(), 50+25)
		})
	}
}

// The scope is taken down between a call's first attempt and its second, and other calls use up the probes.
func TestOutageKeepsACallsKeys(t *testing.T) {
	busy := func(header ...string) http.HandlerFunc {
		return reply(409, envelope(surfais.CodePromptWritesBusy), append(header, "Retry-After", "3")...)
	}
	for name, r := range map[string]struct {
		first   http.HandlerFunc
		skipped bool
		wantKey string
	}{
		"a poll is sent":                 {reply(409, envelope(surfais.CodeIdempotencyKeyInFlight), "Retry-After", "3"), false, "k"},
		"a skip keeps the successor key": {busy(), true, sursa.DeriveIdempotencyKey("successor", "k")},
	} {
		bubble(t, name, func(t *testing.T) {
			writes := inOrder(r.first)
			u := newUpstream(0, func(r *http.Request, at time.Duration) http.HandlerFunc {
				if r.Method == http.MethodGet {
					return until(8*second, always(failure(503)))(r, at)
				}
				return writes(r, at)
			})
			client := newClient(t, u, sursa.WithProtocol(surfais.Protocol()))
			var others sync.WaitGroup
			others.Go(func() {
				time.Sleep(ms)
				inParallel(40, 40, func(int) error {
					return client.Do(t.Context(), "GET", "/v1/x", nil, nil, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 5000, BaseDelay: 4 * ms, MaxDelay: 4 * ms}))
				})
			})
			var attempts []sursa.Attempt
			noError(t, does("POST", nil, sursa.WithIdempotencyKey("k"), recordAttempts(&attempts))(t, client))
			equal(t, "key", attempts[1].IdempotencyKey, r.wantKey)
			equal(t, "skipped", attempts[1].Paced > 0, r.skipped)
			others.Wait()
		})
	}
}

func TestReplayedKeysAreWalkedDuringAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := reply(409, envelope(surfais.CodePromptWritesBusy), "Idempotent-Replayed", "true")
		u := newUpstream(0, inOrder(append(slices.Repeat(steps{failure(503)}, 50), link, link)...))
		client := newClient(t, u, sursa.WithProtocol(surfais.Protocol()))
		takeDown(t, client, "/v1/x")
		start := u.now()
		noError(t, does("POST", nil)(t, client))
		expect.Between(t, "time taken", u.now()-start, 0, ms)
	})
}
