package main

import "context"

type mode int

const (
	reads  mode = iota // with -write, it may still make objects to read
	writes             // it is skipped without -write
)

// check is one line of the output.
type check struct {
	name       string
	mode       mode
	needs      []string // the earlier checks that must have passed
	run        func(context.Context) error
	claim      string
	workaround string
}

const (
	useDo       = "call the route with Client.Do"
	useFields   = "send the right fields with sursa.WithExtraFields, decode the reply from sursa.WithResponseInto, or use Client.Do for another route"
	useBody     = "decode the reply yourself from sursa.WithResponseInto"
	usePages    = "page with Client.Do and the right parameters, since List and All may fail or stop early"
	useData     = "use Chat.Stream and decode event.Data, or call the route with Client.Do"
	useError    = "match errors by their status, and decode APIError.Body yourself"
	useNoResend = "set RetryPolicy.MaxAttempts to 1 for these calls, prefer Cards.UpsertByExternalID, and tell Sursa's support"
)

// checks lists the assumptions in the order in which they are tried.
func (c *checker) checks() []check {
	on := func(names ...string) []string { return names }
	cards, hooks := c.cards, c.webhooks
	return []check{
		{"cards.create", writes, nil, cards.checkCreate, "a new card has the title, body_markdown, external_id and metadata that were sent", useFields},
		{"cards.fields", reads, nil, cards.checkFields, "a card has a status, created_at and updated_at", useBody},
		{"cards.get", reads, nil, cards.checkGet, "a card can be read by its ID", useFields},
		{"cards.list", reads, nil, cards.checkList, "cards are listed under items", useFields},
		{"cards.limit", reads, nil, cards.checkLimit, "a page of cards is no longer than limit", usePages},
		{"cards.paging", reads, nil, cards.checkPaging, "next_cursor leads to the next page of cards", usePages},
		{"cards.upsert", writes, nil, c.checkUpsert, "an upsert creates a card with the fields that were sent", useFields},
		{"cards.replace", writes, on("cards.upsert"), c.checkReplace, "a second upsert replaces the card", "use Cards.Update for a card that exists, and leave PUT out of Protocol.Repeatable"},
		{"cards.update", writes, nil, cards.checkUpdate, "an update changes the fields of a card that were sent, and no others", useFields},
		{"cards.clear", writes, on("cards.update"), c.checkClear, "null clears a card's external_id", useFields},
		{"cards.delete", writes, nil, cards.checkDelete, "a deleted card is gone", useDo},

		{"webhooks.create", writes, nil, hooks.checkCreate, "a new webhook has the url and events that were sent", useFields},
		{"webhooks.secret", writes, nil, c.checkSecret, "a new webhook comes with its secret, which is not shown again", useBody},
		{"webhooks.fields", reads, nil, hooks.checkFields, "a webhook has active and created_at", useBody},
		{"webhooks.get", reads, nil, hooks.checkGet, "a webhook can be read by its ID", useFields},
		{"webhooks.list", reads, nil, hooks.checkList, "webhooks are listed under items", useFields},
		{"webhooks.limit", reads, nil, hooks.checkLimit, "a page of webhooks is no longer than limit", usePages},
		{"webhooks.paging", reads, nil, hooks.checkPaging, "next_cursor leads to the next page of webhooks", usePages},
		{"webhooks.update", writes, nil, hooks.checkUpdate, "an update changes the fields of a webhook that were sent, and no others", useFields},
		{"webhooks.delete", writes, nil, hooks.checkDelete, "a deleted webhook is gone", useDo},

		{"errors.envelope", reads, nil, c.checkEnvelope, "an error has a code, a message and its request ID", useError},
		{"errors.request-id", reads, nil, c.checkRequestID, "a reply has an X-Request-Id header", "set Protocol.Mark to a header that every reply has, or clear it, since a write's 200 without it is taken for a gateway's"},
		{"errors.not-found", reads, on("cards.get"), c.checkNotFound, "a card that does not exist gives a 404", useError},
		{"errors.cursor", reads, nil, c.checkBadCursor, "a bad cursor gives a 400 with api.cursor_invalid", useError},
		{"errors.validation", reads, nil, c.checkValidation, "a 422 has validation.failed and lists the fields that failed", useError},

		{"idempotency.replay", writes, nil, c.checkReplay, "a repeated create returns the same card and makes no second one", useNoResend},
		{"idempotency.header", writes, on("idempotency.replay"), c.checkReplayHeader, "only a replay has Idempotency-Replayed: true", "set Protocol.ReplayHeader, or do not rely on Response.Replayed"},
		{"idempotency.mismatch", writes, nil, c.checkMismatch, "another request under a used key gives a 409 with api.idempotency_mismatch", "never use one idempotency key for two requests"},
		{"idempotency.saved-4xx", writes, nil, c.checkSaved4xx, "a 4xx is saved under its key and replayed", "do not send a refused request again, since it may run"},
		{"idempotency.card-update", writes, on("cards.update"), cards.checkUpdateReplay, "a repeated update of a card is not applied again", useNoResend},
		{"idempotency.webhook", writes, on("webhooks.create"), c.checkWebhookReplay, "a repeated create returns the same webhook and secret", useNoResend},
		{"idempotency.webhook-update", writes, on("webhooks.update"), hooks.checkUpdateReplay, "a repeated update of a webhook is not applied again", useNoResend},

		{"search.query", reads, nil, c.checkSearch, "a search answers with items", useFields},
		{"search.hits", reads, on("search.query"), c.checkHits, "a search hit has a card_id, title, snippet and score", useBody},
		{"search.limit", reads, on("search.query"), c.checkSearchLimit, "a search returns no more hits than limit", useFields},
		{"catalog.resolve", reads, nil, c.checkCatalog, "the catalog's resolve route exists", useDo},

		{"chat.delta", writes, nil, c.checkDelta, "an answer's text comes in delta events", useData},
		{"chat.sources", writes, nil, c.checkSources, "a sources event has items with a card_id and title", useData},
		{"chat.done", writes, nil, c.checkDone, "an answer ends with a done event that has a conversation_id", useData},
		{"chat.repeat", writes, on("chat.delta", "chat.done"), c.checkChatRepeat, "a repeated request_id gets the same answer", "use Chat.Ask, which starts over when a stream is cut off"},
		{"chat.conversation", writes, on("chat.delta", "chat.done"), c.checkConversation, "a conversation_id continues its conversation", useFields},
		{name: "chat.error", run: never("a server cannot be made to send an error event")},
		{name: "sources.put-document", run: never("a source document could not be removed afterwards")},
	}
}

func never(reason string) func(context.Context) error {
	return func(context.Context) error { return skip(reason) }
}
