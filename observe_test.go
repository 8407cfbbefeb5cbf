package sursa_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
)

func debugLogger(into *bytes.Buffer) sursa.ClientOption {
	return sursa.WithLogger(slog.New(slog.NewTextHandler(into, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

func TestAttemptHookAndLogDescribeEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, failure(503), stall, reply(201, cardJSON, "Idempotency-Replayed", "true", "X-Request-Id", "req_3"))
		var got []sursa.Attempt
		var logged bytes.Buffer
		client := newClient(t, s.transport, recordAttempts(&got), debugLogger(&logged))
		noError(t, errOf(client.Cards.CreateText(t.Context(), refunds(), sursa.WithIdempotencyKey("k"))))

		equal(t, "attempts", len(got), 3)
		for i, want := range []string{"1 503 k req_1 false true 0s", "2 0 k  false true 30s", "3 201 k req_3 true false 0s"} {
			a := got[i]
			equal(t, "attempt", fmt.Sprintf("%d %d %s %s %t %t %v", a.Number, a.StatusCode, a.IdempotencyKey, a.RequestID, a.Replayed, a.WillRetry, a.Duration), want)
			equal(t, "call", a.Call, sursa.Call{Operation: "Cards.CreateText", Method: "POST", Path: "/v1/cards/text", BaseURL: baseURL})
		}
		equal(t, "base URL", got[0].BaseURL, baseURL)
		equal(t, "wait", got[0].Wait, got[1].Start.Sub(got[0].Start))
		equal(t, "last wait", got[2].Wait, time.Duration(0))
		equal(t, "code", as[*sursa.APIError](t, got[0].Err).Code, "some.code")
		is(t, got[1].Err, sursa.ErrAttemptTimeout)
		noError(t, got[2].Err)

		equal(t, "warnings", strings.Count(logged.String(), "level=WARN"), 2)
		equal(t, "last record", strings.Contains(logged.String(), `level=DEBUG msg="sursa: attempt" operation=Cards.CreateText method=POST `+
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
	client := newClient(t, newScript(t, created).transport, hook("a"), lazy,
		sursa.WithAttemptHook(func(ctx context.Context, _ sursa.Attempt) {
			trace = append(trace, fmt.Sprint("attempt in ", ctx.Value(name{})))
		}))

	noError(t, client.Do(t.Context(), "GET", "/v1/x?secret=1", nil, nil, hook("b")))
	is(t, client.Cards.Delete(t.Context(), ""), sursa.ErrInvalidArgument)
	equal(t, "trace", strings.Join(trace, "; "), "a in <nil> /v1/x; b in a /v1/x; attempt in b; b got 201 false; a got 201 false; "+
		"a in <nil> /v1/cards/{id}; a got 0 true")
}

func TestAPIKeyAndBodyAreNeverShown(t *testing.T) {
	echo := func(status int) http.HandlerFunc {
		return reply(status, `{"error":{"code":"auth.bad","message":"bad key `+apiKey+`"}}`, "Location", "/login?key="+apiKey)
	}
	for name, via := range map[string]func(*testing.T) http.RoundTripper{
		"quoted by the server": func(t *testing.T) http.RoundTripper { return newScript(t, echo(500), echo(401)).transport },
		"in a redirect":        func(t *testing.T) http.RoundTripper { return newScript(t, echo(302)).transport },
		"quoted by the transport": func(*testing.T) http.RoundTripper {
			return roundTripFunc(func(r *http.Request) (*http.Response, error) { return nil, errors.New(r.Header.Get("Authorization")) })
		},
	} {
		bubble(t, name, func(t *testing.T) {
			var logged bytes.Buffer
			client := newClient(t, via(t), debugLogger(&logged))
			_, err := client.Cards.CreateText(t.Context(), refunds())
			says(t, err, "[redacted]")
			omits(t, fmt.Sprintf("%v %+v %#v %+v %#v %+v %s", err, err, err, client, client, client.Cards, &logged), apiKey, "14 days")
		})
	}
}
