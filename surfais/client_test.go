package surfais_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
)

// mocked returns a client with Surfais's own defaults whose requests get one
// reply and never leave the process, and the last of those requests as text.
func mocked(t *testing.T, status int, reply string) (*surfais.Client, *string) {
	t.Setenv("SURFAIS_API_KEY", "surfais-key")
	t.Setenv("SURFAIS_BASE_URL", "")
	t.Setenv("SURSA_API_KEY", "sursa-key")
	t.Setenv("SURSA_BASE_URL", "http://sursa.test")
	var sent string
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(func(r *http.Request) (*http.Response, error) {
		body, _ := io.ReadAll(r.Body)
		expect.Equal(t, "Authorization", r.Header.Get("Authorization"), "Bearer surfais-key")
		sent = fmt.Sprintf("%s %s [%s] %s", r.Method, r.URL, r.Header.Get("Idempotency-Key"), body)
		return httpmock.NewStringResponder(status, reply).HeaderSet(http.Header{"X-Request-Id": {"r"}})(r)
	})
	client, err := surfais.NewClient(sursa.WithHTTPClient(&http.Client{Transport: mock}), once())
	is(t, err, nil)
	return client, &sent
}

func TestRequestsAreGolden(t *testing.T) {
	const base = " https://api.surfais.com/v1"
	c, sent := mocked(t, 200, `{"data":{"id":"1","secret":"s"}}`)
	ctx := t.Context()
	check := func(err error, want string) {
		t.Helper()
		is(t, err, nil)
		expect.Equal(t, "request", *sent, want)
	}
	check(errOf(c.Prompts.Create(ctx, "o/1", hotels(), key())), "POST"+base+`/orgs/o%2F1/prompts [k] {"brand_id":"brand_1","countries":["GB","IE"],"text":"hotels"}`)
	check(errOf(c.Prompts.Create(ctx, "o", surfais.CreatePromptRequest{}, key())), "POST"+base+`/orgs/o/prompts [k] {"brand_id":"","text":""}`)
	check(c.Prompts.Delete(ctx, "o", "p", key()), "DELETE"+base+"/orgs/o/prompts/p [k] ")
	check(errOf(c.ScanRequests.Create(ctx, "o", "b", key())), "POST"+base+"/orgs/o/brands/b/scan-requests [k] ")
	check(errOf(c.WebhookEndpoints.RotateSecret(ctx, "e", key())), "POST"+base+"/webhook-endpoints/e/rotate-secret [k] ")
	check(c.Do(ctx, "PUT", "/v1/x", nil, nil, key()), "PUT"+base+"/x [k] ")
	check(c.Do(ctx, "PATCH", "/v1/x", nil, nil, key()), "PATCH"+base+"/x [k] ")

	var whole struct{ Data struct{ ID string } }
	check(c.Do(ctx, "GET", "/v1/x", nil, &whole, key()), "GET"+base+"/x [] ")
	expect.Equal(t, "ID", whole.Data.ID, "1")
	is(t, c.Prompts.Delete(ctx, "o", ".."), sursa.ErrInvalidArgument)
}

func TestReplyWithoutDataIsAnError(t *testing.T) {
	c, _ := mocked(t, 200, `{"id":"1","secret":"s"}`)
	for _, err := range []error{
		errOf(c.Prompts.Create(t.Context(), "o", hotels())),
		errOf(c.ScanRequests.Create(t.Context(), "o", "b")),
		errOf(c.WebhookEndpoints.RotateSecret(t.Context(), "e")),
	} {
		is(t, err, sursa.ErrUnexpectedResponse)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeApplied)
	}
}

func TestErrorBodyIsDecoded(t *testing.T) {
	c, _ := mocked(t, 400, `{"error":{"code":"validation_error","message":"no","details":[{"path":"Idempotency-Key","code":"invalid_header"}]},"request_id":"r"}`)
	_, err := c.Prompts.Create(t.Context(), "o", hotels())
	is(t, err, surfais.CodeValidationError)
	e, _ := errors.AsType[*sursa.APIError](err)
	expect.Equal(t, "field", e.Fields[0], sursa.FieldError{Path: "Idempotency-Key", Type: string(surfais.CodeInvalidHeader)})
	expect.Contains(t, err.Error(), "Prompts.Create: 400 validation_error: no [Idempotency-Key: invalid_header] (request ID r)")
}

func TestNewClientRefuses(t *testing.T) {
	t.Setenv("SURFAIS_API_KEY", "")
	t.Setenv("SURSA_API_KEY", "sursa-key")
	for want, opts := range map[string][]sursa.ClientOption{
		"set SURFAIS_API_KEY": nil,
		"WithProtocol":        {sursa.WithAPIKey("k"), sursa.WithProtocol(sursa.Protocol{})},
	} {
		_, err := surfais.NewClient(opts...)
		is(t, err, sursa.ErrInvalidArgument)
		expect.Contains(t, err.Error(), want)
	}
}

func TestScanNeedsOnlyItsDocumentedField(t *testing.T) {
	for _, reply := range []string{`{"data":{"idempotency_key":"b:today"}}`, `{"idempotency_key":"b:today"}`} {
		c, _ := mocked(t, 202, reply)
		scan, err := c.ScanRequests.Create(t.Context(), "o", "b")
		is(t, err, nil)
		expect.Equal(t, "scan", *scan, surfais.ScanRequest{IdempotencyKey: "b:today"})
	}
}

func TestRotatedSecretIsNotLogged(t *testing.T) {
	var log strings.Builder
	secret := surfais.RotatedSecret{Secret: "whsec_1"}
	slog.New(slog.NewMultiHandler(slog.NewTextHandler(&log, nil), slog.NewJSONHandler(&log, nil))).Info("rotated", "value", secret, "pointer", &secret)
	expect.Equal(t, "secrets in "+log.String(), strings.Count(log.String(), secret.Secret), 0)
}

func TestInvalidHeaderMatchesItsCode(t *testing.T) {
	withServer(t, "a key that is too long", func(t *testing.T, server *surfaistest.Server) {
		p := surfais.Protocol()
		p.FormatKey = func(key string) string { return strings.Repeat(key, 10) }
		client, err := sursa.NewClient(sursa.WithProtocol(p), sursa.WithAPIKey("k"), sursa.WithBaseURL(server.URL), sursa.WithHTTPClient(server.HTTPClient()))
		expect.NoError(t, err)
		err = client.Do(t.Context(), "POST", prompts, hotels(), nil)
		expect.Is(t, err, surfais.CodeInvalidHeader, surfais.CodeValidationError)
		e, _ := errors.AsType[*sursa.APIError](err)
		expect.Equal(t, "code", e.Code, surfais.CodeValidationError)
	})
}
