package sursa

import (
	"context"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/guess"
	"github.com/sursa-go/sursa/internal/routes"
)

// SearchRequest says what to search the cards for. Its fields are assumed:
//
//	Query string
//	Limit int // optional
type SearchRequest = gen.SearchRequest

// SearchResults lists what a search found. Its field is assumed:
//
//	Items []SearchHit
type SearchResults = gen.SearchResults

// SearchHit is a card that a search found. Its fields are assumed:
//
//	CardID, Title, Snippet string
//	Score                  float64
type SearchHit = gen.SearchHit

// SearchService searches the cards.
type SearchService struct{ client *Client }

// Query searches the cards. It only reads, so it has no idempotency key and is
// always safe to retry. The route is assumed.
//
// If a hit has none of the fields of a [SearchHit], the error matches [ErrUnexpectedResponse].
func (s *SearchService) Query(ctx context.Context, req SearchRequest, opts ...CallOption) (*SearchResults, error) {
	return fetch(ctx, clientOf(s), routes.Search(), req, checkSearchResults, opts)
}

func checkSearchResults(r *SearchResults, got guess.Reply) error {
	return checkItems(&r.Items, got, checkSearchHit)
}

func checkSearchHit(hit *SearchHit, got guess.Reply) error {
	if *hit == (SearchHit{}) {
		return got.Wrong(guess.ErrBlankHit)
	}
	return nil
}

// CatalogService looks things up in Sursa's catalog.
type CatalogService struct{ client *Client }

// Resolve posts in to /v1/catalog/resolve and decodes the reply into out.
// Sursa's documentation does not describe either body, so you supply both
// types, as you would to [Client.Do]. The call only reads, so it has no
// idempotency key and is always safe to retry.
func (s *CatalogService) Resolve(ctx context.Context, in, out any, opts ...CallOption) error {
	return perform(ctx, clientOf(s), routes.ResolveCatalog(), in, out, opts)
}

// PutDocumentRequest holds the whole content of a document. Its fields are assumed:
//
//	Title, BodyMarkdown string
//	Metadata            Metadata // optional
type PutDocumentRequest = gen.PutDocumentRequest

// DocumentResult says what happened to a document. Its field is assumed:
//
//	Status string // "created", "updated", "unchanged", or a value that Sursa adds later
type DocumentResult = gen.DocumentResult

// SourceService stores documents in your custom sources.
type SourceService struct{ client *Client }

// PutDocument creates or replaces the document that has your own ID in a custom
// source. It needs no idempotency key, and is safe to repeat. The route is assumed.
//
// The status is "unchanged" if the document already had this content. That can
// also happen on a first call, when the reply to its first attempt was lost.
func (s *SourceService) PutDocument(ctx context.Context, sourceID, externalID string, req PutDocumentRequest, opts ...CallOption) (*DocumentResult, error) {
	out := new(DocumentResult)
	q := &clientRequest{op: routes.PutDocument(sourceID, externalID), in: req, out: out, ownType: true}
	// A gateway's {"status":"ok"} passes this check too.
	q.check, q.weakCheck = func(got guess.Reply) error { return got.Require("status", out.Status != "") }, true
	if err := clientOf(s).send(ctx, q, opts); err != nil {
		return nil, err
	}
	return out, nil
}
