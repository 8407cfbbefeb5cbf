package sursa

import (
	"context"
	"iter"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/guess"
	"github.com/sursa-go/sursa/internal/routes"
)

// Card is one piece of content that Sursa stores for you. Its fields are assumed:
//
//	ID, Title, BodyMarkdown, ExternalID, Status string
//	Metadata                                    Metadata
//	CreatedAt, UpdatedAt                        Timestamp
type Card = gen.Card

// CreateTextCardRequest describes a new card. The optional fields are assumed.
//
//	Title, BodyMarkdown string
//	ExternalID          string   // optional: your own ID, which no other card may have
//	Metadata            Metadata // optional
type CreateTextCardRequest = gen.CreateTextCardRequest

// UpsertCardRequest holds the whole content of a card. Its fields are assumed:
//
//	Title, BodyMarkdown string
//	Metadata            Metadata // optional
type UpsertCardRequest = gen.UpsertCardRequest

// UpdateCardRequest changes the fields that are not nil, and leaves the others
// as they are. Its fields are assumed:
//
//	Title, BodyMarkdown *string                   // such as new("Refunds")
//	ExternalID          nullable.Nullable[string] // null clears it
//	Metadata            Metadata                  // sent even if empty
type UpdateCardRequest = gen.UpdateCardRequest

// ListCardsParams selects a page of cards. Limit is assumed.
//
//	Cursor string // optional: the NextCursor of the previous page
//	Limit  int    // optional: the largest number of cards on a page
type ListCardsParams = gen.ListCardsParams

// CardPage is one page of cards. Its fields are assumed:
//
//	Items      []Card
//	NextCursor string // empty on the last page
type CardPage = gen.CardPage

// Metadata is a JSON object of your own, as a map[string]any. Numbers in a
// reply are decoded as [encoding/json.Number], so that large ones stay exact.
type Metadata = gen.Metadata

// Timestamp is a time in a reply. A time with no zone is read as UTC. A value
// that cannot be read as a time does not fail the call.
//
//	time.Time
//	Unparsed string // the JSON of a value that could not be read; Time is then zero
type Timestamp = gen.Timestamp

// CardService creates, reads, updates and deletes cards.
type CardService struct{ client *Client }

// CreateText creates a card from Markdown. All its attempts use one idempotency
// key, so a retry does not create a second card. The reply's fields are assumed.
func (s *CardService) CreateText(ctx context.Context, req CreateTextCardRequest, opts ...CallOption) (*Card, error) {
	return fetch(ctx, clientOf(s), routes.CreateTextCard(), req, checkCard, opts)
}

// UpsertByExternalID creates or replaces the card that has your own ID. It
// needs no idempotency key and is safe to repeat at any time, but the last write to
// arrive wins. To keep cards in sync with your records, use sursasql.Mirror, which
// keeps writes in order and also deletes. The fields are assumed.
func (s *CardService) UpsertByExternalID(ctx context.Context, externalID string, req UpsertCardRequest, opts ...CallOption) (*Card, error) {
	return fetch(ctx, clientOf(s), routes.UpsertCard(externalID), req, checkCard, opts)
}

// Get returns a card. If there is no such card, the error matches
// [ErrNotFound]. The route is assumed.
func (s *CardService) Get(ctx context.Context, id string, opts ...CallOption) (*Card, error) {
	return fetch(ctx, clientOf(s), routes.GetCard(id), nil, checkCard, opts)
}

// Update changes some fields of a card. It is sent with an idempotency key, so
// a retry does not make the change twice. The route is assumed.
func (s *CardService) Update(ctx context.Context, id string, req UpdateCardRequest, opts ...CallOption) (*Card, error) {
	return fetch(ctx, clientOf(s), routes.UpdateCard(id), req, checkCard, opts)
}

// Delete deletes a card. If there is no such card, the error matches
// [ErrNotFound]. Its outcome is then unknown, since an earlier attempt or a proxy's resend
// may have deleted the card, or this API key may not be allowed to see it. The route is assumed.
func (s *CardService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return perform(ctx, clientOf(s), routes.DeleteCard(id), nil, nil, opts)
}

// List returns one page of cards. The route is assumed.
//
// If a page has no next_cursor, but shows in another way that more follow, such as by
// has_more or a Link header, the error matches [ErrUnexpectedResponse].
func (s *CardService) List(ctx context.Context, params ListCardsParams, opts ...CallOption) (*CardPage, error) {
	return fetch(ctx, clientOf(s), routes.ListCards(params.Cursor, params.Limit), nil, checkCardPage, opts)
}

// All iterates over every card, starting at params.Cursor. It calls
// [CardService.List] for each page, and holds one page in memory at a time. An
// error ends the loop.
func (s *CardService) All(ctx context.Context, params ListCardsParams, opts ...CallOption) iter.Seq2[Card, error] {
	return paginate(routes.ListCards("", 0), params.Cursor, func(cursor string) (*CardPage, error) {
		return s.List(ctx, ListCardsParams{Cursor: cursor, Limit: params.Limit}, opts...)
	})
}

func checkCard(c *Card, got guess.Reply) error { return got.Require("id", c.ID != "") }

func checkCardPage(p *CardPage, got guess.Reply) error {
	return checkPage((*page[Card])(p), got, checkCard)
}
