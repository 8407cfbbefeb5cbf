package sursa_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

func TestKeylessRequestsAreGolden(t *testing.T) {
	key := sursa.WithIdempotencyKey("checked-but-not-sent")
	checkContracts(t, []contract{
		{"Cards.List", "GET", "/v1/cards", "", false, `{"items":[]}`,
			func(ctx context.Context, c *sursa.Client) error {
				return testkit.ErrOf(c.Cards.List(ctx, sursa.ListCardsParams{}))
			}},
		{"Search.Query", "POST", "/v1/search", `{"limit":3,"query":"q"}`, false, `{"items":[]}`,
			func(ctx context.Context, c *sursa.Client) error {
				return testkit.ErrOf(c.Search.Query(ctx, sursa.SearchRequest{Query: "q", Limit: 3}, key))
			}},
		{"Catalog.Resolve", "POST", "/v1/catalog/resolve", `{"sku":7}`, false, `{}`,
			func(ctx context.Context, c *sursa.Client) error {
				return c.Catalog.Resolve(ctx, map[string]int{"sku": 7}, new(struct{}), sursa.WithReadOnly())
			}},
		{"Sources.PutDocument", "PUT", "/v1/sources/s%201/documents/a%2Fb", `{"body_markdown":"B","metadata":{"a":1},"title":"T"}`, false, `{"status":"queued_v2"}`,
			func(ctx context.Context, c *sursa.Client) error {
				return testkit.ErrOf(c.Sources.PutDocument(ctx, "s 1", "a/b", sursa.PutDocumentRequest{Title: "T", BodyMarkdown: "B", Metadata: sursa.Metadata{"a": 1}}, key))
			}},
	})
}

func TestPostThatReadsSimplyRunsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{AfterApply: true, Times: -1})
		_, err := server.Client().Search.Query(t.Context(), sursa.SearchRequest{Query: "q"})
		expect.Equal(t, "outcome of a search", sursa.OutcomeOf(err), testkit.NotApplied)
		expect.Equal(t, "outcome of a resolve", sursa.OutcomeOf(server.Client().Catalog.Resolve(t.Context(), 1, nil)), testkit.NotApplied)
		expect.Equal(t, "executions", testkit.Executed(server), 10)
	})
}

func TestReplyWithoutItsValueIsAnError(t *testing.T) {
	ctx, empty := t.Context(), testkit.Answering(t, 200, `{}`, testkit.Mark, "r")
	for _, r := range []struct {
		err     error
		want    string
		outcome sursa.Outcome
	}{
		{testkit.ErrOf(empty.Search.Query(ctx, sursa.SearchRequest{})), `no "items"`, testkit.NotApplied},
		{testkit.ErrOf(empty.Webhooks.Get(ctx, "w")), `no "id"`, testkit.NotApplied},
		{testkit.ErrOf(empty.Sources.PutDocument(ctx, "s", "e", sursa.PutDocumentRequest{})), `no "status"`, testkit.Applied},
		{testkit.ErrOf(empty.Chat.Ask(ctx, testkit.Question())), "not an event stream", testkit.Applied},
		{testkit.Answering(t, 204, "").Catalog.Resolve(ctx, 1, new(int)), "no body", testkit.NotApplied},
	} {
		expect.Says(t, r.err, r.want)
		expect.Is(t, r.err, sursa.ErrUnexpectedResponse)
		expect.Equal(t, r.want+": outcome", sursa.OutcomeOf(r.err), r.outcome)
	}
}
