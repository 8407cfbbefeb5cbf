package sursatest

import (
	"bytes"
	"net/http"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
)

// Cards returns the cards that the fake holds, oldest first.
func (f *Fake) Cards() (cards []sursa.Card) {
	f.core.Locked(func() { cards = f.cards.copies(f.cards.ids) })
	return cards
}

// AddCards stores copies of cards, as if they had been created earlier. An empty
// ID is filled in. A card replaces one that has the same ID, and takes its
// ExternalID from any card that has that.
func (f *Fake) AddCards(cards ...sursa.Card) {
	f.core.Locked(func() {
		for _, card := range cards {
			stored := f.cards.byID[card.ID]
			if card.ID == "" {
				card.ID, stored = f.cards.add()
			} else if stored == nil {
				stored = f.cards.addAs(card.ID)
			}
			if owner := f.cards.byID[f.external[card.ExternalID]]; owner != nil {
				f.setExternalID(owner, "")
			}
			f.setExternalID(stored, "")
			*stored = fake.Clone(card)
			f.setExternalID(stored, card.ExternalID)
		}
	})
}

// SetCardLimit makes a create answer 402 while the fake holds n cards or more.
// A negative n, the default, is no limit.
func (f *Fake) SetCardLimit(n int) { f.core.Locked(func() { f.cardLimit = n }) }

func (f *Fake) createCard(c *fake.Call, req sursa.CreateTextCardRequest) fake.Reply {
	switch {
	case req.Title == "":
		return emptyField("title")
	case f.external[req.ExternalID] != "":
		return duplicateExternalID()
	case f.cardLimit >= 0 && len(f.cards.ids) >= f.cardLimit:
		return fake.Fail(http.StatusPaymentRequired, "fake.card_limit", "the plan's limit of cards is reached")
	}
	id, card := f.cards.add()
	now := sursa.Timestamp{Time: c.Now.UTC()}
	*card = sursa.Card{
		ID: id, Title: req.Title, BodyMarkdown: req.BodyMarkdown, Metadata: req.Metadata,
		Status: "ready", CreatedAt: now, UpdatedAt: now,
	}
	f.setExternalID(card, req.ExternalID)
	return fake.JSON(http.StatusCreated, card)
}

func (f *Fake) upsertCard(c *fake.Call, req sursa.UpsertCardRequest) fake.Reply {
	externalID := c.PathValue("external_id")
	card := f.cards.byID[f.external[externalID]]
	if card == nil {
		return f.createCard(c, sursa.CreateTextCardRequest{
			Title: req.Title, BodyMarkdown: req.BodyMarkdown, Metadata: req.Metadata, ExternalID: externalID,
		})
	}
	next := *card
	next.Title, next.BodyMarkdown, next.Metadata = req.Title, req.BodyMarkdown, req.Metadata
	return f.replaceCard(c, card, next)
}

func (f *Fake) updateCard(c *fake.Call, req sursa.UpdateCardRequest) fake.Reply {
	card := f.cards.byID[c.PathValue("id")]
	if card == nil {
		return notFound("card")
	}
	next := *card
	setIfGiven(&next.Title, req.Title)
	setIfGiven(&next.BodyMarkdown, req.BodyMarkdown)
	if req.Metadata != nil {
		next.Metadata = req.Metadata
	}
	if req.ExternalID.IsSpecified() {
		next.ExternalID, _ = req.ExternalID.Get() // empty if null
	}
	return f.replaceCard(c, card, next)
}

// replaceCard leaves UpdatedAt alone if nothing changes.
func (f *Fake) replaceCard(c *fake.Call, card *sursa.Card, next sursa.Card) fake.Reply {
	if next.Title == "" {
		return emptyField("title")
	}
	if owner := f.external[next.ExternalID]; owner != "" && owner != card.ID {
		return duplicateExternalID()
	}
	if !bytes.Equal(fake.Encode(card), fake.Encode(next)) {
		next.UpdatedAt.Time = c.Now.UTC()
		f.setExternalID(card, next.ExternalID)
		*card = next
	}
	return fake.JSON(http.StatusOK, card)
}

func (f *Fake) deleteCard(c *fake.Call) fake.Reply {
	if card := f.cards.byID[c.PathValue("id")]; card != nil {
		f.setExternalID(card, "")
	}
	return f.cards.delete(c)
}

func (f *Fake) setExternalID(card *sursa.Card, externalID string) {
	delete(f.external, card.ExternalID)
	if card.ExternalID = externalID; externalID != "" {
		f.external[externalID] = card.ID
	}
}

func duplicateExternalID() fake.Reply {
	return fake.Fail(http.StatusConflict, "fake.duplicate_external_id", "another card has this external_id")
}

func setIfGiven[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}
