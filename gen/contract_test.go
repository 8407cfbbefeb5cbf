//go:build contract

package gen_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/oapi-codegen/nullable"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// prism starts Prism on loopback and returns a client of it. `make contract` installs Prism.
func prism(t *testing.T, args ...string) *sursa.Client {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	args = append(args, "--errors", "--host", "127.0.0.1", "--port", "0")
	cmd := exec.CommandContext(ctx, "../tools/node_modules/.bin/prism", args...) //nolint:gosec // the arguments are this file's
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		cancel()
		t.Fatal(err)
	}
	t.Cleanup(func() { cancel(); _ = cmd.Wait() })

	listening := regexp.MustCompile(`listening on (http://[\d.:]+)`)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, out) }()
			return must(sursa.NewClient(sursa.WithAPIKey("contract"), sursa.WithBaseURL(match[1]),
				sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1})))(t)
		}
	}
	t.Fatal("Prism ended before it listened")
	return nil
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// Prism checks each request against openapi.yaml, and answers from it.
func TestClientKeepsToTheSpecification(t *testing.T) {
	callEverything(t, prism(t, "mock", "openapi.yaml"))
}

// As a proxy, Prism checks the fake's replies too.
func TestFakeKeepsToTheSpecification(t *testing.T) {
	fake := httptest.NewServer(sursatest.New())
	defer fake.Close()
	callEverything(t, prism(t, "proxy", "openapi.yaml", fake.URL))
}

func callEverything(t *testing.T, c *sursa.Client) {
	ctx, called := t.Context(), map[string]bool{}
	note := sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) { called[a.Operation] = true })
	meta := sursa.Metadata{"n": 1}

	card := must(c.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "T", BodyMarkdown: "B", ExternalID: "e", Metadata: meta}, note))(t)
	must(c.Cards.UpsertByExternalID(ctx, "e", sursa.UpsertCardRequest{Title: "T", Metadata: meta}, note))(t)
	must(c.Cards.Get(ctx, card.ID, note))(t)
	must(c.Cards.Update(ctx, card.ID, sursa.UpdateCardRequest{
		Title: new("T"), BodyMarkdown: new(""), ExternalID: nullable.NewNullNullable[string](), Metadata: meta,
	}, note))(t)
	must(c.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "On the second page", BodyMarkdown: "B"}))(t)
	cursor := must(c.Cards.List(ctx, sursa.ListCardsParams{Limit: 1}))(t).NextCursor
	if cursor == "" {
		t.Error("the first page has no cursor, so none is checked")
	}
	must(c.Cards.List(ctx, sursa.ListCardsParams{Cursor: cursor, Limit: 5}, note))(t)
	for card, err := range c.Cards.All(ctx, sursa.ListCardsParams{}) {
		called["Cards.All"] = must(card, err)(t).ID != ""
		break // the mock's cursor never ends
	}
	must(c.Search.Query(ctx, sursa.SearchRequest{Query: "T", Limit: 3}, note))(t)
	must(0, c.Cards.Delete(ctx, card.ID, note))(t)

	webhook := must(c.Webhooks.Create(ctx, sursa.CreateWebhookRequest{URL: "https://h.test", Events: []string{"a"}}, note))(t)
	must(c.Webhooks.Get(ctx, webhook.ID, note))(t)
	must(c.Webhooks.Update(ctx, webhook.ID, sursa.UpdateWebhookRequest{URL: new("https://i.test"), Events: []string{}, Active: new(false)}, note))(t)
	must(c.Webhooks.List(ctx, sursa.ListWebhooksParams{Limit: 5}, note))(t)
	for webhook, err := range c.Webhooks.All(ctx, sursa.ListWebhooksParams{}) {
		called["Webhooks.All"] = must(webhook, err)(t).ID != ""
		break
	}
	must(0, c.Webhooks.Delete(ctx, webhook.ID, note))(t)

	must(c.Chat.Ask(ctx, sursa.ChatRequest{Question: "Q", ConversationID: "c"}, note))(t)
	for event, err := range c.Chat.Stream(ctx, sursa.ChatRequest{Question: "Q"}, note) {
		must(event, err)(t)
	}
	must(0, c.Catalog.Resolve(ctx, meta, new(sursa.Metadata), note))(t)
	must(c.Sources.PutDocument(ctx, "s", "e", sursa.PutDocumentRequest{Title: "T", Metadata: meta}, note))(t)

	for service := range reflect.TypeFor[sursa.Client]().Fields() {
		for method := range service.Type.Methods() {
			if name := service.Name + "." + method.Name; service.IsExported() && !called[name] {
				t.Errorf("%s is not covered", name)
			}
		}
	}
}

func TestWrongRequestFails(t *testing.T) {
	c, ctx := prism(t, "mock", "openapi.yaml"), t.Context()
	card := sursa.CreateTextCardRequest{Title: "T"}
	for want, err := range map[string]error{
		"body_markdown":   c.Do(ctx, http.MethodPost, "/v1/cards/text", map[string]string{"title": "T"}, nil),
		"colour":          c.Do(ctx, http.MethodPost, "/v1/cards/text", card, nil, sursa.WithExtraFields(map[string]any{"colour": "red"})),
		"idempotency-key": c.Do(ctx, http.MethodPost, "/v1/cards/text", card, nil, sursa.WithReadOnly()),
		"request_id":      c.Do(ctx, http.MethodPost, "/v1/chat", sursa.ChatRequest{Question: "Q"}, nil),
	} {
		e, ok := errors.AsType[*sursa.APIError](err)
		if !ok || !strings.Contains(string(e.Body)+e.Header.Get("Sl-Violations"), want) {
			t.Errorf("Prism did not object to %s: %v", want, err)
		}
	}
}
