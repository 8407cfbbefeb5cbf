package protocols_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pipenet"
	"github.com/sursa-go/sursa/protocols"
)

// answer is a reply that the server gives once. It answers 200 to any later request.
type answer struct {
	status        int
	body          string
	header, value string
}

// call returns the keys that the server saw, and the error.
func call(t *testing.T, p sursa.Protocol, method, path string, first answer, opts ...sursa.CallOption) (keys []string, err error) {
	synctest.Test(t, func(t *testing.T) {
		server := pipenet.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Request-Id", "r") // Stripe's Mark
			if keys = append(keys, r.Header.Get("Idempotency-Key")); len(keys) == 1 {
				w.Header()[first.header] = []string{first.value}
				w.WriteHeader(first.status)
				_, _ = io.WriteString(w, first.body)
			}
		}))
		defer server.Close()
		var client *sursa.Client
		client, err = sursa.NewClient(sursa.WithProtocol(p), sursa.WithAPIKey("key"), sursa.WithBaseURL("http://api.test"),
			sursa.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: server.Dial}}))
		if err == nil {
			err = client.Do(t.Context(), method, path, nil, nil, opts...)
		}
	})
	return keys, err
}

func TestAnswers(t *testing.T) {
	const replayed, hint = "Idempotent-Replayed", "Stripe-Should-Retry"
	ietf, stripe, workos := protocols.IETF("http://api.test"), protocols.Stripe(), protocols.WorkOS()
	atomic := ietf
	atomic.Atomic = true
	given := []sursa.CallOption{sursa.WithIdempotencyKey("k")}
	stripeError := func(kind, code string) string {
		return fmt.Sprintf(`{"error":{"type":%q,"code":%q,"message":"m"}}`, kind, code)
	}
	for name, r := range map[string]struct {
		protocol     sursa.Protocol
		method, path string
		answer       answer
		opts         []sursa.CallOption
		want         string // the requests, the outcome, and any error's code and message
	}{
		"IETF: in progress":              {ietf, "POST", "/x", answer{status: 409}, nil, "2 applied"},
		"IETF: a 400":                    {ietf, "POST", "/x", answer{status: 400, body: `{"type":"t","title":"m"}`}, nil, "1 unknown t m"},
		"atomic: a replayed 409":         {atomic, "POST", "/x", answer{409, `{"message":"m"}`, replayed, "true"}, nil, "1 not applied  m"},
		"atomic: an unkeyed 409":         {atomic, "PUT", "/x", answer{status: 409, body: `{"type":"t","title":"m"}`}, nil, "1 unknown t m"},
		"atomic: a mismatch":             {atomic, "POST", "/x", answer{status: 422, body: `{"type":"t","title":"x","detail":"m"}`}, given, "1 unknown t m"},
		"atomic: a fresh 422":            {atomic, "POST", "/x", answer{status: 422, body: `{"type":"t","title":"m"}`}, nil, "1 not applied t m"},
		"atomic: a replayed 422":         {atomic, "POST", "/x", answer{422, "", replayed, "true"}, given, "1 not applied  "},
		"Stripe: in use":                 {stripe, "POST", "/v1/x", answer{status: 409, body: stripeError("idempotency_error", "idempotency_key_in_use")}, nil, "2 applied"},
		"Stripe: a mismatch":             {stripe, "POST", "/v1/x", answer{status: 400, body: stripeError("idempotency_error", "")}, given, "1 unknown idempotency_error m"},
		"Stripe: a bad request":          {stripe, "POST", "/v1/x", answer{status: 400, body: stripeError("invalid_request_error", "c")}, nil, "1 not applied c m"},
		"Stripe: a decline":              {stripe, "POST", "/v1/x", answer{402, stripeError("card_error", "c"), hint, "false"}, nil, "1 unknown c m"},
		"Stripe: a 500":                  {stripe, "POST", "/v1/x", answer{status: 500}, nil, "2 applied"},
		"Stripe: a saved 500":            {stripe, "POST", "/v1/x", answer{500, "", replayed, "true"}, nil, "1 unknown  "},
		"Stripe: do not retry":           {stripe, "POST", "/v1/x", answer{500, "", hint, "false"}, nil, "1 unknown  "},
		"Stripe: do retry":               {stripe, "POST", "/v1/x", answer{400, "", hint, "true"}, nil, "2 applied"},
		"Stripe: another 409":            {stripe, "POST", "/v1/x", answer{409, stripeError("t", "c"), hint, "false"}, nil, "1 unknown c m"},
		"atomic: a problem with no type": {atomic, "POST", "/x", answer{404, `{"title":"m"}`, "Content-Type", "application/problem+json"}, nil, "1 not applied about:blank m"},
		"atomic: a gateway's 404":        {atomic, "POST", "/x", answer{status: 404, body: `{"message":"m"}`}, nil, "1 unknown  m"},
		"Stripe: a 424":                  {stripe, "POST", "/v1/x", answer{status: 424, body: stripeError("api_error", "c")}, nil, "1 unknown c m"},
		"Stripe: a decline to retry":     {stripe, "POST", "/v1/x", answer{402, stripeError("card_error", "c"), hint, "true"}, nil, "1 unknown c m"},
		"WorkOS: only a message":         {workos, "POST", "/organizations", answer{404, `{"message":"m"}`, "X-Request-Id", "r"}, nil, "1 not applied unspecified m"},
		"WorkOS: a 422 like that":        {workos, "POST", "/audit_logs/events", answer{422, `{"message":"m"}`, "X-Request-Id", "r"}, given, "1 not applied unspecified m"},
		"WorkOS: no request ID":          {workos, "POST", "/organizations", answer{status: 404, body: `{"message":"m"}`}, nil, "1 unknown  m"},
		"WorkOS: an error field":         {workos, "POST", "/organizations", answer{status: 404, body: `{"error":"c","message":"m"}`}, nil, "1 not applied c m"},
		"WorkOS: an event":               {workos, "POST", "/audit_logs/events", answer{status: 502}, nil, "2 applied"},
		"WorkOS: a bad event":            {workos, "POST", "/audit_logs/events", answer{status: 422, body: `{"code":"c","message":"m"}`}, given, "1 not applied c m"},
		"WorkOS: another route":          {workos, "POST", "/organizations", answer{status: 502}, nil, "1 unknown  "},
	} {
		keys, err := call(t, r.protocol, r.method, r.path, r.answer, r.opts...)
		got := fmt.Sprint(len(keys), " ", sursa.OutcomeOf(err))
		if e, ok := errors.AsType[*sursa.APIError](err); ok {
			got += fmt.Sprint(" ", e.Code, " ", e.Message)
		}
		if got != r.want {
			t.Errorf("%s: got %q, want %q", name, got, r.want)
		}
	}
}

// A resend must carry the same header in every release. Never change these values.
func TestIETFKeysAreGolden(t *testing.T) {
	for key, want := range map[string]string{`k`: `"k"`, `"k"`: `"k"`, `a"b\`: `"a\"b\\"`, `"a\"b"`: `"a\"b"`, `"`: `"\""`, `'k'`: `"'k'"`} {
		keys, err := call(t, protocols.IETF("http://api.test"), "POST", "/x", answer{status: 200}, sursa.WithIdempotencyKey(key))
		if err != nil || keys[0] != want {
			t.Errorf("%s was sent as %s with error %v, want %s", key, keys, err, want)
		}
	}
}

// The guide to other APIs quotes this Classify.
func TestIETFServerThatMarksNoReplayTellsItsConflictsApartByCode(t *testing.T) {
	p := protocols.IETF("http://api.test")
	p.Atomic = true
	draft := p.Classify
	p.Classify = func(e *sursa.APIError) sursa.Action {
		if e.Code == "https://example.com/problems/email-taken" {
			return sursa.ActionFail
		}
		return draft(e)
	}
	keys, err := call(t, p, "POST", "/x", answer{status: 409, body: `{"type":"https://example.com/problems/email-taken"}`})
	expect.Equal(t, "requests and outcome", fmt.Sprint(len(keys), sursa.OutcomeOf(err)), "1 not applied")
}

// Users store these scopes in receipts. Never change them.
func TestStripesConnectedAccountsHaveTheirOwnScopes(t *testing.T) {
	for want, opts := range map[string][]sursa.CallOption{
		sursa.DeriveIdempotencyKey("key-scope", "http://api.test", "key"):  nil,
		"5ccddd0d329620573558995af9612bc2abafbe26bfef0eb461ea79d28981e092": {sursa.WithHeader("Stripe-Account", "acct_1")},
		"f9b8e9aefec9b533eade698ebe4f9e7e1a587ec9fc359b784c3ff39712351c08": {sursa.WithHeader("Stripe-Context", "acct_1")},
	} {
		_, err := call(t, protocols.Stripe(), "POST", "/v1/x", answer{status: 400}, opts...)
		e, _ := errors.AsType[*sursa.CallError](err)
		expect.Equal(t, "scope", e.Receipt.KeyScope, want)
	}
}
