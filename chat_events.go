package sursa

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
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
	yield     func(ChatEvent, error) bool
	delivered strings.Builder
	position  int        // how much text the current stream has given
	sources   *ChatEvent // the latest that came while it was behind
}

func (r *chatRelay) restart() { r.position, r.sources = 0, nil }

func (r *chatRelay) accept(eventType, data string) (bool, error) {
	event, err := parseChatEvent(eventType, data, r.position)
	if err != nil {
		return true, err
	}
	if owed := r.delivered.String()[r.position:]; owed != "" {
		return r.catchUp(event, owed)
	}
	return r.deliver(event), nil
}

// catchUp takes an event of a stream that has yet to repeat the text owed.
func (r *chatRelay) catchUp(event ChatEvent, owed string) (bool, error) {
	n := min(len(event.Text), len(owed))
	if event.Type == ChatEventDone || event.Text[:n] != owed[:n] {
		return true, ErrStreamDiverged
	}
	if event.Type == ChatEventSources {
		r.sources = new(event)
	}
	if r.position += n; n < len(owed) {
		return false, nil
	}

	if r.sources != nil && r.deliver(*r.sources) {
		return true, nil
	}
	if event.Text = event.Text[n:]; event.Text == "" {
		return false, nil
	}
	// Data loses the repeated text too, for a caller who forwards it.
	trimmed, err := mergeFields(RawBody{Data: event.Data}, map[string]any{"text": event.Text})
	if err != nil {
		return true, fmt.Errorf("%w: a delta event is not valid UTF-8", ErrUnexpectedResponse)
	}
	event.Data = trimmed.Data
	return r.deliver(event), nil
}

// deliver reports whether the call is over.
func (r *chatRelay) deliver(event ChatEvent) bool {
	r.delivered.WriteString(event.Text)
	r.position += len(event.Text)
	return !r.yield(event, nil) || event.Type == ChatEventDone
}
