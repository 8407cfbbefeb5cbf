package sursatest

import (
	"crypto/rand"
	"net/http"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
)

// Webhooks returns the webhooks that the fake holds, oldest first and without
// their secrets. The fake delivers nothing to them.
func (f *Fake) Webhooks() (webhooks []sursa.Webhook) {
	f.core.Locked(func() { webhooks = f.webhooks.copies(f.webhooks.ids) })
	return webhooks
}

func (f *Fake) createWebhook(c *fake.Call, req sursa.CreateWebhookRequest) fake.Reply {
	if req.URL == "" {
		return emptyField("url")
	}
	id, webhook := f.webhooks.add()
	*webhook = sursa.Webhook{ID: id, URL: req.URL, Events: req.Events, Active: true, CreatedAt: sursa.Timestamp{Time: c.Now.UTC()}}
	shown := *webhook
	shown.Secret = "whsec_" + rand.Text()
	return fake.JSON(http.StatusCreated, shown)
}

func (f *Fake) updateWebhook(c *fake.Call, req sursa.UpdateWebhookRequest) fake.Reply {
	webhook := f.webhooks.byID[c.PathValue("id")]
	switch {
	case webhook == nil:
		return notFound("webhook")
	case req.URL != nil && *req.URL == "":
		return emptyField("url")
	case req.Events != nil:
		webhook.Events = req.Events
	}
	setIfGiven(&webhook.URL, req.URL)
	setIfGiven(&webhook.Active, req.Active)
	return fake.JSON(http.StatusOK, webhook)
}
