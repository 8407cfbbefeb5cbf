package sursatest_test

import (
	"errors"
	"testing"
	"time"

	"github.com/oapi-codegen/nullable"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestCardLifeCycle(t *testing.T) {
	server := sursatest.NewServer(t)
	cards, ctx := server.Client().Cards, t.Context()
	req := sursa.CreateTextCardRequest{Title: "A", BodyMarkdown: "text", ExternalID: "e", Metadata: sursa.Metadata{"k": "v"}}
	card := must(cards.CreateText(ctx, req))
	_, err := cards.CreateText(ctx, req)
	is(t, err, sursa.ErrConflict)

	server.Cards()[0].Metadata["k"] = "changed in a copy"
	must(cards.Update(ctx, card.ID, sursa.UpdateCardRequest{Title: new("B"), ExternalID: nullable.NewNullNullable[string]()}))
	card = must(cards.Get(ctx, card.ID))
	expect.Equal(t, "card", card.Title+"|"+card.BodyMarkdown+"|"+card.ExternalID, "B|text|")
	expect.Equal(t, "metadata", card.Metadata["k"], "v")

	must(cards.CreateText(ctx, req))
	_, err = cards.Update(ctx, card.ID, sursa.UpdateCardRequest{ExternalID: nullable.NewNullableWithValue("e")})
	is(t, err, sursa.ErrConflict)

	is(t, cards.Delete(ctx, card.ID), nil)
	_, err = cards.Get(ctx, card.ID)
	is(t, err, sursa.ErrNotFound)
	expect.Equal(t, "cards", len(server.Cards()), 1)
}

func TestRepeatedUpsertChangesNothing(t *testing.T) {
	server := sursatest.NewServer(t)
	upsert := func(title string) *sursa.Card {
		server.Advance(48 * time.Hour)
		return must(server.Client().Cards.UpsertByExternalID(t.Context(), "docs/a b.md", sursa.UpsertCardRequest{Title: title}))
	}
	first, same, changed := upsert("A"), upsert("A"), upsert("B")
	expect.Equal(t, "updated by the repeat", same.UpdatedAt.After(first.UpdatedAt.Time), false)
	expect.Equal(t, "updated by the change", changed.UpdatedAt.After(first.UpdatedAt.Time), true)
	expect.Equal(t, "cards", len(server.Cards()), 1)
	expect.Equal(t, "card", server.Cards()[0].ExternalID+server.Cards()[0].Title, "docs/a b.mdB")
}

func TestBadBodyNamesItsField(t *testing.T) {
	client := sursatest.NewServer(t).Client()
	for _, body := range []map[string]int{{}, {"title": 7}} {
		e, _ := errors.AsType[*sursa.APIError](client.Do(t.Context(), "POST", "/v1/cards/text", body, nil))
		expect.Equal(t, "error", string(e.Code)+" "+e.Fields[0].Path, "validation.failed body.title")
	}
	is(t, client.Do(t.Context(), "POST", "/v1/cards/text", sursa.RawBody{Data: []byte("{")}, nil), sursa.ErrBadRequest)
	is(t, client.Do(t.Context(), "POST", "/v1/cards/text", sursa.RawBody{Data: make([]byte, 9<<20)}, nil), sursa.ErrTooLarge)
}
