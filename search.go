package sursa

import (
	"context"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/routes"
)

// SearchRequest says what to search the cards for. Sursa's documentation does
// not confirm these fields:
//
//	Query string
//	Limit int // optional
type SearchRequest = gen.SearchRequest

// SearchResults lists what a search found. Sursa's documentation does not
// confirm its field:
//
//	Items []SearchHit
type SearchResults = gen.SearchResults

// SearchHit is a card that a search found. Sursa's documentation does not
// confirm these fields:
//
//	CardID, Title, Snippet string
//	Score                  float64
type SearchHit = gen.SearchHit

// SearchService searches the cards.
type SearchService struct{ client *Client }

// Query searches the cards. It only reads, so it has no idempotency key and is
// always safe to retry. Sursa's documentation does not confirm this route.
func (s *SearchService) Query(ctx context.Context, req SearchRequest, opts ...CallOption) (*SearchResults, error) {
	return endpoint.List(ctx, clientOf(s).send, endpoint.Request{
		Name: "Search.Query", Route: routes.Search(), Body: req, ReadOnly: true,
	}, func(r *SearchResults) *[]SearchHit { return &r.Items }, func(*SearchHit) error { return nil }, opts)
}
