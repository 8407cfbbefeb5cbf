package testkit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jarcoal/httpmock"
	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
)

// The outcomes, by shorter names.
const (
	Unknown    = sursa.OutcomeUnknown
	NotApplied = sursa.OutcomeNotApplied
	Applied    = sursa.OutcomeApplied
)

// DebugLogger logs every level to a buffer.
func DebugLogger(into *bytes.Buffer) sursa.ClientOption {
	return sursa.WithLogger(slog.New(slog.NewTextHandler(into, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

// ErrOf drops a result and returns its error.
func ErrOf[T any](_ T, err error) error { return err }

// Answering returns a client whose every request gets this reply.
func Answering(t testing.TB, status int, body string, header ...string) *sursa.Client {
	return NewClient(t, Replying(status, body, header...), MaxAttempts(1))
}

// Replying is a transport that gives every request this reply.
func Replying(status int, body string, header ...string) http.RoundTripper {
	h := http.Header{}
	for i := 0; i+1 < len(header); i += 2 {
		h.Set(header[i], header[i+1])
	}
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(httpmock.NewStringResponder(status, body).HeaderSet(h))
	return mock
}

// Deltas returns a chat stream with one event for each text.
func Deltas(texts ...string) string {
	var stream strings.Builder
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		fmt.Fprintf(&stream, "event: delta\ndata: {\"text\":%s}\n\n", quoted)
	}
	return stream.String()
}

// Events is a step that sends a stream, does each of then, and ends cleanly.
func Events(stream string, then ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		Reply(200, stream, "Content-Type", "text/event-stream; charset=utf-8")(w, r)
		_ = http.NewResponseController(w).Flush()
		for _, step := range then {
			step(w, r)
		}
	}
}

// Question is a valid chat request.
func Question() sursa.ChatRequest { return sursa.ChatRequest{Question: "Why?"} }

// EchoCard is a transport with no network, which answers with a card of that text.
func EchoCard(text string) (http.RoundTripper, sursa.CreateTextCardRequest) {
	req := sursa.CreateTextCardRequest{Title: "Refund policy", BodyMarkdown: text}
	card := []byte(`{"id":"card_1","title":"Refund policy","body_markdown":"` + req.BodyMarkdown +
		`","status":"ready","created_at":"2026-10-24T08:30:00Z","updated_at":"2026-10-24T08:30:00Z"}`)
	return RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		_, _ = io.Copy(io.Discard, r.Body)
		return &http.Response{
			StatusCode:    http.StatusCreated,
			Header:        http.Header{"Content-Type": {"application/json"}, "X-Request-Id": {"req_1"}},
			ContentLength: int64(len(card)),
			Body:          io.NopCloser(bytes.NewReader(card)),
		}, r.Body.Close()
	}), req
}

// CreateByHand is the call as one would write it with a key and no retries.
func CreateByHand(ctx context.Context, client *http.Client, card sursa.CreateTextCardRequest) error {
	body, err := json.Marshal(card)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, BaseURL+"/v1/cards/text", bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+APIKey)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", uuid.NewString())
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return json.NewDecoder(resp.Body).Decode(new(sursa.Card))
}

// Action is one call on a client.
type Action func(*testing.T, *sursa.Client) error

// Creates is an action that creates a card.
func Creates(opts ...sursa.CallOption) Action {
	return func(t *testing.T, c *sursa.Client) error {
		return ErrOf(c.Cards.CreateText(t.Context(), Refunds(), opts...))
	}
}

// Does is an action that calls Do.
func Does(method string, out any, opts ...sursa.CallOption) Action {
	return func(t *testing.T, c *sursa.Client) error {
		return c.Do(t.Context(), method, "/v1/x", nil, out, opts...)
	}
}

// NewKey gives a key that no earlier process can have used.
func NewKey(key string) sursa.CallOption { return sursa.WithReceipt(sursa.Receipt{Key: key}) }

// SentAt is the receipt of a write that the client may have made at that time, under the key "k".
func SentAt(client *sursa.Client, at time.Time) sursa.CallOption {
	return sursa.WithReceipt(sursa.Receipt{Key: "k", FirstSent: at, KeyScope: client.KeyScope()})
}

// Classifying is an atomic protocol that reads Sursa's envelope and says the same of every error.
func Classifying(a sursa.Action) *sursa.Protocol {
	return &sursa.Protocol{
		ReplayHeader: "Idempotency-Replayed",
		Atomic:       true,
		Classify:     func(*sursa.APIError) sursa.Action { return a },
		DecodeError: func(e *sursa.APIError) {
			var body struct{ Error struct{ Code sursa.Code } }
			_ = json.Unmarshal(e.Body, &body)
			e.Code = body.Error.Code
		},
	}
}

// HasStatus stands for a status that has no sentinel.
type HasStatus int

func (s HasStatus) Error() string { return http.StatusText(int(s)) }

// IsOrHasStatus checks that err matches want, which may be a HasStatus.
func IsOrHasStatus(t *testing.T, err, want error) {
	t.Helper()
	if status, ok := errors.AsType[HasStatus](want); ok {
		expect.Equal(t, "status", expect.As[*sursa.APIError](t, err).StatusCode, int(status))
	} else {
		expect.Is(t, err, want)
	}
}

// Allocated returns all the bytes that f allocates, which its peak heap cannot exceed.
func Allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc) //nolint:gosec // far below the limit
}

// AtMost checks that a count is within its limit.
func AtMost(t testing.TB, what string, got, limit int) {
	t.Helper()
	if got > limit {
		t.Errorf("%s = %d, want at most %d", what, got, limit)
	}
}
