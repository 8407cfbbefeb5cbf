package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

type wrongGuess struct {
	name, fails string
	alter       alteration
}

func wrongGuesses() []wrongGuess {
	const create, chat = "POST /v1/cards/text", "POST /v1/chat"
	return []wrongGuess{
		{"no create route", "cards.create", on(create, answer(404))},
		{"create ignores metadata", "cards.create", on(create, inRequest(`"metadata"`, `"x"`))},
		{"create's reply has no ID", "cards.create", on(create, inReply(`"id"`, `"x"`))},
		{"create returns a customer's ID", "cards.create", on(create, inReply(`"id":"`, `"id":"theirs_1","x":"`))},
		{"id is renamed everywhere", "cards.create cards.list cards.upsert webhooks.create webhooks.list", inReply(`"id"`, `"ref"`)},
		{"no body is stored", "cards.create cards.upsert cards.update", inRequest(`"body_markdown"`, `"x"`)},
		{"updated_at is renamed", "cards.fields", inReply(`"updated_at"`, `"modified"`)},
		{"no get route", "cards.get", on("GET /v1/cards/", answer(404))},
		{"get lacks the body", "cards.get", on("GET /v1/cards/", inReply(`"body_markdown"`, `"x"`))},
		{"items is renamed", "cards.list", on("GET /v1/cards$", inReply(`"items"`, `"data"`))},
		{"no list route", "cards.list", on("GET /v1/cards$", answer(404))},
		{"card limit is ignored", "cards.limit", on("GET /v1/cards$", inRequest("limit=", "x="))},
		{"card cursor is renamed", "cards.paging", on("GET /v1/cards$", inReply("next_cursor", "next"))},
		{"card cursor is ignored", "cards.paging", on("GET /v1/cards$", inRequest("cursor=", "x="))},
		{"upsert ignores the body", "cards.upsert", on("PUT", inRequest(`"body_markdown"`, `"x"`))},
		{"upsert duplicates", "cards.replace", on("PUT", func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
			for _, card := range cardsOf(fake) {
				if strings.HasSuffix(r.URL.Path, "/"+card.ExternalID) {
					r.URL.Path += "-copy"
				}
			}
			inReply("-copy", "")(w, r, fake)
		})},
		{"update ignores metadata", "cards.update", on("PATCH /v1/cards", inRequest(`"metadata"`, `"x"`))},
		{"an update is not stored", "cards.update", on("PATCH /v1/cards", func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
			before := cardsOf(fake)
			editReply(func(*httptest.ResponseRecorder) { fake.(*sursatest.Fake).AddCards(before...) })(w, r, fake)
		})},
		{"null is ignored", "cards.clear", inRequest(`"external_id":null`, "")},
		{"card delete does nothing", "cards.delete cleanup", on("DELETE /v1/cards", answer(204))},
		{"create ignores events", "webhooks.create", on("POST /v1/webhooks", inRequest(`"events"`, `"x"`))},
		{"no webhook create route", "webhooks.create", on("POST /v1/webhooks", answer(404))},
		{"secret is renamed", "webhooks.secret", inReply(`"secret"`, `"signing_key"`)},
		{"webhook time is a word", "webhooks.fields", func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
			on(r.Method+" /v1/webhooks", inReply(`"created_at":"`, `"created_at":"about `))(w, r, fake)
		}},
		{"get lacks the url", "webhooks.get", on("GET /v1/webhooks/", inReply(`"url"`, `"x"`))},
		{"no webhook list route", "webhooks.list", on("GET /v1/webhooks$", answer(404))},
		{"webhook limit is ignored", "webhooks.limit", on("GET /v1/webhooks$", inRequest("limit=", "x="))},
		{"webhook cursor is renamed", "webhooks.paging", on("GET /v1/webhooks$", inReply("next_cursor", "next"))},
		{"update ignores active", "webhooks.update", inRequest(`"active"`, `"x"`)},
		{"no webhook delete route", "webhooks.delete cleanup", on("DELETE /v1/webhooks", answer(405))},
		{"code is renamed", "errors.envelope", inReply(`"code"`, `"kind"`)},
		{"no request ID header", "errors.request-id", dropHeader("X-Request-Id")},
		{"an unknown card is a 400", "errors.not-found", on("GET /v1/cards/0000", answer(400))},
		{"another cursor code", "errors.cursor", inReply("api.cursor_invalid", "api.bad")},
		{"loc is renamed", "errors.validation", inReply(`"loc"`, `"path"`)},
		{"create ignores keys", "idempotency.replay idempotency.mismatch", on(create, ignoreKey(""))},
		{"no replay header", "idempotency.header", dropHeader("Idempotency-Replayed")},
		{"a mismatch runs", "idempotency.mismatch", ignoreKey(" changed")},
		{"a 4xx is not saved", "idempotency.saved-4xx", ignoreKey(`"title":""`)},
		{"card update ignores keys", "idempotency.card-update", on("PATCH /v1/cards", ignoreKey(""))},
		{"webhook create ignores keys", "idempotency.webhook", on("POST /v1/webhooks", ignoreKey(""))},
		{"webhook update ignores keys", "idempotency.webhook-update", on("PATCH /v1/webhooks", ignoreKey(""))},
		{"no search route", "search.query", on("POST /v1/search", answer(404))},
		{"snippet is renamed", "search.hits", inReply(`"snippet"`, `"excerpt"`)},
		{"search limit is ignored", "search.limit", inRequest(`"limit"`, `"x"`)},
		{"no catalog route", "catalog.resolve", on("POST /v1/catalog", answer(404))},
		{"delta is renamed", "chat.delta", inReply("event: delta", "event: token")},
		{"text is renamed", "chat.delta", on(chat, inReply(`"text"`, `"content"`))},
		{"sources is renamed", "chat.sources", inReply("event: sources", "event: citations")},
		{"the sources' items is renamed", "chat.sources", on(chat, inReply(`"items"`, `"cards"`))},
		{"done is renamed", "chat.done", inReply("event: done", "event: end")},
		{"request_id is ignored", "chat.repeat", inRequest(`"request_id"`, `"x"`)},
		{"conversation_id is ignored", "chat.conversation", inRequest(`"conversation_id"`, `"x"`)},
	}
}

func TestEachWrongGuessFailsOnlyItsOwnLines(t *testing.T) {
	for _, guess := range wrongGuesses() {
		t.Run(guess.name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				r := runAgainst(t.Context(), t, account(), guess.alter, "-write")
				r.expect(t, exitFailed, guess.fails)
				for _, part := range []string{": expected ", "; got ", "; request ID ", "; workaround: "} {
					expect.Contains(t, r.stdout, part)
				}
			})
		})
	}
}

// The SDK refuses these replies, although the rest of each is usable.
func TestRefusedReplyCostsNoOtherCheck(t *testing.T) {
	cursorInLink := editReply(func(reply *httptest.ResponseRecorder) {
		if page, _ := decode(reply.Body.Bytes()).(map[string]any); page["next_cursor"] != nil {
			reply.Header().Set("Link", `</next>; rel="next"`)
			delete(page, "next_cursor")
			reply.Body = bytes.NewBufferString(encode(page))
		}
	})
	blankHits := editReply(func(reply *httptest.ResponseRecorder) {
		rename := strings.NewReplacer(`"card_id"`, `"a"`, `"title"`, `"b"`, `"snippet"`, `"c"`, `"score"`, `"d"`)
		reply.Body = bytes.NewBufferString(rename.Replace(reply.Body.String()))
	})
	for _, guess := range []wrongGuess{
		{"the cursor is renamed", "cards.paging webhooks.paging", inReply("next_cursor", "next")},
		{"the cursor is in a Link", "cards.paging webhooks.paging", cursorInLink},
		{"every page has a cursor", "cards.paging", on("GET /v1/cards$", inReply(`{"items"`, `{"cursor":"end","items"`))},
		{"the secret is renamed", "webhooks.secret", inReply(`"secret"`, `"signing_key"`)},
		{"hits are blank", "search.hits", on("POST /v1/search", blankHits)},
		{"delta is renamed", "chat.delta", inReply("event: delta", "event: token")},
	} {
		t.Run(guess.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := account()
				r := runAgainst(t.Context(), t, f, guess.alter, "-write")
				r.expect(t, exitFailed, guess.fails)
				needsIt := map[string]string{"chat.delta": "chat.repeat chat.conversation "}[guess.fails]
				expect.Equal(t, "skipped", strings.Join(r.names(skipped), " "), needsIt+"chat.error sources.put-document")
				expect.Equal(t, "webhooks left", len(f.Webhooks()), 0)
			})
		})
	}
}

func TestWebhookWithNoSecretIsRemovedWithoutAList(t *testing.T) {
	f, noSecret := account(), inReply(`"secret"`, `"signing_key"`)
	runAgainst(t.Context(), t, f, func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		on("GET /v1/webhooks$", answer(404))(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { noSecret(w, r, fake) }))
	}, "-write").expect(t, exitFailed, "webhooks.secret webhooks.list")
	expect.Equal(t, "webhooks left", len(f.Webhooks()), 0)
}

func TestEveryCheckThatCanFailHasAWrongGuess(t *testing.T) {
	var covered []string
	for _, guess := range wrongGuesses() {
		covered = append(covered, strings.Fields(guess.fails)...)
	}
	c := new(checker)
	for _, check := range append(c.checks(), c.cleanupCheck()) {
		if check.claim != "" && !slices.Contains(covered, check.name) {
			t.Errorf("no alteration makes %s fail", check.name)
		}
	}
}
