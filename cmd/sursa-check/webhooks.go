package main

import (
	"context"
	"slices"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/guess"
)

// webhookURL is under a domain that is reserved for examples, so no event reaches anyone.
func webhookURL(name string) string { return "https://example.com/" + name }

func firstEvents() []string { return []string{"card.created"} }
func laterEvents() []string { return []string{"card.deleted", "card.updated"} }

func (c *checker) webhookResource() *resource {
	api := c.client.Webhooks
	return &resource{
		checker: c, noun: "webhook",
		chosen:  fields{"active": "true", "created_at": present},
		makers:  []maker{c.createWebhook},
		updates: []updater{c.updateURL, c.updateEvents},
		delete:  api.Delete,
		get: func(ctx context.Context, id string) (object, error) {
			hook, err := api.Get(ctx, id)
			return c.webhookObject(hook), err
		},
		list: func(ctx context.Context, cursor string, limit int) (page, error) {
			got, err := api.List(ctx, sursa.ListWebhooksParams{Cursor: cursor, Limit: limit})
			refused := c.pageRefusal(err)
			got, err = salvage(c, got, err, guess.ErrNoCursor)
			if err != nil {
				return page{}, err
			}
			p := page{cursor: got.NextCursor, refused: refused}
			for _, hook := range got.Items {
				p.items = append(p.items, c.webhookObject(&hook))
			}
			return p, nil
		},
	}
}

func (c *checker) webhookObject(hook *sursa.Webhook) object {
	if hook == nil {
		return object{}
	}
	c.out.hide(hook.Secret)
	return object{hook.ID, fields{
		"url": encode(hook.URL), "events": encode(slices.Sorted(slices.Values(hook.Events))),
		"active": encode(hook.Active), "created_at": presence(!hook.CreatedAt.IsZero()),
	}}
}

func (c *checker) createWebhook(ctx context.Context, name string, opts ...sursa.CallOption) (written, error) {
	hook, err := c.client.Webhooks.Create(ctx, sursa.CreateWebhookRequest{URL: webhookURL(name), Events: firstEvents()}, opts...)
	hook, err = salvage(c, hook, err, guess.ErrNoSecret)
	if reply := decode(c.last.Body); c.last.StatusCode/100 == 2 {
		// The secret may have another name, so every unfamiliar text is treated as one.
		eachString("", reply, func(field, text string) {
			if field != "events" && text != looseID(reply, "webhook") && !strings.Contains(text, c.mark) && len(text) >= 8 {
				c.out.hide(text)
			}
		})
	}
	if err == nil {
		c.newWebhook = new(c.last)
	}
	return written{fields{"url": encode(webhookURL(name)), "events": encode(firstEvents())}, c.webhookObject(hook)}, err
}

func (c *checker) updateURL(ctx context.Context, id, name string, opts ...sursa.CallOption) (written, error) {
	hook, err := c.client.Webhooks.Update(ctx, id, sursa.UpdateWebhookRequest{URL: new(webhookURL(name))}, opts...)
	return written{fields{"url": encode(webhookURL(name))}, c.webhookObject(hook)}, err
}

func (c *checker) updateEvents(ctx context.Context, id, _ string, opts ...sursa.CallOption) (written, error) {
	hook, err := c.client.Webhooks.Update(ctx, id, sursa.UpdateWebhookRequest{Events: laterEvents(), Active: new(false)}, opts...)
	return written{fields{"events": encode(laterEvents()), "active": "false"}, c.webhookObject(hook)}, err
}

func (c *checker) checkSecret(ctx context.Context) error {
	if c.newWebhook == nil {
		return skip("no webhook could be made")
	}
	reply, _ := decode(c.newWebhook.Body).(map[string]any)
	if secret, _ := reply["secret"].(string); secret == "" {
		return &mismatch{"a secret in the reply to a create", "none among " + c.shape(c.newWebhook.Body), c.newWebhook.RequestID}
	}
	if c.webhooks.look(ctx, looseID(reply, "webhook"), strings.Trim(encode(reply["secret"]), `"`)) == ours {
		return c.fail("no secret when a webhook is read", "the secret again")
	}
	return nil
}
