package sursa

import (
	"context"
	"iter"
	"net/http"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
)

// Webhook is an address that is told of events. All its fields are assumed:
//
//	ID, URL   string
//	Events    []string
//	Active    bool
//	Secret    string // only in the reply to Create
//	CreatedAt Timestamp
type Webhook = gen.Webhook

// CreateWebhookRequest is a new webhook. Both its fields are assumed:
//
//	URL    string
//	Events []string
type CreateWebhookRequest = gen.CreateWebhookRequest

// UpdateWebhookRequest changes the fields that are not nil. All are assumed:
//
//	URL    *string
//	Events []string // sent even if empty
//	Active *bool    // such as new(false)
type UpdateWebhookRequest = gen.UpdateWebhookRequest

// ListWebhooksParams selects a page of webhooks. Both its fields are assumed:
//
//	Cursor string // optional: the NextCursor of the page before
//	Limit  int    // optional: the most items on a page
type ListWebhooksParams = gen.ListWebhooksParams

// WebhookPage is one page of webhooks. Both its fields are assumed:
//
//	Items      []Webhook
//	NextCursor string // empty on the last page
type WebhookPage = gen.WebhookPage

// WebhookService is [Client.Webhooks]. It does not verify deliveries, since the
// signature scheme is not known and a guessed one would reject them all.
type WebhookService struct{ client *Client }

// Create registers a webhook. If the reply is lost, the retry gets the same
// webhook with the same secret. The route is assumed.
func (s *WebhookService) Create(ctx context.Context, req CreateWebhookRequest, opts ...CallOption) (*Webhook, error) {
	return endpoint.Call(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Webhooks.Create", Method: http.MethodPost, Route: "/v1/webhooks", Body: req,
	}, checkWebhook, opts)
}

// Get returns a webhook, without its secret. The route is assumed.
func (s *WebhookService) Get(ctx context.Context, id string, opts ...CallOption) (*Webhook, error) {
	return endpoint.Call(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Webhooks.Get", Method: http.MethodGet, Route: "/v1/webhooks/{id}", IDs: []string{id},
	}, checkWebhook, opts)
}

// Update changes a webhook, under a key. The route is assumed.
func (s *WebhookService) Update(ctx context.Context, id string, req UpdateWebhookRequest, opts ...CallOption) (*Webhook, error) {
	return endpoint.Call(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Webhooks.Update", Method: http.MethodPatch, Route: "/v1/webhooks/{id}", IDs: []string{id}, Body: req,
	}, checkWebhook, opts)
}

// Delete deletes a webhook, and treats a 404 as [CardService.Delete] does. The route is assumed.
func (s *WebhookService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return endpoint.Into(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Webhooks.Delete", Method: http.MethodDelete, Route: "/v1/webhooks/{id}", IDs: []string{id},
	}, nil, opts)
}

// List returns one page of webhooks. The route is assumed.
func (s *WebhookService) List(ctx context.Context, params ListWebhooksParams, opts ...CallOption) (*WebhookPage, error) {
	return endpoint.List(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Webhooks.List", Method: http.MethodGet, Route: "/v1/webhooks", Query: pageQuery(params.Cursor, params.Limit),
	}, func(page *WebhookPage) *[]Webhook { return &page.Items }, checkWebhook, opts)
}

// All yields every webhook, as [CardService.All] does every card.
func (s *WebhookService) All(ctx context.Context, params ListWebhooksParams, opts ...CallOption) iter.Seq2[Webhook, error] {
	return paginate("Webhooks.List", "/v1/webhooks", params.Cursor, func(cursor string) (*WebhookPage, error) {
		return s.List(ctx, ListWebhooksParams{Cursor: cursor, Limit: params.Limit}, opts...)
	})
}

func checkWebhook(w *Webhook) error { return endpoint.Require("id", w.ID != "") }
