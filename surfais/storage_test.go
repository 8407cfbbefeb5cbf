package surfais_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
)

// These tests hold what Surfais says that it stores under a key, as the client sees it.

func TestSuccessIsStored(t *testing.T) {
	withServer(t, "201 and 204", func(t *testing.T, server *surfaistest.Server) {
		first, _ := create(t, server)
		second, err := create(t, server)
		is(t, err, nil)
		expect.Equal(t, "replayed", fmt.Sprint(first.Replayed, second.Replayed), "false true")
		expect.Equal(t, "same body", string(first.Body), string(second.Body))
		expect.Different(t, "request IDs", first.RequestID, second.RequestID)

		server.Inject(surfaistest.Fault{AfterApply: true})
		is(t, server.Client().Prompts.Delete(t.Context(), org, server.Prompts()[0].ID, sursa.WithResponseInto(&second)), nil)
		expect.Equal(t, "delete", fmt.Sprint(second.StatusCode, second.Replayed), "204 true")
	})
}

func TestErrorsOfProcessingAreStored(t *testing.T) {
	const scans = "/v1/orgs/" + org + "/brands/" + surfaistest.BrandID + "/scan-requests"
	for _, r := range []struct {
		method, path, body string
		status             int
		inject             sursa.Code
	}{
		{"POST", prompts, `{}`, 400, ""},
		{"POST", prompts, `{"brand_id":"other","text":"a"}`, 404, ""},
		{"DELETE", prompts + "/other", ``, 404, ""},
		{"POST", prompts, `{}`, 409, surfais.CodeConflict},
		{"POST", prompts, `{}`, 422, "some_code"},
		{"POST", scans, ``, 402, surfais.CodeNoManualScans},
		{"POST", scans, ``, 403, surfais.CodeTierNotEntitled},
	} {
		withServer(t, fmt.Sprint(r.status, r.method), func(t *testing.T, server *surfaistest.Server) {
			if r.inject != "" {
				server.FailWrites(1, r.status, r.inject)
			}
			var err error
			for range 2 {
				err = server.Client().Do(t.Context(), r.method, r.path, sursa.RawBody{Data: []byte(r.body)}, nil, key())
			}
			e, _ := errors.AsType[*sursa.APIError](err)
			expect.Equal(t, "answer", fmt.Sprint(e.StatusCode, e.Replayed, len(server.Requests())), fmt.Sprint(r.status, true, 2))
			expect.Contains(t, string(e.Body), e.Header.Get("X-Request-Id"))
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeNotApplied)
			expect.Contains(t, err.Error(), "new idempotency key")
		})
	}
}

func TestRefusalsAnd5xxAreNotStored(t *testing.T) {
	fault := func(status int, code sursa.Code) func(*testing.T, *surfaistest.Server) error {
		return func(t *testing.T, server *surfaistest.Server) error {
			server.Inject(surfaistest.Fault{Status: status, Code: code})
			return errOf(create(t, server, once()))
		}
	}
	post := func(path, body string) func(*testing.T, *surfaistest.Server) error {
		return func(t *testing.T, server *surfaistest.Server) error {
			return server.Client().Do(t.Context(), "POST", path, sursa.RawBody{Data: []byte(body)}, nil, key())
		}
	}
	for want, fail := range map[error]func(*testing.T, *surfaistest.Server) error{
		sursa.ErrServer: func(t *testing.T, server *surfaistest.Server) error {
			server.FailWrites(1, 500, "internal")
			return errOf(create(t, server, once()))
		},
		sursa.ErrUnauthorized:             fault(401, ""),
		sursa.ErrRateLimited:              fault(429, ""),
		surfais.CodeWriteScopeRequired:    fault(403, "write_scope_required"),
		surfais.CodeLinkScopeInsufficient: fault(403, "link_scope_insufficient"),
		surfais.CodePartnerOnly:           fault(403, "partner_only"),
		surfais.CodeTierNotEntitled:       fault(403, "tier_not_entitled"),
		sursa.ErrNotFound:                 post("/v1/orgs/other/prompts", `{}`),
		surfais.CodeInvalidJSON:           post(prompts, `{`),
		surfais.CodeInvalidBody:           post(prompts, `[]`),
		surfais.CodePayloadTooLarge:       post(prompts, strings.Repeat(" ", 9<<20)),
	} {
		withServer(t, want.Error(), func(t *testing.T, server *surfaistest.Server) {
			is(t, fail(t, server), want)
			resp, err := create(t, server)
			is(t, err, nil)
			expect.Equal(t, "replayed", resp.Replayed, false)
		})
	}
}

func TestKeyBelongsToOneRequest(t *testing.T) {
	withServer(t, "reuse", func(t *testing.T, server *surfaistest.Server) {
		client, ctx := server.Client(), t.Context()
		is(t, errOf(create(t, server)), nil)
		reordered := json.RawMessage(`{"text":"hotels","countries":["GB","IE"],"brand_id":"brand_1"}`)
		is(t, client.Do(ctx, "POST", prompts, reordered, nil, key()), nil)

		err := client.Do(ctx, "POST", prompts, hotels(), nil, key(), sursa.WithExtraFields(map[string]any{"text": "inns"}))
		is(t, err, surfais.CodeIdempotencyKeyReuse)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
		expect.Equal(t, "requests", len(server.Requests()), 3)

		other := sursa.WithIdempotencyKey("delete")
		is(t, client.Prompts.Delete(ctx, org, "A", other), sursa.ErrNotFound)
		is(t, client.Prompts.Delete(ctx, org, server.Prompts()[0].ID, other), surfais.CodeIdempotencyKeyReuse)
		expect.Equal(t, "prompts", len(server.Prompts()), 1)
	})
}

func TestOneOfTwoAtOnceRuns(t *testing.T) {
	for name, firstFails := range map[string]int{"and is replayed": 0, "and after its 5xx the other does": 1} {
		withServer(t, name, func(t *testing.T, server *surfaistest.Server) {
			server.Inject(surfaistest.Fault{Hold: 5 * time.Second})
			server.FailWrites(firstFails, 500, "internal")
			var first sync.WaitGroup
			first.Go(func() { _, _ = create(t, server, once()) })
			time.Sleep(time.Second)
			resp, err := create(t, server)
			first.Wait()
			is(t, err, nil)
			expect.Equal(t, "answer to the second", server.Requests()[1].Status, 409)
			expect.Equal(t, "replayed", resp.Replayed, firstFails == 0)
			expect.Equal(t, "prompts", len(server.Prompts()), 1)
		})
	}
}

func TestKeysAreScopedAndForgotten(t *testing.T) {
	withServer(t, "scan", func(t *testing.T, server *surfaistest.Server) {
		scan := func(apiKey string) *surfais.ScanRequest {
			r, err := server.Client(sursa.WithAPIKey(apiKey)).ScanRequests.Create(t.Context(), org, surfaistest.BrandID, key())
			is(t, err, nil)
			return r
		}
		first := scan("a")
		expect.Equal(t, "the queue's own key", first.IdempotencyKey, "brand_1:2000-01-01")
		expect.Equal(t, "same API key", scan("a").ID, first.ID)
		expect.Different(t, "scans", scan("b").ID, first.ID)

		// A bare key does not say how old it is, so nothing guards a late resend.
		server.Advance(48 * time.Hour)
		scan("a")
		expect.Equal(t, "scans", len(server.ScanRequests()), 3)
	})
}

func TestRequestsThatTheClientNeverMakes(t *testing.T) {
	withServer(t, "no key, or a bad one", func(t *testing.T, server *surfaistest.Server) {
		rotate := func(keys ...string) string {
			req, _ := http.NewRequestWithContext(t.Context(), "POST", server.URL+"/v1/webhook-endpoints/endpoint_1/rotate-secret", nil)
			req.Header = http.Header{"Authorization": {"Bearer a"}, "Idempotency-Key": keys}
			resp, err := server.HTTPClient().Do(req)
			is(t, err, nil)
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			return fmt.Sprint(resp.StatusCode, resp.Header.Get("Idempotent-Replayed"), string(body))
		}
		first, second := rotate(), rotate()
		expect.Different(t, "secrets", first, second)
		for _, bad := range []string{"", strings.Repeat("k", 256), strings.Repeat("k", 256)} {
			want := `400{"error":{"code":"validation_error","details":[{"code":"invalid_header","path":"Idempotency-Key"}]`
			expect.Equal(t, "the start of the reply", fmt.Sprintf("%.*s", len(want), rotate(bad)), want)
		}
		expect.Equal(t, "rotations", len(server.Secrets()), 2)
	})
}
