package sursa_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
)

func TestEnvelopeIsDecoded(t *testing.T) {
	const body = `{"detail":"old","error":{"code":"api.cursor_invalid","message":"bad cursor",
		"details":{"parameter":"cursor"},"request_id":"01JB","doc_url":"https://docs.test/e"}}`
	var resp sursa.Response
	_, err := answering(t, 400, body).Cards.Get(t.Context(), "a", sursa.WithResponseInto(&resp))
	is(t, err, sursa.CodeCursorInvalid, sursa.ErrBadRequest)
	isNot(t, err, sursa.CodeValidationFailed, sursa.Code(""))
	e := as[*sursa.APIError](t, err)
	equal(t, "fields", fmt.Sprintf("%s|%s|%s|%s", e.Message, e.Details, e.RequestID, e.DocURL), `bad cursor|{"parameter":"cursor"}|01JB|https://docs.test/e`)
	equal(t, "body", string(e.Body), body)
	equal(t, "response", fmt.Sprint(resp.StatusCode, resp.RequestID, resp.Attempts, string(resp.Body)), "40001JB1"+body)
}

func TestValidationErrorListsItsFields(t *testing.T) {
	_, err := answering(t, 422, `{"detail":[{"loc":["body","title"],"msg":"too short","type":"string_too_short"},
		{"loc":["body","tags",0],"msg":"not a string","type":"string_type"}],
		"error":{"code":"validation.failed","message":"request validation failed","request_id":"old"}}`,
		"X-Request-Id", "new").Cards.CreateText(t.Context(), refunds())
	want := []sursa.FieldError{
		{Path: "body.title", Message: "too short", Type: "string_too_short"},
		{Path: "body.tags.0", Message: "not a string", Type: "string_type"},
	}
	equal(t, "fields", fmt.Sprintf("%q", as[*sursa.APIError](t, err).Fields), fmt.Sprintf("%q", want))
	equal(t, "text", err.Error(), "sursa: Cards.CreateText: 422 validation.failed: request validation failed "+
		"[body.title: too short] [body.tags.0: not a string] (request ID new); "+
		"1 attempt, outcome not applied: fix the request and send it with a new idempotency key")
}

func TestOddErrorBodiesGiveWhatTheyHave(t *testing.T) {
	for body, want := range map[string]string{
		`{"detail":"Not authenticated"}`:                "|Not authenticated",
		`{"error":{"code":"a.b","message":["odd"]}}`:    "a.b|",
		`{"detail":{"a":1},"error":{"code":"a.b"}}`:     "a.b|",
		`{"detail":["x"],"error":"a string, not ours"}`: "|",
		`<h1>Forbidden</h1>`:                            "|",
		``:                                              "|",
	} {
		e := as[*sursa.APIError](t, errOf(answering(t, 403, body).Cards.Get(t.Context(), "a")))
		equal(t, body, string(e.Code)+"|"+e.Message, want)
		equal(t, "body", string(e.Body), body)
		equal(t, "fields", len(e.Fields), 0)
	}
}

func TestEachStatusMatchesOnlyItsSentinel(t *testing.T) {
	sentinels := map[int]error{
		400: sursa.ErrBadRequest, 401: sursa.ErrUnauthorized, 402: sursa.ErrPaymentRequired, 403: sursa.ErrForbidden,
		404: sursa.ErrNotFound, 409: sursa.ErrConflict, 410: sursa.ErrGone, 413: sursa.ErrTooLarge,
		415: sursa.ErrUnsupportedMediaType, 422: sursa.ErrUnprocessable, 429: sursa.ErrRateLimited,
		500: sursa.ErrServer, 599: sursa.ErrServer, 418: io.EOF,
	}
	for status, own := range sentinels {
		_, err := answering(t, status, "no envelope").Cards.Get(t.Context(), "a")
		for _, sentinel := range sentinels {
			equal(t, fmt.Sprint(status, " is ", sentinel), errors.Is(err, sentinel), status != 418 && errors.Is(sentinel, own))
		}
	}
}

func TestLastErrorsSurviveTheRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, failure(500), reply(503, envelope("api.down")), partly(200, drop))
		_, err := newClient(t, s.transport).Cards.CreateText(t.Context(), refunds(), sursa.WithIdempotencyKey("k"))
		is(t, err, io.ErrUnexpectedEOF, sursa.Code("api.down"))
		equal(t, "text", err.Error(), "sursa: Cards.CreateText: unexpected EOF; also: 503 api.down: it failed (request ID req_1); "+
			"5 attempts, outcome unknown under idempotency key k: to send it again, pass the error's Receipt to WithReceipt")
	})
}

func TestNewKeyIsAdvisedOnlyWhenNothingWasApplied(t *testing.T) {
	saved := failure(404, "Idempotency-Replayed", "true")
	for name, r := range map[string]struct {
		method        string
		steps         steps
		saved, newKey bool
	}{
		"402":                    {"POST", steps{failure(402)}, false, false},
		"replayed 402":           {"POST", steps{failure(402, "Idempotency-Replayed", "true")}, true, true},
		"a gateway's 400":        {"POST", steps{reply(400, "")}, false, false},
		"403":                    {"POST", steps{failure(403)}, false, false},
		"400":                    {"POST", steps{failure(400)}, false, true},
		"404 after a 429":        {"POST", steps{failure(429), failure(404)}, false, true},
		"429":                    {"POST", steps{failure(429)}, false, false},
		"307 after a 429":        {"POST", steps{failure(429), failure(307)}, false, false},
		"replayed 401":           {"POST", steps{failure(401, "Idempotency-Replayed", "true")}, true, false},
		"replayed 404":           {"POST", steps{saved}, true, true},
		"replayed after a loss":  {"POST", steps{drop, saved}, true, false},
		"422 after a 500":        {"POST", steps{failure(500), failure(422)}, false, false},
		"422 to a call, unkeyed": {"PUT", steps{failure(422)}, false, false},
		"401":                    {"POST", steps{failure(401)}, false, false},
	} {
		bubble(t, name, func(t *testing.T) {
			text := newClient(t, newScript(t, r.steps...).transport).Do(t.Context(), r.method, "/v1/x", nil, nil).Error()
			equal(t, text+": says saved", strings.Contains(text, "saved answer"), r.saved)
			equal(t, text+": advises a new key", strings.Contains(text, "new idempotency key"), r.newKey)
		})
	}
}

func TestErrorTextIsOneShortLine(t *testing.T) {
	field := `{"loc":["a\nb"],"msg":"` + strings.Repeat("é", 5000) + `"}`
	_, err := answering(t, 422, `{"error":{"code":"a\r\nb","message":"c\u2028\u001b[31m"},"detail":[`+
		strings.Repeat(field+",", 99)+field+`]}`).Cards.Get(t.Context(), "a")
	omits(t, err.Error(), "\n", "\r", "\u2028", "\x1b", "\uFFFD")
	says(t, err, "and 90 more")
	expect.Between(t, "length of the text", len(err.Error()), 1, 3999)
	equal(t, "fields", len(as[*sursa.APIError](t, err).Fields), 100)
}

func TestOutcomeOfOtherErrors(t *testing.T) {
	equal(t, "nil", sursa.OutcomeOf(nil), applied)
	equal(t, "not ours", sursa.OutcomeOf(io.EOF), unknown)
	equal(t, "nil is retryable", sursa.IsRetryable(nil), false)
	equal(t, "another error is retryable", sursa.IsRetryable(io.EOF), false)
	wrapped := fmt.Errorf("job 7: %w", errOf(answering(t, 429, "").Cards.CreateText(t.Context(), refunds())))
	equal(t, "wrapped", sursa.OutcomeOf(wrapped), notApplied)
	equal(t, "wrapped is retryable", sursa.IsRetryable(wrapped), true)
}

func TestReadHasNoOutcomeToReport(t *testing.T) {
	client := answering(t, 404, envelope("gone"))
	omits(t, errOf(client.Cards.Get(t.Context(), "a")).Error()+errOf(client.Search.Query(t.Context(), sursa.SearchRequest{})).Error(), "outcome")
}

func TestBodyStandsInForAMissingMessage(t *testing.T) {
	for body, want := range map[string]string{
		`{"message":"address not allowed"}`:         `403 Forbidden: the body is {"message":"address not allowed"}`,
		"address not\nallowed for " + apiKey:        "403 Forbidden: the body is address not allowed for [redacted]",
		strings.Repeat("é", 500):                    "403 Forbidden: the body is " + strings.Repeat("é", 100) + "…",
		"<html>address not allowed</html>":          "403 Forbidden",
		`{"detail":"no","x":"address not allowed"}`: "403 Forbidden: no",
	} {
		var logged bytes.Buffer
		_, err := newClient(t, replying(403, body), debugLogger(&logged)).Cards.Get(t.Context(), "a")
		equal(t, "text", as[*sursa.APIError](t, err).Error(), want)
		says(t, err, want)
		omits(t, logged.String(), "address not", "é")
	}
}

func TestErrorsCanBeCompared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts []sursa.Attempt
		client := newClient(t, newScript(t, failure(503), partly(502, drop), drop).transport, recordAttempts(&attempts))
		_, err := client.Cards.CreateText(t.Context(), refunds())
		cause := as[*sursa.CallError](t, err).Err
		is(t, err, cause, sursa.ErrServer)
		equal(t, "distinct errors", len(map[error]bool{err: true, cause: true, attempts[1].Err: true}), 3)
	})
}

func TestEchoedAPIKeyIsInNoCorner(t *testing.T) {
	const key = "sk/live+0123456789"
	for _, echo := range []string{key, `sk\/live+0123456789`, `\u0073k\u002Flive\u002b0123456789`, "sk%2Flive%2B0123456789"} {
		body := strings.ReplaceAll(`{"detail":[{"loc":["K"],"msg":"K","type":"K"}],"error":{"code":"K","details":{"a":"K"},"doc_url":"K"}}`, "K", echo)
		for _, status := range []int{200, 302, 401} {
			var logged bytes.Buffer
			via := replying(status, body, "X-Echo", "Bearer "+key, "X-Request-Id", key, "Location", "/?key="+url.QueryEscape(key))
			_, err := newClient(t, via, sursa.WithAPIKey(key), debugLogger(&logged)).Cards.CreateText(t.Context(), refunds())
			stored, marshalErr := json.Marshal(err)
			noError(t, marshalErr)
			omits(t, fmt.Sprint(err, string(stored), string(as[*sursa.APIError](t, err).Body), &logged), "0123456789")
		}
	}

	basic := sursa.WithProtocol(sursa.Protocol{Authorize: func(h http.Header, key string) { (&http.Request{Header: h}).SetBasicAuth(key, "") }})
	encoded := base64.StdEncoding.EncodeToString([]byte(apiKey + ":"))
	says(t, newClient(t, replying(401, "bad: "+encoded), basic).Do(t.Context(), "GET", "/x", nil, nil), "bad: [redacted]")
}
