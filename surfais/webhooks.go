package surfais

import (
	"context"
	"net/http"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/surfais/gen"
)

// RotatedSecret is a webhook endpoint's new secret. Its one field is assumed:
//
//	Secret string
type RotatedSecret = gen.RotatedSecret

// WebhookEndpointService is [Client.WebhookEndpoints].
type WebhookEndpointService struct{ client *Client }

// RotateSecret replaces an endpoint's secret, which is shown only in this reply.
// Every send under one key gets the same secret. To survive a restart, store the
// key first and pass it with [sursa.WithIdempotencyKey].
func (s *WebhookEndpointService) RotateSecret(ctx context.Context, endpointID string, opts ...sursa.CallOption) (*RotatedSecret, error) {
	return call(ctx, clientOf(s), endpoint.Request{
		Name: "WebhookEndpoints.RotateSecret", Method: http.MethodPost,
		Route: "/v1/webhook-endpoints/{endpoint_id}/rotate-secret", IDs: []string{endpointID},
	}, func(r *RotatedSecret) error { return endpoint.Require("data.secret", r.Secret != "") }, opts)
}
