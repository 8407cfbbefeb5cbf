package sursa_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

func TestAttemptHookAndLogDescribeEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(503), testkit.Stall, testkit.Reply(201, testkit.CardJSON, "Idempotency-Replayed", "true", "X-Request-Id", "req_3"))
		var got []sursa.Attempt
		var logged bytes.Buffer
		client := testkit.NewClient(t, s.Transport, testkit.RecordAttempts(&got), testkit.DebugLogger(&logged))
		expect.NoError(t, testkit.ErrOf(client.Cards.CreateText(t.Context(), testkit.Refunds(), sursa.WithIdempotencyKey("k"))))

		expect.Equal(t, "attempts", len(got), 3)
		for i, want := range []string{"1 503 k req_1 false true 0s", "2 0 k  false true 30s", "3 201 k req_3 true false 0s"} {
			a := got[i]
			expect.Equal(t, "attempt", fmt.Sprintf("%d %d %s %s %t %t %v", a.Number, a.StatusCode, a.IdempotencyKey, a.RequestID, a.Replayed, a.WillRetry, a.Duration), want)
			expect.Equal(t, "call", a.Call, sursa.Call{Operation: "Cards.CreateText", Method: "POST", Path: "/v1/cards/text", BaseURL: testkit.BaseURL})
		}
		expect.Equal(t, "base URL", got[0].BaseURL, testkit.BaseURL)
		expect.Equal(t, "wait", got[0].Wait, got[1].Start.Sub(got[0].Start))
		expect.Equal(t, "last wait", got[2].Wait, time.Duration(0))
		expect.Equal(t, "code", expect.As[*sursa.APIError](t, got[0].Err).Code, "some.code")
		expect.Is(t, got[1].Err, sursa.ErrAttemptTimeout)
		expect.NoError(t, got[2].Err)

		expect.Equal(t, "warnings", strings.Count(logged.String(), "level=WARN"), 2)
		expect.Equal(t, "last record", strings.Contains(logged.String(), `level=DEBUG msg="sursa: attempt" operation=Cards.CreateText method=POST `+
			`path=/v1/cards/text attempt=3 status=201 request_id=req_3 idempotency_key=k replayed=true`), true)
	})
}

func TestCallHooksNest(t *testing.T) {
	type name struct{}
	var trace []string
	hook := func(own string) sursa.Option {
		return sursa.WithCallHook(func(ctx context.Context, call sursa.Call) (context.Context, func(*sursa.Response, error)) {
			trace = append(trace, fmt.Sprint(own, " in ", ctx.Value(name{}), " ", call.Path))
			return context.WithValue(ctx, name{}, own), func(resp *sursa.Response, err error) {
				trace = append(trace, fmt.Sprint(own, " got ", resp.StatusCode, " ", err != nil))
			}
		})
	}
	lazy := sursa.WithCallHook(func(context.Context, sursa.Call) (context.Context, func(*sursa.Response, error)) { return nil, nil })
	client := testkit.NewClient(t, testkit.NewScript(t, testkit.Created).Transport, hook("a"), lazy,
		sursa.WithAttemptHook(func(ctx context.Context, _ sursa.Attempt) {
			trace = append(trace, fmt.Sprint("attempt in ", ctx.Value(name{})))
		}))

	expect.NoError(t, client.Do(t.Context(), "GET", "/v1/x?secret=1", nil, nil, hook("b")))
	expect.Is(t, client.Cards.Delete(t.Context(), ""), sursa.ErrInvalidArgument)
	expect.Equal(t, "trace", strings.Join(trace, "; "), "a in <nil> /v1/x; b in a /v1/x; attempt in b; b got 201 false; a got 201 false; "+
		"a in <nil> /v1/cards/{id}; a got 0 true")
}

func TestAPIKeyAndBodyAreNeverShown(t *testing.T) {
	echo := func(status int) http.HandlerFunc {
		return testkit.Reply(status, `{"error":{"code":"auth.bad","message":"bad key `+testkit.APIKey+`"}}`, "Location", "/login/"+testkit.APIKey+"?key="+testkit.APIKey)
	}
	for name, via := range map[string]func(*testing.T) http.RoundTripper{
		"quoted by the server": func(t *testing.T) http.RoundTripper { return testkit.NewScript(t, echo(500), echo(401)).Transport },
		"in a redirect":        func(t *testing.T) http.RoundTripper { return testkit.NewScript(t, echo(302)).Transport },
		"quoted by the transport": func(*testing.T) http.RoundTripper {
			return testkit.RoundTripFunc(func(r *http.Request) (*http.Response, error) { return nil, errors.New(r.Header.Get("Authorization")) })
		},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			var logged bytes.Buffer
			client := testkit.NewClient(t, via(t), testkit.DebugLogger(&logged))
			_, err := client.Cards.CreateText(t.Context(), testkit.Refunds())
			expect.Says(t, err, "[redacted]")
			expect.Omits(t, fmt.Sprintf("%v %+v %#v %+v %#v %+v %s", err, err, err, client, client, client.Cards, &logged), testkit.APIKey, "14 days")
		})
	}
}
