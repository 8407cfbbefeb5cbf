package sursa_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

func pageOf(id, next string) http.HandlerFunc {
	if id != "" {
		id = `{"id":"` + id + `"}`
	}
	return testkit.Reply(200, fmt.Sprintf(`{"items":[%s],"next_cursor":%q}`, id, next))
}

func TestAll(t *testing.T) {
	for name, r := range map[string]struct {
		start        string
		steps        testkit.Steps
		ids, cursors string
		err          error
	}{
		"through an empty page": {"", testkit.Steps{pageOf("A", "c1"), pageOf("", "a+b&c= é"), pageOf("B", "")}, "AB", "|c1|a+b&c= é", nil},
		"null items":            {"", testkit.Steps{testkit.Reply(200, `{"items":null,"next_cursor":"c1"}`), pageOf("A", "")}, "A", "|c1", nil},
		"null cursor":           {"", testkit.Steps{testkit.Reply(200, `{"items":[],"next_cursor":null}`)}, "", "", nil},
		"a page is retried":     {"", testkit.Steps{pageOf("A", "c1"), testkit.Partly(200, testkit.Drop), pageOf("B", "")}, "AB", "|c1|c1", nil},
		"cursors loop":          {"", testkit.Steps{pageOf("A", "c1"), pageOf("", "c2"), pageOf("B", "c1")}, "AB", "|c1|c2", sursa.ErrUnexpectedResponse},
		"back to the start":     {"c1", testkit.Steps{pageOf("A", "c1")}, "A", "c1", sursa.ErrUnexpectedResponse},
		"a page fails":          {"", testkit.Steps{pageOf("A", "c1"), testkit.Failure(400)}, "A", "|c1", sursa.ErrBadRequest},
		"no items":              {"", testkit.Steps{testkit.Reply(200, `{"data":[{"id":"A"}]}`)}, "", "", sursa.ErrUnexpectedResponse},
		"an item with no id":    {"", testkit.Steps{testkit.Reply(200, `{"items":[{"card_id":"A"}]}`)}, "", "", sursa.ErrUnexpectedResponse},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, r.steps...)
			var ids string
			var last error
			for card, err := range testkit.NewClient(t, s.Transport).Cards.All(t.Context(), sursa.ListCardsParams{Cursor: r.start, Limit: 2}) {
				expect.NoError(t, last)
				ids, last = ids+card.ID, err
			}
			var cursors []string
			for _, seen := range s.Requests() {
				cursors = append(cursors, seen.URL.Query().Get("cursor"))
				expect.Equal(t, "limit", seen.URL.Query().Get("limit"), "2")
			}
			expect.Equal(t, "IDs", ids, r.ids)
			expect.Equal(t, "cursors", strings.Join(cursors, "|"), r.cursors)
			if expect.Is(t, last, r.err); last != nil {
				expect.Equal(t, "outcome", sursa.OutcomeOf(last), testkit.NotApplied)
			}
		})
	}
}

func TestLeavingAllFetchesNoMoreAndHoldsNoConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, pageOf("A", "c1"))
		s.Transport.DisableKeepAlives, s.Transport.MaxConnsPerHost = false, 1
		all := testkit.NewClient(t, s.Transport, testkit.MaxAttempts(1)).Webhooks.All(t.Context(), sursa.ListWebhooksParams{})
		for range 3 { // a connection that was still held would block the next range
			for _, err := range all {
				expect.NoError(t, err)
				break
			}
		}
		expect.Equal(t, "requests", len(s.Requests()), 3)
		expect.Equal(t, "query of the last", s.Requests()[2].URL.RawQuery, "")
	})
}

func TestAllSurvivesDeletingAsItGoes(t *testing.T) {
	server := sursatest.NewServer(t)
	cards := server.Client().Cards
	for range 7 {
		expect.NoError(t, testkit.ErrOf(cards.CreateText(t.Context(), testkit.Refunds())))
	}
	for card, err := range cards.All(t.Context(), sursa.ListCardsParams{Limit: 3}) {
		expect.NoError(t, err)
		expect.NoError(t, cards.Delete(t.Context(), card.ID))
	}
	expect.Equal(t, "cards", len(server.Cards()), 0)
	expect.Is(t, testkit.ErrOf(cards.List(t.Context(), sursa.ListCardsParams{Cursor: "made-up"})), sursa.CodeCursorInvalid)
	expect.Is(t, testkit.ErrOf(cards.List(t.Context(), sursa.ListCardsParams{Limit: -1})), sursa.CodeValidationFailed)
}

func TestNullItemsAreAnEmptyList(t *testing.T) {
	client := testkit.Answering(t, 200, `{"items": null}`)
	webhooks, err := client.Webhooks.List(t.Context(), sursa.ListWebhooksParams{})
	expect.NoError(t, err)
	hits, err := client.Search.Query(t.Context(), sursa.SearchRequest{Query: "q"})
	expect.NoError(t, err)
	expect.Equal(t, "items", len(webhooks.Items)+len(hits.Items), 0)
}
