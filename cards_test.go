package sursa_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/oapi-codegen/nullable"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// contract is the exact request of one typed call. The bodies are golden: a
// stored key meets "mismatch" if the same value ever encodes to other bytes.
type contract struct {
	name, method, target, body string
	keyed                      bool
	reply                      string
	call                       func(context.Context, *sursa.Client) error
}

func checkContracts(t *testing.T, contracts []contract) {
	for _, c := range contracts {
		t.Run(c.name, func(t *testing.T) {
			mock := httpmock.NewMockTransport()
			mock.RegisterResponder(c.method, testkit.BaseURL+c.target, func(r *http.Request) (*http.Response, error) {
				body, _ := io.ReadAll(r.Body)
				expect.Equal(t, "target", r.URL.RequestURI(), c.target)
				expect.Equal(t, "body", string(body), c.body)
				expect.Equal(t, "Content-Length", r.ContentLength, int64(len(c.body)))
				expect.Equal(t, "is JSON", r.Header.Get("Content-Type") == "application/json", c.body != "")
				expect.Equal(t, "Authorization", r.Header.Get("Authorization"), "Bearer "+testkit.APIKey)
				expect.Equal(t, "has a key", len(r.Header.Values("Idempotency-Key")) == 1, c.keyed)
				return testkit.Replying(200, c.reply, testkit.Mark, "r").RoundTrip(r)
			})
			var attempts []sursa.Attempt
			expect.NoError(t, c.call(t.Context(), testkit.NewClient(t, mock, testkit.MaxAttempts(1), testkit.RecordAttempts(&attempts))))
			expect.Equal(t, "calls", mock.GetTotalCallCount(), 1)
			operation, _, _ := strings.Cut(c.name, " ")
			expect.Equal(t, "operation", attempts[0].Operation, operation)
		})
	}
}

func TestCardRequestsAreGolden(t *testing.T) {
	create := func(req sursa.CreateTextCardRequest, opts ...sursa.CallOption) func(context.Context, *sursa.Client) error {
		return func(ctx context.Context, c *sursa.Client) error {
			return testkit.ErrOf(c.Cards.CreateText(ctx, req, opts...))
		}
	}
	update := func(req sursa.UpdateCardRequest) func(context.Context, *sursa.Client) error {
		return func(ctx context.Context, c *sursa.Client) error { return testkit.ErrOf(c.Cards.Update(ctx, "c1", req)) }
	}
	checkContracts(t, []contract{
		{"Cards.CreateText least", "POST", "/v1/cards/text", `{"body_markdown":"","title":"T"}`, true, testkit.CardJSON,
			create(sursa.CreateTextCardRequest{Title: "T"})},
		{"Cards.CreateText most", "POST", "/v1/cards/text",
			`{"body_markdown":"\u003cb\u003e\u0026\n\t\b\u0001\u2028\"é😀` + "\uFFFD" + `\\ufffd","external_id":"e","metadata":{"a":[1.5,null,1e+21],"z":9007199254740993},"title":"T"}`,
			true, testkit.CardJSON, create(sursa.CreateTextCardRequest{
				Title: "T", BodyMarkdown: "<b>&\n\t\b\x01\u2028\"é😀\uFFFD\\ufffd", ExternalID: "e",
				Metadata: map[string]any{"z": int64(9007199254740993), "a": []any{1.5, nil, 1e21}},
			})},
		{"Cards.CreateText extra fields", "POST", "/v1/cards/text",
			`{"a":null,"body_markdown":"","metadata":{"n":9007199254740993},"tags":["x"],"title":"Over"}`, true, testkit.CardJSON,
			create(sursa.CreateTextCardRequest{Title: "T", Metadata: sursa.Metadata{"n": int64(9007199254740993)}},
				sursa.WithExtraFields(map[string]any{"title": "Over", "tags": []string{"x"}}), sursa.WithExtraFields(map[string]any{"a": nil}))},
		{"Cards.UpsertByExternalID", "PUT", "/v1/cards-by-external-id/docs%2Fa.md", `{"body_markdown":"B","metadata":{"a":1},"title":"T"}`, false, testkit.CardJSON,
			func(ctx context.Context, c *sursa.Client) error {
				return testkit.ErrOf(c.Cards.UpsertByExternalID(ctx, "docs/a.md", sursa.UpsertCardRequest{Title: "T", BodyMarkdown: "B", Metadata: sursa.Metadata{"a": 1}}))
			}},
		{"Cards.Update nothing", "PATCH", "/v1/cards/c1", `{}`, true, testkit.CardJSON, update(sursa.UpdateCardRequest{})},
		{"Cards.Update to empty", "PATCH", "/v1/cards/c1", `{"body_markdown":"","external_id":null,"metadata":{},"title":""}`, true, testkit.CardJSON,
			update(sursa.UpdateCardRequest{Title: new(""), BodyMarkdown: new(""), ExternalID: nullable.NewNullNullable[string](), Metadata: sursa.Metadata{}})},
		{"Cards.Update external ID", "PATCH", "/v1/cards/c1", `{"external_id":""}`, true, testkit.CardJSON,
			update(sursa.UpdateCardRequest{ExternalID: nullable.NewNullableWithValue("")})},
		{"Cards.Get", "GET", "/v1/cards/c1", "", false, testkit.CardJSON,
			func(ctx context.Context, c *sursa.Client) error { return testkit.ErrOf(c.Cards.Get(ctx, "c1")) }},
		{"Cards.Delete", "DELETE", "/v1/cards/c1", "", false, "",
			func(ctx context.Context, c *sursa.Client) error { return c.Cards.Delete(ctx, "c1") }},
	})
}

func TestReplyIsReadLeniently(t *testing.T) {
	card, err := testkit.Answering(t, 202, `{"id":"c1","status":"archived_v2","new_field":[1],"external_id":null,
		"metadata":{"n":9007199254740993},"created_at":"2026-10-24T08:30:00.5","updated_at":"last Tuesday"}`).Cards.Get(t.Context(), "c1")
	expect.NoError(t, err)
	expect.Equal(t, "status", card.Status, "archived_v2")
	expect.Equal[any](t, "number", card.Metadata["n"], json.Number("9007199254740993"))
	expect.Equal(t, "time with no zone", card.CreatedAt.Time, time.Date(2026, 10, 24, 8, 30, 0, 5e8, time.UTC))
	expect.Equal(t, "odd time", card.UpdatedAt, sursa.Timestamp{Unparsed: `"last Tuesday"`})
}

func TestIDStaysOneSegment(t *testing.T) {
	for _, id := range []string{"a/b", "50%", "%2e%2e", "x?y#z", "картка", "a b", "../x", "...", "a\r\nb", "{id}", "a;b=c,d"} {
		s := testkit.NewScript(t, testkit.Created)
		expect.NoError(t, testkit.ErrOf(testkit.NewClient(t, s.Transport).Cards.Get(t.Context(), id)))
		segment := strings.TrimPrefix(s.Requests()[0].RequestURI, "/v1/cards/")
		expect.Omits(t, segment, "/", "?", "#")
		got, err := url.PathUnescape(segment)
		expect.NoError(t, err)
		expect.Equal(t, "ID", got, id)
	}
}

func TestIDsAndCursorsAreEscapedAsInTheFirstRelease(t *testing.T) {
	const text = "a b+c/d?e#f&g=h%i;j,k:l@m~é\n"
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Reply(204, ""), pageOf("A", ""))
		cards := testkit.NewClient(t, s.Transport).Cards
		expect.NoError(t, cards.Delete(t.Context(), text))
		expect.NoError(t, testkit.ErrOf(cards.List(t.Context(), sursa.ListCardsParams{Cursor: text, Limit: 2})))
		expect.Equal(t, "path", s.Requests()[0].RequestURI, "/v1/cards/a%20b+c%2Fd%3Fe%23f&g=h%25i%3Bj%2Ck:l@m~%C3%A9%0A")
		expect.Equal(t, "query", s.Requests()[1].RequestURI, "/v1/cards?cursor=a+b%2Bc%2Fd%3Fe%23f%26g%3Dh%25i%3Bj%2Ck%3Al%40m~%C3%A9%0A&limit=2")
	})
}
