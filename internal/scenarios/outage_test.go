package scenarios_test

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
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/surfais"
)

// takeDown makes enough calls fail for their scope to count as down. It takes 1.25 s.
func takeDown(t *testing.T, client *sursa.Client, path string) {
	testkit.InParallel(50, 50, func(i int) error {
		time.Sleep(time.Duration(i) * 25 * time.Millisecond)
		return client.Do(t.Context(), "GET", path, nil, nil, testkit.MaxAttempts(1))
	})
}

// arrive starts calls at a steady rate, and returns their errors.
func arrive(calls int, every time.Duration, call func() error) []error {
	return testkit.InParallel(calls, calls, func(i int) error {
		time.Sleep(time.Duration(i) * every)
		return call()
	})
}

func TestOutageSkipsRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged bytes.Buffer
		u := testkit.NewUpstream(50*time.Millisecond, until(time.Minute, testkit.Always(testkit.Failure(503))))
		client := testkit.NewClient(t, u, testkit.DebugLogger(&logged))
		takeDown(t, client, "/v1/cards")
		var skipped atomic.Int32
		errs := arrive(1000, 20*time.Millisecond, func() error {
			var attempts []sursa.Attempt
			start := time.Now()
			err := testkit.Creates(testkit.RecordAttempts(&attempts))(t, client)
			e := expect.As[*sursa.CallError](t, err)
			expect.Between(t, "time taken", time.Since(start), 12*time.Second, 19*time.Second)
			expect.Equal(t, "attempts", e.Attempts, len(attempts))
			expect.Equal(t, "receipt", e.Receipt, sursa.Receipt{Key: attempts[0].IdempotencyKey, FirstSent: start.UTC(), KeyScope: client.KeyScope(), Request: testkit.RefundsHash})
			expect.Equal(t, "result", fmt.Sprint(e.Outcome, e.Retryable, errors.Is(err, sursa.ErrServer)), "unknown true true")
			if len(attempts) == 1 {
				expect.Says(t, err, "retries were skipped")
				skipped.Add(1)
			} else {
				first, next := attempts[0], attempts[1]
				expect.Equal(t, "time between attempts", next.Start.Sub(first.Start), first.Duration+first.Wait+next.Paced)
			}
			return err
		})
		expect.Equal(t, "failures", len(errs), 1000)
		probes := u.Requests(10*time.Second, 20*time.Second) - 500
		if probes < 15 || probes > 21 {
			t.Errorf("%d probes in ten seconds, want about 20", probes)
		}
		testkit.AtMost(t, "calls whose last record does not say so", int(skipped.Load())-strings.Count(logged.String(), "retries were skipped"), 0)
		expect.Equal(t, "records of the start", strings.Count(logged.String(), "msg=\"sursa: the server seems to be down"), 1)

		time.Sleep(time.Minute - u.Now())
		expect.NoError(t, testkit.Creates()(t, client))
		expect.Equal(t, "records of the end", strings.Count(logged.String(), "outage is over"), 1)
	})
}

func TestCallsOutliveAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := testkit.NewUpstream(20*time.Millisecond, until(10*time.Second, testkit.Always(testkit.Failure(503))))
		expect.Equal(t, "failures", len(bulk(t, testkit.NewClient(t, u), 500, 500)), 0)
		testkit.AtMost(t, "requests", u.Total(), 1500)
	})
}

func TestUsedUpQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := testkit.NewUpstream(20*time.Millisecond, testkit.Always(testkit.Limited("30")))
		client := testkit.NewClient(t, u)
		var late []sursa.Attempt
		time.AfterFunc(40*time.Second, func() {
			_ = testkit.Creates(testkit.RecordAttempts(&late), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxRetryAfter: 10 * time.Second}))(t, client)
		})
		errs := bulk(t, client, 1000, 1000)
		expect.Equal(t, "failures", len(errs), 1000)
		expect.Between(t, "time taken", u.Now(), 120*time.Second, 150*time.Second)
		testkit.AtMost(t, "requests", u.Total(), 1100)
		for _, err := range errs {
			expect.Equal(t, "error", fmt.Sprint(errors.Is(err, sursa.ErrRateLimited), sursa.OutcomeOf(err)), "true not applied")
		}
		expect.Equal(t, "wait of a new call under the hold", late[0].Paced, 10*time.Second)
	})
}

func TestSlowSendRulesAnOutageOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := testkit.NewUpstream(0, inOrder(append(testkit.Steps{func(w http.ResponseWriter, r *http.Request) { time.Sleep(25 * time.Second); testkit.Created(w, r) }},
			slices.Repeat(testkit.Steps{testkit.Failure(503)}, 1000)...)...))
		client := testkit.NewClient(t, u)
		go func() { _ = testkit.Creates()(t, client) }()
		synctest.Wait()
		bulk(t, client, 100, 100)
		expect.Equal(t, "requests", u.Total(), 501)
		time.Sleep(time.Minute)
	})
}

func TestOutageLeavesOtherScopesAndUnpacedClientsAlone(t *testing.T) {
	for path, opts := range map[string][]sursa.ClientOption{"/v1/other": nil, "/v1/cards": {sursa.WithoutPacing()}} {
		testkit.Bubble(t, path, func(t *testing.T) {
			u := testkit.NewUpstream(0, testkit.Always(testkit.Failure(503)))
			client := testkit.NewClient(t, u, opts...)
			takeDown(t, client, path)
			bulk(t, client, 5, 5)
			expect.Equal(t, "requests", u.Total(), 50+25)
		})
	}
}

// The scope is taken down between a call's first attempt and its second, and other calls use up the probes.
func TestOutageKeepsACallsKeys(t *testing.T) {
	busy := func(header ...string) http.HandlerFunc {
		return testkit.Reply(409, testkit.Envelope(surfais.CodePromptWritesBusy), append(header, "Retry-After", "3")...)
	}
	for name, r := range map[string]struct {
		first   http.HandlerFunc
		skipped bool
		wantKey string
	}{
		"a poll is sent":                 {testkit.Reply(409, testkit.Envelope(surfais.CodeIdempotencyKeyInFlight), "Retry-After", "3"), false, "k"},
		"a skip keeps the successor key": {busy(), true, sursa.DeriveIdempotencyKey("successor", "k")},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			writes := inOrder(r.first)
			u := testkit.NewUpstream(0, func(r *http.Request, at time.Duration) http.HandlerFunc {
				if r.Method == http.MethodGet {
					return until(8*time.Second, testkit.Always(testkit.Failure(503)))(r, at)
				}
				return writes(r, at)
			})
			client := testkit.NewClient(t, u, sursa.WithProtocol(surfais.Protocol()))
			var others sync.WaitGroup
			others.Go(func() {
				time.Sleep(time.Millisecond)
				testkit.InParallel(40, 40, func(int) error {
					return client.Do(t.Context(), "GET", "/v1/x", nil, nil, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 5000, BaseDelay: 4 * time.Millisecond, MaxDelay: 4 * time.Millisecond}))
				})
			})
			var attempts []sursa.Attempt
			expect.NoError(t, testkit.Does("POST", nil, sursa.WithIdempotencyKey("k"), testkit.RecordAttempts(&attempts))(t, client))
			expect.Equal(t, "key", attempts[1].IdempotencyKey, r.wantKey)
			expect.Equal(t, "skipped", attempts[1].Paced > 0, r.skipped)
			others.Wait()
		})
	}
}

func TestReplayedKeysAreWalkedDuringAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := testkit.Reply(409, testkit.Envelope(surfais.CodePromptWritesBusy), "Idempotent-Replayed", "true")
		u := testkit.NewUpstream(0, inOrder(append(slices.Repeat(testkit.Steps{testkit.Failure(503)}, 50), link, link)...))
		client := testkit.NewClient(t, u, sursa.WithProtocol(surfais.Protocol()))
		takeDown(t, client, "/v1/x")
		start := u.Now()
		expect.NoError(t, testkit.Does("POST", nil)(t, client))
		expect.Between(t, "time taken", u.Now()-start, 0, time.Millisecond)
	})
}
