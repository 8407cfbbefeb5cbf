package sursa_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func TestKeylessRequestsAreGolden(t *testing.T) {
	key := sursa.WithIdempotencyKey("checked-but-not-sent")
	checkContracts(t, []contract{
		{"Cards.List", "GET", "/v1/cards", "", false, `{"items":[]}`,
			func(ctx context.Context, c *sursa.Client) error {
				return errOf(c.Cards.List(ctx, sursa.ListCardsParams{}))
			}},
		{"Search.Query", "POST", "/v1/search", `{"limit":3,"query":"q"}`, false, `{"items":[]}`,
			func(ctx context.Context, c *sursa.Client) error {
				return errOf(c.Search.Query(ctx, sursa.SearchRequest{Query: "q", Limit: 3}, key))
			}},
		{"Catalog.Resolve", "POST", "/v1/catalog/resolve", `{"sku":7}`, false, `{}`,
			func(ctx context.Context, c *sursa.Client) error {
				return c.Catalog.Resolve(ctx, map[string]int{"sku": 7}, new(struct{}), sursa.WithReadOnly())
			}},
		{"Sources.PutDocument", "PUT", "/v1/sources/s%201/documents/a%2Fb", `{"body_markdown":"B","metadata":{"a":1},"title":"T"}`, false, `{"status":"queued_v2"}`,
			func(ctx context.Context, c *sursa.Client) error {
				return errOf(c.Sources.PutDocument(ctx, "s 1", "a/b", sursa.PutDocumentRequest{Title: "T", BodyMarkdown: "B", Metadata: sursa.Metadata{"a": 1}}, key))
			}},
	})
}

func TestPostThatReadsSimplyRunsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{AfterApply: true, Times: -1})
		_, err := server.Client().Search.Query(t.Context(), sursa.SearchRequest{Query: "q"})
		equal(t, "outcome of a search", sursa.OutcomeOf(err), notApplied)
		equal(t, "outcome of a resolve", sursa.OutcomeOf(server.Client().Catalog.Resolve(t.Context(), 1, nil)), notApplied)
		equal(t, "executions", executed(server), 10)
	})
}

func TestReplyWithoutItsValueIsAnError(t *testing.T) {
	ctx, empty := t.Context(), answering(t, 200, `{}`)
	for _, r := range []struct {
		err     error
		want    string
		outcome sursa.Outcome
	}{
		{errOf(empty.Search.Query(ctx, sursa.SearchRequest{})), `no "items"`, notApplied},
		{errOf(empty.Webhooks.Get(ctx, "w")), `no "id"`, notApplied},
		{errOf(empty.Sources.PutDocument(ctx, "s", "e", sursa.PutDocumentRequest{})), `no "status"`, applied},
		{errOf(empty.Chat.Ask(ctx, question())), "not an event stream", applied},
		{answering(t, 204, "").Catalog.Resolve(ctx, 1, new(int)), "no body", notApplied},
	} {
		says(t, r.err, r.want)
		is(t, r.err, sursa.ErrUnexpectedResponse)
		equal(t, r.want+": outcome", sursa.OutcomeOf(r.err), r.outcome)
	}
}
