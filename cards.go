package sursa

import (
	"context"
	"iter"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/routes"
)

// Card is one piece of content that Sursa stores for you. Sursa's documentation
// does not confirm these fields:
//
//	ID, Title, BodyMarkdown, ExternalID, Status string
//	Metadata                                    Metadata
//	CreatedAt, UpdatedAt                        Timestamp
type Card = gen.Card

// CreateTextCardRequest describes a new card. Sursa's documentation does not
// confirm the two optional fields.
//
//	Title, BodyMarkdown string
//	ExternalID          string   // optional: your own ID, which no other card may have
//	Metadata            Metadata // optional
type CreateTextCardRequest = gen.CreateTextCardRequest

// UpsertCardRequest holds the whole content of a card. Sursa's documentation
// does not confirm these fields:
//
//	Title, BodyMarkdown string
//	Metadata            Metadata // optional
type UpsertCardRequest = gen.UpsertCardRequest

// UpdateCardRequest changes the fields that are not nil, and leaves the others
// as they are. Sursa's documentation does not confirm these fields:
//
//	Title, BodyMarkdown *string                   // such as new("Refunds")
//	ExternalID          nullable.Nullable[string] // null clears it
//	Metadata            Metadata                  // sent even if empty
type UpdateCardRequest = gen.UpdateCardRequest

// ListCardsParams selects a page of cards. Sursa's documentation does not
// confirm Limit.
//
//	Cursor string // optional: the NextCursor of the previous page
//	Limit  int    // optional: the largest number of cards on a page
type ListCardsParams = gen.ListCardsParams

// CardPage is one page of cards. Sursa's documentation does not confirm these
// fields:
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
// key, so a retry does not create a second card. Sursa's documentation does not
// confirm the fields of the reply.
func (s *CardService) CreateText(ctx context.Context, req CreateTextCardRequest, opts ...CallOption) (*Card, error) {
	return endpoint.Call(ctx, clientOf(s).send, endpoint.Request{
		Name: "Cards.CreateText", Route: routes.CreateTextCard(), Body: req,
	}, checkCard, opts)
}

// UpsertByExternalID creates or replaces the card that has your own ID. It
// needs no idempotency key and is safe to repeat at any time, so use it to keep
// records in sync. Sursa's documentation does not confirm the fields of the
// request or the reply.
func (s *CardService) UpsertByExternalID(ctx context.Context, externalID string, req UpsertCardRequest, opts ...CallOption) (*Card, error) {
	return endpoint.Call(ctx, clientOf(s).send, endpoint.Request{
		Name: "Cards.UpsertByExternalID", Route: routes.UpsertCard(externalID), Body: req,
	}, checkCard, opts)
}

// Get returns a card. If there is no such card, the error matches
// [ErrNotFound]. Sursa's documentation does not confirm this route.
func (s *CardService) Get(ctx context.Context, id string, opts ...CallOption) (*Card, error) {
	return endpoint.Call(ctx, clientOf(s).send, endpoint.Request{
		Name: "Cards.Get", Route: routes.GetCard(id),
	}, checkCard, opts)
}

// Update changes some fields of a card. It is sent with an idempotency key, so
// a retry does not make the change twice. Sursa's documentation does not
// confirm this route.
func (s *CardService) Update(ctx context.Context, id string, req UpdateCardRequest, opts ...CallOption) (*Card, error) {
	return endpoint.Call(ctx, clientOf(s).send, endpoint.Request{
		Name: "Cards.Update", Route: routes.UpdateCard(id), Body: req,
	}, checkCard, opts)
}

// Delete deletes a card. If there is no such card, the error matches
// [ErrNotFound]. If an earlier attempt may have deleted the card, the API's 404
// counts as success. Sursa's documentation does not confirm this route.
func (s *CardService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return endpoint.Into(ctx, clientOf(s).send, endpoint.Request{
		Name: "Cards.Delete", Route: routes.DeleteCard(id),
	}, nil, opts)
}

// List returns one page of cards. Sursa's documentation does not confirm this
// route.
func (s *CardService) List(ctx context.Context, params ListCardsParams, opts ...CallOption) (*CardPage, error) {
	return endpoint.List(ctx, clientOf(s).send, endpoint.Request{
		Name: "Cards.List", Route: routes.ListCards(params.Cursor, params.Limit),
	}, func(page *CardPage) *[]Card { return &page.Items }, checkCard, opts)
}

// All iterates over every card, starting at params.Cursor. It calls
// [CardService.List] for each page, and holds one page in memory at a time. An
// error ends the loop.
func (s *CardService) All(ctx context.Context, params ListCardsParams, opts ...CallOption) iter.Seq2[Card, error] {
	return paginate("Cards.List", routes.ListCards("", 0), params.Cursor, func(cursor string) (*CardPage, error) {
		return s.List(ctx, ListCardsParams{Cursor: cursor, Limit: params.Limit}, opts...)
	})
}

func checkCard(c *Card) error { return endpoint.Require("id", c.ID != "") }
