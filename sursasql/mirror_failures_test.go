package sursasql_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursatest"
)

func TestOnlyTheAPIsVerdictOnTheContentRefusesAPut(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		refusals := []string{"400 test.no", "413 test.no", "415 test.no", "422 test.no"}
		others := []string{"400", "413", "422", "200", "402 test.no", "403 test.no", "404 test.no", "409 test.no", "410 test.no", "500 test.no", "503"}
		r.answer(func(s send) *http.Response {
			var status int
			var code string
			_, _ = fmt.Sscan(s.id, &status, &code)
			return failure(status, code)
		})
		r.put("v1", append(refusals, others...)...)
		r.start()
		pass(2 * moment)
		for _, id := range others {
			r.expectRecord(id, sursasql.StatePending, strings.Fields(id)...)
		}

		r.answer(nil)
		r.settle(15 * moment)
		for _, id := range refusals {
			r.expectRecord(id, sursasql.StateRefused, strings.Fields(id)...)
			r.expectSent("PUT "+id, 1)
		}
		for _, id := range others {
			expect.Equal(t, "reason", r.expectRecord(id, sursasql.StateSynced).Reason, "")
		}
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: len(others), Refused: len(refusals)})
		expect.Contains(t, r.logged(), "test.no")
	})
}

func TestRefusalLastsUntilTheNextPut(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		ids := []string{"same", "edited", "reverted", "deleted"}
		w := r.synced(ids...)
		r.fail("PUT", 422, "test.no")
		r.put("v2", ids...)
		r.settle(moment)
		r.answer(nil)
		w.stop()
		r.start()
		pass(2 * moment)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Refused: 4})
		expectCards(t, r.acme, "deleted=v1 edited=v1 reverted=v1 same=v1")

		r.put("v2", "same")
		r.put("v3", "edited")
		r.put("v1", "reverted")
		r.remove("deleted")
		expect.Equal(t, "reason", r.expectRecord("edited", sursasql.StatePending).Reason, "")
		r.settle(moment)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 3})
		expectCards(t, r.acme, "edited=v3 reverted=v1 same=v2")
	})
}

func TestRefusalOfOldContentDoesNotRefuseTheNew(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.acme.Inject(sursatest.Fault{Status: 422, Hold: moment})
		r.put("v1", "a")
		r.start()
		r.awaitSent("PUT", 1, moment)
		r.put("v2", "a")
		r.settle(2 * moment)
		expectCards(t, r.acme, "a=v2")
	})
}

func TestManyRefusalsDoNotBlockAnAccount(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.put("", numbered("untitled", 50)...)
		r.synced("z")
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 1, Refused: 50})
	})
}

func TestDeleteIsNeverRefused(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a")
		for _, status := range []int{422, 400} {
			r.acme.Inject(sursatest.Fault{Status: status, Code: "test.no"})
		}
		r.remove("a")
		r.awaitSent("DELETE", 1, moment)
		pass(moment / 2)
		r.expectRecord("a", sursasql.StatePending, "422", "test.no")
		r.settle(4 * moment)
		expectCards(t, r.acme, "")
	})
}

// expectPauses checks the time between each request and the next, in seconds.
func expectPauses(t *testing.T, sends []send, seconds ...int) {
	t.Helper()
	for i, n := range seconds {
		want := time.Duration(n) * time.Second
		expect.Between(t, fmt.Sprint("pause ", i+1), sends[i+1].at.Sub(sends[i].at), want, want+moment/2)
	}
}

func TestPausesOfARecordDoubleUpToAMinute(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.fail("PUT a", 500, "test.down")
		r.put("v1", "a")
		r.start()
		pass(10 * moment)
		r.put("v1", "a") // which changes nothing, and so does not end the pause
		r.put("v1", "b")
		pass(moment)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 1, Pending: 1})
		pass(2 * time.Minute)
		expectPauses(t, r.awaitSent("PUT a", 8, 0), 1, 2, 4, 8, 16, 32, 60)
	})
}

func TestPausesStartAgainAfterASuccess(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.start()
		for _, title := range []string{"v1", "v2"} {
			r.acme.Inject(sursatest.Fault{Status: 500, Times: 2})
			r.put(title, "a")
			r.settle(5 * moment)
		}
		expectPauses(t, r.sent("PUT")[3:], 1, 2)
	})
}

func TestPauseLastsTheRetryAfter(t *testing.T) {
	for _, status := range []int{429, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			eachMirror(t, func(t *testing.T, r *mirrorRig) {
				r.acme.Inject(sursatest.Fault{Status: status, RetryAfter: 7 * time.Second})
				r.put("v1", "a")
				r.start()
				r.settle(8 * moment)
				expectPauses(t, r.sent("PUT"), 7)
			})
		})
	}
}

func TestBlockedAccountIsProbedWithOneRecord(t *testing.T) {
	for _, status := range []int{401, 429, 403, 500} { // the last two once 16 records have failed
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			eachMirror(t, func(t *testing.T, r *mirrorRig) {
				r.options = append(r.options, sursa.WithoutPacing())
				r.fail("", status, "test.no")
				r.put("v1", numbered("r", 60)...)
				r.start()
				pass(moment / 2)
				before := len(r.sent(""))
				expect.Between(t, "requests before the block", before, 1, 32)
				expect.Contains(t, r.status().Blocked, fmt.Sprint(status))
				expect.Contains(t, r.status().Blocked, "test.no")

				r.put("v1", "late") // which does not end the block
				pass(8 * moment)
				r.expectSent("", before+3)
				expectPauses(t, r.awaitSent("", before+3, 0)[before-1:], 1, 2, 4)

				r.answer(nil)
				r.settle(10 * moment)
				expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 61})
			})
		})
	}
}

func TestRateLimitThatACallOutlastsBlocksNothing(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.options = nil
		r.acme.SetRateLimit(10)
		r.put("v1", numbered("r", 50)...)
		r.start()
		r.within(15*moment, "all are synced", func() bool {
			expect.Equal(t, "blocked", r.status().Blocked, "")
			return r.status().Synced == 50
		})
	})
}

func TestFifteenFailingRecordsDoNotBlockAndSixteenDo(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.fail("PUT bad", 500, "test.down")
		r.put("v1", numbered("bad", 15)...)
		r.start()
		pass(4 * moment) // in which each fails three times
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Pending: 15})
		r.put("v1", "bad-too")
		pass(moment / 2)
		expect.Contains(t, r.status().Blocked, "test.down")
	})
}

func TestSuccessEndsARowOfFailures(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.fail("PUT bad", 500, "test.down")
		r.start()
		for _, batch := range [][]string{numbered("bad-a", 15), {"good"}, numbered("bad-b", 15)} {
			r.put("v1", batch...)
			pass(moment / 4)
		}
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 1, Pending: 30})
	})
}

func TestRecordsThatAlwaysFailDoNotKeepAnAccountBlocked(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("edited")
		r.fail("PUT bad", 500, "test.down")
		for _, good := range []string{"edited", "new"} {
			r.put("v1", numbered("bad-"+good, 16)...)
			pass(2 * moment)
			expect.Contains(t, r.status().Blocked, "test.down")
			r.put("v2", good)
			r.awaitSent("PUT "+good, len(r.sent("PUT "+good))+1, 2*moment) // as the next probe
			expect.Equal(t, "blocked", r.status().Blocked, "")
		}
	})
}

func TestErrorFromClientForBlocksOnlyItsAccount(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		var calls atomic.Int32
		var isRepaired atomic.Bool
		r.config.ClientFor = func(ctx context.Context, account string) (*sursa.Client, error) {
			switch {
			case account == "no-client":
				return nil, nil
			case account == "acme" && !isRepaired.Load():
				calls.Add(1)
				return nil, errors.New("the vault is sealed \x00\xff") // which PostgreSQL cannot store as it is
			}
			return r.clientFor(ctx, account)
		}
		r.put("v1", numbered("r", 20)...)
		for _, account := range []string{"no-client", "other"} {
			expect.NoError(t, r.Put(t.Context(), nil, account, "a", titled("v1")))
		}
		r.start()
		pass(moment / 2)
		expect.Contains(t, r.status().Blocked, "the vault is sealed")
		expect.Contains(t, r.records()[0].Reason, "the vault is sealed")
		status, err := r.Status(t.Context(), "no-client")
		expect.NoError(t, err)
		expect.Contains(t, status.Blocked, "ClientFor")
		expectCards(t, r.tenant("other"), "a=v1")

		calls.Store(0)
		pass(4 * moment)
		expect.Equal(t, "probes", calls.Load(), 2)
		isRepaired.Store(true)
		r.settle(5 * moment)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 20})
	})
}

func TestRevokedKeyBlocksUntilItIsReplaced(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a", "b")
		r.server.RevokeAPIKey("sk_acme")
		r.put("v2", "a")
		r.remove("b")
		r.within(moment, "the account is blocked", func() bool { return strings.Contains(r.status().Blocked, "fake.revoked_key") })
		r.rotateKey()
		r.settle(4 * moment)
		expectCards(t, r.acme, "a=v2")
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 1})
	})
}

func TestRunThatStartsProbesAtOnce(t *testing.T) {
	for _, status := range []int{401, 402} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			eachMirror(t, func(t *testing.T, r *mirrorRig) {
				r.fail("", status, "test.no")
				r.put("v1", "a", "b", "c")
				w := r.start()
				pass(8 * moment)
				w.stop()
				expect.Contains(t, r.status().Blocked, "test.no")
				r.answer(nil)
				r.start()
				r.settle(moment)
				expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 3})
			})
		})
	}
}

func TestFullPlanHoldsUpOnlyNewCards(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("edited", "deleted")
		r.acme.SetCardLimit(1)
		r.put("v1", numbered("new", 100)...)
		pass(moment / 2)
		before := len(r.sent(""))
		pass(8 * moment)
		expect.Between(t, "probes", len(r.sent(""))-before, 1, 4)

		r.put("v2", "edited")
		r.remove("deleted")
		pass(moment)
		expectCards(t, r.acme, "edited=v2")
		expect.Contains(t, r.status().Blocked, "402")
		expect.Contains(t, r.status().Blocked, "fake.card_limit")

		r.acme.SetCardLimit(-1)
		r.settle(10 * moment)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 101})
	})
}

func TestAccountWithNothingLeftToSendIsNotBlocked(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.acme.SetCardLimit(0)
		r.put("v1", "a")
		r.start()
		r.within(moment, "the account is blocked", func() bool { return r.status().Blocked != "" })
		r.remove("a")
		r.settle(2 * moment)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{})
	})
}

func TestClientForThatHangsIsGivenUpAndAskedAgain(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		var calls atomic.Int32
		r.config.ClientFor = func(ctx context.Context, account string) (*sursa.Client, error) {
			if calls.Add(1) > 1 {
				return r.clientFor(ctx, account)
			}
			<-ctx.Done() // as on a connection that has died silently
			return nil, ctx.Err()
		}
		r.put("v1", "a")
		r.start()
		pass(30*time.Second + moment/2)
		expect.Contains(t, r.status().Blocked, "ClientFor took more than 30s")
		r.settle(2 * moment)
	})
}
