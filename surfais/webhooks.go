package surfais

import (
	"context"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais/gen"
	"github.com/sursa-go/sursa/surfais/internal/routes"
)

// RotatedSecret is the new secret of a webhook endpoint. Its field is assumed:
//
//	Secret string
//
// Packages fmt and [log/slog] do not show the secret, and [encoding/json] keeps it.
// The limits are those of [sursa.Webhook].
type RotatedSecret = gen.RotatedSecret

// WebhookEndpointService rotates the secrets of webhook endpoints.
type WebhookEndpointService struct{ client *Client }

// RotateSecret replaces an endpoint's secret. Surfais shows the new secret only
// in this reply, but every request with the same idempotency key gets the same
// secret. If the call fails, its receipt can fetch that reply for 10 minutes, and then gives
// [sursa.ErrKeyExpired].
func (s *WebhookEndpointService) RotateSecret(ctx context.Context, endpointID string, opts ...sursa.CallOption) (*RotatedSecret, error) {
	return fetch(ctx, clientOf(s), routes.RotateSecret(endpointID), nil, checkSecret, opts)
}

func checkSecret(r *RotatedSecret) error { return require("data.secret", r.Secret != "") }
