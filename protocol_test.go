package sursa_test

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
)

func TestEmptyProtocolGetsTheConventions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, failure(503), reply(409, envelope(sursa.CodeIdempotencyInProgress), "X-Request-Id", "r", "Idempotency-Replayed", "true"))
		client := newClient(t, s.transport, sursa.WithProtocol(sursa.Protocol{}), sursa.WithBaseURL(baseURL+"/v1"))
		err := client.Do(t.Context(), "PATCH", "/things", 1, nil, sursa.WithIdempotencyKey("k"), sursa.WithResend(time.Now().AddDate(-1, 0, 0)))

		equal(t, "requests", len(s.requests()), 2)
		sent := s.requests()[1]
		equal(t, "request", sent.RequestURI+" "+sent.key()+" "+sent.Header.Get("Authorization"), "/v1/things k Bearer "+apiKey)
		e := as[*sursa.APIError](t, err)
		equal(t, "error, read by none of Sursa's rules", fmt.Sprintf("%q %s %t", e.Code, e.RequestID, e.Replayed), `"" r false`)
	})
}

func TestProtocolSetsEachHeader(t *testing.T) {
	s := newScript(t, reply(200, "", "Seen", "True", "Trace", "r"))
	client := newClient(t, s.transport, sursa.WithProtocol(sursa.Protocol{
		PathPrefix: "/api/", KeyHeader: "x-once", ReplayHeader: "seen", RequestIDHeader: "trace", KeyMethods: []string{"PUT"},
		FormatKey: strconv.Quote,
		Authorize: func(h http.Header, key string) { h.Set("X-Token", key) },
	}), sursa.WithBaseURL(baseURL+"/api"))
	var resp sursa.Response
	noError(t, client.Do(t.Context(), "PUT", "/api/x", nil, nil, sursa.WithIdempotencyKey("k"), sursa.WithResponseInto(&resp)))

	sent := s.requests()[0]
	equal(t, "request", sent.RequestURI+sent.Header.Get("X-Once")+sent.Header.Get("X-Token"), `/api/x"k"`+apiKey)
	equal(t, "conventional headers", sent.key()+sent.Header.Get("Authorization"), "")
	equal(t, "response", fmt.Sprint(resp.Replayed, resp.RequestID, resp.IdempotencyKey), "truerk")
	says(t, client.Do(t.Context(), "GET", "/x", nil, nil), `start with "/api/"`)
	says(t, client.Do(t.Context(), "GET", "/api/x", nil, nil, sursa.WithHeader("X-Once", "k")), "WithIdempotencyKey")
	says(t, client.Do(t.Context(), "GET", "/api/x", nil, nil, sursa.WithHeader("X-Token", "k")), "WithAPIKey")
}

func TestBadProtocolNamesItsCause(t *testing.T) {
	t.Setenv("SURSA_API_KEY", apiKey)
	t.Setenv("SURSA_BASE_URL", baseURL)
	says(t, errOf(sursa.NewClient(sursa.WithProtocol(sursa.Protocol{BaseURL: baseURL}))), "no API key")

	for want, protocol := range map[string]sursa.Protocol{
		"no address":      {},
		"KeyHeader":       {KeyHeader: "Idempotency Key"},
		"ReplayHeader":    {ReplayHeader: "Replayed:"},
		"RequestIDHeader": {RequestIDHeader: "ід"},
		"another use":     {KeyHeader: "authorization"},
		"KeyMethods":      {KeyMethods: []string{"post"}},
		"KeyLifetime":     {KeyLifetime: -1},
		"PathPrefix":      {PathPrefix: "v1"},
		"Authorize":       {Authorize: func(h http.Header, key string) { h.Set("X Token", key) }},
	} {
		_, err := sursa.NewClient(sursa.WithProtocol(protocol), sursa.WithAPIKey(apiKey))
		is(t, err, sursa.ErrInvalidArgument)
		says(t, err, want)
	}
}

func TestActions(t *testing.T) {
	for _, r := range []struct {
		action         sursa.Action
		status         int
		requests, keys int
		outcome        sursa.Outcome
	}{
		{sursa.ActionDefault, 423, 1, 1, notApplied},
		{sursa.ActionDefault, 409, 1, 1, unknown}, // it has no code
		{sursa.ActionFail, 429, 1, 1, notApplied},
		{sursa.ActionFail, 503, 1, 1, unknown},
		{sursa.ActionFailUnknown, 417, 1, 1, unknown},
		{sursa.ActionRetry, 423, 2, 1, notApplied},
		{sursa.ActionWait, 425, 3, 1, unknown},
		{sursa.ActionRetryNewKey, 423, 2, 2, notApplied},
		{sursa.ActionRetry, 307, 1, 1, notApplied}, // a redirect is not the protocol's to retry
		{sursa.Action(99), 400, 1, 1, unknown},
	} {
		bubble(t, fmt.Sprint(r.action, "-", r.status), func(t *testing.T) {
			s := newScript(t, reply(r.status, "", "Retry-After", "60"))
			classify := func(*sursa.APIError) sursa.Action { return r.action }
			err := newClient(t, s.transport, sursa.WithProtocol(sursa.Protocol{Classify: classify}), maxAttempts(2)).Do(t.Context(), "POST", "/x", nil, nil)
			keys := map[string]bool{}
			for _, seen := range s.requests() {
				keys[seen.key()] = true
			}
			equal(t, "requests", len(s.requests()), r.requests)
			equal(t, "keys", len(keys), r.keys)
			equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
		})
	}
}

func TestUnkeyedPostIsNeverSentAgainAfterAnUnknownOutcome(t *testing.T) {
	for name, end := range map[string]http.HandlerFunc{"dropped": drop, "503": failure(503), "cut": partly(200, drop)} {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, failure(429), end, created)
			client := newClient(t, s.transport, sursa.WithProtocol(sursa.Protocol{KeyMethods: []string{"PATCH"}}))
			for _, err := range []error{
				client.Do(t.Context(), "POST", "/x", nil, nil),
				client.Do(t.Context(), "POST", "/x", nil, nil, sursa.WithIdempotencyKey("k"), sursa.WithResend(time.Now())),
			} {
				equal(t, "outcome", sursa.OutcomeOf(err), unknown)
				equal(t, "retryable", sursa.IsRetryable(err), false)
			}
			equal(t, "requests", len(s.requests()), 2)
		})
	}
}

func TestKeyLifetimeSetsTheExpiry(t *testing.T) {
	client := newClient(t, newScript(t, created).transport, sursa.WithProtocol(sursa.Protocol{KeyLifetime: 48 * time.Minute}))
	for age, want := range map[time.Duration]error{45 * time.Minute: nil, 46 * time.Minute: sursa.ErrKeyExpired} {
		is(t, client.Do(t.Context(), "POST", "/x", nil, nil, sursa.WithIdempotencyKey("k"), sursa.WithResend(time.Now().Add(-age))), want)
	}
}
