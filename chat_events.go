package sursa

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/rejoin"
)

// parseChatEvent decodes an event that follows soFar bytes of text.
func parseChatEvent(eventType, data string, soFar int) (ChatEvent, error) {
	event := ChatEvent{Type: eventType, Data: json.RawMessage(data)}
	err := event.decode()
	if soFar+len(event.Text) > content.MaxSize {
		err = content.ErrTooLarge
	}
	if err != nil {
		return event, fmt.Errorf("%w: a %s event cannot be used: %w", ErrUnexpectedResponse, eventType, err)
	}
	return event, nil
}

// decode fills in the fields of a known event from its Data. A field may be null, but not absent.
func (e *ChatEvent) decode() error {
	switch {
	case e.Type == ChatEventDelta:
		var delta gen.ChatDelta
		if err := json.Unmarshal(e.Data, &delta); err != nil || delta.Text == nil {
			return cmp.Or(err, endpoint.Require("text", jsonbody.HasField(e.Data, "text")))
		}
		e.Text = *delta.Text
	case e.Type == ChatEventSources:
		if err := jsonbody.CheckDensity(e.Data); err != nil {
			return err
		}
		var sources gen.ChatSources
		if err := json.Unmarshal(e.Data, &sources); err != nil || sources.Items == nil {
			e.Sources = []ChatSource{}
			return cmp.Or(err, endpoint.Require("items", jsonbody.HasField(e.Data, "items")))
		}
		e.Sources = sources.Items
	case e.Type == ChatEventDone && len(e.Data) > 0:
		var done gen.ChatDone
		err := json.Unmarshal(e.Data, &done)
		e.ConversationID = done.ConversationID
		return err
	}
	return nil
}

// chatCollector is the sink of Ask.
type chatCollector struct {
	text     strings.Builder
	answer   ChatAnswer
	sawDelta bool
	unknown  []string // the first few event types that it does not know
}

func (c *chatCollector) restart() { *c = chatCollector{} }

func (c *chatCollector) accept(eventType, data string) (bool, error) {
	event, err := parseChatEvent(eventType, data, c.text.Len())
	switch {
	case err != nil:
		return true, err
	case eventType == ChatEventDelta:
		c.text.WriteString(event.Text)
		c.sawDelta = true
	case eventType == ChatEventSources:
		c.answer.Sources = event.Sources
	case eventType == ChatEventDone && !c.sawDelta && c.unknown != nil:
		// The text may have been in those events, and an empty answer would hide that.
		return true, fmt.Errorf("%w: the answer has no %q event, only events named %.60q: use Chat.Stream to read them", ErrUnexpectedResponse, ChatEventDelta, c.unknown)
	case eventType == ChatEventDone:
		c.answer.Text, c.answer.ConversationID = c.text.String(), event.ConversationID
		return true, nil
	case len(c.unknown) < 4 && !slices.Contains(c.unknown, eventType):
		c.unknown = append(c.unknown, eventType)
	}
	return false, nil
}

// chatRelay is the sink of Stream. It joins the streams of all attempts into one.
type chatRelay struct {
	yield  func(ChatEvent, error) bool
	joined rejoin.Stream

	// The latest sources that came while the stream was catching up, if they are new.
	sources   *ChatEvent
	sourcesID rejoin.Event
}

func (r *chatRelay) restart() {
	r.joined.Restart()
	r.sources = nil
}

func (r *chatRelay) accept(eventType, data string) (bool, error) {
	event, err := parseChatEvent(eventType, data, r.joined.Position())
	switch {
	case err != nil:
		return true, err
	case event.Text != "":
		return r.acceptText(event)
	case eventType == ChatEventDone && r.joined.Behind():
		return true, ErrStreamDiverged
	}
	id, fresh := r.joined.Event(eventType, data)
	switch {
	case fresh && !r.joined.Behind():
		r.joined.Delivered(id)
		return r.deliver(event), nil
	case eventType == ChatEventSources && fresh:
		r.sources, r.sourcesID = new(event), id
	case eventType == ChatEventSources:
		r.sources = nil
	}
	return false, nil
}

func (r *chatRelay) acceptText(event ChatEvent) (bool, error) {
	fresh, same := r.joined.Text(event.Text)
	if !same {
		return true, ErrStreamDiverged
	}
	if sources := r.sources; sources != nil && !r.joined.Behind() {
		r.joined.Delivered(r.sourcesID)
		if r.sources = nil; r.deliver(*sources) {
			return true, nil
		}
	}
	if fresh == "" {
		return false, nil
	}
	if fresh != event.Text { // Data loses the repeated text too, for a caller who forwards it
		trimmed, err := mergeFields(RawBody{Data: event.Data}, map[string]any{"text": fresh})
		if err != nil {
			return true, fmt.Errorf("%w: a delta event is not valid UTF-8", ErrUnexpectedResponse)
		}
		event.Text, event.Data = fresh, trimmed.Data
	}
	return r.deliver(event), nil
}

// deliver reports whether the call is over.
func (r *chatRelay) deliver(event ChatEvent) bool {
	return !r.yield(event, nil) || event.Type == ChatEventDone
}
