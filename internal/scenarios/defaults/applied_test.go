package defaults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	kit "github.com/sursa-go/sursa/internal/testkit"
)

var errNoID = errors.New("it has no id")

type thing struct {
	ID, Message string
}

// fetchThing is a typed method that is built on Do.
func fetchThing(t *testing.T, p sursa.Protocol, server *kit.Script) (out thing, err error) {
	err = kit.NewClient(t, server.Transport, sursa.WithProtocol(p)).Do(t.Context(), "POST", "/v1/things", nil, &out, sursa.WithCheck(func() error {
		if out.ID == "" {
			return errNoID
		}
		return nil
	}))
	return out, err
}

func TestGatewaysOKIsNoSuccess(t *testing.T) {
	for name, reply := range map[string]http.HandlerFunc{
		"empty": kit.Reply(200, ""), "text": kit.Reply(200, "OK"), "JSON": kit.Typed(jsonType, 200, `{"message":"hello","status":"ok"}`),
	} {
		runRows(t, []row{
			{name: name, p: sursaRules(), request: post, steps: steps(reply), sends: 5, is: sursa.ErrUnexpectedResponse, says: []string{"X-Request-Id"}},
			{name: name + " and then the API", p: sursaRules(), request: remove, steps: steps(reply, marked(200, "{}")), sends: 2, outcome: applied},
			{name: name + " with no key", p: kit.Unkeyed(), request: post, steps: steps(reply), sends: 1, final: true},
			{name: name + " with no Mark stated", p: noKeys(), request: post, steps: steps(reply), sends: 1, outcome: applied},
		})
		for method, call := range map[string]kit.Action{
			"CreateText":       kit.Creates(),
			"Do with a target": kit.Does("POST", new(thing)),
			"Do with bytes":    kit.Does("POST", new([]byte)),
			"Delete":           func(t *testing.T, c *sursa.Client) error { return c.Cards.Delete(t.Context(), "card_1") },
			"PutDocument": func(t *testing.T, c *sursa.Client) error {
				return kit.ErrOf(c.Sources.PutDocument(t.Context(), "s1", "d1", sursa.PutDocumentRequest{Title: "a", BodyMarkdown: "b"}))
			},
		} {
			kit.Bubble(t, name+" to "+method, func(t *testing.T) {
				server := kit.NewScript(t, reply)
				err := call(t, kit.NewClient(t, server.Transport))
				ended(t, err, unknown, server, 5)
				expect.Says(t, err, "X-Request-Id")
			})
		}
	}
}

func TestMarkIsNotNeeded(t *testing.T) {
	runRows(t, []row{
		{name: "on a 202", p: sursaRules(), request: post, steps: steps(kit.Reply(202, "")), sends: 1, outcome: applied},
		{name: "on a 204", p: sursaRules(), request: remove, steps: steps(kit.Reply(204, "")), sends: 1, outcome: applied},
	})
	kit.Bubble(t, "by a read, or where the value is found", func(t *testing.T) {
		server := kit.NewScript(t, kit.Reply(200, kit.CardJSON))
		client := kit.NewClient(t, server.Transport)
		ended(t, kit.Does("GET", nil)(t, client), applied, server, 1)
		ended(t, kit.Creates()(t, client), applied, server, 2)
		ended(t, kit.ErrOf(fetchThing(t, sursaRules(), server)), applied, server, 3)
		ended(t, kit.ErrOf(kit.Fetch(kit.Through(t, server.Transport), request{method: "GET"}.http(t.Context()))), applied, server, 4)
	})
}

func TestGatewaysFieldsDoNotReachTheResult(t *testing.T) {
	kit.Bubble(t, "a struct", func(t *testing.T) {
		out, err := fetchThing(t, sursaRules(), kit.NewScript(t, kit.Reply(200, `{"message":"hello"}`), kit.Created))
		expect.NoError(t, err)
		expect.Equal(t, "result", out, thing{ID: "card_1"})
	})
	kit.Bubble(t, "a struct behind a pointer", func(t *testing.T) {
		server := kit.NewScript(t, kit.Reply(200, `{"data":{"message":"hello"}}`), kit.Reply(201, `{"data":{"id":"t1"}}`))
		var inner thing
		check := sursa.WithCheck(func() error { return map[bool]error{true: errNoID}[inner.ID == ""] })
		expect.NoError(t, kit.Does("POST", &struct{ Data *thing }{&inner}, check)(t, kit.NewClient(t, server.Transport)))
		expect.Equal(t, "result", inner, thing{ID: "t1"})
	})
}

func TestReplyThatLacksTheValue(t *testing.T) {
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		want  sursa.Outcome
	}{
		"a 201":                   {kit.Reply(201, "{}"), applied},
		"a 201 in plain text":     {kit.Reply(201, "Created"), applied},
		"a 204":                   {kit.Reply(204, ""), applied},
		"a marked empty 202":      {marked(202, ""), applied},
		"marked JSON":             {marked(200, "{}"), applied},
		"an unmarked empty 202":   {kit.Reply(202, ""), unknown},
		"unmarked JSON in a 202":  {kit.Reply(202, "{}"), unknown},
		"a marked 200 with error": {marked(200, `{"error":"no"}`), unknown},
		"a 201 with errors":       {marked(201, `{"errors":["no"]}`), unknown},
		"a 201 with a code":       {marked(201, kit.Envelope("some.code")), unknown},
	} {
		for method, call := range map[string]func(*testing.T, *kit.Script) error{
			"CreateText": func(t *testing.T, s *kit.Script) error { return kit.Creates()(t, kit.NewClient(t, s.Transport)) },
			"WithCheck":  func(t *testing.T, s *kit.Script) error { return kit.ErrOf(fetchThing(t, sursaRules(), s)) },
		} {
			kit.Bubble(t, name+" to "+method, func(t *testing.T) {
				server := kit.NewScript(t, c.reply)
				err := call(t, server)
				ended(t, err, c.want, server, 1)
				expect.Equal(t, "retryable", expect.As[*sursa.CallError](t, err).Retryable, false)
			})
		}
	}
	kit.Bubble(t, "JSON under a protocol with no Mark", func(t *testing.T) {
		server := kit.NewScript(t, marked(200, "{}"))
		_, err := fetchThing(t, changed(func(p *sursa.Protocol) { p.Mark = "" }), server)
		ended(t, err, unknown, server, 1)
		expect.Is(t, err, errNoID, sursa.ErrUnexpectedResponse)
	})
}

func TestCreatedThatEndsWithItsConnectionIsRetriedIfCut(t *testing.T) {
	cut := func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 201 Created\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"+kit.CardJSON[:9])
			_ = conn.Close()
		}
	}
	kit.Bubble(t, "by CreateText", func(t *testing.T) {
		server := kit.NewScript(t, cut, kit.Created)
		ended(t, kit.Creates()(t, kit.NewClient(t, server.Transport)), applied, server, 2)
	})
	kit.Bubble(t, "by Transport", func(t *testing.T) {
		server := kit.NewScript(t, cut, kit.Created)
		ended(t, kit.TrackedPost(t.Context(), kit.TransportTo(t, server.Transport)), applied, server, 2)
	})
}

func TestFunctionThatFailsAfterA2xx(t *testing.T) {
	for status, want := range map[int]sursa.Outcome{200: unknown, 201: applied, 202: unknown, 204: applied, 207: unknown} {
		for _, body := range []string{"", "false", kit.CardJSON} {
			kit.Bubble(t, fmt.Sprint(status, " ", body), func(t *testing.T) {
				server := kit.NewScript(t, marked(status, body))
				fails := func(context.Context) error { return errNoID }
				err := sursa.Track(t.Context(), kit.InSequence(kit.Posting(kit.Through(t, server.Transport), kit.Things, "a"), fails))
				ended(t, err, want, server, 1)
				expect.Is(t, err, errNoID)
			})
		}
	}
}

func TestMultiStatusMustBeRead(t *testing.T) {
	for name, c := range map[string]struct {
		call func(*testing.T, http.RoundTripper) error
		want sursa.Outcome
	}{
		"Do with no target": {func(t *testing.T, via http.RoundTripper) error { return byDo(t, sursaRules(), via, post) }, unknown},
		"Do with a target": {func(t *testing.T, via http.RoundTripper) error {
			return kit.Does("POST", new(any))(t, kit.NewClient(t, via))
		}, applied},
		"a read":         {func(t *testing.T, via http.RoundTripper) error { return kit.Does("GET", nil)(t, kit.NewClient(t, via)) }, applied},
		"Track reads it": {func(t *testing.T, via http.RoundTripper) error { return byTransport(t, sursaRules(), via, post) }, applied},
		"Track reads none": {func(t *testing.T, via http.RoundTripper) error {
			return sursa.Track(t.Context(), func(ctx context.Context) error {
				resp, err := kit.Through(t, via).Do(post.http(ctx))
				expect.NoError(t, err)
				return resp.Body.Close()
			})
		}, unknown},
	} {
		kit.Bubble(t, name, func(t *testing.T) {
			server := kit.NewScript(t, marked(207, `[{"status":409}]`))
			err := c.call(t, server.Transport)
			ended(t, err, c.want, server, 1)
			expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
		})
	}
}

func TestActionAppliedProvesTheWrite(t *testing.T) {
	bothWays(t, "without Atomic", func(t *testing.T, send way) {
		server := kit.NewScript(t, kit.Failure(409))
		ended(t, send(t, classifying(notAtomic(), sursa.ActionApplied), server.Transport, post), applied, server, 1)
	})
}
