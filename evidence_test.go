package sursa_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais"
)

// An outcome needs evidence from the API itself. These tests give it answers from gateways and from other kinds of server.

type action func(*testing.T, *sursa.Client) error

func creates(opts ...sursa.CallOption) action {
	return func(t *testing.T, c *sursa.Client) error {
		return errOf(c.Cards.CreateText(t.Context(), refunds(), opts...))
	}
}

func does(method string, out any, opts ...sursa.CallOption) action {
	return func(t *testing.T, c *sursa.Client) error {
		return c.Do(t.Context(), method, "/v1/x", nil, out, opts...)
	}
}

func deletes(t *testing.T, c *sursa.Client) error { return c.Cards.Delete(t.Context(), "a") }

// classifying is a protocol that reads Sursa's envelope and says the same of every error.
func classifying(a sursa.Action) *sursa.Protocol {
	return &sursa.Protocol{
		ReplayHeader: "Idempotency-Replayed",
		Classify:     func(*sursa.APIError) sursa.Action { return a },
		DecodeError: func(e *sursa.APIError) {
			var body struct{ Error struct{ Code sursa.Code } }
			_ = json.Unmarshal(e.Body, &body)
			e.Code = body.Error.Code
		},
	}
}

func TestEvidence(t *testing.T) {
	page := func(status int) http.HandlerFunc { return reply(status, "<html>Sign in</html>") }
	replayed := func(status int, body string) http.HandlerFunc {
		return reply(status, body, "Idempotency-Replayed", "true")
	}
	given, coded, unexpected := sursa.WithIdempotencyKey("k"), sursa.Code("some.code"), sursa.ErrUnexpectedResponse
	bare, other := &sursa.Protocol{}, new(surfais.Protocol())
	silent, failing := classifying(sursa.ActionDefault), classifying(sursa.ActionFail)

	for name, r := range map[string]struct {
		protocol  *sursa.Protocol // nil for Sursa's
		call      action
		steps     steps
		requests  int
		match     error
		outcome   sursa.Outcome
		retryable bool
	}{
		"a page for a delete":           {nil, deletes, steps{page(200)}, 5, unexpected, unknown, true},
		"a page, then the API":          {nil, deletes, steps{page(200), reply(204, "")}, 2, nil, applied, false},
		"a page labelled as JSON":       {nil, does("POST", nil), steps{reply(202, "\uFEFF\n<!DOCTYPE html>", "Content-Type", "application/json")}, 5, unexpected, unknown, true},
		"a page at Surfais":             {other, does("DELETE", nil), steps{page(200)}, 5, unexpected, unknown, true},
		"a page for an unkeyed POST":    {&sursa.Protocol{KeyMethods: []string{"PUT"}}, does("POST", nil), steps{page(200)}, 1, unexpected, unknown, false},
		"a page that was asked for":     {nil, does("POST", new([]byte)), steps{page(200)}, 1, nil, applied, false},
		"ok labelled as HTML":           {nil, deletes, steps{reply(200, "ok", "Content-Type", "text/html")}, 1, nil, applied, false},
		"an error in a create's 200":    {nil, creates(), steps{failure(200)}, 1, coded, unknown, false},
		"an error in a delete's 200":    {nil, deletes, steps{failure(200)}, 1, coded, unknown, false},
		"an error beside the value":     {nil, creates(), steps{reply(200, `{"id":"a","error":{"code":"b"}}`)}, 1, nil, applied, false},
		"an error field for Do":         {nil, does("POST", nil), steps{failure(200)}, 1, nil, applied, false},
		"a gateway's 404 for a delete":  {nil, deletes, steps{page(502), reply(404, "no route")}, 2, sursa.ErrNotFound, unknown, false},
		"the API's 404 for a delete":    {nil, deletes, steps{page(502), failure(404)}, 2, nil, applied, false},
		"a 404 where none has a code":   {bare, deletes, steps{page(502), reply(404, "")}, 2, nil, applied, false},
		"a gateway's 408, then 201":     {nil, creates(), steps{page(408), created}, 2, nil, applied, false},
		"a gateway's 408":               {nil, creates(), steps{page(408)}, 5, hasStatus(408), unknown, true},
		"a gateway's 421":               {nil, creates(), steps{page(421)}, 5, hasStatus(421), notApplied, true},
		"a gateway's 425":               {other, does("POST", nil), steps{page(425)}, 5, hasStatus(425), notApplied, true},
		"the API's 408":                 {nil, creates(), steps{failure(408)}, 1, coded, notApplied, false},
		"the API's 421":                 {nil, creates(), steps{failure(421)}, 1, coded, notApplied, false},
		"the API's 425":                 {nil, creates(), steps{failure(425)}, 1, coded, notApplied, false},
		"409 with no Classify":          {bare, creates(), steps{failure(409)}, 1, sursa.ErrConflict, unknown, false},
		"409 under ActionDefault":       {silent, creates(), steps{failure(409)}, 1, coded, unknown, false},
		"409 with no key":               {silent, does("PUT", nil), steps{failure(409)}, 1, coded, notApplied, false},
		"409 under ActionFail":          {failing, creates(), steps{failure(409)}, 1, coded, notApplied, false},
		"409 with no code":              {failing, creates(), steps{page(409)}, 1, sursa.ErrConflict, unknown, false},
		"409 with no code, replayed":    {failing, creates(), steps{replayed(409, "")}, 1, sursa.ErrConflict, notApplied, false},
		"409 at Surfais":                {other, does("POST", nil, given), steps{failure(409)}, 1, coded, notApplied, false},
		"422 under a given key":         {silent, creates(given), steps{failure(422)}, 1, coded, unknown, false},
		"422 under a receipt's key":     {bare, creates(sursa.WithReceipt(sursa.Receipt{Key: "k"})), steps{failure(422)}, 1, sursa.ErrUnprocessable, unknown, false},
		"422 under a fresh key":         {silent, creates(), steps{failure(422)}, 1, coded, notApplied, false},
		"422 at Sursa":                  {nil, creates(given), steps{failure(422)}, 1, coded, notApplied, false},
		"422 at Surfais":                {other, does("POST", nil, given), steps{failure(422)}, 1, coded, notApplied, false},
		"a replayed 500":                {nil, creates(), steps{failure(500), replayed(500, envelope(coded))}, 2, coded, unknown, false},
		"a replayed 500, ActionRetry":   {classifying(sursa.ActionRetry), creates(), steps{replayed(500, "")}, 1, sursa.ErrServer, unknown, false},
		"a replayed 500 and a next key": {classifying(sursa.ActionRetryNewKey), creates(), steps{replayed(500, ""), created}, 2, nil, applied, false},
	} {
		overBothVersions(t, name, func(t *testing.T, serve func(http.Handler) site) {
			server := &inTurn{steps: r.steps}
			var opts []sursa.ClientOption
			if r.protocol != nil {
				opts = append(opts, sursa.WithProtocol(*r.protocol))
			}
			err := r.call(t, serve(server).client(t, opts...))
			isOrHasStatus(t, err, r.match)
			equal(t, "requests", server.requests(), r.requests)
			equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
			equal(t, "retryable", sursa.IsRetryable(err), r.retryable)
		})
	}
}

// hasStatus stands for a status that has no sentinel.
type hasStatus int

func (s hasStatus) Error() string { return http.StatusText(int(s)) }

func isOrHasStatus(t *testing.T, err, want error) {
	t.Helper()
	if status, ok := errors.AsType[hasStatus](want); ok {
		equal(t, "status", as[*sursa.APIError](t, err).StatusCode, int(status))
	} else {
		is(t, err, want)
	}
}

func TestClassifySeesTheRequestsKey(t *testing.T) {
	var keys []string
	client := newClient(t, replying(409, ""), sursa.WithProtocol(sursa.Protocol{Classify: func(e *sursa.APIError) sursa.Action {
		keys = append(keys, e.IdempotencyKey)
		return sursa.ActionFail
	}}))
	for _, method := range []string{"POST", "PUT"} {
		is(t, does(method, nil, sursa.WithIdempotencyKey("k"))(t, client), sursa.ErrConflict)
	}
	equal(t, "keys", fmt.Sprintf("%q", keys), `["k" ""]`)
}
