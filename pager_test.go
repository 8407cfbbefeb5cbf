package sursa_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func pageOf(id, next string) http.HandlerFunc {
	if id != "" {
		id = `{"id":"` + id + `"}`
	}
	return reply(200, fmt.Sprintf(`{"items":[%s],"next_cursor":%q}`, id, next))
}

func TestAll(t *testing.T) {
	for name, r := range map[string]struct {
		start        string
		steps        steps
		ids, cursors string
		err          error
	}{
		"through an empty page": {"", steps{pageOf("A", "c1"), pageOf("", "a+b&c= é"), pageOf("B", "")}, "AB", "|c1|a+b&c= é", nil},
		"null items":            {"", steps{reply(200, `{"items":null,"next_cursor":"c1"}`), pageOf("A", "")}, "A", "|c1", nil},
		"null cursor":           {"", steps{reply(200, `{"items":[],"next_cursor":null}`)}, "", "", nil},
		"a page is retried":     {"", steps{pageOf("A", "c1"), partly(200, drop), pageOf("B", "")}, "AB", "|c1|c1", nil},
		"cursors loop":          {"", steps{pageOf("A", "c1"), pageOf("", "c2"), pageOf("B", "c1")}, "AB", "|c1|c2", sursa.ErrUnexpectedResponse},
		"back to the start":     {"c1", steps{pageOf("A", "c1")}, "A", "c1", sursa.ErrUnexpectedResponse},
		"a page fails":          {"", steps{pageOf("A", "c1"), failure(400)}, "A", "|c1", sursa.ErrBadRequest},
		"no items":              {"", steps{reply(200, `{"data":[{"id":"A"}]}`)}, "", "", sursa.ErrUnexpectedResponse},
		"an item with no id":    {"", steps{reply(200, `{"items":[{"card_id":"A"}]}`)}, "", "", sursa.ErrUnexpectedResponse},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, r.steps...)
			var ids string
			var last error
			for card, err := range newClient(t, s.transport).Cards.All(t.Context(), sursa.ListCardsParams{Cursor: r.start, Limit: 2}) {
				noError(t, last)
				ids, last = ids+card.ID, err
			}
			var cursors []string
			for _, seen := range s.requests() {
				cursors = append(cursors, seen.URL.Query().Get("cursor"))
				equal(t, "limit", seen.URL.Query().Get("limit"), "2")
			}
			equal(t, "IDs", ids, r.ids)
			equal(t, "cursors", strings.Join(cursors, "|"), r.cursors)
			if is(t, last, r.err); last != nil {
				equal(t, "outcome", sursa.OutcomeOf(last), notApplied)
			}
		})
	}
}

func TestLeavingAllFetchesNoMoreAndHoldsNoConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, pageOf("A", "c1"))
		s.transport.DisableKeepAlives, s.transport.MaxConnsPerHost = false, 1
		all := newClient(t, s.transport, maxAttempts(1)).Webhooks.All(t.Context(), sursa.ListWebhooksParams{})
		for range 3 { // a connection that was still held would block the next range
			for _, err := range all {
				noError(t, err)
				break
			}
		}
		equal(t, "requests", len(s.requests()), 3)
		equal(t, "query of the last", s.requests()[2].URL.RawQuery, "")
	})
}

func TestAllSurvivesDeletingAsItGoes(t *testing.T) {
	server := sursatest.NewServer(t)
	cards := server.Client().Cards
	for range 7 {
		noError(t, errOf(cards.CreateText(t.Context(), refunds())))
	}
	for card, err := range cards.All(t.Context(), sursa.ListCardsParams{Limit: 3}) {
		noError(t, err)
		noError(t, cards.Delete(t.Context(), card.ID))
	}
	equal(t, "cards", len(server.Cards()), 0)
	is(t, errOf(cards.List(t.Context(), sursa.ListCardsParams{Cursor: "made-up"})), sursa.CodeCursorInvalid)
	is(t, errOf(cards.List(t.Context(), sursa.ListCardsParams{Limit: -1})), sursa.CodeValidationFailed)
}

func TestNullItemsAreAnEmptyList(t *testing.T) {
	client := answering(t, 200, `{"items": null}`)
	webhooks, err := client.Webhooks.List(t.Context(), sursa.ListWebhooksParams{})
	noError(t, err)
	hits, err := client.Search.Query(t.Context(), sursa.SearchRequest{Query: "q"})
	noError(t, err)
	equal(t, "items", len(webhooks.Items)+len(hits.Items), 0)
}
