package main

import (
	"context"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/guess"
)

func (c *checker) cardResource() *resource {
	api := c.client.Cards
	return &resource{
		checker: c, noun: "card",
		chosen:  fields{"status": present, "created_at": present, "updated_at": present},
		makers:  []maker{c.createCard, c.upsertCard},
		updates: []updater{c.updateTitle, c.updateRest},
		delete:  api.Delete,
		get: func(ctx context.Context, id string) (object, error) {
			card, err := api.Get(ctx, id)
			return cardObject(card), err
		},
		list: func(ctx context.Context, cursor string, limit int) (page, error) {
			got, err := api.List(ctx, sursa.ListCardsParams{Cursor: cursor, Limit: limit})
			refused := c.pageRefusal(err)
			got, err = salvage(c, got, err, guess.ErrNoCursor)
			if err != nil {
				return page{}, err
			}
			p := page{cursor: got.NextCursor, refused: refused}
			for _, card := range got.Items {
				p.items = append(p.items, cardObject(&card))
			}
			return p, nil
		},
	}
}

func cardObject(card *sursa.Card) object {
	if card == nil {
		return object{}
	}
	return object{card.ID, fields{
		"title": encode(card.Title), "body_markdown": encode(card.BodyMarkdown),
		"external_id": encode(card.ExternalID), "metadata": encode(card.Metadata),
		"status": presence(card.Status != ""), "created_at": presence(!card.CreatedAt.IsZero()), "updated_at": presence(!card.UpdatedAt.IsZero()),
	}}
}

// cardContent has the name in every field, so the card is recognised even if only one is stored.
func cardContent(name string) (sursa.CreateTextCardRequest, fields) {
	req := sursa.CreateTextCardRequest{
		Title: name + " title", BodyMarkdown: name + " is a *test*, and is safe to delete.",
		ExternalID: name, Metadata: sursa.Metadata{"made_by": name, "number": 7},
	}
	return req, fields{
		"title": encode(req.Title), "body_markdown": encode(req.BodyMarkdown),
		"external_id": encode(req.ExternalID), "metadata": encode(req.Metadata),
	}
}

func (c *checker) createCard(ctx context.Context, name string, opts ...sursa.CallOption) (written, error) {
	req, sent := cardContent(name)
	card, err := c.client.Cards.CreateText(ctx, req, opts...)
	return written{sent, cardObject(card)}, err
}

// createTitled sends only the documented fields. With an external ID, a server
// that ignores idempotency keys would refuse the duplicate for another reason.
func (c *checker) createTitled(title string) maker {
	return func(ctx context.Context, name string, opts ...sursa.CallOption) (written, error) {
		card, err := c.client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: title, BodyMarkdown: name}, opts...)
		return written{got: cardObject(card)}, err
	}
}

func (c *checker) upsertCard(ctx context.Context, name string, opts ...sursa.CallOption) (written, error) {
	return c.upsertAs(name)(ctx, name, opts...)
}

func (c *checker) upsertAs(externalID string) maker {
	return func(ctx context.Context, name string, opts ...sursa.CallOption) (written, error) {
		req, sent := cardContent(name)
		sent["external_id"] = encode(externalID)
		card, err := c.client.Cards.UpsertByExternalID(ctx, externalID,
			sursa.UpsertCardRequest{Title: req.Title, BodyMarkdown: req.BodyMarkdown, Metadata: req.Metadata}, opts...)
		return written{sent, cardObject(card)}, err
	}
}

func (c *checker) updateTitle(ctx context.Context, id, name string, opts ...sursa.CallOption) (written, error) {
	card, err := c.client.Cards.Update(ctx, id, sursa.UpdateCardRequest{Title: &name}, opts...)
	return written{fields{"title": encode(name)}, cardObject(card)}, err
}

func (c *checker) updateRest(ctx context.Context, id, name string, opts ...sursa.CallOption) (written, error) {
	content, sent := cardContent(name)
	delete(sent, "title")
	req := sursa.UpdateCardRequest{BodyMarkdown: &content.BodyMarkdown, Metadata: content.Metadata}
	req.ExternalID.Set(content.ExternalID)
	card, err := c.client.Cards.Update(ctx, id, req, opts...)
	return written{sent, cardObject(card)}, err
}

func (c *checker) checkUpsert(ctx context.Context) error {
	w, err := c.cards.make(ctx, c.upsertCard, c.newName())
	if err != nil {
		return err
	}
	before := object{id: w.got.id}
	if len(c.cards.own) > 0 {
		before.fields = agreed(c.cards.chosen, c.cards.own[0].fields)
	}
	return c.cards.verify(ctx, before, w)
}

func (c *checker) checkReplace(ctx context.Context) error {
	externalID := c.newName()
	first, err := c.cards.make(ctx, c.upsertCard, externalID)
	if err != nil {
		return err
	}
	second, err := c.cards.make(ctx, c.upsertAs(externalID), c.newName())
	if err != nil {
		return err
	}
	return c.cards.verify(ctx, object{id: first.got.id}, second)
}

func (c *checker) checkClear(ctx context.Context) error {
	o, err := c.cards.fresh(ctx)
	if err != nil {
		return err
	}
	if o.fields["external_id"] == "" {
		return skip("no card with an external_id could be made")
	}
	var req sursa.UpdateCardRequest
	req.ExternalID.SetNull()
	card, err := c.client.Cards.Update(ctx, o.id, req)
	if err != nil {
		return err
	}
	return c.cards.verify(ctx, o, written{fields{"external_id": `""`}, cardObject(card)})
}
