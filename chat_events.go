package sursa

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/rejoin"
)

// parseChatEvent decodes an event that follows soFar bytes of text.
func parseChatEvent(eventType, data string, soFar int) (ChatEvent, error) {
	event := ChatEvent{Type: eventType, Data: json.RawMessage(data)}
	var err error
	switch {
	case eventType == ChatEventDelta:
		var delta gen.ChatDelta
		if err = json.Unmarshal(event.Data, &delta); err == nil {
			err = endpoint.Require("text", delta.Text != nil)
		}
		if err == nil {
			event.Text = *delta.Text
		}
	case eventType == ChatEventSources:
		var sources gen.ChatSources
		if err = json.Unmarshal(event.Data, &sources); err == nil {
			event.Sources, err = sources.Items, endpoint.Require("items", sources.Items != nil)
		}
	case eventType == ChatEventDone && data != "":
		var done gen.ChatDone
		err = json.Unmarshal(event.Data, &done)
		event.ConversationID = done.ConversationID
	}
	if soFar+len(event.Text) > maxReplySize {
		err = errReplyTooLarge
	}
	if err != nil {
		return event, fmt.Errorf("%w: a %s event: %w", ErrUnexpectedResponse, eventType, err)
	}
	return event, nil
}

// chatCollector is the sink of Ask.
type chatCollector struct {
	text   strings.Builder
	answer ChatAnswer
}

func (c *chatCollector) restart() { *c = chatCollector{} }

func (c *chatCollector) accept(eventType, data string) (bool, error) {
	event, err := parseChatEvent(eventType, data, c.text.Len())
	c.text.WriteString(event.Text)
	c.answer.Text, c.answer.ConversationID = c.text.String(), event.ConversationID
	if eventType == ChatEventSources {
		c.answer.Sources = event.Sources
	}
	return eventType == ChatEventDone, err
}

// chatRelay is the sink of Stream. It joins the streams of all attempts into one.
type chatRelay struct {
	yield   func(ChatEvent, error) bool
	joined  rejoin.Stream
	sources *ChatEvent // the latest that came while the stream was catching up
}

func (r *chatRelay) restart() {
	r.joined.Restart()
	r.sources = nil
}

func (r *chatRelay) accept(eventType, data string) (bool, error) {
	event, err := parseChatEvent(eventType, data, r.joined.Position())
	if err != nil {
		return true, err
	}
	behind := r.joined.Behind()
	fresh, same := r.joined.Text(event.Text)
	switch {
	case !behind:
		return r.deliver(event), nil
	case !same || eventType == ChatEventDone:
		return true, ErrStreamDiverged
	case eventType == ChatEventSources:
		r.sources = new(event)
	}
	if r.joined.Behind() {
		return false, nil
	}
	return r.resume(event, fresh)
}

// resume takes the delta with which a stream catches up. Its new text is fresh.
func (r *chatRelay) resume(event ChatEvent, fresh string) (bool, error) {
	if r.sources != nil && r.deliver(*r.sources) {
		return true, nil
	}
	if fresh == "" {
		return false, nil
	}
	// Data loses the repeated text too, for a caller who forwards it.
	trimmed, err := mergeFields(RawBody{Data: event.Data}, map[string]any{"text": fresh})
	if err != nil {
		return true, fmt.Errorf("%w: a delta event is not valid UTF-8", ErrUnexpectedResponse)
	}
	event.Text, event.Data = fresh, trimmed.Data
	return r.deliver(event), nil
}

// deliver reports whether the call is over.
func (r *chatRelay) deliver(event ChatEvent) bool {
	return !r.yield(event, nil) || event.Type == ChatEventDone
}
