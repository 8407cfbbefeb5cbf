package sursa

import (
	"context"
	"iter"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/guess"
	"github.com/sursa-go/sursa/internal/routes"
)

// Webhook is a URL to which Sursa sends events. Its fields are assumed:
//
//	ID, URL   string
//	Events    []string
//	Active    bool
//	Secret    string // only in the reply to Create
//	CreatedAt Timestamp
//
// Packages fmt and [log/slog] do not show the secret, and [encoding/json] keeps it. So it
// does show if slog's JSON handler is given a slice, map or struct of your own that holds
// a Webhook. It also shows if fmt finds a Webhook in a field that is not exported.
type Webhook = gen.Webhook

// CreateWebhookRequest describes a new webhook. Its fields are assumed:
//
//	URL    string
//	Events []string
type CreateWebhookRequest = gen.CreateWebhookRequest

// UpdateWebhookRequest changes the fields that are not nil, and leaves the
// others as they are. Its fields are assumed:
//
//	URL    *string
//	Events []string // sent even if empty
//	Active *bool    // such as new(false)
type UpdateWebhookRequest = gen.UpdateWebhookRequest

// ListWebhooksParams selects a page of webhooks. Its fields are assumed:
//
//	Cursor string // optional: the NextCursor of the previous page
//	Limit  int    // optional: the largest number of webhooks on a page
type ListWebhooksParams = gen.ListWebhooksParams

// WebhookPage is one page of webhooks. Its fields are assumed:
//
//	Items      []Webhook
//	NextCursor string // empty on the last page
type WebhookPage = gen.WebhookPage

// WebhookService creates, reads, updates and deletes webhooks.
//
// It does not verify the events that Sursa delivers. The signature scheme is
// not known, and a wrong guess would reject every real event.
type WebhookService struct{ client *Client }

// Create registers a webhook. If the reply is lost, the retry gets the same
// webhook with the same secret. The route is assumed.
//
// If the reply has a webhook with no secret, the error matches [ErrUnexpectedResponse]
// and its outcome is applied. [WithResponseInto] gives you that reply.
func (s *WebhookService) Create(ctx context.Context, req CreateWebhookRequest, opts ...CallOption) (*Webhook, error) {
	return fetch(ctx, clientOf(s), routes.CreateWebhook(), req, checkNewWebhook, opts)
}

// Get returns a webhook, without its secret. The route is assumed.
func (s *WebhookService) Get(ctx context.Context, id string, opts ...CallOption) (*Webhook, error) {
	return fetch(ctx, clientOf(s), routes.GetWebhook(id), nil, checkWebhook, opts)
}

// Update changes some fields of a webhook. It is sent with an idempotency key,
// so a retry does not make the change twice. The route is assumed.
func (s *WebhookService) Update(ctx context.Context, id string, req UpdateWebhookRequest, opts ...CallOption) (*Webhook, error) {
	return fetch(ctx, clientOf(s), routes.UpdateWebhook(id), req, checkWebhook, opts)
}

// Delete deletes a webhook. It treats a 404 in the same way as
// [CardService.Delete]. The route is assumed.
func (s *WebhookService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return perform(ctx, clientOf(s), routes.DeleteWebhook(id), nil, nil, opts)
}

// List returns one page of webhooks. It checks the last page in the same way as
// [CardService.List]. The route is assumed.
func (s *WebhookService) List(ctx context.Context, params ListWebhooksParams, opts ...CallOption) (*WebhookPage, error) {
	return fetch(ctx, clientOf(s), routes.ListWebhooks(params.Cursor, params.Limit), nil, checkWebhookPage, opts)
}

// All iterates over every webhook, starting at params.Cursor. It calls
// [WebhookService.List] for each page. An error ends the loop.
func (s *WebhookService) All(ctx context.Context, params ListWebhooksParams, opts ...CallOption) iter.Seq2[Webhook, error] {
	return paginate(routes.ListWebhooks("", 0), params.Cursor, func(cursor string) (*WebhookPage, error) {
		return s.List(ctx, ListWebhooksParams{Cursor: cursor, Limit: params.Limit}, opts...)
	})
}

func checkWebhook(w *Webhook, got guess.Reply) error { return got.Require("id", w.ID != "") }

func checkNewWebhook(w *Webhook, got guess.Reply) error {
	if err := checkWebhook(w, got); err != nil || w.Secret != "" {
		return err
	}
	return got.Wrong(guess.ErrNoSecret)
}

func checkWebhookPage(p *WebhookPage, got guess.Reply) error {
	return checkPage((*page[Webhook])(p), got, checkWebhook)
}
