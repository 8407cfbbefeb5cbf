package sursatest_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// These tests hold each row of Sursa's tables for keys, as the client sees them.

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func is(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("error = %v, want %v", err, target)
	}
}

func once() sursa.Option { return sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1}) }

// create makes a card under the key "k".
func create(t *testing.T, client *sursa.Client, title string) (resp sursa.Response, err error) {
	_, err = client.Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: title},
		sursa.WithIdempotencyKey("k"), sursa.WithResponseInto(&resp))
	return resp, err
}

// raw sends what the client would refuse to.
func raw(t *testing.T, server *sursatest.Server, method, path, key, body string) (status int, text string) {
	req := must(http.NewRequestWithContext(t.Context(), method, server.URL+path, strings.NewReader(body)))
	req.Header = http.Header{"Authorization": {"Bearer a"}, "Idempotency-Key": {key}}
	resp, err := server.HTTPClient().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func TestFinishedRequestIsReplayed(t *testing.T) {
	for title, cards := range map[string]int{"2xx": 1, "": 0} {
		server := sursatest.NewServer(t)
		first, _ := create(t, server.Client(), title)
		second, _ := create(t, server.Client(), title)
		expect.Equal(t, "first is replayed", first.Replayed, false)
		expect.Equal(t, "second is replayed", second.Replayed, true)
		expect.Equal(t, "status", second.StatusCode, first.StatusCode)
		expect.Equal(t, "body", string(second.Body), string(first.Body))
		expect.Different(t, "request IDs", first.RequestID, second.RequestID)
		expect.Equal(t, "second was executed", server.Requests()[1].Executed, false)
		expect.Equal(t, "cards", len(server.Cards()), cards)
	}
}

func TestSaved402OutlivesItsCause(t *testing.T) {
	server := sursatest.NewServer(t)
	for _, limit := range []int{0, 1} {
		server.SetCardLimit(limit)
		_, err := create(t, server.Client(), "A")
		is(t, err, sursa.ErrPaymentRequired)
	}
	must(server.Client().Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "A"}))
}

func TestRunningRequestIsInProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{Hold: time.Minute})
		_, err := create(t, server.Client(once()), "A")
		is(t, err, sursa.ErrAttemptTimeout)

		resp, err := create(t, server.Client(once()), "A")
		is(t, err, sursa.CodeIdempotencyInProgress)
		expect.Equal(t, "Retry-After", resp.Header.Get("Retry-After"), "1")

		expect.Equal(t, "replayed", must(create(t, server.Client(), "A")).Replayed, true)
		expect.Equal(t, "cards", len(server.Cards()), 1)
	})
}

func TestDifferentRequestIsAMismatch(t *testing.T) {
	server := sursatest.NewServer(t)
	client, key := server.Client(), sursa.WithIdempotencyKey("k")
	body := must(sursa.JSONBody(sursa.CreateTextCardRequest{Title: "A"}))
	is(t, client.Do(t.Context(), "POST", "/v1/cards/text", body, nil, key), nil)
	for _, err := range []error{
		client.Do(t.Context(), "PATCH", "/v1/cards/text", body, nil, key),
		client.Do(t.Context(), "POST", "/v1/webhooks", body, nil, key),
		client.Do(t.Context(), "POST", "/v1/cards/text", sursa.RawBody{ContentType: "text/json", Data: body.Data}, nil, key),
		client.Do(t.Context(), "POST", "/v1/cards/text", sursa.CreateTextCardRequest{Title: "B"}, nil, key),
	} {
		is(t, err, sursa.CodeIdempotencyMismatch)
	}
	expect.Equal(t, "cards", len(server.Cards()), 1)
}

func TestKeyIsFreeAfter5xxOr429(t *testing.T) {
	for _, status := range []int{429, 500} {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{Status: status})
		resp, _ := create(t, server.Client(once()), "A")
		expect.Equal(t, "status", resp.StatusCode, status)
		expect.Equal(t, "replayed", must(create(t, server.Client(), "B")).Replayed, false)
	}
}

func TestKeyLastsADayUnderOneAPIKey(t *testing.T) {
	server := sursatest.NewServer(t)
	must(create(t, server.Client(), "A"))
	expect.Equal(t, "replayed for another API key", must(create(t, server.Client(sursa.WithAPIKey("other")), "A")).Replayed, false)
	server.Advance(24*time.Hour - time.Minute)
	expect.Equal(t, "replayed within the day", must(create(t, server.Client(), "A")).Replayed, true)
	server.Advance(time.Minute)
	expect.Equal(t, "replayed after it", must(create(t, server.Client(), "A")).Replayed, false)
	expect.Equal(t, "cards", len(server.Cards()), 3)
}

func TestInvalidKeyIsRefused(t *testing.T) {
	server := sursatest.NewServer(t)
	for _, key := range []string{"", strings.Repeat("k", 256), "ключ"} {
		status, text := raw(t, server, "POST", "/v1/cards/text", key, `{"title":"A"}`)
		expect.Equal(t, "status", status, 400)
		expect.Contains(t, text, string(sursa.CodeIdempotencyKeyInvalid))
	}
}

func TestKeyHasNoEffectWhereNothingIsSaved(t *testing.T) {
	server := sursatest.NewServer(t)
	for _, r := range []struct {
		method, path, body string
		status             int
	}{
		{"PUT", "/v1/cards-by-external-id/e", `{"title":"A"}`, 201},
		{"PUT", "/v1/cards-by-external-id/e", `{"title":"B"}`, 200},
		{"POST", "/v1/search", `{"query":"B"}`, 200},
		{"POST", "/v1/catalog/resolve", `{}`, 200},
		{"GET", "/v1/cards/card_000000001", "", 200},
		{"DELETE", "/v1/cards/card_000000001", "", 204},
		{"DELETE", "/v1/cards/card_000000001", "", 404},
	} {
		status, _ := raw(t, server, r.method, r.path, "one-key", r.body)
		expect.Equal(t, r.method+" "+r.path, status, r.status)
	}
}
