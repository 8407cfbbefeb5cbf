package scenarios_test

import (
	"fmt"
	"iter"
	"net/http"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/sursatest"
)

// expectGuess checks that err is a wrong guess which shows these names, or that it is nil if there are none.
// The replies in this file have "private" in their values.
func expectGuess(t *testing.T, err error, names string) {
	t.Helper()
	if names == "" {
		expect.NoError(t, err)
		return
	}
	expect.Is(t, err, sursa.ErrUnexpectedResponse)
	expect.Says(t, err, "sursa-check", names)
	expect.Omits(t, fmt.Sprintf("%v %+v %#v", err, err, err), "private")
	expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
}

func lastError[T any](all iter.Seq2[T, error]) (last error) {
	for _, err := range all {
		last = err
	}
	return last
}

func TestPageThatHidesItsCursorIsAnError(t *testing.T) {
	cards, webhooks := sursa.ListCardsParams{Cursor: "sent/1"}, sursa.ListWebhooksParams{Cursor: "sent/1"}
	ways := map[string]testkit.Action{
		"Cards.List": func(t *testing.T, c *sursa.Client) error { return testkit.ErrOf(c.Cards.List(t.Context(), cards)) },
		"Cards.All":  func(t *testing.T, c *sursa.Client) error { return lastError(c.Cards.All(t.Context(), cards)) },
		"Webhooks.List": func(t *testing.T, c *sursa.Client) error {
			return testkit.ErrOf(c.Webhooks.List(t.Context(), webhooks))
		},
		"Webhooks.All": func(t *testing.T, c *sursa.Client) error { return lastError(c.Webhooks.All(t.Context(), webhooks)) },
	}
	const items, next = `"items":[{"id":"private"}]`, `</private>; rel="next"`
	for name, r := range map[string]struct{ members, link, names string }{
		"next":                  {items + `,"next":"private"`, "", `"items", "next"`},
		"cursor":                {items + `,"cursor":"private"`, "", `"items", "cursor"`},
		"has_more":              {items + `,"has_more":true,"next_cursor":null`, "", `"items", "has_more", "next_cursor"`},
		"camel case":            {items + `,"nextCursor":"private"`, "", `"items", "nextCursor"`},
		"one object down":       {items + `,"meta":{"next_cursor":"private"}`, "", `"next_cursor" in "meta"`},
		"a link":                {items, next, "Link header"},
		"no items on this page": {`"items":null,"next_page":2`, "", `"items", "next_page"`},

		"a plain last page":   {items, "", ""},
		"nothing is filled":   {items + `,"next":null,"cursor":"","next_page":0`, "", ""},
		"a false flag":        {items + `,"cursor":"private","has_more":false`, next, ""},
		"an echo":             {items + `,"cursor":"sent/1"`, "", ""},
		"inside an item":      {`"items":[{"id":"a","next":"b","metadata":{"has_more":true}}]`, "", ""},
		"two objects down":    {items + `,"a":{"b":{"next":"private"}}`, "", ""},
		"a link back":         {items, `</private>; rel="prev"`, ""},
		"other members":       {items + `,"total":1,"prev_cursor":"private"`, "", ""},
		"next_cursor is used": {items + `,"next_cursor":"private","has_more":true`, next, ""},
	} {
		for way, list := range ways {
			testkit.Bubble(t, name+" to "+way, func(t *testing.T) {
				s := testkit.NewScript(t, testkit.Reply(200, "{"+r.members+"}", "Link", r.link), testkit.OK(`{"items":[]}`))
				expectGuess(t, list(t, testkit.NewClient(t, s.Transport)), r.names)
			})
		}
	}
}

func TestAllChecksEachPageAgainstItsOwnCursor(t *testing.T) {
	for cursor, names := range map[string]string{"second": "", "private": `"cursor"`} {
		s := testkit.NewScript(t, testkit.OK(`{"items":[],"next_cursor":"second"}`), testkit.OK(`{"items":[],"cursor":"`+cursor+`"}`))
		expectGuess(t, lastError(testkit.NewClient(t, s.Transport).Cards.All(t.Context(), sursa.ListCardsParams{})), names)
		expect.Equal(t, "requests", len(s.Requests()), 2)
	}
}

func TestCheckingAHugePageTakesBoundedMemory(t *testing.T) {
	var members strings.Builder
	for i := 0; members.Len() < 31<<20; i++ {
		fmt.Fprintf(&members, `"member_%09d":"some text to fill it",`, i)
	}
	allocated := func(last, names string) int {
		client := testkit.Answering(t, 200, `{"items":[],`+members.String()+last+`}`)
		return testkit.Allocated(func() { expectGuess(t, testkit.ErrOf(client.Cards.List(t.Context(), sursa.ListCardsParams{})), names) })
	}
	unchecked := allocated(`"next_cursor":"c"`, "")
	testkit.AtMost(t, "further bytes for a last page", allocated(`"next":null`, "")-unchecked, 1<<20)
	// Any reply that is refused is copied twice, to look for the API's error in it.
	testkit.AtMost(t, "further bytes for a refused page", allocated(`"next":"c"`, `"next"`)-unchecked, 2*members.Len()+1<<20)
}

func TestCreatedWebhookWithNoSecretIsAppliedAndAnError(t *testing.T) {
	const renamed, right = `{"id":"w","signing_key":"private"}`, `{"id":"w","secret":"private"}`
	for name, r := range map[string]struct {
		reply http.HandlerFunc
		names string
	}{
		"renamed":            {testkit.Reply(201, renamed), `"id", "signing_key"`},
		"empty":              {testkit.OK(`{"id":"w","secret":""}`), `"id", "secret"`},
		"in an unmarked 200": {testkit.Reply(200, renamed), `"id", "signing_key"`},
		"in an unmarked 202": {testkit.Reply(202, renamed), `"id", "signing_key"`},
		"with a null error":  {testkit.Reply(201, `{"id":"w","error":null}`), `"id", "error"`},

		"right":                    {testkit.Reply(201, right), ""},
		"right in a 200":           {testkit.OK(right), ""},
		"right in an unmarked 200": {testkit.Reply(200, right), ""},
		"right in an unmarked 202": {testkit.Reply(202, right), ""},
		"right with a null error":  {testkit.Reply(201, `{"id":"w","secret":"private","error":null}`), ""},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s, journal := testkit.NewScript(t, r.reply), sursatest.NewJournal()
			once := []sursa.CallOption{journal.Once("acme", "hook")}
			for _, opts := range [][]sursa.CallOption{nil, once, once} { // the last gets the journal's stored reply
				var reply sursa.Response
				_, err := testkit.NewClient(t, s.Transport).Webhooks.Create(t.Context(), sursa.CreateWebhookRequest{}, append(opts, sursa.WithResponseInto(&reply))...)
				expectGuess(t, err, r.names)
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Applied)
				expect.Contains(t, string(reply.Body), `"id":"w"`)
			}
			expect.Equal(t, "requests", len(s.Requests()), 2)
		})
	}
}

func TestOnlyCreateNeedsAWebhooksSecret(t *testing.T) {
	webhooks := testkit.Answering(t, 200, `{"id":"w","items":[{"id":"w"}]}`).Webhooks
	expect.NoError(t, testkit.ErrOf(webhooks.Get(t.Context(), "w")))
	expect.NoError(t, testkit.ErrOf(webhooks.Update(t.Context(), "w", sursa.UpdateWebhookRequest{})))
	expect.NoError(t, testkit.ErrOf(webhooks.List(t.Context(), sursa.ListWebhooksParams{})))
}

func TestGatewaysReplyIsNoWebhookWithoutASecret(t *testing.T) {
	testkit.Bubble(t, "an unmarked 200", func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Reply(200, `{"message":"ok"}`))
		_, err := testkit.NewClient(t, s.Transport).Webhooks.Create(t.Context(), sursa.CreateWebhookRequest{})
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
		expect.Equal(t, "requests", len(s.Requests()), 5)
	})
}

func TestBlankSearchHitIsAnError(t *testing.T) {
	for hits, names := range map[string]string{
		`{"id":"private","text":"private"}`:   `"id", "text"`,
		`{"title":"private"},{"card":{}}`:     `item 1: it has no "card_id", "title", "snippet" or "score" (its members are "card";`,
		`{"card_id":"","score":0,"rank":0.5}`: `"card_id", "score", "rank"`,
		`null`:                                "no members",

		``:                          "",
		`{"card_id":"c"}`:           "",
		`{"title":"t","other":"o"}`: "",
		`{"snippet":"s","score":0}`: "",
		`{"score":-0.1}`:            "",
	} {
		_, err := testkit.Answering(t, 200, `{"items":[`+hits+`]}`).Search.Query(t.Context(), sursa.SearchRequest{})
		expectGuess(t, err, names)
	}
}

func TestOnlySursasTypedMethodsPointToSursaCheck(t *testing.T) {
	const body = `{"uid":"private","items":[{"ref":"private"}]}`
	ctx, client := t.Context(), testkit.Answering(t, 201, body)
	expectGuess(t, testkit.Creates()(t, client), `no "id" (its members are "uid", "items";`)
	expectGuess(t, testkit.ErrOf(client.Webhooks.List(ctx, sursa.ListWebhooksParams{})), `no "id" (its members are "ref";`)
	expectGuess(t, testkit.ErrOf(client.Sources.PutDocument(ctx, "s", "e", sursa.PutDocumentRequest{})), `no "status" (its members are "uid", "items";`)
	expectGuess(t, testkit.ErrOf(testkit.Answering(t, 200, `{"data":[]}`).Cards.List(ctx, sursa.ListCardsParams{})), `no "items" (its members are "data";`)

	other, err := surfais.NewClient(sursa.WithAPIKey(testkit.APIKey), sursa.WithBaseURL(testkit.BaseURL),
		sursa.WithHTTPClient(&http.Client{Transport: testkit.Replying(201, body)}))
	expect.NoError(t, err)
	refuse := sursa.WithCheck(func() error { return http.ErrNoLocation })
	for _, err := range []error{
		testkit.ErrOf(other.WebhookEndpoints.RotateSecret(ctx, "e")),
		testkit.ErrOf(other.Prompts.Create(ctx, "o", surfais.CreatePromptRequest{})),
		testkit.Does("POST", new(any), refuse)(t, client),
		testkit.Creates(refuse)(t, testkit.Answering(t, 201, testkit.CardJSON)),
	} {
		expect.Is(t, err, sursa.ErrUnexpectedResponse)
		expect.Omits(t, fmt.Sprint(err), "sursa-check")
	}
}
