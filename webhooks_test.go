package sursa_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

func TestWebhookRequestsAreGolden(t *testing.T) {
	const webhook = `{"id":"w1"}`
	update := func(req sursa.UpdateWebhookRequest) func(context.Context, *sursa.Client) error {
		return func(ctx context.Context, c *sursa.Client) error {
			return testkit.ErrOf(c.Webhooks.Update(ctx, "w1", req))
		}
	}
	checkContracts(t, []contract{
		{"Webhooks.Create", "POST", "/v1/webhooks", `{"events":["a"],"url":"https://h.test/?a\u0026b"}`, true, `{"id":"w1","secret":"s"}`,
			func(ctx context.Context, c *sursa.Client) error {
				return testkit.ErrOf(c.Webhooks.Create(ctx, sursa.CreateWebhookRequest{URL: "https://h.test/?a&b", Events: []string{"a"}}))
			}},
		{"Webhooks.Update nothing", "PATCH", "/v1/webhooks/w1", `{}`, true, webhook, update(sursa.UpdateWebhookRequest{})},
		{"Webhooks.Update to empty", "PATCH", "/v1/webhooks/w1", `{"active":false,"events":[],"url":""}`, true, webhook,
			update(sursa.UpdateWebhookRequest{URL: new(""), Events: []string{}, Active: new(false)})},
		{"Webhooks.Get", "GET", "/v1/webhooks/w1", "", false, webhook,
			func(ctx context.Context, c *sursa.Client) error { return testkit.ErrOf(c.Webhooks.Get(ctx, "w1")) }},
		{"Webhooks.Delete", "DELETE", "/v1/webhooks/w1", "", false, "",
			func(ctx context.Context, c *sursa.Client) error { return c.Webhooks.Delete(ctx, "w1") }},
		{"Webhooks.List", "GET", "/v1/webhooks?cursor=a%26b&limit=5", "", false, `{"items":[]}`,
			func(ctx context.Context, c *sursa.Client) error {
				return testkit.ErrOf(c.Webhooks.List(ctx, sursa.ListWebhooksParams{Cursor: "a&b", Limit: 5}))
			}},
	})
}

func TestLostWebhookReplyGivesTheSameSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{Skip: 1, AfterApply: true})
		var logged bytes.Buffer
		create := func() *sursa.Webhook {
			webhook, err := server.Client(testkit.DebugLogger(&logged)).Webhooks.Create(t.Context(),
				sursa.CreateWebhookRequest{URL: "https://h.test"}, sursa.WithIdempotencyKey("k"))
			expect.NoError(t, err)
			return webhook
		}
		first, again := create(), create()
		expect.Equal(t, "secret", again.Secret, first.Secret)
		expect.Equal(t, "webhooks", len(server.Webhooks()), 1)
		expect.Equal(t, "records", strings.Count(logged.String(), "\n"), 3)
		expect.Omits(t, logged.String(), first.Secret)

		got, err := server.Client().Webhooks.Get(t.Context(), first.ID)
		expect.NoError(t, err)
		expect.Equal(t, "secret from Get", got.Secret, "")
	})
}

func TestSecretInAnUnusableReplyIsNeverShown(t *testing.T) {
	for _, body := range []string{`{"secret":"whsec_1"}`, `{"id":"w","active":"whsec_1"}`, `{"id":"w","secret":"whsec_1"`} {
		var logged bytes.Buffer
		client := testkit.NewClient(t, testkit.NewScript(t, testkit.Reply(201, body)).Transport, testkit.DebugLogger(&logged), testkit.MaxAttempts(1))
		_, err := client.Webhooks.Create(t.Context(), sursa.CreateWebhookRequest{})
		expect.Is(t, err, sursa.ErrUnexpectedResponse)
		expect.Omits(t, fmt.Sprintf("%+v %#v %s", err, err, &logged), "whsec_1")
	}
}

func TestWebhookUpdateChangesOnlyWhatIsSet(t *testing.T) {
	server := sursatest.NewServer(t)
	webhooks, ctx := server.Client().Webhooks, t.Context()
	webhook, err := webhooks.Create(ctx, sursa.CreateWebhookRequest{URL: "https://h.test", Events: []string{"a"}})
	expect.NoError(t, err)
	for _, r := range []struct {
		req  sursa.UpdateWebhookRequest
		want string
	}{
		{sursa.UpdateWebhookRequest{Active: new(false)}, "https://h.test [a] false"},
		{sursa.UpdateWebhookRequest{URL: new("https://i.test"), Events: []string{}}, "https://i.test [] false"},
	} {
		got, err := webhooks.Update(ctx, webhook.ID, r.req)
		expect.NoError(t, err)
		expect.Equal(t, "webhook", fmt.Sprint(got.URL, " ", got.Events, got.Active), r.want)
	}
	expect.Is(t, testkit.ErrOf(webhooks.Update(ctx, webhook.ID, sursa.UpdateWebhookRequest{URL: new("")})), sursa.CodeValidationFailed)
	expect.NoError(t, webhooks.Delete(ctx, webhook.ID))
	expect.Is(t, testkit.ErrOf(webhooks.Update(ctx, webhook.ID, sursa.UpdateWebhookRequest{})), sursa.ErrNotFound)
}

func TestWebhookIsLoggedWithoutItsSecret(t *testing.T) {
	webhook := sursa.Webhook{ID: "w1", URL: "https://example.com/hook", Events: []string{"card.created"}, Secret: "whsec_1"}
	for _, value := range []any{webhook, &webhook, sursa.WebhookPage{Items: []sursa.Webhook{webhook}}} {
		var text, json strings.Builder
		slog.New(slog.NewMultiHandler(slog.NewTextHandler(&text, nil), slog.NewJSONHandler(&json, nil))).Info("made", "webhook", value)
		for _, record := range []string{text.String(), json.String()} {
			expect.Omits(t, record, webhook.Secret)
			for _, part := range []string{"w1", webhook.URL, "card.created"} {
				expect.Contains(t, record, part)
			}
		}
	}
	expect.Equal(t, "fields that are logged", len(webhook.LogValue().Group()), reflect.TypeOf(webhook).NumField()-1)
}
