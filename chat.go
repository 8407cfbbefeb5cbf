package sursa

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/endpoint"
)

// ChatRequest is a question. The call adds its key to the body as request_id.
// Both fields are assumed:
//
//	Question       string
//	ConversationID string // optional: that of an earlier answer, to go on from it
type ChatRequest = gen.ChatRequest

// ChatSource is a card that an answer rests on. Both its fields are assumed:
//
//	CardID, Title string
type ChatSource = gen.ChatSource

// The types of [ChatEvent] that are known. All are assumed.
const (
	ChatEventDelta   = "delta"   // Text is the next piece of the answer
	ChatEventSources = "sources" // Sources replaces any earlier ones
	ChatEventDone    = "done"    // the last event; it has the ConversationID
)

// ChatEvent is one event of an answer. One of an unknown type has only Type and Data.
type ChatEvent struct {
	Type, Text, ConversationID string
	Sources                    []ChatSource
	Data                       json.RawMessage // the event's data, less any text that a resumed stream repeats
}

// ChatAnswer is a whole answer.
type ChatAnswer struct {
	Text, ConversationID string
	Sources              []ChatSource
}

// ChatService is [Client.Chat]. The events are assumed, and so is that the server
// repeats its answer to a repeated request_id. An event may have up to 1 MiB, and
// the text of an answer 32 MiB; more is [ErrUnexpectedResponse].
type ChatService struct{ client *Client }

// Stream yields an answer as it arrives. Each range over it is a new call, and
// leaving the loop closes the connection. An error is the last thing yielded.
//
// A stream that is cut is asked for again, and what was delivered is skipped, so
// the loop sees each character once. While it catches up, other events are
// dropped, except that the latest sources follow. A different or shorter answer
// is [ErrStreamDiverged]. When attempts run out the error is [ErrStreamIncomplete].
// An error event is an [*APIError] with status 200, and is not retried.
func (s *ChatService) Stream(ctx context.Context, req ChatRequest, opts ...CallOption) iter.Seq2[ChatEvent, error] {
	return func(yield func(ChatEvent, error) bool) {
		if err := s.send(ctx, "Chat.Stream", req, &chatRelay{yield: yield}, opts); err != nil {
			yield(ChatEvent{}, err)
		}
	}
}

// Ask returns a whole answer. It has delivered nothing when a stream is cut, so
// it starts over, and the second answer need not match the first.
func (s *ChatService) Ask(ctx context.Context, req ChatRequest, opts ...CallOption) (*ChatAnswer, error) {
	var whole chatCollector
	if err := s.send(ctx, "Chat.Ask", req, &whole, opts); err != nil {
		return nil, err
	}
	return &whole.answer, nil
}

func (s *ChatService) send(ctx context.Context, name string, req ChatRequest, sink eventSink, opts []CallOption) error {
	return endpoint.Into(ctx, clientOf(s).Do, endpoint.Request{
		Name: name, Method: http.MethodPost, Route: "/v1/chat", Body: req, KeyField: "request_id",
	}, sink, opts)
}
