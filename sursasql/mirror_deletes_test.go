package sursasql_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursatest"
)

// addForeignCards adds cards that the mirror did not write.
func addForeignCards(tenant *sursatest.Fake, ids ...string) {
	for _, id := range ids {
		tenant.AddCards(sursa.Card{ExternalID: id, Title: "foreign"})
	}
}

func (r *mirrorRig) listings() int {
	return len(slices.DeleteFunc(r.acme.Requests(), func(req sursatest.Request) bool {
		return req.Method != http.MethodGet || strings.Contains(req.Query, "cursor=")
	}))
}

func TestDeleteOfAKnownCardIsOneRequest(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a", "gone", "kept")
		expect.NoError(t, r.byHand().Delete(t.Context(), r.expectRecord("gone", sursasql.StateSynced).CardID))
		r.remove("a", "gone", "a")
		r.expectRecord("a", sursasql.StatePending)
		r.settle(moment)
		expectCards(t, r.acme, "kept=v1")
		r.expectSent("DELETE", 2)
		r.expectSent("PUT", 3)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 1})
		expect.Omits(t, r.stored(), "gone")

		r.put("v1", "a")
		r.settle(moment)
		expectCards(t, r.acme, "a=v1 kept=v1")
	})
}

func TestOneListingFindsTheCardsOfAllDeletes(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		addForeignCards(r.acme, numbered("kept", 250)...)
		addForeignCards(r.acme, numbered("old", 60)...)
		r.acme.Inject(sursatest.Fault{AfterApply: true, Status: 502})
		r.put("v1", "in-doubt")
		w := r.start()
		r.awaitSent("PUT", 1, moment)
		w.stop()
		r.remove(numbered("old", 60)...)
		r.remove(append(numbered("absent", 60), "in-doubt")...)
		pass(lag + moment)

		r.start()
		r.settle(moment)
		expect.Equal(t, "cards", len(r.acme.Cards()), 250)
		expect.Equal(t, "listings", r.listings(), 1)
		r.expectSent("DELETE", 61)
		r.expectSent("PUT", 1) // and so no placeholder
	})
}

func TestListingThatFailsEndsNoDelete(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		addForeignCards(r.acme, append(numbered("kept", 250), "last")...)
		r.acme.Inject(sursatest.Fault{Method: http.MethodGet, Skip: 1, Status: 404, Code: "test.no"})
		r.remove("last", "absent")
		r.start()
		r.awaitSent("GET", 2, moment)
		pass(moment / 2)
		r.expectRecord("last", sursasql.StatePending, "404", "test.no")
		r.expectRecord("absent", sursasql.StatePending)
		r.settle(2 * moment)
		expect.Equal(t, "cards", len(r.acme.Cards()), 250)
	})
}

func TestListingDoesNotEndADeleteThatCameAfterIt(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.acme.Inject(sursatest.Fault{Method: http.MethodPut, AfterApply: true, Status: 500})
		r.answer(func(s send) *http.Response {
			if s.method != http.MethodGet || len(r.sent("GET")) > 1 {
				return nil
			}
			time.Sleep(3 * moment)
			return reply(200, sursa.CardPage{Items: []sursa.Card{}}) // as the account was when the listing began
		})
		r.remove("first")
		r.start()
		r.awaitSent("GET", 1, moment)
		r.put("v1", "a")
		r.awaitSent("PUT", 1, moment) // which a slow listing does not hold up
		r.remove("a")
		r.settle(6 * moment)
		expectCards(t, r.acme, "")
	})
}

func TestGatewaysNotFoundEndsNoDelete(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a")
		r.acme.Inject(sursatest.Fault{Status: 404, Gateway: true})
		r.acme.Inject(sursatest.Fault{Status: 200, Gateway: true})
		r.remove("a")
		r.settle(5 * moment)
		expectCards(t, r.acme, "")
	})
}

func TestDeleteFindsACardThatAPutInDoubtMadeAgain(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a")
		expect.NoError(t, r.byHand().Delete(t.Context(), r.acme.Cards()[0].ID))
		r.acme.Inject(sursatest.Fault{AfterApply: true, Status: 502})
		r.put("v2", "a")
		r.awaitSent("PUT", 2, moment)
		r.remove("a") // whose stored card ID is out of date
		r.settle(lag + moment)
		expectCards(t, r.acme, "")
	})
}

func TestWrongTenantsKeyDeletesNothingAndEndsNoDelete(t *testing.T) {
	for name, foreign := range map[string][]string{"empty": nil, "same card IDs": {"x", "y", "z"}, "same external IDs": {"x", "y", "z", "a", "b", "in-doubt"}} {
		t.Run(name, func(t *testing.T) {
			eachMirror(t, func(t *testing.T, r *mirrorRig) {
				addForeignCards(r.tenant("wrong"), foreign...)
				r.synced("a", "b")
				r.acme.Inject(sursatest.Fault{AfterApply: true, Status: 500})
				r.put("v1", "in-doubt")
				r.awaitSent("PUT in-doubt", 1, moment)
				r.remove("a", "in-doubt")
				r.useKey("sk_wrong")
				pass(lag + moment)
				r.expectRecord("a", sursasql.StatePending, "API key")
				r.expectRecord("in-doubt", sursasql.StatePending, "API key")
				r.expectSent("DELETE", 0)

				r.useKey("sk_acme")
				r.settle(10 * moment)
				expectCards(t, r.acme, "b=v1")
			})
		})
	}
}

func TestCardWrittenUnderAWrongKeyDoesNotVouchForIt(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		addForeignCards(r.tenant("wrong"), "x")
		r.synced("a")
		r.useKey("sk_wrong")
		r.put("v1", "b")
		r.settle(moment)
		r.remove("a")
		pass(3 * moment)
		r.expectRecord("a", sursasql.StatePending, "API key")
		expectCards(t, r.tenant("wrong"), "b=v1 x=foreign")
	})
}

func TestRotatedKeyEndsDeletesOnceItHasListedACard(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		w := r.synced("a", "gone", "later", "gone-later")
		for _, id := range []string{"gone", "gone-later"} {
			expect.NoError(t, r.byHand().Delete(t.Context(), r.expectRecord(id, sursasql.StateSynced).CardID))
		}
		r.rotateKey()
		r.remove("a", "gone")
		r.settle(moment)
		expectCards(t, r.acme, "later=v1")
		r.remove("later")
		r.settle(moment)

		w.stop() // and no card is left that could show the next worker the same
		r.start()
		r.remove("gone-later")
		r.settle(moment)
		expectCards(t, r.acme, "")
	})
}

func TestAnyKeyEndsTheDeleteOfARecordThatWasNeverSent(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a").stop()
		r.put("v1", "unsent")
		r.remove("unsent", "unknown")
		r.useKey("sk_wrong")
		r.start()
		r.settle(moment)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 1})
		r.expectSent("PUT", 1)
	})
}

func TestPutThatMetARevokedKeyDoesNotTieItsDeleteToThatKey(t *testing.T) {
	eachMirror(t, func(_ *testing.T, r *mirrorRig) {
		r.server.RevokeAPIKey("sk_acme")
		r.put("v1", "a")
		r.start()
		r.awaitSent("PUT", 1, moment)
		r.remove("a")
		r.rotateKey()
		r.settle(3 * moment)
	})
}

func TestListingDoesNotEndADeleteWhosePutMayStillRun(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.options = append(r.options, sursa.WithAttemptTimeout(moment))
		r.acme.Inject(sursatest.Fault{Hold: lag})
		r.put("v1", "late")
		r.start()
		pass(moment + moment/2)
		r.remove("late", "other") // whose listing comes before the card does
		r.awaitSent("GET", 1, moment)
		pass(lag)
		r.settle(moment)
		expectCards(t, r.acme, "")
	})
}

func TestPutDuringAListingOutlivesTheDelete(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		addForeignCards(r.acme, "listed")
		r.acme.Inject(sursatest.Fault{Method: http.MethodGet, Hold: 2 * moment})
		r.remove("listed", "absent")
		r.start()
		r.awaitSent("GET", 1, moment)
		r.fail("PUT", 500, "test.down")
		r.put("v1", "listed", "absent")
		pass(2 * moment)
		r.answer(nil)
		r.settle(3 * moment)
		expectCards(t, r.acme, "absent=v1 listed=v1")
		r.expectSent("DELETE", 0)
	})
}
