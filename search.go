package sursa

import (
	"context"
	"net/http"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
)

// SearchRequest is a search of the cards. Both its fields are assumed:
//
//	Query string
//	Limit int // optional
type SearchRequest = gen.SearchRequest

// SearchResults is what a search found. Its one field is assumed:
//
//	Items []SearchHit
type SearchResults = gen.SearchResults

// SearchHit is a card that a search found. All its fields are assumed:
//
//	CardID, Title, Snippet string
//	Score                  float64
type SearchHit = gen.SearchHit

// SearchService is [Client.Search].
type SearchService struct{ client *Client }

// Query searches the cards. It only reads, so it has no key and is retried
// freely. The route is assumed.
func (s *SearchService) Query(ctx context.Context, req SearchRequest, opts ...CallOption) (*SearchResults, error) {
	return endpoint.List(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Search.Query", Method: http.MethodPost, Route: "/v1/search", Body: req, ReadOnly: true,
	}, func(r *SearchResults) *[]SearchHit { return &r.Items }, func(*SearchHit) error { return nil }, opts)
}
