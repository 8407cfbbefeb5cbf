package sursa

import (
	"context"
	"iter"
	"net/http"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
)

// Card is a unit of knowledge. All its fields are assumed:
//
//	ID, Title, BodyMarkdown, ExternalID, Status string
//	Metadata                                    Metadata
//	CreatedAt, UpdatedAt                        Timestamp
type Card = gen.Card

// CreateTextCardRequest is a new card.
//
//	Title, BodyMarkdown string
//	ExternalID          string   // optional, assumed: your own ID, unique among cards
//	Metadata            Metadata // optional, assumed
type CreateTextCardRequest = gen.CreateTextCardRequest

// UpsertCardRequest is the whole content of a card. All its fields are assumed:
//
//	Title, BodyMarkdown string
//	Metadata            Metadata // optional
type UpsertCardRequest = gen.UpsertCardRequest

// UpdateCardRequest changes the fields that are not nil. All are assumed:
//
//	Title, BodyMarkdown *string                   // such as new("Refunds")
//	ExternalID          nullable.Nullable[string] // null clears it
//	Metadata            Metadata                  // sent even if empty
type UpdateCardRequest = gen.UpdateCardRequest

// ListCardsParams selects a page of cards.
//
//	Cursor string // optional: the NextCursor of the page before
//	Limit  int    // optional, assumed: the most items on a page
type ListCardsParams = gen.ListCardsParams

// CardPage is one page of cards. Both its fields are assumed:
//
//	Items      []Card
//	NextCursor string // empty on the last page
type CardPage = gen.CardPage

// Metadata is your own JSON object, a map[string]any. In a reply its numbers
// are [encoding/json.Number], so they stay exact.
type Metadata = gen.Metadata

// Timestamp is a time in a reply. One without a zone is UTC.
//
//	time.Time
//	Unparsed string // the JSON of a value that is no time; Time is then zero
type Timestamp = gen.Timestamp

// CardService is [Client.Cards].
type CardService struct{ client *Client }

// CreateText creates a card from Markdown. Its retries share one idempotency key,
// so they do not repeat a saved write. The shape of the reply is assumed.
func (s *CardService) CreateText(ctx context.Context, req CreateTextCardRequest, opts ...CallOption) (*Card, error) {
	return endpoint.Call(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Cards.CreateText", Method: http.MethodPost, Route: "/v1/cards/text", Body: req,
	}, checkCard, opts)
}

// UpsertByExternalID creates or replaces the card that has your ID. It needs no
// key, so it is safe to repeat at any time: use it to sync records. The fields
// of the request and the reply are assumed.
func (s *CardService) UpsertByExternalID(ctx context.Context, externalID string, req UpsertCardRequest, opts ...CallOption) (*Card, error) {
	return endpoint.Call(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Cards.UpsertByExternalID", Method: http.MethodPut,
		Route: "/v1/cards-by-external-id/{external_id}", IDs: []string{externalID}, Body: req,
	}, checkCard, opts)
}

// Get returns a card, or an error that matches [ErrNotFound]. The route is assumed.
func (s *CardService) Get(ctx context.Context, id string, opts ...CallOption) (*Card, error) {
	return endpoint.Call(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Cards.Get", Method: http.MethodGet, Route: "/v1/cards/{id}", IDs: []string{id},
	}, checkCard, opts)
}

// Update changes a card, under a key. The route is assumed.
func (s *CardService) Update(ctx context.Context, id string, req UpdateCardRequest, opts ...CallOption) (*Card, error) {
	return endpoint.Call(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Cards.Update", Method: http.MethodPatch, Route: "/v1/cards/{id}", IDs: []string{id}, Body: req,
	}, checkCard, opts)
}

// Delete deletes a card. A 404 is [ErrNotFound], unless an earlier attempt may
// have deleted the card: then it is success. The route is assumed.
func (s *CardService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return endpoint.Into(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Cards.Delete", Method: http.MethodDelete, Route: "/v1/cards/{id}", IDs: []string{id},
	}, nil, opts)
}

// List returns one page of cards. The route is assumed.
func (s *CardService) List(ctx context.Context, params ListCardsParams, opts ...CallOption) (*CardPage, error) {
	return endpoint.List(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Cards.List", Method: http.MethodGet, Route: "/v1/cards", Query: pageQuery(params.Cursor, params.Limit),
	}, func(page *CardPage) *[]Card { return &page.Items }, checkCard, opts)
}

// All yields every card from params.Cursor on, and holds one page at a time.
// Each page is a call of [CardService.List]. An error ends the loop.
func (s *CardService) All(ctx context.Context, params ListCardsParams, opts ...CallOption) iter.Seq2[Card, error] {
	return paginate("Cards.List", "/v1/cards", params.Cursor, func(cursor string) (*CardPage, error) {
		return s.List(ctx, ListCardsParams{Cursor: cursor, Limit: params.Limit}, opts...)
	})
}

func checkCard(c *Card) error { return endpoint.Require("id", c.ID != "") }
