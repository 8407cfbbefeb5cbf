package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

func TestWhatAReplyProves(t *testing.T) {
	html := func(status int, body string) http.HandlerFunc { return testkit.Typed("text/html", status, body) }
	page := func(status int) http.HandlerFunc { return html(status, "<html>No</html>") }
	coded, bare := sursa.DefaultProtocol(), testkit.Conventional()
	bareFailing := sursa.Protocol{KeyLifetime: time.Hour, Classify: func(*sursa.APIError) sursa.Action { return sursa.ActionFail }}
	const xhtml = `<?xml version="1.0"?><!DOCTYPE html><html xmlns="http://www.w3.org/1999/xhtml"><body/></html>`
	for name, r := range map[string]struct {
		protocol sursa.Protocol
		step     http.HandlerFunc
		requests int
		outcome  sursa.Outcome
	}{
		"a gateway's 400":                  {coded, page(400), 1, testkit.Unknown},
		"a gateway's 413":                  {coded, page(413), 1, testkit.NotApplied},
		"a gateway's 404":                  {coded, page(404), 1, testkit.Unknown},
		"a gateway's 405":                  {coded, page(405), 1, testkit.Unknown},
		"a gateway's 422":                  {coded, page(422), 1, testkit.Unknown},
		"a gateway's 460":                  {coded, page(460), 1, testkit.Unknown},
		"a 404 with no code":               {coded, testkit.Reply(404, "no route"), 1, testkit.Unknown},
		"the API's 404":                    {coded, testkit.Failure(404), 1, testkit.NotApplied},
		"the API's 460":                    {coded, testkit.Failure(460), 1, testkit.NotApplied},
		"the API's 499":                    {coded, testkit.Failure(499), 1, testkit.Unknown},
		"a replayed 404 with no code":      {coded, testkit.Reply(404, "", "Idempotency-Replayed", "true"), 1, testkit.NotApplied},
		"a replayed 408 with no code":      {coded, testkit.Reply(408, "", "Idempotency-Replayed", "true"), 1, testkit.NotApplied},
		"a 404 where none has a code":      {bare, testkit.Reply(404, "no such thing"), 1, testkit.Unknown},
		"a 404 page where none has":        {bare, html(404, "<meta charset=utf-8>No"), 1, testkit.Unknown},
		"a 408 where none has a code":      {bare, testkit.Reply(408, ""), 5, testkit.Unknown},
		"a final 409 where none has":       {bareFailing, testkit.Reply(409, "taken"), 1, testkit.Unknown},
		"a page that starts with meta":     {coded, testkit.Marked(html(200, "<meta charset=utf-8><p>Sign in")), 5, testkit.Unknown},
		"a page with a tag of its own":     {coded, testkit.Marked(html(200, "<app-root></app-root><script src=a></script>")), 5, testkit.Unknown},
		"a page with an unclosed tag":      {coded, testkit.Marked(html(200, "<login>Sign in")), 5, testkit.Unknown},
		"XHTML":                            {coded, testkit.Marked(testkit.Typed("application/xhtml+xml", 200, xhtml)), 5, testkit.Unknown},
		"XHTML labelled as HTML":           {coded, testkit.Marked(html(200, xhtml)), 5, testkit.Unknown},
		"XML labelled as HTML":             {coded, testkit.Marked(html(200, `<?xml version="1.0"?><Result><ID>1</ID></Result>`)), 1, testkit.Applied},
		"a tag that is not labelled so":    {coded, testkit.Marked(testkit.Typed("text/plain", 200, "<meta>")), 1, testkit.Applied},
		"an empty 200 that needs no value": {coded, testkit.OK(""), 1, testkit.Applied},
	} {
		testkit.BothWays(t, name, func(t *testing.T, send testkit.Post) {
			s := testkit.NewScript(t, r.step)
			expect.Equal(t, "outcome", sursa.OutcomeOf(send(t, r.protocol, s.Transport)), r.outcome)
			expect.Equal(t, "requests", len(s.Requests()), r.requests)
		})
	}
}

func TestXHTMLIsSeenPastALateDeclaration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Marked(testkit.Slowly("text/html", `<?xml version="1.0" encoding="UTF-8"?>`, "\n<html><body>Sign in")))
		expect.Is(t, testkit.PostByTrack(t, testkit.Unkeyed(), s.Transport, sursa.WithAttemptTimeout(3*time.Hour)), sursa.ErrUnexpectedResponse)
	})
}

func TestJSONThatLacksTheValueIsAppliedOnlyWithNoSignOfAnError(t *testing.T) {
	for body, want := range map[string]sursa.Outcome{
		`{"ok":true}`: testkit.Applied, `{"card":{"error":1}}`: testkit.Applied,
		`{"error":"no"}`: testkit.Unknown, `{"errors":[{"message":"no"}]}`: testkit.Unknown, testkit.Envelope("some.code"): testkit.Unknown,
	} {
		client := testkit.Answering(t, 200, body, testkit.Mark, "r")
		expect.Equal(t, body+" to a typed method", sursa.OutcomeOf(testkit.Creates()(t, client)), want)
		expect.Equal(t, body+" to Do", sursa.OutcomeOf(testkit.Does("POST", new([]int))(t, client)), want)
		expect.Equal(t, body+" to a chat", sursa.OutcomeOf(testkit.ErrOf(client.Chat.Ask(t.Context(), testkit.Question()))), want)
	}
}

func TestReplyThatCannotHaveABodyIsNotReadForOne(t *testing.T) {
	// A literal header field named by index 28 of HPACK's table, which is Content-Length.
	withLength := func(code string) frames {
		return func(stream uint32) []byte {
			return frame(1, 5, stream, append(append([]byte{8, 3}, code...), 0x0f, 0x0d, 2, '4', '2')...)
		}
	}
	for _, r := range [][2]string{{"GET", "304"}, {"GET", "204"}, {"DELETE", "204"}} {
		s, requests := rawHTTP2(t, withLength(r[1]))
		var ends []error
		got, err := testkit.Fetch(testkit.Through(t, s.Pool, sursa.WithBaseURL(s.URL), testkit.QuickRetries(), testkit.RecordEnds(&ends)), testkit.Request(t.Context(), r[0], s.URL+"/v1/x", ""))
		expect.NoError(t, err)
		expect.Equal(t, "reply, ends and requests", fmt.Sprint(got, ends, requests.Load()), r[1]+" [<nil>] 1")
	}
	s, requests := rawHTTP2(t, withLength("204"), withLength("304"))
	expect.NoError(t, deletes(t, s.Client(t)))
	err := testkit.Does("GET", nil)(t, s.Client(t))
	expect.Says(t, err, "304")
	expect.Omits(t, err.Error(), "redirect")
	expect.Equal(t, "requests", requests.Load(), 2)
}

func TestKeyMovesOnlyOnTheAPIsReply(t *testing.T) {
	p := *testkit.Classifying(sursa.ActionRetryNewKey)
	testkit.BothWays(t, "a gateway's 409", func(t *testing.T, send testkit.Post) {
		s := testkit.NewScript(t, testkit.Reply(409, "<html>No</html>"))
		expect.Equal(t, "outcome", sursa.OutcomeOf(send(t, p, s.Transport)), testkit.Unknown)
		expect.Equal(t, "requests and keys", [2]int{len(s.Requests()), testkit.KeysOf(s)}, [2]int{5, 1})
	})
	testkit.BothWays(t, "the API's 409", func(t *testing.T, send testkit.Post) {
		s := testkit.NewScript(t, testkit.Failure(409), testkit.Created)
		expect.NoError(t, send(t, p, s.Transport))
		expect.Equal(t, "keys", testkit.KeysOf(s), 2)
	})
	testkit.Bubble(t, "a chat, whose key is in the body", func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(409, "Idempotency-Replayed", "true"))
		_, err := testkit.NewClient(t, s.Transport, sursa.WithProtocol(p)).Chat.Ask(t.Context(), testkit.Question())
		expect.Equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), len(s.Requests())), "not applied false 1")
	})
}

func TestCallersOwnKeyGoesOutOnARouteThatTakesNone(t *testing.T) {
	for _, body := range []string{"a", ""} {
		server := &testkit.InTurn{Steps: testkit.Steps{func(w http.ResponseWriter, r *http.Request) {
			expect.Equal(t, "key", r.Header.Get("Idempotency-Key"), "k")
			testkit.Drop(w, r)
		}}}
		s := deadPool(t, 4, server, server)
		_, err := testkit.Fetch(testkit.Above(t, testkit.Unkeyed(), s.Pool, sursa.WithBaseURL(s.URL)), testkit.Request(t.Context(), "POST", s.URL+"/v1/x", body, "Idempotency-Key", "k"))
		expect.Equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), server.Requests()), "unknown false 1")
	}
}

func TestRefusalUnderAGivenKeySpeaksOfThisCallAlone(t *testing.T) {
	for name, r := range map[string]struct {
		opts []sursa.CallOption
		want bool
	}{
		"a given key":  {[]sursa.CallOption{sursa.WithIdempotencyKey("k")}, true},
		"a receipt":    {[]sursa.CallOption{sursa.WithReceipt(sursa.Receipt{Key: "k"})}, false},
		"a random key": {nil, false},
	} {
		testkit.BothWays(t, name, func(t *testing.T, send testkit.Post) {
			text := send(t, sursa.DefaultProtocol(), testkit.Replying(401, ""), r.opts...).Error()
			expect.Equal(t, text+": says so", strings.Contains(text, "an earlier one under the same key may have"), r.want)
		})
	}
}

func TestErrNotSentEndsTheCall(t *testing.T) {
	for earlier, want := range []string{"not applied false 1 true", "unknown false 2 false"} {
		testkit.BothWays(t, want, func(t *testing.T, send testkit.Post) {
			err := send(t, sursa.DefaultProtocol(), testkit.FailingFirst(testkit.NewScript(t, testkit.Drop).Transport, earlier))
			e := expect.As[*sursa.CallError](t, err)
			expect.Equal(t, "result", fmt.Sprint(e.Outcome, e.Retryable, e.Attempts, errors.Is(err, sursa.ErrNotSent)), want)
			expect.Says(t, err, "invalid_grant")
		})
	}
	testkit.BothWays(t, "in doubt, below another Transport", func(t *testing.T, send testkit.Post) {
		inner := testkit.Through(t, testkit.FailingFirst(testkit.NewScript(t, testkit.Drop).Transport, 1)).Transport
		expect.Equal(t, "outcome", sursa.OutcomeOf(send(t, testkit.Unkeyed(), inner)), testkit.Unknown)
	})
}

func TestErrNotSentOnAResendOfNetHTTPsIsNoProof(t *testing.T) {
	for _, body := range []any{1, nil} {
		server := &testkit.InTurn{Steps: testkit.Steps{testkit.Drop}}
		s := deadPool(t, 1, server, server)
		s.Pool.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, sursa.ErrNotSent }
		err := s.Client(t).Do(t.Context(), "POST", "/v1/x", body, nil)
		expect.Equal(t, "outcome and requests", fmt.Sprint(sursa.OutcomeOf(err), server.Requests()), "unknown 1")
	}
}
