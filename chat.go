package sursa

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/routes"
)

// ChatRequest is a question to answer from the cards. The call adds its
// idempotency key to the body, as request_id. Sursa's documentation does not
// confirm these fields:
//
//	Question       string
//	ConversationID string // optional: taken from an earlier answer, to continue from it
type ChatRequest = gen.ChatRequest

// ChatSource is a card that an answer is based on. Sursa's documentation does
// not confirm these fields:
//
//	CardID, Title string
type ChatSource = gen.ChatSource

// These are the types of [ChatEvent] that the SDK decodes. Sursa's documentation
// does not confirm them.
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
// Sursa's documentation does not confirm the events of the stream, or that a
// repeated request_id gets the same answer. An event may have up to 1 MiB, and
// the text of an answer up to 32 MiB. A larger one fails with
// [ErrUnexpectedResponse].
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
	return endpoint.Into(ctx, clientOf(s).send, endpoint.Request{
		Name: name, Route: routes.Chat(), Body: req, KeyField: "request_id",
	}, sink, opts)
}
