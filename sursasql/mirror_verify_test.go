package sursasql_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursatest"
)

func (r *mirrorRig) expectDrift(want int) {
	r.t.Helper()
	drifted, err := r.Verify(r.t.Context(), "acme")
	expect.NoError(r.t, err)
	expect.Equal(r.t, "drifted", drifted, want)
}

func (r *mirrorRig) editByHand(ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		_, err := r.byHand().UpsertByExternalID(r.t.Context(), id, titled("by hand"))
		expect.NoError(r.t, err)
	}
}

// listAs answers each listing with the account's cards, after change has seen each.
func (r *mirrorRig) listAs(change func(*sursa.Card)) {
	r.answer(func(s send) *http.Response {
		if s.method != http.MethodGet {
			return nil
		}
		cards := r.acme.Cards()
		for i := range cards {
			change(&cards[i])
		}
		return reply(200, sursa.CardPage{Items: cards})
	})
}

func TestVerifyFindsEachKindOfDriftAndLeavesOtherCardsAlone(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.expectDrift(0)
		addForeignCards(r.acme, append(numbered("foreign", 250), "")...)
		w := r.synced("title", "body", "metadata", "missing", "replaced", "renamed", "status", "same")
		w.stop()
		r.expectDrift(0)

		for _, card := range r.acme.Cards() {
			switch card.ExternalID {
			case "title":
				card.Title = "by hand"
			case "body":
				card.BodyMarkdown = ""
			case "metadata":
				card.Metadata = sursa.Metadata{"by": "hand"}
			case "renamed":
				card.ExternalID = "theirs"
			case "status": // which is not content
				card.Status, card.UpdatedAt.Time = "indexing", time.Now().Add(time.Hour)
			case "missing", "replaced":
				expect.NoError(t, r.byHand().Delete(t.Context(), card.ID))
				if card.ID = ""; card.ExternalID == "missing" {
					continue
				}
			}
			r.acme.AddCards(card)
		}
		r.expectDrift(6)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 2, Pending: 6})
		r.expectSent("PUT", 8)

		r.start()
		r.settle(moment)
		r.expectDrift(0)
		r.expectSent("PUT", 14)
		r.expectSent("DELETE", 0)
		expect.Equal(t, "cards", len(r.acme.Cards()), 251+8+1)
	})
}

func TestVerifyFindsThatEveryCardIsGone(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a", "b")
		for _, card := range r.acme.Cards() {
			expect.NoError(t, r.byHand().Delete(t.Context(), card.ID))
		}
		r.expectDrift(2)
		r.settle(moment)
		expectCards(t, r.acme, "a=v1 b=v1")
	})
}

func TestVerifyComparesWithTheReplyToTheLastWrite(t *testing.T) {
	eachMirror(t, func(_ *testing.T, r *mirrorRig) {
		r.answer(func(s send) *http.Response {
			if s.method != http.MethodPut {
				return nil
			}
			card := sursa.Card{ID: "card_" + s.id, ExternalID: s.id, Title: strings.ToUpper(s.title), BodyMarkdown: "text\n", Metadata: sursa.Metadata{"words": 1}}
			r.acme.AddCards(card)
			return reply(200, card)
		})
		r.synced("a", "b")
		r.expectDrift(0)
		r.editByHand("a")
		r.expectDrift(1)
	})
}

func TestVerifyIgnoresFieldsThatTheReplyLeftOut(t *testing.T) {
	eachMirror(t, func(_ *testing.T, r *mirrorRig) {
		r.acme.AddCards(sursa.Card{ID: "card_a", ExternalID: "a", Title: "v1", BodyMarkdown: "text"})
		r.answer(func(send) *http.Response { return reply(200, sursa.Card{ID: "card_a", Title: "v1"}) })
		r.synced("a")
		r.answer(nil)
		r.expectDrift(0)
	})
}

func TestVerifyIgnoresFieldsThatTheListingNeverShows(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		for _, id := range []string{"a", "b"} {
			expect.NoError(t, r.Put(t.Context(), nil, "acme", id, sursa.UpsertCardRequest{Title: "v1", BodyMarkdown: "text", Metadata: sursa.Metadata{"n": 1}}))
		}
		r.synced()
		r.listAs(func(card *sursa.Card) { card.BodyMarkdown, card.Metadata = "", nil })
		r.expectDrift(0)
		r.listAs(func(card *sursa.Card) { card.ExternalID = "" })
		r.expectDrift(0)
		r.listAs(func(card *sursa.Card) { card.BodyMarkdown, card.Metadata = "", nil })
		r.editByHand("a")
		r.expectDrift(1)
	})
}

func TestVerifyIgnoresRecordsThatChangedMeanwhile(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("edited", "deleted", "drifted")
		r.editByHand("drifted")
		before := slices.DeleteFunc(r.acme.Cards(), func(card sursa.Card) bool { return card.ExternalID == "edited" })
		r.answer(func(s send) *http.Response {
			if s.method != http.MethodGet {
				return nil
			}
			time.Sleep(3 * moment)
			after := slices.DeleteFunc(r.acme.Cards(), func(card sursa.Card) bool { return card.ExternalID != "edited" })
			return reply(200, sursa.CardPage{Items: append(before, after...)}) // so that it sees the edit, and misses the other changes
		})
		var wg sync.WaitGroup
		wg.Go(func() {
			drifted, err := r.Verify(t.Context(), "acme")
			expect.Equal(t, "error", err, nil)
			expect.Equal(t, "drifted", drifted, 1)
		})
		r.awaitSent("GET", 1, moment)
		r.put("v2", "edited", "new")
		r.remove("deleted")
		r.settle(moment)
		wg.Wait()
		r.settle(moment)
		expectCards(t, r.acme, "drifted=v1 edited=v2 new=v2")
		r.expectSent("PUT", 6)
	})
}

func TestVerifyLeavesPendingAndRefusedRecordsAsTheyAre(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.put("", "refused")
		r.synced("a", "pending", "deleted").stop()
		r.put("v2", "pending", "new")
		r.remove("deleted")
		r.editByHand("pending", "deleted")
		before := r.records()
		r.expectDrift(0)
		expect.Equal(t, "the records are the same", slices.Equal(r.records(), before), true)
	})
}

func TestVerifyWhoseListingFailsChangesNothing(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a", "b").stop()
		addForeignCards(r.acme, numbered("foreign", 250)...)
		r.editByHand("a")
		r.acme.Inject(sursatest.Fault{Skip: 1, Status: 500, Code: "test.down"})
		drifted, err := r.Verify(t.Context(), "acme")
		expect.Says(t, err, "test.down")
		expect.Equal(t, "drifted", drifted, 0)
		expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 2})
	})
}

func TestVerifyUnderAKeyThatSeesNoneOfTheCardsChangesNothing(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a", "b").stop()
		r.useKey("sk_wrong")
		for _, foreign := range [][]string{nil, {"x", "y"}, {"a", "b"}} { // no cards, then the same card IDs, then the same external IDs too
			addForeignCards(r.tenant("wrong"), foreign...)
			drifted, err := r.Verify(t.Context(), "acme")
			expect.Is(t, err, sursasql.ErrCardsNotVisible)
			expect.Equal(t, "drifted", drifted, 0)
			expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 2})
		}
	})
}

func TestVerifyCopiesNothingToAWrongTenantThatHasOneRecord(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a", "b")
		r.useKey("sk_wrong")
		r.put("v1", "c")
		r.settle(moment)
		_, err := r.Verify(t.Context(), "acme")
		expect.Is(t, err, sursasql.ErrCardsNotVisible)
		r.settle(moment)
		expectCards(t, r.tenant("wrong"), "c=v1")
	})
}

func TestVerifyWorksUnderARotatedKey(t *testing.T) {
	eachMirror(t, func(t *testing.T, r *mirrorRig) {
		r.synced("a", "b")
		r.editByHand("a")
		r.rotateKey()
		r.expectDrift(1)
		r.settle(moment)
		expectCards(t, r.acme, "a=v1 b=v1")
	})
}
