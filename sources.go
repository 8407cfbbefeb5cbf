package sursa

import (
	"context"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/routes"
)

// PutDocumentRequest holds the whole content of a document. Sursa's
// documentation does not confirm these fields:
//
//	Title, BodyMarkdown string
//	Metadata            Metadata // optional
type PutDocumentRequest = gen.PutDocumentRequest

// DocumentResult says what happened to a document. Sursa's documentation does
// not confirm its field:
//
//	Status string // "created", "updated", "unchanged", or a value that Sursa adds later
type DocumentResult = gen.DocumentResult

// SourceService stores documents in your custom sources.
type SourceService struct{ client *Client }

// PutDocument creates or replaces the document that has your own ID in a custom
// source. It needs no idempotency key, and is safe to repeat. Sursa's
// documentation does not confirm this route.
//
// The status is "unchanged" if the document already had this content. That can
// also happen on a first call, when the reply to its first attempt was lost.
func (s *SourceService) PutDocument(ctx context.Context, sourceID, externalID string, req PutDocumentRequest, opts ...CallOption) (*DocumentResult, error) {
	return endpoint.Call(ctx, clientOf(s).send, endpoint.Request{
		Name: "Sources.PutDocument", Route: routes.PutDocument(sourceID, externalID), Body: req,
	}, func(r *DocumentResult) error { return endpoint.Require("status", r.Status != "") }, opts)
}
