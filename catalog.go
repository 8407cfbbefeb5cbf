package sursa

import (
	"context"

	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/routes"
)

// CatalogService looks things up in Sursa's catalog.
type CatalogService struct{ client *Client }

// Resolve posts in to /v1/catalog/resolve and decodes the reply into out.
// Sursa's documentation does not describe either body, so you supply both
// types, as you would to [Client.Do]. The call only reads, so it has no
// idempotency key and is always safe to retry.
func (s *CatalogService) Resolve(ctx context.Context, in, out any, opts ...CallOption) error {
	return endpoint.Into(ctx, clientOf(s).send, endpoint.Request{
		Name: "Catalog.Resolve", Route: routes.ResolveCatalog(), Body: in, ReadOnly: true,
	}, out, opts)
}
