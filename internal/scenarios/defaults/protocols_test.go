package defaults

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	kit "github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/surfais"
)

const prompts = "/v1/orgs/o1/prompts"

func TestEachProtocolStatesItsPromises(t *testing.T) {
	for name, c := range map[string]struct {
		p          sursa.Protocol
		repeatable string
		atomic     bool
		mark       string
		lifetime   time.Duration
	}{
		"Sursa":   {sursaRules(), "PUT DELETE", true, "X-Request-Id", 24 * time.Hour},
		"Surfais": {surfais.Protocol(), "PUT DELETE prompt", true, "X-Request-Id", 10 * time.Minute},
		"Stripe":  {protocols.Stripe(), "DELETE", true, "Request-Id", 24 * time.Hour},
		"WorkOS":  {protocols.WorkOS(), "PUT DELETE", true, "", 24 * time.Hour},
		"IETF":    {p: protocols.IETF(kit.BaseURL), repeatable: "PUT DELETE"},
		"NoKeys":  {p: noKeys()},
		"GraphQL": {p: protocols.GraphQL(kit.BaseURL)},
	} {
		t.Run(name, func(t *testing.T) {
			var repeatable []string
			for _, r := range [][3]string{
				{"PUT", "PUT", "/v1/x"}, {"DELETE", "DELETE", "/v1/x"}, {"POST", "POST", "/v1/x"}, {"PATCH", "PATCH", prompts},
				{"prompt", "POST", prompts}, {"below", "POST", prompts + "/p1/run"}, {"nested", "POST", "/v1/orgs/o1/x/prompts"},
			} {
				if c.p.Repeatable != nil && c.p.Repeatable(r[1], r[2]) {
					repeatable = append(repeatable, r[0])
				}
			}
			expect.Equal(t, "Repeatable", strings.Join(repeatable, " "), c.repeatable)
			expect.Equal(t, "Atomic", c.p.Atomic, c.atomic)
			expect.Equal(t, "Mark", c.p.Mark, c.mark)
			expect.Equal(t, "KeyLifetime", c.p.KeyLifetime, c.lifetime)
		})
	}
}

func TestProtocolMustSaySomethingAboutKeys(t *testing.T) {
	for name, p := range map[string]sursa.Protocol{
		"nothing": {}, "nothing but promises": {Atomic: true, Mark: "X-Id", Repeatable: func(string, string) bool { return true }},
		"Keyed": {Keyed: func(string, string) bool { return true }}, "KeyMethods": {KeyMethods: []string{"POST"}},
		"KeyHeader": {KeyHeader: "Key"}, "ReplayHeader": {ReplayHeader: "Again"}, "KeyLifetime": {KeyLifetime: time.Hour},
		"FormatKey": {FormatKey: strings.ToLower},
	} {
		t.Run(name, func(t *testing.T) {
			p.BaseURL = kit.BaseURL
			for _, err := range []error{kit.ErrOf(sursa.NewClient(sursa.WithAPIKey(kit.APIKey), sursa.WithProtocol(p))), kit.ErrOf(sursa.NewTransport(p))} {
				if !strings.HasPrefix(name, "nothing") {
					expect.NoError(t, err)
					continue
				}
				expect.Is(t, err, sursa.ErrInvalidArgument)
				expect.Says(t, err, "protocols.NoKeys")
			}
		})
	}
}

func TestRoutesMatchAsServeMuxDoes(t *testing.T) {
	match, err := protocols.Routes("PUT /v1/files/{name}", "/v1/tree/", "DELETE /v1/all/{rest...}", "POST /v1/exact/{$}")
	expect.NoError(t, err)
	for route, want := range map[string]bool{
		"PUT /v1/files/a": true, "PUT /v1/files/a%2Fb": true, "POST /v1/tree/a/b": true, "DELETE /v1/all/a/b": true, "POST /v1/exact/": true,
		"POST /v1/files/a": false, "PUT /v1/files/a/b": false, "PUT /v1/files/": false, "POST /v1/exact/a": false, "PUT /v1/files/%zz": false, "PUT ": false,
		// ServeMux answers these with a redirect.
		"POST /v1/tree": false, "PUT /v1//files/a": false, "PUT /v1/x/../files/a": false,
	} {
		method, path, _ := strings.Cut(route, " ")
		expect.Equal(t, route, match(method, path), want)
	}
}

func TestBadRoutesAreErrors(t *testing.T) {
	for _, patterns := range [][]string{{""}, {"PUT"}, {"PUT v1/x"}, {"/{"}, {"/{a...}/b"}, {"PUT /a", "PUT /a"}, {"/{a}/b", "/a/{b}"}} {
		if _, err := protocols.Routes(patterns...); err == nil {
			t.Errorf("Routes(%q) gave no error", patterns)
		}
	}
}

func TestRoutesChooseWhatIsRetried(t *testing.T) {
	none, err := protocols.Routes()
	expect.NoError(t, err)
	things, err := protocols.Routes("PUT /v1/things")
	expect.NoError(t, err)
	p, lost := sursa.Protocol{Keyed: none, Repeatable: things}, steps(kit.Drop, kit.Created)
	runRows(t, []row{
		{name: "no pattern keys nothing", p: p, request: post, steps: lost, sends: 1},
		{name: "a listed PUT with a query", p: p, request: request{method: "PUT", path: "/v1/things?a=1"}, steps: lost, sends: 2, outcome: applied},
		{name: "another PUT", p: p, request: request{method: "PUT", path: "/v1/tokens"}, steps: lost, sends: 1},
	})
}

func TestSursaKnowsItsReads(t *testing.T) {
	for path, reads := range map[string]bool{"/v1/search": true, "/v1/catalog/resolve": true, "/v1/cards/search": false, "/v1/sources/v1/search": false} {
		kit.Bubble(t, path, func(t *testing.T) {
			server, r := kit.NewScript(t, kit.Drop), request{path: path, body: "{}"}
			_, viaTransport := kit.Fetch(kit.Through(t, server.Transport), r.http(t.Context()))
			for _, err := range []error{byDo(t, sursaRules(), server.Transport, r), viaTransport} {
				expect.Equal(t, "not applied", sursa.OutcomeOf(err) == notApplied, reads)
			}
			expect.Equal(t, "sends", len(server.Requests()), 10)
			expect.Equal(t, "sent with no key", server.Requests()[0].Key() == "", reads)
		})
	}
}

func TestChatIsKeyedOnlyByItsBody(t *testing.T) {
	lost, p := steps(kit.Drop, marked(200, "{}")), sursaRules()
	bare, keyed := request{path: "/v1/chat", body: `{"question":"Why?"}`}, request{path: "/v1/chat", body: `{"request_id":"r1"}`}
	runRows(t, []row{
		{name: "no request_id", p: p, request: bare, steps: lost, sends: 1, final: true},
		{name: "a request_id", p: p, request: keyed, steps: lost, sends: 2, outcome: applied},
		{name: "a request_id counts as given", p: p, request: keyed, steps: steps(kit.Failure(429)), sends: 5},
		{name: "a key that would be dropped", p: p, request: bare, opt: sursa.WithIdempotencyKey("k1"), steps: lost, outcome: notApplied, is: sursa.ErrInvalidArgument},
	})
	kit.Bubble(t, "the typed chat keeps its scope and its receipt", func(t *testing.T) {
		server := kit.NewScript(t, kit.Drop)
		client := kit.NewClient(t, server.Transport, kit.MaxAttempts(1))
		receipt := receiptOf(t, kit.ErrOf(client.Chat.Ask(t.Context(), kit.Question())))
		expect.Equal(t, "scope", receipt.KeyScope, client.KeyScope())
		ended(t, kit.ErrOf(client.Chat.Ask(t.Context(), kit.Question(), sursa.WithReceipt(receipt))), unknown, server, 2)
		expect.Equal(t, "body of the resend", server.Requests()[1].Payload, server.Requests()[0].Payload)
		expect.Is(t, kit.ErrOf(client.Chat.Ask(t.Context(), sursa.ChatRequest{Question: "How?"}, sursa.WithReceipt(receipt))), sursa.ErrRequestChanged)
	})
}

func TestGraphQLFailures(t *testing.T) {
	p, mutation := protocols.GraphQL(kit.BaseURL), request{body: `{"query":"mutation { make { id } }"}`}
	answer := func(body string) kit.Steps { return steps(kit.Typed("application/graphql-response+json", 200, body)) }
	runRows(t, []row{
		{name: "userErrors", p: p, request: mutation, steps: answer(`{"data":{"make":{"userErrors":[{"message":"taken"}]}}}`), sends: 1, final: true, says: []string{"taken"}},
		{name: "userErrors in a second field", p: p, request: mutation, steps: answer(`{"data":{"a":{"userErrors":[]},"b":{"userErrors": [ {"message":"taken"}]}}}`), sends: 1},
		{name: "empty userErrors", p: p, request: mutation, steps: answer(`{"data":{"make":{"userErrors":[ ]}}}`), sends: 1, outcome: applied},
		{name: "userErrors in a string", p: p, request: mutation, steps: answer(`{"data":{"text":"\"userErrors\":[1]"}}`), sends: 1, outcome: applied},
		{name: "errors inside data", p: p, request: mutation, steps: answer(`{"data":{"make":{"errors":[{"message":"old"}]}}}`), sends: 1, outcome: applied},
	})
	kit.Bubble(t, "a query by GET", func(t *testing.T) {
		server, query := kit.NewScript(t, answer(`{"errors":[{"message":"no such field"}]}`)...), request{method: "GET", path: "/?query=x"}
		err := byDo(t, p, server.Transport, query)
		ended(t, err, notApplied, server, 1)
		expect.Says(t, err, "no such field")
		expect.Contains(t, server.Requests()[0].Header.Get("Accept"), "application/graphql-response+json")
		expect.Contains(t, server.Requests()[0].Header.Get("Accept"), jsonType)

		var ends []error
		expect.NoError(t, kit.ErrOf(kit.Fetch(kit.Above(t, p, server.Transport, kit.RecordEnds(&ends)), query.http(t.Context()))))
		expect.Says(t, ends[0], "no such field")
	})
}

func TestFailedSeesOnlyTheGETsThatAreMarkedReadOnly(t *testing.T) {
	for name, readOnly := range map[string]bool{"marked": true, "not marked": false} {
		kit.Bubble(t, name, func(t *testing.T) {
			p := noKeys()
			p.Failed = func(*sursa.Response) bool { return true }
			p.Describe = func(*http.Request, []byte) sursa.Route { return sursa.Route{ReadOnly: readOnly} }
			expect.Equal(t, "failed", byDo(t, p, kit.NewScript(t, marked(200, "{}")).Transport, request{method: "GET"}) != nil, readOnly)
		})
	}
}
