package main

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa"
)

// createTwice sends one create twice under one key, and returns both replies.
func (r *resource) createTwice(ctx context.Context, create maker, name string) (replies [2]sursa.Response, err error) {
	first, err := r.make(ctx, create, name, sursa.WithIdempotencyKey(name))
	if err != nil {
		return replies, skip("the first create failed with " + r.describe(err))
	}
	replies[0] = r.last
	second, err := r.make(ctx, create, name, sursa.WithIdempotencyKey(name))
	if err != nil {
		return replies, err
	}
	replies[1] = r.last
	switch {
	case first.got.id != second.got.id:
		return replies, r.fail("the same "+r.noun+" again", "one with another ID")
	case encode(decode(replies[0].Body)) != encode(decode(replies[1].Body)):
		return replies, r.fail("the saved reply again", "a different one, with "+r.shape(r.last.Body))
	}
	copies := 0
	for _, text := range r.walk(ctx).marked {
		if strings.Contains(text, name) {
			copies++
		}
	}
	if copies > 1 {
		return replies, &mismatch{"one " + r.noun, "the same reply, but a second one in the list", replies[1].RequestID}
	}
	return replies, nil
}

func (c *checker) checkReplay(ctx context.Context) (err error) {
	name := c.newName()
	c.replay, err = c.cards.createTwice(ctx, c.createTitled(name), name)
	return err
}

func (c *checker) checkWebhookReplay(ctx context.Context) error {
	_, err := c.webhooks.createTwice(ctx, c.createWebhook, c.newName())
	return err
}

func (c *checker) checkReplayHeader(context.Context) error {
	first, second := c.replay[0], c.replay[1]
	switch {
	case !second.Replayed:
		return &mismatch{"Idempotency-Replayed: true on a replay", "a replay without it", second.RequestID}
	case first.Replayed && first.Attempts == 1:
		return &mismatch{"no Idempotency-Replayed on a first reply", "the header", first.RequestID}
	}
	return nil
}

func (c *checker) checkMismatch(ctx context.Context) error {
	name := c.newName()
	key := sursa.WithIdempotencyKey(name)
	if _, err := c.cards.make(ctx, c.createTitled(name), name, key); err != nil {
		return skip("the first create failed with " + c.describe(err))
	}
	_, err := c.cards.make(ctx, c.createTitled(name+" changed"), name, key)
	return c.expectError(err, http.StatusConflict, sursa.CodeIdempotencyMismatch)
}

func (c *checker) checkSaved4xx(ctx context.Context) error {
	name := c.newName()
	key := sursa.WithIdempotencyKey(name)
	if _, err := c.cards.make(ctx, c.createTitled(""), name, key); !isRejection(err) {
		return skip("a card with no title was not refused as invalid")
	}
	first := c.last
	_, err := c.cards.make(ctx, c.createTitled(""), name, key)
	// Without the header, a saved reply shows by the first request's ID in its body.
	sameBody := first.RequestID != "" && bytes.Equal(first.Body, c.last.Body) && bytes.Contains(first.Body, []byte(first.RequestID))
	switch headerWorks := c.verdicts["idempotency.header"] == passed; {
	case c.last.StatusCode == first.StatusCode && (c.last.Replayed || sameBody && !headerWorks):
		return nil
	case c.last.StatusCode == first.StatusCode && !headerWorks:
		return skip("it depends on idempotency.header, which did not pass")
	}
	return c.fail("the first error again, as a replay", c.describe(err)+", which was not replayed")
}

// checkUpdateReplay repeats an update after a later one, which the repeat must not undo.
func (r *resource) checkUpdateReplay(ctx context.Context) error {
	o, err := r.fresh(ctx)
	if err != nil {
		return err
	}
	earlier, later := r.newName(), r.newName()
	for _, name := range []string{earlier, later, earlier} {
		if _, err := r.updates[0](ctx, o.id, name, sursa.WithIdempotencyKey(name)); err != nil {
			return err
		}
	}
	requestID := r.last.RequestID
	got, err := r.readBack(ctx, o.id)
	switch text := encode(got.fields); {
	case err == nil && strings.Contains(text, later):
		return nil
	case err == nil && strings.Contains(text, earlier):
		return &mismatch{"the later update to stay", "the earlier one applied again", requestID}
	}
	return skip("the changed field cannot be read back")
}
