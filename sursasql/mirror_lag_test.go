package sursasql_test

import (
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursatest"
)

const upsertPath = "/v1/cards-by-external-id/"

func TestWriteWaitsForLagOnlyAfterASendThatMayStillRun(t *testing.T) {
	faults := map[string]struct {
		sursatest.Fault
		mayRun bool
	}{
		"dropped":     {sursatest.Fault{}, true},
		"lost-reply":  {sursatest.Fault{AfterApply: true}, true},
		"gateway-500": {sursatest.Fault{Status: 500, Gateway: true}, true},
		"gateway-503": {sursatest.Fault{Status: 503, Gateway: true}, true},
		"coded-502":   {sursatest.Fault{Status: 502}, true},
		"coded-504":   {sursatest.Fault{Status: 504}, true},
		"coded-500":   {sursatest.Fault{Status: 500}, false},
		"coded-503":   {sursatest.Fault{Status: 503}, false},
	}
	test := func(attempts int) func(*testing.T) {
		return func(t *testing.T) {
			eachMirror(t, func(t *testing.T, r *mirrorRig) {
				r.options = []sursa.ClientOption{sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: attempts})}
				r.start()
				for id, fault := range faults {
					fault.Path = upsertPath + id
					r.acme.Inject(fault.Fault)
					r.put("v1", id)
				}
				r.settle(2 * moment) // since the same content may go again at once
				for id := range faults {
					r.put("v2", id)
				}
				r.settle(lag + moment)
				for id, fault := range faults {
					sends := r.sent("PUT " + id)
					last := sends[len(sends)-1]
					expect.Equal(t, id+": title", last.title, "v2")
					expect.Equal(t, id+": waited for Lag", last.at.Sub(sends[0].at) >= lag, fault.mayRun)
				}
			})
		}
	}
	t.Run("the mirror retries", test(1))
	t.Run("the client retries", test(5))
}

// Here net/http could resend by itself, and so hide the first send from the client.
func TestSendThatWasDroppedOnAReusedConnectionMayStillRun(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.options = nil
		r.synced("a")
		r.acme.Inject(sursatest.Fault{})
		r.put("v2", "a")
		r.settle(2 * moment)
		r.put("v3", "a")
		r.settle(lag + moment)
		sends := r.sent("PUT")
		expect.Between(t, "wait", sends[len(sends)-1].at.Sub(sends[1].at), lag, lag+2*moment)
	})
}

func TestRequestThatLandsLateUndoesNothing(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.options = []sursa.ClientOption{sursa.WithAttemptTimeout(moment)}
		r.synced("edited", "deleted", "reverted", "recreated", "other")
		// Each lands just within Lag of the time when it is abandoned, and long after its retry has succeeded.
		r.acme.Inject(sursatest.Fault{Hold: moment + lag - time.Millisecond, Times: 5})
		r.put("v2", "edited", "deleted", "reverted", "new")
		r.remove("recreated")
		r.awaitSent("", 15, 3*moment)

		r.put("v3", "edited", "other")
		r.remove("deleted", "new")
		r.put("v1", "reverted", "recreated")
		pass(moment)
		r.expectRecord("other", sursasql.StateSynced)
		r.expectSent("", 16)
		r.settle(lag)
		pass(lag)
		expectCards(t, r.acme, "edited=v3 other=v3 recreated=v1 reverted=v1")
	})
}

func TestContentInDoubtGoesAgainAtOnceAfterAnEditIsUndone(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.acme.Inject(sursatest.Fault{Status: 502})
		r.put("v1", "a")
		r.start()
		r.awaitSent("PUT", 1, moment)
		r.put("v2", "a")
		pass(moment)
		r.put("v1", "a")
		r.settle(2 * moment)
		r.expectSent("", 2)

		r.put("v2", "a") // and the success has not ended the doubt
		r.settle(lag)
		sends := r.sent("PUT")
		expect.Between(t, "wait", sends[2].at.Sub(sends[0].at), lag, lag+moment)
	})
}

func TestLagCountsFromTheLastSendInDoubt(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.acme.Inject(sursatest.Fault{Status: 502, Times: 3})
		r.put("v1", "a")
		r.start()
		r.awaitSent("PUT", 3, 4*moment)
		r.put("v2", "a")
		r.settle(lag + moment)
		sends := r.sent("PUT")
		expect.Between(t, "wait", sends[3].at.Sub(sends[2].at), lag, lag+moment)
	})
}

func TestLagIsTwoMinutesByDefault(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.config = sursasql.MirrorConfig{ClientFor: r.clientFor} // with no Logger either
		r.acme.Inject(sursatest.Fault{Status: 502})
		r.put("v1", "a")
		w := r.start()
		r.awaitSent("PUT", 1, moment)
		w.stop()
		r.put("v2", "a")
		pass(2*time.Minute - 2*moment)
		r.start()
		r.settle(3 * moment)
		sends := r.sent("PUT")
		expect.Between(t, "wait", sends[1].at.Sub(sends[0].at), 2*time.Minute, 2*time.Minute+moment)
	})
}

func TestSendOfAProcessThatEndedMayStillRun(t *testing.T) {
	test := func(end func(*worker), takenUp time.Duration) func(*testing.T) {
		return func(t *testing.T) {
			eachMirror(t, func(t *testing.T, r *mirrorRig) {
				const longLag = 20 * time.Second // longer than a lease, which would hide the wait
				r.config.Lag = longLag
				r.acme.Inject(sursatest.Fault{Hold: longLag + 2*moment, Times: 3})
				r.put("v1", "same", "edited", "deleted")
				w := r.start()
				r.awaitSent("PUT", 3, moment)
				pass(3 * moment)
				endedAt := time.Now()
				end(w)

				r.put("v2", "edited", "other")
				r.remove("deleted")
				r.start()
				r.within(takenUp-time.Since(endedAt), "the work is taken up", func() bool { return r.status().Synced == 2 })
				r.expectRecord("same", sursasql.StateSynced)
				r.settle(longLag + moment)
				expect.Between(t, "wait", r.sent("PUT edited")[1].at.Sub(endedAt), longLag, longLag+takenUp+moment)
				expectCards(t, r.acme, "edited=v2 other=v2 same=v1")
			})
		}
	}
	t.Run("shut down", test(func(w *worker) { w.stop() }, 2*moment))
	t.Run("killed", test((*worker).kill, 15*time.Second))
}

func TestContentInDoubtWaitsIfOtherContentIsInDoubtToo(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.acme.Inject(sursatest.Fault{Status: 502, Hold: moment, Times: 2})
		r.put("v1", "a")
		first := r.start()
		r.awaitSent("PUT", 1, moment)
		first.cutOff()
		r.put("v2", "a")
		r.start()
		r.awaitSent("PUT", 2, 15*time.Second+lag)
		r.put("v1", "a")
		pass(moment + moment/2)
		first.reconnect() // and only now stores that its v1 is in doubt
		r.settle(lag + 2*moment)
		sends := r.sent("PUT")
		expect.Between(t, "wait", sends[2].at.Sub(sends[1].at), moment+lag, lag+3*moment)
	})
}
