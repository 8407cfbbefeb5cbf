package sursa_test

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
)

// A post makes one POST by one way in, and returns the error that carries its outcome.
type post func(t *testing.T, p sursa.Protocol, via http.RoundTripper, opts ...sursa.CallOption) error

func postByDo(t *testing.T, p sursa.Protocol, via http.RoundTripper, opts ...sursa.CallOption) error {
	return newClient(t, via, sursa.WithProtocol(p)).Do(t.Context(), "POST", "/v1/things", sursa.RawBody{Data: []byte("a")}, nil, opts...)
}

func postByTrack(t *testing.T, p sursa.Protocol, via http.RoundTripper, opts ...sursa.CallOption) error {
	client := above(t, p, via)
	return sursa.Track(t.Context(), func(ctx context.Context) error { return errOf(fetch(client, request(ctx, "POST", things, "a"))) }, opts...)
}

// bothWays runs a subtest by Do and one by Transport, on the fake clock.
func bothWays(t *testing.T, name string, f func(t *testing.T, send post)) {
	t.Helper()
	bubble(t, name+" by Do", func(t *testing.T) { f(t, postByDo) })
	bubble(t, name+" by Transport", func(t *testing.T) { f(t, postByTrack) })
}

func keysOf(s *script) int {
	keys := map[string]bool{}
	for _, seen := range s.requests() {
		keys[seen.key()] = true
	}
	return len(keys)
}

func TestWhatAReplyProves(t *testing.T) {
	html := func(status int, body string) http.HandlerFunc { return typed("text/html", status, body) }
	page := func(status int) http.HandlerFunc { return html(status, "<html>No</html>") }
	coded, bare := sursa.DefaultProtocol(), sursa.Protocol{}
	bareFailing := sursa.Protocol{Classify: func(*sursa.APIError) sursa.Action { return sursa.ActionFail }}
	const xhtml = `<?xml version="1.0"?><!DOCTYPE html><html xmlns="http://www.w3.org/1999/xhtml"><body/></html>`
	for name, r := range map[string]struct {
		protocol sursa.Protocol
		step     http.HandlerFunc
		requests int
		outcome  sursa.Outcome
	}{
		"a gateway's 400":                  {coded, page(400), 1, notApplied},
		"a gateway's 413":                  {coded, page(413), 1, notApplied},
		"a gateway's 404":                  {coded, page(404), 1, unknown},
		"a gateway's 405":                  {coded, page(405), 1, unknown},
		"a gateway's 422":                  {coded, page(422), 1, unknown},
		"a gateway's 460":                  {coded, page(460), 1, unknown},
		"a 404 with no code":               {coded, reply(404, "no route"), 1, unknown},
		"the API's 404":                    {coded, failure(404), 1, notApplied},
		"the API's 460":                    {coded, failure(460), 1, notApplied},
		"the API's 499":                    {coded, failure(499), 1, unknown},
		"a replayed 404 with no code":      {coded, reply(404, "", "Idempotency-Replayed", "true"), 1, notApplied},
		"a replayed 408 with no code":      {coded, reply(408, "", "Idempotency-Replayed", "true"), 1, notApplied},
		"a 404 where none has a code":      {bare, reply(404, "no such thing"), 1, notApplied},
		"a 404 page where none has":        {bare, html(404, "<meta charset=utf-8>No"), 1, unknown},
		"a 408 where none has a code":      {bare, reply(408, ""), 5, unknown},
		"a final 409 where none has":       {bareFailing, reply(409, "taken"), 1, notApplied},
		"a page that starts with meta":     {coded, html(200, "<meta charset=utf-8><p>Sign in"), 5, unknown},
		"a page with a tag of its own":     {coded, html(200, "<app-root></app-root><script src=a></script>"), 5, unknown},
		"a page with an unclosed tag":      {coded, html(200, "<login>Sign in"), 5, unknown},
		"XHTML":                            {coded, typed("application/xhtml+xml", 200, xhtml), 5, unknown},
		"XHTML labelled as HTML":           {coded, html(200, xhtml), 5, unknown},
		"XML labelled as HTML":             {coded, html(200, `<?xml version="1.0"?><Result><ID>1</ID></Result>`), 1, applied},
		"a tag that is not labelled so":    {coded, typed("text/plain", 200, "<meta>"), 1, applied},
		"an empty 200 that needs no value": {coded, reply(200, ""), 1, applied},
	} {
		bothWays(t, name, func(t *testing.T, send post) {
			s := newScript(t, r.step)
			equal(t, "outcome", sursa.OutcomeOf(send(t, r.protocol, s.transport, sursa.WithIdempotencyKey("k"))), r.outcome)
			equal(t, "requests", len(s.requests()), r.requests)
		})
	}
}

func TestXHTMLIsSeenPastALateDeclaration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, slowly("text/html", `<?xml version="1.0" encoding="UTF-8"?>`, "\n<html><body>Sign in"))
		is(t, postByTrack(t, unkeyed(), s.transport, sursa.WithAttemptTimeout(3*time.Hour)), sursa.ErrUnexpectedResponse)
	})
}

func TestJSONThatLacksTheValueIsAppliedOnlyWithNoSignOfAnError(t *testing.T) {
	for body, want := range map[string]sursa.Outcome{
		`{"ok":true}`: applied, `{"card":{"error":1}}`: applied,
		`{"error":"no"}`: unknown, `{"errors":[{"message":"no"}]}`: unknown, envelope("some.code"): unknown,
	} {
		client := answering(t, 200, body)
		equal(t, body+" to a typed method", sursa.OutcomeOf(creates()(t, client)), want)
		equal(t, body+" to Do", sursa.OutcomeOf(does("POST", new([]int))(t, client)), want)
		equal(t, body+" to a chat", sursa.OutcomeOf(errOf(client.Chat.Ask(t.Context(), question()))), want)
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
		got, err := fetch(through(t, s.pool, sursa.WithBaseURL(s.url), quickRetries(), recordEnds(&ends)), request(t.Context(), r[0], s.url+"/v1/x", ""))
		noError(t, err)
		equal(t, "reply, ends and requests", fmt.Sprint(got, ends, requests.Load()), r[1]+" [<nil>] 1")
	}
	s, requests := rawHTTP2(t, withLength("204"), withLength("304"))
	noError(t, deletes(t, s.client(t)))
	err := does("GET", nil)(t, s.client(t))
	says(t, err, "304")
	omits(t, err.Error(), "redirect")
	equal(t, "requests", requests.Load(), 2)
}

func TestKeyMovesOnlyOnTheAPIsReply(t *testing.T) {
	p := *classifying(sursa.ActionRetryNewKey)
	bothWays(t, "a gateway's 409", func(t *testing.T, send post) {
		s := newScript(t, reply(409, "<html>No</html>"))
		equal(t, "outcome", sursa.OutcomeOf(send(t, p, s.transport)), unknown)
		equal(t, "requests and keys", [2]int{len(s.requests()), keysOf(s)}, [2]int{5, 1})
	})
	bothWays(t, "the API's 409", func(t *testing.T, send post) {
		s := newScript(t, failure(409), created)
		noError(t, send(t, p, s.transport))
		equal(t, "keys", keysOf(s), 2)
	})
	bubble(t, "a chat, whose key is in the body", func(t *testing.T) {
		s := newScript(t, failure(409, "Idempotency-Replayed", "true"))
		_, err := newClient(t, s.transport, sursa.WithProtocol(p)).Chat.Ask(t.Context(), question())
		equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), len(s.requests())), "not applied false 1")
	})
}

func TestCallersOwnKeyGoesOutOnARouteThatTakesNone(t *testing.T) {
	for _, body := range []string{"a", ""} {
		server := &inTurn{steps: steps{func(w http.ResponseWriter, r *http.Request) {
			equal(t, "key", r.Header.Get("Idempotency-Key"), "k")
			drop(w, r)
		}}}
		s := deadPool(t, 4, server, server)
		_, err := fetch(above(t, unkeyed(), s.pool, sursa.WithBaseURL(s.url)), request(t.Context(), "POST", s.url+"/v1/x", body, "Idempotency-Key", "k"))
		equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), server.requests()), "unknown false 1")
	}
}

func TestNotAppliedUnderAGivenKeySpeaksOfThisCallAlone(t *testing.T) {
	for name, r := range map[string]struct {
		opts []sursa.CallOption
		want bool
	}{
		"a given key":  {[]sursa.CallOption{sursa.WithIdempotencyKey("k")}, true},
		"a receipt":    {[]sursa.CallOption{sursa.WithReceipt(sursa.Receipt{Key: "k"})}, false},
		"a random key": {nil, false},
	} {
		bothWays(t, name, func(t *testing.T, send post) {
			text := send(t, sursa.DefaultProtocol(), replying(401, ""), r.opts...).Error()
			equal(t, text+": says so", strings.Contains(text, "not applied by this call"), r.want)
		})
	}
}

// failingFirst fails as a transport does that cannot fetch a token, once next has had some requests.
func failingFirst(next http.RoundTripper, after int) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if after--; after < 0 {
			return nil, fmt.Errorf("%w: invalid_grant", sursa.ErrNotSent)
		}
		return next.RoundTrip(r)
	})
}

func TestErrNotSentEndsTheCall(t *testing.T) {
	for earlier, want := range []string{"not applied false 1 true", "unknown false 2 false"} {
		bothWays(t, want, func(t *testing.T, send post) {
			err := send(t, sursa.DefaultProtocol(), failingFirst(newScript(t, drop).transport, earlier))
			e := as[*sursa.CallError](t, err)
			equal(t, "result", fmt.Sprint(e.Outcome, e.Retryable, e.Attempts, errors.Is(err, sursa.ErrNotSent)), want)
			says(t, err, "invalid_grant")
		})
	}
	bothWays(t, "in doubt, below another Transport", func(t *testing.T, send post) {
		inner := through(t, failingFirst(newScript(t, drop).transport, 1)).Transport
		equal(t, "outcome", sursa.OutcomeOf(send(t, unkeyed(), inner)), unknown)
	})
}

func TestErrNotSentOnAResendOfNetHTTPsIsNoProof(t *testing.T) {
	for _, body := range []any{1, nil} {
		server := &inTurn{steps: steps{drop}}
		s := deadPool(t, 1, server, server)
		s.pool.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, sursa.ErrNotSent }
		err := s.client(t).Do(t.Context(), "POST", "/v1/x", body, nil)
		equal(t, "outcome and requests", fmt.Sprint(sursa.OutcomeOf(err), server.requests()), "unknown 1")
	}
}
