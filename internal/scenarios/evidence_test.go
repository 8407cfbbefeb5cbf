package scenarios_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/surfais"
)

// An outcome needs evidence from the API itself. These tests give it answers from gateways and from other kinds of server.

func deletes(t *testing.T, c *sursa.Client) error { return c.Cards.Delete(t.Context(), "a") }

func TestEvidence(t *testing.T) {
	page := func(status int) http.HandlerFunc { return testkit.Reply(status, "<html>Sign in</html>") }
	replayed := func(status int, body string) http.HandlerFunc {
		return testkit.Reply(status, body, "Idempotency-Replayed", "true")
	}
	given, coded, unexpected := sursa.WithIdempotencyKey("k"), sursa.Code("some.code"), sursa.ErrUnexpectedResponse
	bare, other := new(testkit.Conventional()), new(surfais.Protocol())
	silent, failing := testkit.Classifying(sursa.ActionDefault), testkit.Classifying(sursa.ActionFail)

	for name, r := range map[string]struct {
		protocol  *sursa.Protocol // nil for Sursa's
		call      testkit.Action
		steps     testkit.Steps
		requests  int
		match     error
		outcome   sursa.Outcome
		retryable bool
	}{
		"a page for a delete":           {nil, deletes, testkit.Steps{page(200)}, 5, unexpected, testkit.Unknown, true},
		"a page, then the API":          {nil, deletes, testkit.Steps{page(200), testkit.Reply(204, "")}, 2, nil, testkit.Applied, false},
		"a page labelled as JSON":       {nil, testkit.Does("POST", nil), testkit.Steps{testkit.Reply(202, "\uFEFF\n<!DOCTYPE html>", "Content-Type", "application/json")}, 5, unexpected, testkit.Unknown, true},
		"a page at Surfais":             {other, testkit.Does("DELETE", nil), testkit.Steps{page(200)}, 5, unexpected, testkit.Unknown, true},
		"a page for an unkeyed POST":    {&sursa.Protocol{KeyMethods: []string{"PUT"}}, testkit.Does("POST", nil), testkit.Steps{page(200)}, 1, unexpected, testkit.Unknown, false},
		"a page that was asked for":     {nil, testkit.Does("POST", new([]byte)), testkit.Steps{testkit.Marked(page(200))}, 1, nil, testkit.Applied, false},
		"ok labelled as HTML":           {nil, deletes, testkit.Steps{testkit.Marked(testkit.Typed("text/html", 200, "ok"))}, 1, nil, testkit.Applied, false},
		"an error in a create's 200":    {nil, testkit.Creates(), testkit.Steps{testkit.OK(testkit.Envelope(coded))}, 1, coded, testkit.Unknown, false},
		"an error in a delete's 200":    {nil, deletes, testkit.Steps{testkit.OK(testkit.Envelope(coded))}, 1, coded, testkit.Unknown, false},
		"an error beside the value":     {nil, testkit.Creates(), testkit.Steps{testkit.Reply(200, `{"id":"a","error":{"code":"b"}}`)}, 1, nil, testkit.Applied, false},
		"an error field for Do":         {nil, testkit.Does("POST", nil), testkit.Steps{testkit.OK(testkit.Envelope(coded))}, 1, nil, testkit.Applied, false},
		"a gateway's 404 for a delete":  {nil, deletes, testkit.Steps{page(502), testkit.Reply(404, "no route")}, 2, sursa.ErrNotFound, testkit.Unknown, false},
		"the API's 404 for a delete":    {nil, deletes, testkit.Steps{page(502), testkit.Failure(404)}, 2, sursa.ErrNotFound, testkit.Unknown, false},
		"a 404 where none has a code":   {bare, deletes, testkit.Steps{testkit.Reply(404, "")}, 1, sursa.ErrNotFound, testkit.Unknown, false},
		"a gateway's 408, then 201":     {nil, testkit.Creates(), testkit.Steps{page(408), testkit.Created}, 2, nil, testkit.Applied, false},
		"a gateway's 408":               {nil, testkit.Creates(), testkit.Steps{page(408)}, 5, testkit.HasStatus(408), testkit.Unknown, true},
		"a gateway's 421":               {nil, testkit.Creates(), testkit.Steps{page(421)}, 5, testkit.HasStatus(421), testkit.NotApplied, true},
		"a gateway's 425":               {other, testkit.Does("POST", nil), testkit.Steps{page(425)}, 5, testkit.HasStatus(425), testkit.NotApplied, true},
		"the API's 408":                 {nil, testkit.Creates(), testkit.Steps{testkit.Failure(408)}, 1, coded, testkit.NotApplied, false},
		"the API's 421":                 {nil, testkit.Creates(), testkit.Steps{testkit.Failure(421)}, 1, coded, testkit.NotApplied, false},
		"the API's 425":                 {nil, testkit.Creates(), testkit.Steps{testkit.Failure(425)}, 1, coded, testkit.NotApplied, false},
		"409 with no Classify":          {bare, testkit.Creates(), testkit.Steps{testkit.Failure(409)}, 1, sursa.ErrConflict, testkit.Unknown, false},
		"409 under ActionDefault":       {silent, testkit.Creates(), testkit.Steps{testkit.Failure(409)}, 1, coded, testkit.Unknown, false},
		"409 with no key":               {silent, testkit.Does("PUT", nil), testkit.Steps{testkit.Failure(409)}, 1, coded, testkit.Unknown, false},
		"409 to a POST with no key":     {new(testkit.Unkeyed()), testkit.Creates(), testkit.Steps{testkit.Failure(409)}, 1, coded, testkit.NotApplied, false},
		"409 under ActionFail":          {failing, testkit.Creates(), testkit.Steps{testkit.Failure(409)}, 1, coded, testkit.NotApplied, false},
		"409 with no code":              {failing, testkit.Creates(), testkit.Steps{page(409)}, 1, sursa.ErrConflict, testkit.Unknown, false},
		"409 with no code, replayed":    {failing, testkit.Creates(), testkit.Steps{replayed(409, "")}, 1, sursa.ErrConflict, testkit.NotApplied, false},
		"409 at Surfais":                {other, testkit.Does("POST", nil, given), testkit.Steps{testkit.Failure(409)}, 1, coded, testkit.NotApplied, false},
		"422 under a given key":         {silent, testkit.Creates(given), testkit.Steps{testkit.Failure(422)}, 1, coded, testkit.Unknown, false},
		"422 under a receipt's key":     {silent, testkit.Creates(testkit.NewKey("k")), testkit.Steps{testkit.Failure(422)}, 1, sursa.ErrUnprocessable, testkit.Unknown, false},
		"422 under a fresh key":         {silent, testkit.Creates(), testkit.Steps{testkit.Failure(422)}, 1, coded, testkit.NotApplied, false},
		"422 at Sursa":                  {nil, testkit.Creates(given), testkit.Steps{testkit.Failure(422)}, 1, coded, testkit.NotApplied, false},
		"422 at Surfais":                {other, testkit.Does("POST", nil, given), testkit.Steps{testkit.Failure(422)}, 1, coded, testkit.NotApplied, false},
		"a replayed 500":                {nil, testkit.Creates(), testkit.Steps{testkit.Failure(500), replayed(500, testkit.Envelope(coded))}, 2, coded, testkit.Unknown, false},
		"a replayed 500, ActionRetry":   {testkit.Classifying(sursa.ActionRetry), testkit.Creates(), testkit.Steps{replayed(500, "")}, 1, sursa.ErrServer, testkit.Unknown, false},
		"a replayed 500 and a next key": {testkit.Classifying(sursa.ActionRetryNewKey), testkit.Creates(), testkit.Steps{replayed(500, ""), testkit.Created}, 2, nil, testkit.Applied, false},
	} {
		testkit.OverBothVersions(t, name, func(t *testing.T, serve func(http.Handler) testkit.Site) {
			server := &testkit.InTurn{Steps: r.steps}
			var opts []sursa.ClientOption
			if r.protocol != nil {
				opts = append(opts, sursa.WithProtocol(*r.protocol))
			}
			err := r.call(t, serve(server).Client(t, opts...))
			testkit.IsOrHasStatus(t, err, r.match)
			expect.Equal(t, "requests", server.Requests(), r.requests)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
			expect.Equal(t, "retryable", sursa.IsRetryable(err), r.retryable)
		})
	}
}

func TestClassifySeesTheRequestsKey(t *testing.T) {
	var keys []string
	p := sursa.DefaultProtocol()
	p.Classify = func(e *sursa.APIError) sursa.Action {
		keys = append(keys, e.IdempotencyKey)
		return sursa.ActionFail
	}
	client := testkit.NewClient(t, testkit.Replying(409, ""), sursa.WithProtocol(p))
	for _, method := range []string{"POST", "PUT"} {
		expect.Is(t, testkit.Does(method, nil, sursa.WithIdempotencyKey("k"))(t, client), sursa.ErrConflict)
	}
	expect.Equal(t, "keys", fmt.Sprintf("%q", keys), `["k" ""]`)
}
