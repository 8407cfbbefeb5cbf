package sursa_test

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
)

// These tests go through the fields of a struct by reflection, so they fail when a new field is not handled.

func TestEveryFieldOfAProtocolIsCopied(t *testing.T) {
	p := expect.Filled[sursa.Protocol]("POST")
	p.BaseURL, p.PathPrefix = baseURL, "/v1"
	t.Setenv(p.BaseURLEnv, "")
	client, err := sursa.NewClient(sursa.WithProtocol(p), sursa.WithAPIKey(apiKey))
	noError(t, err)
	client, err = client.With()
	noError(t, err)
	expect.AllFieldsSet(t, client.Protocol())

	given, first, second := reflect.ValueOf(p), reflect.ValueOf(client.Protocol()), reflect.ValueOf(client.Protocol())
	for f := range given.Type().Fields() {
		if kind := f.Type.Kind(); kind == reflect.Slice || kind == reflect.Map || kind == reflect.Pointer {
			got := first.FieldByIndex(f.Index).Pointer()
			expect.Different(t, "copies of "+f.Name, got, given.FieldByIndex(f.Index).Pointer())
			expect.Different(t, "copies of "+f.Name, got, second.FieldByIndex(f.Index).Pointer())
		}
	}
}

func TestEveryFieldOfARetryPolicyIsRead(t *testing.T) {
	for f := range reflect.TypeFor[sursa.RetryPolicy]().Fields() {
		var policy sursa.RetryPolicy
		reflect.ValueOf(&policy).Elem().FieldByIndex(f.Index).SetInt(-1)
		says(t, errOf(sursa.NewClient(sursa.WithAPIKey(apiKey), sursa.WithRetryPolicy(policy))), "RetryPolicy."+f.Name+" is negative")
	}
}

func TestEveryTextOfAnAPIErrorIsRedacted(t *testing.T) {
	p := sursa.Protocol{DecodeError: func(e *sursa.APIError) {
		status := e.StatusCode
		*e = expect.Filled[sursa.APIError](apiKey)
		e.StatusCode, e.IdempotencyKey, e.Details = status, "", nil // these are not decoded text
	}}
	err := newClient(t, newScript(t, failure(400)).transport, sursa.WithProtocol(p)).Do(t.Context(), "GET", "/x", nil, nil)
	text, err := json.Marshal(as[*sursa.APIError](t, err))
	noError(t, err)
	expect.Contains(t, string(text), "[redacted]")
	omits(t, string(text), apiKey)
}

func TestEveryFieldOfAFailureIsFilledIn(t *testing.T) {
	const body = `{"detail":[{"loc":["title"],"msg":"m","type":"t"}],"error":{"code":"c","message":"m","details":{},"doc_url":"u"}}`
	step := reply(429, body, "Retry-After", "1", "X-Request-Id", "r", "Idempotency-Replayed", "true")
	synctest.Test(t, func(t *testing.T) {
		var resp sursa.Response
		opts := []sursa.CallOption{maxAttempts(2), sursa.WithResponseInto(&resp)}
		viaClient := newClient(t, newScript(t, drop, step).transport).Do(t.Context(), "POST", "/v1/x", 1, nil, opts...)
		expect.AllFieldsSet(t, resp)
		expect.AllFieldsSet(t, *as[*sursa.APIError](t, viaClient))
		viaTrack := trackedPost(t.Context(), transportTo(t, newScript(t, drop, step).transport), opts...)

		for _, err := range []error{viaClient, viaTrack} {
			e := *as[*sursa.CallError](t, err)
			equal(t, "outcome", e.Outcome, sursa.OutcomeUnknown)
			e.Outcome = sursa.OutcomeApplied // since unknown is the zero value
			expect.AllFieldsSet(t, e)
		}
	})
}

func transportTo(t *testing.T, via http.RoundTripper) *sursa.Transport {
	transport, err := sursa.NewTransport(sursa.DefaultProtocol(), sursa.WithBaseURL(baseURL), sursa.WithHTTPClient(&http.Client{Transport: via}))
	noError(t, err)
	return transport
}

func trackedPost(ctx context.Context, transport *sursa.Transport, opts ...sursa.CallOption) error {
	return sursa.Track(ctx, func(ctx context.Context) error {
		return createByHand(ctx, &http.Client{Transport: transport}, refunds())
	}, opts...)
}
