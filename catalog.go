package sursa

import (
	"context"
	"net/http"

	"github.com/sursa-go/sursa/internal/endpoint"
)

// CatalogService is [Client.Catalog].
type CatalogService struct{ client *Client }

// Resolve posts in to /v1/catalog/resolve and decodes the reply into out. Their
// shapes are not known, so both are yours, as for [Client.Do]. It only reads, so
// it has no key and is retried freely.
func (s *CatalogService) Resolve(ctx context.Context, in, out any, opts ...CallOption) error {
	return endpoint.Into(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Catalog.Resolve", Method: http.MethodPost, Route: "/v1/catalog/resolve", Body: in, ReadOnly: true,
	}, out, opts)
}
