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
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

func TestEnvelopeIsDecoded(t *testing.T) {
	const body = `{"detail":"old","error":{"code":"api.cursor_invalid","message":"bad cursor",
		"details":{"parameter":"cursor"},"request_id":"01JB","doc_url":"https://docs.test/e"}}`
	var resp sursa.Response
	_, err := testkit.Answering(t, 400, body).Cards.Get(t.Context(), "a", sursa.WithResponseInto(&resp))
	expect.Is(t, err, sursa.CodeCursorInvalid, sursa.ErrBadRequest)
	expect.IsNot(t, err, sursa.CodeValidationFailed, sursa.Code(""))
	e := expect.As[*sursa.APIError](t, err)
	expect.Equal(t, "fields", fmt.Sprintf("%s|%s|%s|%s", e.Message, e.Details, e.RequestID, e.DocURL), `bad cursor|{"parameter":"cursor"}|01JB|https://docs.test/e`)
	expect.Equal(t, "body", string(e.Body), body)
	expect.Equal(t, "response", fmt.Sprint(resp.StatusCode, resp.RequestID, resp.Attempts, string(resp.Body)), "40001JB1"+body)
}

func TestValidationErrorListsItsFields(t *testing.T) {
	_, err := testkit.Answering(t, 422, `{"detail":[{"loc":["body","title"],"msg":"too short","type":"string_too_short"},
		{"loc":["body","tags",0],"msg":"not a string","type":"string_type"}],
		"error":{"code":"validation.failed","message":"request validation failed","request_id":"old"}}`,
		"X-Request-Id", "new").Cards.CreateText(t.Context(), testkit.Refunds())
	want := []sursa.FieldError{
		{Path: "body.title", Message: "too short", Type: "string_too_short"},
		{Path: "body.tags.0", Message: "not a string", Type: "string_type"},
	}
	expect.Equal(t, "fields", fmt.Sprintf("%q", expect.As[*sursa.APIError](t, err).Fields), fmt.Sprintf("%q", want))
	expect.Equal(t, "text", err.Error(), "sursa: Cards.CreateText: 422 validation.failed: request validation failed "+
		"[body.title: too short] [body.tags.0: not a string] (request ID new); "+
		"1 attempt, outcome not applied: fix the request and send it with a new idempotency key, or with the error's Receipt")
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
		e := expect.As[*sursa.APIError](t, testkit.ErrOf(testkit.Answering(t, 403, body).Cards.Get(t.Context(), "a")))
		expect.Equal(t, body, string(e.Code)+"|"+e.Message, want)
		expect.Equal(t, "body", string(e.Body), body)
		expect.Equal(t, "fields", len(e.Fields), 0)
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
		_, err := testkit.Answering(t, status, "no envelope").Cards.Get(t.Context(), "a")
		for _, sentinel := range sentinels {
			expect.Equal(t, fmt.Sprint(status, " is ", sentinel), errors.Is(err, sentinel), status != 418 && errors.Is(sentinel, own))
		}
	}
}

func TestLastErrorsSurviveTheRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(500), testkit.Reply(503, testkit.Envelope("api.down")), testkit.Partly(200, testkit.Drop))
		_, err := testkit.NewClient(t, s.Transport).Cards.CreateText(t.Context(), testkit.Refunds(), sursa.WithIdempotencyKey("k"))
		expect.Is(t, err, io.ErrUnexpectedEOF, sursa.Code("api.down"))
		expect.Equal(t, "text", err.Error(), "sursa: Cards.CreateText: unexpected EOF; also: 503 api.down: it failed (request ID req_1); "+
			"5 attempts, outcome unknown under idempotency key k: to send it again, pass the error's Receipt to WithReceipt")
	})
}

func TestNewKeyIsAdvisedOnlyWhenNothingWasApplied(t *testing.T) {
	saved := testkit.Failure(404, "Idempotency-Replayed", "true")
	for name, r := range map[string]struct {
		method        string
		steps         testkit.Steps
		saved, newKey bool
	}{
		"402":                    {"POST", testkit.Steps{testkit.Failure(402)}, false, false},
		"replayed 402":           {"POST", testkit.Steps{testkit.Failure(402, "Idempotency-Replayed", "true")}, true, true},
		"a gateway's 400":        {"POST", testkit.Steps{testkit.Reply(400, "")}, false, false},
		"403":                    {"POST", testkit.Steps{testkit.Failure(403)}, false, false},
		"400":                    {"POST", testkit.Steps{testkit.Failure(400)}, false, true},
		"404 after a 429":        {"POST", testkit.Steps{testkit.Failure(429), testkit.Failure(404)}, false, true},
		"429":                    {"POST", testkit.Steps{testkit.Failure(429)}, false, false},
		"307 after a 429":        {"POST", testkit.Steps{testkit.Failure(429), testkit.Failure(307)}, false, false},
		"replayed 401":           {"POST", testkit.Steps{testkit.Failure(401, "Idempotency-Replayed", "true")}, true, false},
		"replayed 404":           {"POST", testkit.Steps{saved}, true, true},
		"replayed after a loss":  {"POST", testkit.Steps{testkit.Drop, saved}, true, false},
		"422 after a 500":        {"POST", testkit.Steps{testkit.Failure(500), testkit.Failure(422)}, false, false},
		"422 to a call, unkeyed": {"PUT", testkit.Steps{testkit.Failure(422)}, false, false},
		"401":                    {"POST", testkit.Steps{testkit.Failure(401)}, false, false},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			text := testkit.NewClient(t, testkit.NewScript(t, r.steps...).Transport).Do(t.Context(), r.method, "/v1/x", nil, nil).Error()
			expect.Equal(t, text+": says saved", strings.Contains(text, "saved answer"), r.saved)
			expect.Equal(t, text+": advises a new key", strings.Contains(text, "new idempotency key"), r.newKey)
		})
	}
}

func TestErrorTextIsOneShortLine(t *testing.T) {
	field := `{"loc":["a\nb"],"msg":"` + strings.Repeat("é", 5000) + `"}`
	_, err := testkit.Answering(t, 422, `{"error":{"code":"a\r\nb","message":"c\u2028\u001b[31m"},"detail":[`+
		strings.Repeat(field+",", 99)+field+`]}`).Cards.Get(t.Context(), "a")
	expect.Omits(t, err.Error(), "\n", "\r", "\u2028", "\x1b", "\uFFFD")
	expect.Says(t, err, "and 90 more")
	expect.Between(t, "length of the text", len(err.Error()), 1, 3999)
	expect.Equal(t, "fields", len(expect.As[*sursa.APIError](t, err).Fields), 100)
}

func TestOutcomeOfOtherErrors(t *testing.T) {
	expect.Equal(t, "nil", sursa.OutcomeOf(nil), testkit.Applied)
	expect.Equal(t, "not ours", sursa.OutcomeOf(io.EOF), testkit.Unknown)
	expect.Equal(t, "nil is retryable", sursa.IsRetryable(nil), false)
	expect.Equal(t, "another error is retryable", sursa.IsRetryable(io.EOF), false)
	wrapped := fmt.Errorf("job 7: %w", testkit.ErrOf(testkit.Answering(t, 429, "").Cards.CreateText(t.Context(), testkit.Refunds())))
	expect.Equal(t, "wrapped", sursa.OutcomeOf(wrapped), testkit.NotApplied)
	expect.Equal(t, "wrapped is retryable", sursa.IsRetryable(wrapped), true)
}

func TestReadHasNoOutcomeToReport(t *testing.T) {
	client := testkit.Answering(t, 404, testkit.Envelope("gone"))
	expect.Omits(t, testkit.ErrOf(client.Cards.Get(t.Context(), "a")).Error()+testkit.ErrOf(client.Search.Query(t.Context(), sursa.SearchRequest{})).Error(), "outcome")
}

func TestBodyStandsInForAMissingMessage(t *testing.T) {
	for body, want := range map[string]string{
		`{"message":"address not allowed"}`:          `403 Forbidden: the body is {"message":"address not allowed"}`,
		"address not\nallowed for " + testkit.APIKey: "403 Forbidden: the body is address not allowed for [redacted]",
		strings.Repeat("é", 500):                     "403 Forbidden: the body is " + strings.Repeat("é", 100) + "…",
		"<html>address not allowed</html>":           "403 Forbidden",
		`{"detail":"no","x":"address not allowed"}`:  "403 Forbidden: no",
	} {
		var logged bytes.Buffer
		_, err := testkit.NewClient(t, testkit.Replying(403, body), testkit.DebugLogger(&logged)).Cards.Get(t.Context(), "a")
		expect.Equal(t, "text", expect.As[*sursa.APIError](t, err).Error(), want)
		expect.Says(t, err, want)
		expect.Omits(t, logged.String(), "address not", "é")
	}
}

func TestErrorsCanBeCompared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts []sursa.Attempt
		client := testkit.NewClient(t, testkit.NewScript(t, testkit.Failure(503), testkit.Partly(502, testkit.Drop), testkit.Drop).Transport, testkit.RecordAttempts(&attempts))
		_, err := client.Cards.CreateText(t.Context(), testkit.Refunds())
		cause := expect.As[*sursa.CallError](t, err).Err
		expect.Is(t, err, cause, sursa.ErrServer)
		expect.Equal(t, "distinct errors", len(map[error]bool{err: true, cause: true, attempts[1].Err: true}), 3)
	})
}

func TestEchoedAPIKeyIsInNoCorner(t *testing.T) {
	const key = "sk/live+0123456789"
	for _, echo := range []string{key, `sk\/live+0123456789`, `\u0073k\u002Flive\u002b0123456789`, "sk%2Flive%2B0123456789"} {
		body := strings.ReplaceAll(`{"detail":[{"loc":["K"],"msg":"K","type":"K"}],"error":{"code":"K","details":{"a":"K"},"doc_url":"K"}}`, "K", echo)
		for _, status := range []int{200, 302, 401} {
			var logged bytes.Buffer
			via := testkit.Replying(status, body, "X-Echo", "Bearer "+key, "X-Request-Id", key, "Location", "/?key="+url.QueryEscape(key))
			_, err := testkit.NewClient(t, via, sursa.WithAPIKey(key), testkit.DebugLogger(&logged)).Cards.CreateText(t.Context(), testkit.Refunds())
			stored, marshalErr := json.Marshal(err)
			expect.NoError(t, marshalErr)
			expect.Omits(t, fmt.Sprint(err, string(stored), string(expect.As[*sursa.APIError](t, err).Body), &logged), "0123456789")
		}
	}

	basic := sursa.WithProtocol(sursa.Protocol{KeyLifetime: time.Hour, Authorize: func(h http.Header, key string) { (&http.Request{Header: h}).SetBasicAuth(key, "") }})
	encoded := base64.StdEncoding.EncodeToString([]byte(testkit.APIKey + ":"))
	expect.Says(t, testkit.NewClient(t, testkit.Replying(401, "bad: "+encoded), basic).Do(t.Context(), "GET", "/x", nil, nil), "bad: [redacted]")
}

// This test goes through the fields by reflection, so it fails when a new field is not handled.
func TestEveryTextOfAnAPIErrorIsRedacted(t *testing.T) {
	p := sursa.Protocol{KeyLifetime: time.Hour, DecodeError: func(e *sursa.APIError) {
		status := e.StatusCode
		*e = expect.Filled[sursa.APIError](testkit.APIKey)
		e.StatusCode, e.IdempotencyKey, e.Details = status, "", nil // these are not decoded text
	}}
	err := testkit.NewClient(t, testkit.NewScript(t, testkit.Failure(400)).Transport, sursa.WithProtocol(p)).Do(t.Context(), "GET", "/x", nil, nil)
	text, err := json.Marshal(expect.As[*sursa.APIError](t, err))
	expect.NoError(t, err)
	expect.Contains(t, string(text), "[redacted]")
	expect.Omits(t, string(text), testkit.APIKey)
}

// This test goes through the fields by reflection, so it fails when a new field is not handled.
func TestEveryFieldOfAFailureIsFilledIn(t *testing.T) {
	const body = `{"detail":[{"loc":["title"],"msg":"m","type":"t"}],"error":{"code":"` + string(sursa.CodeIdempotencyInProgress) + `","message":"m","details":{},"doc_url":"u"}}`
	step := testkit.Reply(409, body, "Retry-After", "1", "X-Request-Id", "r", "Idempotency-Replayed", "true")
	synctest.Test(t, func(t *testing.T) {
		var resp sursa.Response
		opts := []sursa.CallOption{testkit.MaxAttempts(2), sursa.WithResponseInto(&resp)}
		viaClient := testkit.NewClient(t, testkit.NewScript(t, testkit.Drop, step).Transport).Do(t.Context(), "POST", "/v1/x", 1, nil, opts...)
		expect.AllFieldsSet(t, resp)
		expect.AllFieldsSet(t, *expect.As[*sursa.APIError](t, viaClient))
		viaTrack := testkit.TrackedPost(t.Context(), testkit.TransportTo(t, testkit.NewScript(t, testkit.Drop, step).Transport), opts...)

		for _, err := range []error{viaClient, viaTrack} {
			e := *expect.As[*sursa.CallError](t, err)
			expect.Equal(t, "outcome", e.Outcome, sursa.OutcomeUnknown)
			e.Outcome = sursa.OutcomeApplied // since unknown is the zero value
			expect.AllFieldsSet(t, e)
		}
	})
}
