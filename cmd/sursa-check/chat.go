package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/guess"
)

// transcript is what one question got.
type transcript struct {
	sursa.ChatAnswer
	events []sursa.ChatEvent // the latest of each type
	err    error
}

func (c *checker) ask(ctx context.Context, requestID, conversationID string) (t transcript) {
	req := sursa.ChatRequest{Question: "What is " + c.mark + "? Answer in one sentence.", ConversationID: conversationID}
	for event, err := range c.client.Chat.Stream(ctx, req, sursa.WithIdempotencyKey(requestID), sursa.WithCallTimeout(chatTimeout)) {
		if noText, ok := errors.AsType[*guess.NoTextError](err); ok { // only chat.delta fails for that
			event, err = doneEvent(noText.Done), nil
		}
		if t.err = err; err != nil {
			break
		}
		t.Text += event.Text
		t.ConversationID = event.ConversationID
		if event.Type == sursa.ChatEventSources {
			t.Sources = event.Sources
		}
		t.events = slices.DeleteFunc(t.events, func(e sursa.ChatEvent) bool { return e.Type == event.Type })
		t.events = append(t.events[:min(len(t.events), 10)], event)
	}
	return t
}

func doneEvent(data []byte) sursa.ChatEvent {
	var done gen.ChatDone
	_ = json.Unmarshal(data, &done) // a bare event has no ID
	return sursa.ChatEvent{Type: sursa.ChatEventDone, ConversationID: done.ConversationID, Data: data}
}

// choked reports whether the SDK could not decode an event of this type. Only the error's text names the type.
func (t transcript) choked(eventType string) bool {
	return errors.Is(t.err, sursa.ErrUnexpectedResponse) && strings.Contains(t.err.Error(), "a "+eventType+" event")
}

// failChat names the events of the first answer and their fields.
func (c *checker) failChat(expected string) error {
	var events []string
	for _, event := range c.transcript.events {
		events = append(events, "the event "+c.out.clip(event.Type)+" with "+c.shape(event.Data))
	}
	switch err := c.transcript.err; {
	case errors.Is(err, sursa.ErrUnexpectedResponse):
		events = append(events, "an event that the SDK cannot decode")
	case err != nil:
		events = append(events, c.describe(err))
	}
	return c.fail(expected, strings.Join(events, ", then "))
}

func (c *checker) checkDelta(ctx context.Context) error {
	c.transcript = c.ask(ctx, c.mark+"-chat", "")
	switch t := c.transcript; {
	case t.Text != "":
		return nil
	case t.choked(sursa.ChatEventSources):
		return skip("the answer stopped at a sources event that cannot be decoded")
	case t.err != nil && len(t.events) == 0 && !t.choked(sursa.ChatEventDelta):
		return t.err
	}
	return c.failChat("delta events with text")
}

func (c *checker) checkSources(context.Context) error {
	t := c.transcript
	blank := slices.ContainsFunc(t.Sources, func(s sursa.ChatSource) bool { return s.CardID == "" || s.Title == "" })
	elsewhere := t.Sources == nil && slices.ContainsFunc(t.events, func(e sursa.ChatEvent) bool {
		items, _, _ := loosePage(e.Data)
		return len(items) > 0
	})
	switch {
	case blank || elsewhere || t.choked(sursa.ChatEventSources):
		return c.failChat("a sources event whose items have a card_id and title")
	case len(t.Sources) == 0:
		return skip("no answer with sources came")
	}
	return nil
}

func (c *checker) checkDone(context.Context) error {
	switch t := c.transcript; {
	case t.err == nil && t.ConversationID != "":
		return nil
	case t.err != nil && len(t.events) == 0, t.choked(sursa.ChatEventDelta), t.choked(sursa.ChatEventSources):
		return skip("the answer failed before its end")
	}
	return c.failChat("a done event with a conversation_id")
}

func (c *checker) checkChatRepeat(ctx context.Context) error {
	switch again := c.ask(ctx, c.mark+"-chat", ""); {
	case again.err != nil:
		return again.err
	case again.Text != c.transcript.Text:
		return c.fail("the same answer again", "another text")
	case again.ConversationID != c.transcript.ConversationID:
		return c.fail("the same answer again", "another conversation_id")
	}
	return nil
}

func (c *checker) checkConversation(ctx context.Context) error {
	next := c.ask(ctx, c.newName(), c.transcript.ConversationID)
	if next.err == nil && next.ConversationID != c.transcript.ConversationID {
		return c.fail("the conversation_id that was sent", "another one")
	}
	return next.err
}
