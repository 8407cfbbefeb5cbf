package sursa_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/jarcoal/httpmock"
	"github.com/oapi-codegen/nullable"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/surfais"
)

// firstRequest returns what a client with only these options would send. Nothing leaves the process.
func firstRequest(t *testing.T, opts ...sursa.ClientOption) (req *http.Request) {
	t.Helper()
	via := testkit.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		req = r
		return &http.Response{StatusCode: http.StatusNoContent}, nil
	})
	client, err := sursa.NewClient(append(opts, sursa.WithHTTPClient(&http.Client{Transport: via}))...)
	expect.NoError(t, err)
	expect.NoError(t, client.Do(t.Context(), "POST", "/v1/things", nil, nil))
	return req
}

func TestEnvironmentIsTheDefault(t *testing.T) {
	t.Setenv("SURSA_API_KEY", "from-env\r\n")
	t.Setenv("SURSA_BASE_URL", "")
	req := firstRequest(t)
	expect.Equal(t, "request", req.URL.String()+" "+req.Header.Get("Authorization"), "https://api.sursa.com/v1/things Bearer from-env")

	t.Setenv("SURSA_BASE_URL", "http://env.test\n")
	expect.Equal(t, "host", firstRequest(t).URL.Host, "env.test")
	req = firstRequest(t, sursa.WithBaseURL("http://given.test"), sursa.WithAPIKey(" given\r\n"))
	expect.Equal(t, "request", req.URL.Host+" "+req.Header.Get("Authorization"), "given.test Bearer given")

	t.Setenv("SURSA_BASE_URL", "env.test")
	expect.Says(t, testkit.ErrOf(sursa.NewClient()), "$SURSA_BASE_URL")
}

func TestBaseURLKeepsItsPathAndOneV1(t *testing.T) {
	for suffix, want := range map[string]string{
		"": "", "/": "", "/v1": "", "/v1/": "", "//v1": "",
		"/proxy/v1": "/proxy", "/proxy": "/proxy", "/apiv1": "/apiv1", "/a%2Fb/": "/a%2Fb", ":8080": ":8080",
	} {
		req := firstRequest(t, sursa.WithAPIKey(testkit.APIKey), sursa.WithBaseURL(testkit.BaseURL+suffix))
		expect.Equal(t, suffix, req.URL.String(), testkit.BaseURL+want+"/v1/things")
	}
}

func TestBadClientOptionNamesItsCause(t *testing.T) {
	t.Setenv("SURSA_API_KEY", "")
	expect.Says(t, testkit.ErrOf(sursa.NewClient()), "sursa: ", "no API key: set SURSA_API_KEY or use WithAPIKey")

	for _, r := range []struct {
		opt  sursa.ClientOption
		want string
	}{
		{sursa.WithAPIKey(""), "no API key"},
		{sursa.WithAPIKey(" \n"), "no API key"},
		{sursa.WithAPIKey("hunter2\nmore"), "line end"},
		{sursa.WithAPIKey("Bearer hunter2"), "space"},
		{sursa.WithAPIKey("\uFEFFhunter2"), "not ASCII"},
		{sursa.WithBaseURL(""), "empty"},
		{sursa.WithBaseURL("api.test"), "http or https"},
		{sursa.WithBaseURL("ftp://api.test"), "http or https"},
		{sursa.WithBaseURL("https://"), "http or https"},
		{sursa.WithBaseURL("https://user:hunter2@api.test"), "password"},
		{sursa.WithBaseURL("https://user:hunter2%@api.test"), "http or https"},
		{sursa.WithBaseURL("https://api.test?key=hunter2"), "query"},
		{sursa.WithBaseURL("https://api.test#"), "fragment"},
		{sursa.WithHTTPClient(nil), "WithHTTPClient"},
		{sursa.WithLogger(nil), "WithLogger"},
		{sursa.WithAttemptHook(nil), "WithAttemptHook"},
		{sursa.WithCallHook(nil), "WithCallHook"},
		{sursa.WithAttemptTimeout(0), "WithAttemptTimeout"},
		{sursa.WithRetryPolicy(sursa.RetryPolicy{MaxDelay: -1}), "MaxDelay"},
		{sursa.WithHeader("idempotency-key", "hunter2"), "WithIdempotencyKey"},
		{sursa.WithHeader("AUTHORIZATION", "hunter2"), "WithAPIKey"},
		{sursa.WithHeader("X-A", "hunter2\r\nX-B: c"), "control character"},
		{sursa.WithHeader("X A", "b"), "header name"},
		{sursa.WithHeader("Accept-Encoding", "gzip"), "net/http"},
		{nil, "option is nil"},
	} {
		client, err := sursa.NewClient(sursa.WithAPIKey(testkit.APIKey), r.opt)
		expect.Equal(t, "client", client, nil)
		expect.Is(t, err, sursa.ErrInvalidArgument)
		expect.Says(t, err, r.want)
		expect.Omits(t, err.Error(), "hunter2")
	}
}

func TestBadCallIsRefusedUnsent(t *testing.T) {
	s := testkit.NewScript(t, testkit.Created)
	c, ctx := testkit.NewClient(t, s.Transport), t.Context()
	create := func(opts ...sursa.CallOption) error {
		return testkit.ErrOf(c.Cards.CreateText(ctx, testkit.Refunds(), opts...))
	}
	post := func(in, out any, opts ...sursa.CallOption) error { return c.Do(ctx, "POST", "/v1/x", in, out, opts...) }
	get := func(path string) error { return c.Do(ctx, "GET", path, nil, nil) }
	extra := sursa.WithExtraFields(map[string]any{"a": 1})
	var noContext context.Context
	type cycle struct {
		Self *cycle `json:"-"`
		Text string
	}
	loop := &cycle{Text: "\xff"}
	loop.Self = loop

	for _, r := range []struct {
		err  error
		want string
	}{
		{create(sursa.WithIdempotencyKey("")), "key is empty"},
		{create(sursa.WithIdempotencyKey(strings.Repeat("k", 256))), "limit is 255"},
		{create(sursa.WithIdempotencyKey("ключ")), "printable ASCII"},
		{create(sursa.WithIdempotencyKey("a\nb")), "printable ASCII"},
		{create(sursa.WithIdempotencyKey("a ")), "space"},
		{c.Cards.Delete(ctx, "a", sursa.WithIdempotencyKey("")), "key is empty"},
		{create(sursa.WithReadOnly()), "this call writes"},
		{c.Do(ctx, "PUT", "/v1/x", nil, nil, sursa.WithReadOnly()), "this call writes"},
		{c.Do(ctx, "PATCH", "/v1/x", nil, nil, sursa.WithReadOnly()), "this call writes"},
		{c.Do(ctx, "DELETE", "/v1/x", nil, nil, sursa.WithReadOnly()), "this call writes"},
		{post(nil, nil, sursa.WithReadOnly(), sursa.WithIdempotencyKey("k")), "has no key"},
		{create(sursa.WithHeader("Idempotency-Key", "k")), "WithIdempotencyKey"},
		{create(sursa.WithAttemptHook(nil)), "hook is nil"},
		{create(sursa.WithCallHook(nil)), "hook is nil"},
		{create(sursa.WithResponseInto(nil)), "WithResponseInto"},
		{create(testkit.MaxAttempts(-1)), "MaxAttempts"},
		{create(nil), "option is nil"},
		{testkit.ErrOf(c.Cards.CreateText(noContext, testkit.Refunds())), "context is nil"},
		{c.Cards.Delete(ctx, ""), `id is ""`},
		{c.Cards.Delete(ctx, "."), `id is "."`},
		{testkit.ErrOf(c.Cards.UpsertByExternalID(ctx, "..", sursa.UpsertCardRequest{})), `external_id is ".."`},
		{c.Cards.Delete(ctx, "caf\xe9"), "id is not valid UTF-8"},
		{testkit.ErrOf(c.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "caf\xe9"})), "body.Title is not valid UTF-8"},
		{testkit.ErrOf(c.Cards.Update(ctx, "a", sursa.UpdateCardRequest{ExternalID: nullable.NewNullableWithValue("\xff")})), "body.ExternalID is not"},
		{post(map[string]any{"a": []string{"ok", "\xff"}}, nil), `body["a"][1] is not`},
		{post(map[string]int{"\xff": 1}, nil), "UTF-8"},
		{post(json.RawMessage("\"\xff\""), nil), "UTF-8"},
		{post(loop, nil), "UTF-8"},
		{create(sursa.WithExtraFields(map[string]any{"a": "\xff"})), "UTF-8"},
		{post(math.NaN(), nil), "cannot be encoded"},
		{post([]byte("{}"), nil), "RawBody"},
		{post(sursa.RawBody{ContentType: "a\nb"}, nil), "ContentType"},
		{post(sursa.RawBody{Data: []byte("{}")}, nil, extra), "RawBody"},
		{post([]int{1}, nil, extra), "JSON object"},
		{testkit.ErrOf(c.Cards.Get(ctx, "a", extra)), "has none"},
		{post(nil, sursa.Card{}), "pass a pointer"},
		{post(nil, (*[]byte)(nil)), "pass a pointer"},
		{c.Do(ctx, "post", "/v1/x", nil, nil), "upper case"},
		{get("/cards"), `start with "/v1/"`},
		{get("/v10/cards"), `start with "/v1/"`},
		{get("http://other.test/v1/x"), `start with "/v1/"`},
		{get("/v1/cards/../webhooks"), `".."`},
		{get("/v1/cards/%2E%2e"), `".."`},
		{get("/v1/cards//x"), "empty segment"},
		{get("/v1/cards/50%"), "not escaped"},
		{get("/v1/cards/a b"), "not escaped"},
		{get("/v1/cards/a#b"), "not escaped"},
		{get("/v1/cards?q=a b"), "not escaped"},
	} {
		expect.Is(t, r.err, sursa.ErrInvalidArgument)
		expect.Says(t, r.err, r.want)
		e := expect.As[*sursa.CallError](t, r.err)
		expect.Equal(t, r.want+": attempts, outcome and retryable", fmt.Sprint(e.Attempts, e.Outcome, e.Retryable), "0 not applied false")
	}
	expect.Equal(t, "requests", len(s.Requests()), 0)
	expect.NoError(t, create(sursa.WithIdempotencyKey("a b"+strings.Repeat("~", 252))))
}

func TestDo(t *testing.T) {
	t.Run("sends the path and query as given", func(t *testing.T) {
		s := testkit.NewScript(t, testkit.OK(`{"total":3}`))
		var out struct{ Total int }
		expect.NoError(t, testkit.NewClient(t, s.Transport).Do(t.Context(), "POST", "/v1/a%2Fb/?q=x%26y&r=/..", nil, &out, sursa.WithExtraFields(map[string]any{"a": 1})))
		expect.Equal(t, "total", out.Total, 3)
		expect.Equal(t, "request", s.Requests()[0].RequestURI+" "+s.Requests()[0].Payload, `/v1/a%2Fb/?q=x%26y&r=/.. {"a":1}`)
	})
	t.Run("sends no body as a length of zero", func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Created)
		expect.NoError(t, testkit.NewClient(t, s.Transport).Do(t.Context(), "POST", "/v1/x", &sursa.RawBody{}, nil))
		expect.Equal(t, "Content-Length", s.Requests()[0].Header.Get("Content-Length"), "0")
	})
	t.Run("gives bytes as they came", func(t *testing.T) {
		var out []byte
		expect.NoError(t, testkit.Answering(t, 200, "a,b\n").Do(t.Context(), "GET", "/v1/x", nil, &out))
		expect.Equal(t, "body", string(out), "a,b\n")
	})
	t.Run("takes no content for success", func(t *testing.T) {
		out := sursa.Card{ID: "as it was"}
		expect.NoError(t, errors.Join(
			testkit.Answering(t, 204, "").Do(t.Context(), "POST", "/v1/x", nil, &out),
			testkit.Answering(t, 202, "").Do(t.Context(), "POST", "/v1/x", nil, &out),
			testkit.Answering(t, 200, "").Do(t.Context(), "HEAD", "/v1/x", nil, &out),
		))
		expect.Equal(t, "ID", out.ID, "as it was")
	})
	t.Run("does not take null for a struct", func(t *testing.T) {
		err := testkit.Answering(t, 200, "null\n", testkit.Mark, "r").Do(t.Context(), "POST", "/v1/x", nil, new(sursa.Card))
		expect.Is(t, err, sursa.ErrUnexpectedResponse)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Applied)
	})
}

func TestCallHeadersOverrideTheClientsForThatCallOnly(t *testing.T) {
	s := testkit.NewScript(t, testkit.Created)
	client := testkit.NewClient(t, s.Transport, sursa.WithHeader("x-team", "a"), sursa.WithHeader("User-Agent", "mine"))
	expect.NoError(t, testkit.ErrOf(client.Cards.Get(t.Context(), "a", sursa.WithHeader("X-Team", "b"))))
	expect.NoError(t, testkit.ErrOf(client.Cards.Get(t.Context(), "a")))
	for i, want := range []string{"b mine", "a mine"} {
		h := s.Requests()[i].Header
		expect.Equal(t, "headers", strings.Join(h["X-Team"], ",")+" "+h.Get("User-Agent"), want)
	}
}

func TestZeroClientIsRefused(t *testing.T) {
	ctx := t.Context()
	var c sursa.Client
	var other surfais.Client
	errs := []error{
		c.Do(ctx, "POST", "/v1/x", nil, nil), (*sursa.Client)(nil).Do(ctx, "GET", "/v1/x", nil, nil),
		testkit.ErrOf(c.Cards.CreateText(ctx, testkit.Refunds())), new(sursa.CardService).Delete(ctx, "a"), testkit.ErrOf(c.Webhooks.Get(ctx, "a")),
		testkit.ErrOf(c.Chat.Ask(ctx, testkit.Question())), testkit.ErrOf(c.Search.Query(ctx, sursa.SearchRequest{})), c.Catalog.Resolve(ctx, 1, nil),
		testkit.ErrOf(c.Sources.PutDocument(ctx, "a", "b", sursa.PutDocumentRequest{})),
		other.Do(ctx, "GET", "/v1/x", nil, nil), other.Prompts.Delete(ctx, "o", "p"),
		testkit.ErrOf(other.ScanRequests.Create(ctx, "o", "b")), testkit.ErrOf(other.WebhookEndpoints.RotateSecret(ctx, "e")),
	}
	for _, err := range c.Cards.All(ctx, sursa.ListCardsParams{}) {
		errs = append(errs, err)
	}
	for _, err := range errs {
		expect.Is(t, err, sursa.ErrInvalidArgument)
		expect.Says(t, err, "NewClient")
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
	}
	expect.Equal(t, "key scopes", c.KeyScope()+other.KeyScope(), "")
}

// The testing guide quotes this test.
func TestClientReachesAMockThroughItsHTTPClient(t *testing.T) {
	mock := httpmock.NewMockTransport()
	mock.RegisterResponder("GET", "http://sursa.test/v1/cards/c1", httpmock.NewStringResponder(200, `{"id":"c1","title":"Refunds"}`))
	client, err := sursa.NewClient(
		sursa.WithAPIKey("any-key-will-do"),
		sursa.WithBaseURL("http://sursa.test"),
		sursa.WithHTTPClient(&http.Client{Transport: mock}),
	)
	expect.NoError(t, err)

	card, err := client.Cards.Get(t.Context(), "c1")
	expect.NoError(t, err)
	expect.Equal(t, "title", card.Title, "Refunds")
}
