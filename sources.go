package sursa

import (
	"context"
	"net/http"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
)

// PutDocumentRequest is the whole content of a document. All its fields are assumed:
//
//	Title, BodyMarkdown string
//	Metadata            Metadata // optional
type PutDocumentRequest = gen.PutDocumentRequest

// DocumentResult says what became of a document. Its one field is assumed:
//
//	Status string // "created", "updated", "unchanged", or one not yet known
type DocumentResult = gen.DocumentResult

// SourceService is [Client.Sources].
type SourceService struct{ client *Client }

// PutDocument creates or replaces the document of a custom source that has your
// ID. It needs no key. A repeat answers "unchanged", and so may a first call
// whose own earlier attempt did the work. The route is assumed.
func (s *SourceService) PutDocument(ctx context.Context, sourceID, externalID string, req PutDocumentRequest, opts ...CallOption) (*DocumentResult, error) {
	return endpoint.Call(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Sources.PutDocument", Method: http.MethodPut,
		Route: "/v1/sources/{source_id}/documents/{external_id}", IDs: []string{sourceID, externalID}, Body: req,
	}, func(r *DocumentResult) error { return endpoint.Require("status", r.Status != "") }, opts)
}
