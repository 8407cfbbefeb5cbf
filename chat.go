package sursa

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/guess"
	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/rejoin"
	"github.com/sursa-go/sursa/internal/routes"
)

// ChatRequest is a question to answer from the cards. The call adds its
// idempotency key to the body, as request_id. Its fields are assumed:
//
//	Question       string
//	ConversationID string // optional: taken from an earlier answer, to continue from it
type ChatRequest = gen.ChatRequest

// ChatSource is a card that an answer is based on. Its fields are assumed:
//
//	CardID, Title string
type ChatSource = gen.ChatSource

// These are the types of [ChatEvent] that the SDK decodes. They are assumed.
const (
	ChatEventDelta   = "delta"   // Text is the next piece of the answer
	ChatEventSources = "sources" // Sources replaces any earlier ones
	ChatEventDone    = "done"    // the last event; it has the ConversationID
)

// ChatEvent is one event of a streamed answer. If the SDK does not know its
// type, only Type and Data are set.
type ChatEvent struct {
	Type, Text, ConversationID string
	Sources                    []ChatSource
	Data                       json.RawMessage // the event's data, without any text that was already delivered
}

// ChatAnswer is a complete answer, with the cards that it is based on.
type ChatAnswer struct {
	Text, ConversationID string
	Sources              []ChatSource
}

// ChatService answers questions from the cards.
//
// The events of the stream are assumed, and so is that a repeated request_id gets
// the same answer. An event with no data is dropped, unless it is "done".
//
// A call fails with [ErrUnexpectedResponse], and is not retried, in these cases:
//
//   - An event is malformed, or has over 1 MiB.
//   - The events of one attempt have over 32 MiB in all. Each counts with its type
//     and its data, and as at least 64 bytes.
//   - The answer ends with no text, after events of a type that the SDK does not know.
//     [ChatService.Stream] delivers those events, and then the error in place of "done".
type ChatService struct{ client *Client }

// Stream iterates over the events of an answer as they arrive. Each loop over
// it makes a new call, and leaving the loop closes the connection. An error
// ends the loop.
//
// If the stream is cut off, Stream asks again and skips the text that it has
// already delivered, so the loop sees each character once. It drops other
// events while it catches up, and then delivers the latest sources.
//
// The error is [ErrStreamDiverged] if the second answer is different or
// shorter, and [ErrStreamIncomplete] if the attempts run out. An error event
// from the server is not retried, and becomes an [*APIError] with status 200.
func (s *ChatService) Stream(ctx context.Context, req ChatRequest, opts ...CallOption) iter.Seq2[ChatEvent, error] {
	return func(yield func(ChatEvent, error) bool) {
		if err := s.send(ctx, "Chat.Stream", req, &chatRelay{yield: yield}, opts); err != nil {
			yield(ChatEvent{}, err)
		}
	}
}

// Ask waits for the whole answer and returns it. If the stream is cut off, Ask
// starts over. You have seen none of the first answer, so the second does not
// have to match it.
func (s *ChatService) Ask(ctx context.Context, req ChatRequest, opts ...CallOption) (*ChatAnswer, error) {
	var whole chatCollector
	if err := s.send(ctx, "Chat.Ask", req, &whole, opts); err != nil {
		return nil, err
	}
	return &whole.answer, nil
}

func (s *ChatService) send(ctx context.Context, name string, req ChatRequest, sink eventSink, opts []CallOption) error {
	op := routes.Chat()
	op.Name = name
	return clientOf(s).send(ctx, &clientRequest{op: op, in: req, out: sink, keyField: chatKeyField}, opts)
}

const chatKeyField = "request_id"

// parseChatEvent decodes the next event of an answer. It notes the types that it
// does not know, since they may hold the text of an answer that ends with none.
func parseChatEvent(eventType, data string, hasText bool, unknown *guess.UnknownEvents) (ChatEvent, error) {
	event := ChatEvent{Type: eventType, Data: json.RawMessage(data)}
	if err := cmp.Or(unless(utf8.ValidString(data), "it is not valid UTF-8"), event.decode()); err != nil {
		return event, fmt.Errorf("%w: a %s event cannot be used: %w", ErrUnexpectedResponse, cause.Clip(eventType), err)
	}
	switch {
	case hasText, eventType == ChatEventDelta, eventType == ChatEventSources:
	case eventType != ChatEventDone:
		unknown.Add(eventType)
	default:
		if err := unknown.CheckNoText(event.Data); err != nil {
			return event, fmt.Errorf("%w: %w", ErrUnexpectedResponse, err)
		}
	}
	return event, nil
}

// decode fills in the fields of a known event from its Data. A field may be null, but not absent.
func (e *ChatEvent) decode() error {
	switch {
	case e.Type == ChatEventDelta:
		var delta gen.ChatDelta
		if err := json.Unmarshal(e.Data, &delta); err != nil || delta.Text == nil {
			return e.require("text", err)
		}
		e.Text = *delta.Text
	case e.Type == ChatEventSources:
		if err := jsonbody.CheckDensity(e.Data); err != nil {
			return err
		}
		var sources gen.ChatSources
		if err := json.Unmarshal(e.Data, &sources); err != nil || sources.Items == nil {
			e.Sources = []ChatSource{}
			return e.require("items", err)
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

// require returns the error of decoding the event, or else an error if it lacks the field.
func (e *ChatEvent) require(field string, decodeErr error) error {
	if decodeErr != nil {
		return decodeErr
	}
	return guess.Reply{Body: e.Data}.Require(field, jsonbody.HasField(e.Data, field))
}

// chatCollector is the sink of Ask.
type chatCollector struct {
	text    strings.Builder
	answer  ChatAnswer
	unknown guess.UnknownEvents
}

func (c *chatCollector) restart() { *c = chatCollector{} }

func (c *chatCollector) accept(eventType, data string) (bool, error) {
	event, err := parseChatEvent(eventType, data, c.text.Len() > 0, &c.unknown)
	switch {
	case err != nil:
		return true, err
	case eventType == ChatEventDelta:
		c.text.WriteString(event.Text)
	case eventType == ChatEventSources:
		c.answer.Sources = event.Sources
	case eventType == ChatEventDone:
		c.answer.Text, c.answer.ConversationID = c.text.String(), event.ConversationID
		return true, nil
	}
	return false, nil
}

// chatRelay is the sink of Stream. It joins the streams of all attempts into one.
type chatRelay struct {
	yield   func(ChatEvent, error) bool
	joined  rejoin.Stream
	unknown guess.UnknownEvents // of every attempt, as the caller has seen them all

	// The latest sources that came while the stream was catching up, if they are new.
	sources   *ChatEvent
	sourcesID rejoin.Event
}

func (r *chatRelay) restart() {
	r.joined.Restart()
	r.sources = nil
}

func (r *chatRelay) accept(eventType, data string) (bool, error) {
	event, err := parseChatEvent(eventType, data, r.joined.HasText(), &r.unknown)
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
