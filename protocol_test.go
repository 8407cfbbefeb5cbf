package sursa_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// This test goes through the fields by reflection, so it fails when a new field is not handled.
func TestEveryFieldOfAProtocolIsCopied(t *testing.T) {
	p := expect.Filled[sursa.Protocol]("POST")
	p.BaseURL, p.PathPrefix = testkit.BaseURL, "/v1"
	t.Setenv(p.BaseURLEnv, "")
	client, err := sursa.NewClient(sursa.WithProtocol(p), sursa.WithAPIKey(testkit.APIKey))
	expect.NoError(t, err)
	client, err = client.With()
	expect.NoError(t, err)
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

func TestProtocolThatOnlyHasKeysGetsTheConventions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(503), testkit.Reply(409, testkit.Envelope(sursa.CodeIdempotencyInProgress), "X-Request-Id", "r", "Idempotency-Replayed", "true"))
		client := testkit.NewClient(t, s.Transport, sursa.WithProtocol(testkit.Conventional()), sursa.WithBaseURL(testkit.BaseURL+"/v1"))
		err := client.Do(t.Context(), "PATCH", "/things", 1, nil, sursa.WithIdempotencyKey("k"))

		expect.Equal(t, "requests", len(s.Requests()), 2)
		sent := s.Requests()[1]
		expect.Equal(t, "request", sent.RequestURI+" "+sent.Key()+" "+sent.Header.Get("Authorization"), "/v1/things k Bearer "+testkit.APIKey)
		e := expect.As[*sursa.APIError](t, err)
		expect.Equal(t, "error, read by none of Sursa's rules", fmt.Sprintf("%q %s %t", e.Code, e.RequestID, e.Replayed), `"" r false`)
	})
}

func TestProtocolSetsEachHeader(t *testing.T) {
	s := testkit.NewScript(t, testkit.Reply(200, "", "Seen", "True", "Trace", "r"))
	client := testkit.NewClient(t, s.Transport, sursa.WithProtocol(sursa.Protocol{
		PathPrefix: "/api/", KeyHeader: "x-once", ReplayHeader: "seen", RequestIDHeader: "trace", KeyMethods: []string{"PUT"},
		FormatKey: strconv.Quote,
		Authorize: func(h http.Header, key string) { h.Set("X-Token", key) },
	}), sursa.WithBaseURL(testkit.BaseURL+"/api"))
	var resp sursa.Response
	expect.NoError(t, client.Do(t.Context(), "PUT", "/api/x", nil, nil, sursa.WithIdempotencyKey("k"), sursa.WithResponseInto(&resp)))

	sent := s.Requests()[0]
	expect.Equal(t, "request", sent.RequestURI+sent.Header.Get("X-Once")+sent.Header.Get("X-Token"), `/api/x"k"`+testkit.APIKey)
	expect.Equal(t, "conventional headers", sent.Key()+sent.Header.Get("Authorization"), "")
	expect.Equal(t, "response", fmt.Sprint(resp.Replayed, resp.RequestID, resp.IdempotencyKey), "truerk")
	expect.Says(t, client.Do(t.Context(), "GET", "/x", nil, nil), `start with "/api/"`)
	expect.Says(t, client.Do(t.Context(), "GET", "/api/x", nil, nil, sursa.WithHeader("X-Once", "k")), "WithIdempotencyKey")
	expect.Says(t, client.Do(t.Context(), "GET", "/api/x", nil, nil, sursa.WithHeader("X-Token", "k")), "WithAPIKey")
}

func TestBadProtocolNamesItsCause(t *testing.T) {
	t.Setenv("SURSA_API_KEY", testkit.APIKey)
	t.Setenv("SURSA_BASE_URL", testkit.BaseURL)
	expect.Says(t, testkit.ErrOf(sursa.NewClient(sursa.WithProtocol(sursa.Protocol{BaseURL: testkit.BaseURL, KeyLifetime: time.Hour}))), "no API key")

	for want, protocol := range map[string]sursa.Protocol{
		"no address":       {KeyLifetime: time.Hour},
		"protocols.NoKeys": {BaseURL: testkit.BaseURL},
		"KeyHeader":        {KeyHeader: "Idempotency Key"},
		"ReplayHeader":     {ReplayHeader: "Replayed:"},
		"RequestIDHeader":  {KeyLifetime: time.Hour, RequestIDHeader: "ід"},
		"another use":      {KeyHeader: "authorization"},
		"KeyMethods":       {KeyMethods: []string{"post"}},
		"KeyLifetime":      {KeyLifetime: -1},
		"PathPrefix":       {KeyLifetime: time.Hour, PathPrefix: "v1"},
		"Authorize":        {KeyLifetime: time.Hour, Authorize: func(h http.Header, key string) { h.Set("X Token", key) }},
	} {
		_, err := sursa.NewClient(sursa.WithProtocol(protocol), sursa.WithAPIKey(testkit.APIKey))
		expect.Is(t, err, sursa.ErrInvalidArgument)
		expect.Says(t, err, want)
	}
}

func TestActions(t *testing.T) {
	for _, r := range []struct {
		action         sursa.Action
		status         int
		requests, keys int
		outcome        sursa.Outcome
	}{
		{sursa.ActionDefault, 428, 1, 1, testkit.NotApplied},
		{sursa.ActionDefault, 423, 1, 1, testkit.Unknown}, // the protocol is not atomic
		{sursa.ActionDefault, 409, 1, 1, testkit.Unknown}, // it has no code
		{sursa.ActionFail, 429, 1, 1, testkit.NotApplied},
		{sursa.ActionFail, 503, 1, 1, testkit.Unknown},
		{sursa.ActionFailUnknown, 417, 1, 1, testkit.Unknown},
		{sursa.ActionRetry, 428, 2, 1, testkit.NotApplied},
		{sursa.ActionWait, 425, 3, 1, testkit.Unknown},
		{sursa.ActionRetryNewKey, 423, 2, 2, testkit.NotApplied},
		{sursa.ActionRetry, 307, 1, 1, testkit.NotApplied}, // a redirect is not the protocol's to retry
		{sursa.Action(99), 400, 1, 1, testkit.Unknown},
	} {
		testkit.Bubble(t, fmt.Sprint(r.action, "-", r.status), func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Reply(r.status, "", "Retry-After", "60"))
			classify := func(*sursa.APIError) sursa.Action { return r.action }
			err := testkit.NewClient(t, s.Transport, sursa.WithProtocol(sursa.Protocol{KeyLifetime: time.Hour, Classify: classify}), testkit.MaxAttempts(2)).Do(t.Context(), "POST", "/x", nil, nil)
			keys := map[string]bool{}
			for _, seen := range s.Requests() {
				keys[seen.Key()] = true
			}
			expect.Equal(t, "requests", len(s.Requests()), r.requests)
			expect.Equal(t, "keys", len(keys), r.keys)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
		})
	}
}

func TestUnkeyedPostIsNeverSentAgainAfterAnUnknownOutcome(t *testing.T) {
	for name, end := range map[string]http.HandlerFunc{"dropped": testkit.Drop, "503": testkit.Failure(503), "cut": testkit.Partly(200, testkit.Drop)} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Failure(429), end, testkit.Created)
			client := testkit.NewClient(t, s.Transport, sursa.WithProtocol(sursa.Protocol{KeyMethods: []string{"PATCH"}}))
			for _, err := range []error{
				client.Do(t.Context(), "POST", "/x", nil, nil),
				client.Do(t.Context(), "POST", "/x", nil, nil, testkit.SentAt(client, time.Now())),
			} {
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
				expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
			}
			expect.Equal(t, "requests", len(s.Requests()), 2)
		})
	}
}

func TestKeyLifetimeSetsTheExpiry(t *testing.T) {
	client := testkit.NewClient(t, testkit.NewScript(t, testkit.Created).Transport, sursa.WithProtocol(sursa.Protocol{KeyLifetime: 48 * time.Minute}))
	for age, want := range map[time.Duration]error{45 * time.Minute: nil, 46 * time.Minute: sursa.ErrKeyExpired} {
		expect.Is(t, client.Do(t.Context(), "POST", "/x", nil, nil, testkit.SentAt(client, time.Now().Add(-age))), want)
	}
}

// failingInside is a protocol under which a 2xx with an "error" is a failure, and every error gets one action.
func failingInside(a sursa.Action, keyed bool) sursa.Protocol {
	p := *testkit.Classifying(a)
	p.Keyed = func(string, string) bool { return keyed }
	p.Failed = func(r *sursa.Response) bool { return bytes.Contains(r.Body, []byte(`"error"`)) }
	return p
}

func TestFailedAndTheActionsThatSayWhatHappened(t *testing.T) {
	const keyed, noKey = true, false
	ok := testkit.Typed("application/json", 200, "{}")
	for name, r := range map[string]struct {
		protocol sursa.Protocol
		steps    testkit.Steps
		want     string // the outcome, whether it is retryable, and the requests
		above    string // the status that a client above a Transport gets
	}{
		"no failure":                  {failingInside(sursa.ActionDefault, keyed), testkit.Steps{ok}, "applied false 1", "200"},
		"a failure":                   {failingInside(sursa.ActionDefault, keyed), testkit.Steps{testkit.Failure(200)}, "unknown false 1", "200"},
		"a large failure":             {failingInside(sursa.ActionDefault, keyed), testkit.Steps{testkit.Reply(200, strings.Repeat(" ", 2<<20)+testkit.Envelope("c"))}, "unknown false 1", "200"},
		"a failure that is final":     {failingInside(sursa.ActionFail, keyed), testkit.Steps{testkit.Failure(200)}, "unknown false 1", "200"},
		"a failure that passes":       {failingInside(sursa.ActionRetry, keyed), testkit.Steps{testkit.Failure(200), ok}, "applied false 2", "200"},
		"that with no key":            {failingInside(sursa.ActionRetry, noKey), testkit.Steps{testkit.Failure(200), ok}, "unknown false 1", "200"},
		"already created":             {failingInside(sursa.ActionApplied, keyed), testkit.Steps{testkit.Failure(409)}, "applied false 1", "409"},
		"that after a lost reply":     {failingInside(sursa.ActionApplied, keyed), testkit.Steps{testkit.Drop, testkit.Failure(409)}, "applied false 2", "409"},
		"that from a gateway":         {failingInside(sursa.ActionApplied, keyed), testkit.Steps{testkit.Reply(400, "")}, "unknown false 1", "400"},
		"that to a request with none": {failingInside(sursa.ActionApplied, noKey), testkit.Steps{testkit.Failure(409)}, "unknown false 1", "409"},
		"a rejection in a 200":        {failingInside(sursa.ActionReject, noKey), testkit.Steps{testkit.Failure(200)}, "not applied false 1", "200"},
		"a rejection in a 500":        {failingInside(sursa.ActionReject, noKey), testkit.Steps{testkit.Failure(500)}, "not applied false 1", "500"},
		"a rejection when in doubt":   {failingInside(sursa.ActionReject, keyed), testkit.Steps{testkit.Drop, testkit.Failure(400)}, "unknown false 2", ""},
		"that in a 200":               {failingInside(sursa.ActionReject, keyed), testkit.Steps{testkit.Drop, testkit.Failure(200)}, "unknown false 2", "200"},
		"a throttle":                  {failingInside(sursa.ActionThrottle, noKey), testkit.Steps{testkit.Reply(503, "")}, "not applied true 5", "503"},
		"a throttle that passes":      {failingInside(sursa.ActionThrottle, noKey), testkit.Steps{testkit.Failure(200), testkit.Failure(400), ok}, "applied false 3", "200"},
		"a throttle when in doubt":    {failingInside(sursa.ActionThrottle, keyed), testkit.Steps{testkit.Drop, testkit.Failure(400)}, "unknown true 5", ""},
	} {
		testkit.BothWays(t, name, func(t *testing.T, send testkit.Post) {
			s := testkit.NewScript(t, r.steps...)
			err := send(t, r.protocol, s.Transport)
			expect.Equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), len(s.Requests())), r.want)
		})
		testkit.Bubble(t, name+" as the client above sees it", func(t *testing.T) {
			got, _ := testkit.Fetch(testkit.Above(t, r.protocol, testkit.NewScript(t, r.steps...).Transport), testkit.Request(t.Context(), "POST", testkit.Things, ""))
			status, _, _ := strings.Cut(got, " ")
			expect.Equal(t, "status", status, r.above)
		})
	}
}

func TestAlreadyCreatedIsAnErrorOfAClientAndNotOfTrack(t *testing.T) {
	p, via := failingInside(sursa.ActionApplied, true), testkit.Replying(409, testkit.Envelope("exists"))
	expect.Is(t, testkit.PostByDo(t, p, via), sursa.Code("exists"))
	expect.NoError(t, testkit.PostByTrack(t, p, via))
	err := sursa.Track(t.Context(), testkit.Posting(testkit.Above(t, p, via), testkit.Things, ""))
	expect.Says(t, expect.As[testkit.SDKError](t, err), "409")
	expect.Equal(t, "outcome when the function fails", sursa.OutcomeOf(err), testkit.Applied)
}

func TestFailedIsAskedOnlyAboutTheMethodsThatWrite(t *testing.T) {
	p, via := failingInside(sursa.ActionDefault, true), testkit.Replying(200, testkit.Envelope("some.code"))
	client := testkit.NewClient(t, via, sursa.WithProtocol(p))
	expect.NoError(t, testkit.Does("GET", nil)(t, client))
	for _, out := range []any{nil, new([]byte), new(struct{})} {
		expect.Is(t, testkit.Does("PUT", out)(t, client), sursa.Code("some.code"))
	}
	err := testkit.Does("POST", nil, sursa.WithReadOnly())(t, client)
	expect.Is(t, err, sursa.Code("some.code"))
	expect.Equal(t, "outcome of a POST that reads", sursa.OutcomeOf(err), testkit.NotApplied)
}

func TestReplyThatIsTooLargeForFailedIsUnknown(t *testing.T) {
	testkit.BothWays(t, "33 MiB", func(t *testing.T, send testkit.Post) {
		err := send(t, failingInside(sursa.ActionDefault, true), testkit.NewScript(t, testkit.Reply(200, "", "Content-Length", fmt.Sprint(33<<20))).Transport)
		expect.Says(t, err, "32 MiB", "1 attempt, outcome unknown")
	})
}

func TestThrottleIsPacedLikeA429(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(400, "Retry-After", "60"), testkit.Created)
		client, start := testkit.NewClient(t, s.Transport, sursa.WithProtocol(failingInside(sursa.ActionThrottle, false))), time.Now()
		expect.Is(t, client.Do(testkit.Within(t, time.Second), "POST", "/v1/x", nil, nil), sursa.ErrBadRequest)
		expect.NoError(t, client.Do(context.Background(), "POST", "/v1/x", nil, nil))
		expect.Equal(t, "wait of the next call", time.Since(start), time.Minute)
	})
}

func TestEmptyPathIsTheBaseURL(t *testing.T) {
	s := testkit.NewScript(t, testkit.Created)
	for _, path := range []string{"/graphql", "/graphql/"} {
		client := testkit.NewClient(t, s.Transport, sursa.WithProtocol(testkit.Conventional()), sursa.WithBaseURL(testkit.BaseURL+path))
		expect.NoError(t, client.Do(t.Context(), http.MethodPost, "", nil, nil))
		expect.Equal(t, "path", s.Requests()[len(s.Requests())-1].RequestURI, path)
	}
	expect.Is(t, testkit.NewClient(t, s.Transport).Do(t.Context(), http.MethodPost, "", nil, nil), sursa.ErrInvalidArgument)
}

func TestAlreadyCreatedProvesAWriteWhoseFirstReplyDidNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Typed("application/grpc", 200, "x"), testkit.Failure(409))
		write := testkit.Posting(testkit.Above(t, failingInside(sursa.ActionApplied, true), s.Transport), testkit.Things, "")
		err := sursa.Track(t.Context(), func(ctx context.Context) error { return errors.Join(write(ctx), write(ctx)) })
		expect.Says(t, err, "2 attempts, outcome applied")
	})
}

// described is Sursa's protocol, with the same Route for every request.
func described(route sursa.Route) sursa.Protocol {
	p := sursa.DefaultProtocol()
	p.Describe = func(*http.Request, []byte) sursa.Route { return route }
	return p
}

// fromBody is a protocol whose requests are their own Routes, as JSON.
func fromBody() sursa.Protocol {
	p := testkit.Unkeyed()
	p.Describe = func(_ *http.Request, body []byte) (route sursa.Route) {
		_ = json.Unmarshal(body, &route)
		return route
	}
	return p
}

func TestDescribeSeesTheWholeRequestOnce(t *testing.T) {
	testkit.BothWays(t, "a POST", func(t *testing.T, send testkit.Post) {
		var seen []string
		p := sursa.DefaultProtocol()
		p.Describe = func(req *http.Request, body []byte) sursa.Route {
			seen = append(seen, fmt.Sprint(req.Method, req.URL, req.Header["Authorization"], req.Header["X-Team"], string(body)))
			return sursa.Route{}
		}
		s := testkit.NewScript(t, testkit.Drop, testkit.Created)
		expect.NoError(t, send(t, p, s.Transport, sursa.WithHeader("X-Team", "t")))
		expect.Equal(t, "requests described", strings.Join(seen, "|"), "POST"+testkit.Things+" [Bearer "+testkit.APIKey+"] [t]a")
		expect.Equal(t, "length of the key, which the zero Route leaves alone", len(s.Requests()[1].Key()), 36)
	})
	t.Run("a body that is not in memory", func(t *testing.T) {
		p, calls := sursa.DefaultProtocol(), 0
		p.Describe = func(_ *http.Request, body []byte) sursa.Route {
			calls++
			expect.Equal(t, "body is nil", body == nil, true)
			return sursa.Route{}
		}
		via := testkit.NewScript(t, testkit.Created).Transport
		expect.NoError(t, testkit.NewClient(t, via, sursa.WithProtocol(p)).Do(t.Context(), "POST", "/v1/x", uploadOf("a"), nil))
		expect.NoError(t, testkit.Posting(testkit.Above(t, p, via), testkit.Things, strings.Repeat("x", 2<<20))(t.Context()))
		expect.Equal(t, "calls", calls, 2)
	})
}

func TestRouteNamesTheCall(t *testing.T) {
	p := described(sursa.Route{Name: "Create\nSecret"})
	testkit.BothWays(t, "unless WithOperation does", func(t *testing.T, send testkit.Post) {
		expect.Says(t, send(t, p, testkit.Replying(400, "")), "sursa: Create Secret: ")
		expect.Says(t, send(t, p, testkit.Replying(400, ""), sursa.WithOperation("Mine")), "sursa: Mine: ")
	})
	expect.Says(t, testkit.Creates()(t, testkit.NewClient(t, testkit.Replying(400, ""), sursa.WithProtocol(p))), "sursa: Cards.CreateText: ")
}

func TestReadOnlyRouteIsRetriedAndIsNotTheWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Drop)
		client := testkit.NewClient(t, s.Transport, sursa.WithProtocol(described(sursa.Route{ReadOnly: true})))
		expect.Equal(t, "result of Do", fmt.Sprint(sursa.OutcomeOf(testkit.Does("POST", nil)(t, client)), len(s.Requests()), s.Requests()[0].Key()), "not applied 5")
		expect.Equal(t, "outcome of a DELETE", sursa.OutcomeOf(testkit.Does("DELETE", nil)(t, client)), testkit.Unknown)
		expect.Equal(t, "outcome of a typed write", sursa.OutcomeOf(testkit.Creates()(t, client)), testkit.Unknown)

		s = testkit.NewScript(t, testkit.Drop, testkit.Created)
		vendor := testkit.Above(t, fromBody(), s.Transport)
		query := testkit.Posting(vendor, testkit.Things, `{"ReadOnly":true}`)
		expect.NoError(t, sursa.Track(t.Context(), testkit.InSequence(query, testkit.Posting(vendor, testkit.Things, "{}"), query), sursa.WithHeader("X-Team", "t")))
		var teams string
		for _, seen := range s.Requests() {
			teams += seen.Header.Get("X-Team") + ","
		}
		expect.Equal(t, "requests with Track's header", teams, ",,t,,")
		expect.Says(t, sursa.Track(t.Context(), query), "no write came through")
	})
}

func TestKeyInTheRequest(t *testing.T) {
	p := described(sursa.Route{Key: "k"})
	p.Keyed = func(string, string) bool { t.Error("Keyed was asked"); return true }
	testkit.BothWays(t, "protects the retries", func(t *testing.T, send testkit.Post) {
		s := testkit.NewScript(t, testkit.Drop)
		err := send(t, p, s.Transport)
		e := expect.As[*sursa.CallError](t, err)
		expect.Equal(t, "result", fmt.Sprint(e.IdempotencyKey, e.Receipt.Key, e.Retryable, len(s.Requests()), s.Requests()[4].Key()), "kktrue 5")
		expect.NoError(t, send(t, p, testkit.NewScript(t, testkit.Created).Transport, sursa.WithReceipt(e.Receipt)))
	})
	testkit.BothWays(t, "must be the write's", func(t *testing.T, send testkit.Post) {
		sent := receiptOf(t, send(t, described(sursa.Route{Key: "other"}), testkit.Replying(503, "")))
		s := testkit.NewScript(t, testkit.Created)
		for opt, want := range map[*sursa.CallOption]sursa.Outcome{new(sursa.WithIdempotencyKey("other")): testkit.NotApplied, new(sursa.WithReceipt(sent)): testkit.Unknown} {
			err := send(t, p, s.Transport, *opt)
			expect.Is(t, err, sursa.ErrInvalidArgument)
			expect.Says(t, err, "KeyFrom")
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), want)
		}
		expect.Equal(t, "requests", len(s.Requests()), 0)
		expect.NoError(t, send(t, p, s.Transport, sursa.WithReceipt(sursa.Receipt{Key: "of a write that was not applied"})))
	})
	testkit.BothWays(t, "has a scope of its own", func(t *testing.T, send testkit.Post) {
		ofAHeader := receiptOf(t, send(t, sursa.DefaultProtocol(), testkit.Replying(503, ""), sursa.WithIdempotencyKey("k")))
		expect.Is(t, send(t, p, testkit.Replying(201, ""), sursa.WithReceipt(ofAHeader)), sursa.ErrKeyScopeChanged)
	})
	testkit.BothWays(t, "cannot move", func(t *testing.T, send testkit.Post) {
		moving, s := p, testkit.NewScript(t, testkit.Failure(409))
		moving.Classify = func(*sursa.APIError) sursa.Action { return sursa.ActionRetryNewKey }
		expect.Equal(t, "outcome and requests", fmt.Sprint(sursa.OutcomeOf(send(t, moving, s.Transport)), len(s.Requests())), "not applied 1")
	})
}

// Users store these scopes in receipts. Never change them.
func TestScopesOfRoutesAreGolden(t *testing.T) {
	for want, route := range map[string]sursa.Route{
		"7a4c585ff330da1761affc8d83ea20e56d730a46afa9951682a594e931c6921b": {Account: "acct_1"},
		"8c126721463ac13a9ae56455197cf57aa32fb6c2eb71443b92f2ae9a8cb03a5f": {Key: "k"},
		"fa082086da3d4fb9a3f29a7d316e0e6fea102b890f925ce06382f90100daa58b": {Account: "acct_1", Key: "k"},
	} {
		testkit.BothWays(t, fmt.Sprint(route), func(t *testing.T, send testkit.Post) {
			expect.Equal(t, "scope", receiptOf(t, send(t, described(route), testkit.Replying(400, ""))).KeyScope, want)
		})
	}
}

func TestKeyFrom(t *testing.T) {
	expect.Equal(t, "outside a Track", sursa.KeyFrom(t.Context()), "")
	keyUnder := func(write testkit.Step, opts ...sursa.CallOption) (key string) {
		_ = sursa.Track(t.Context(), func(ctx context.Context) error {
			key = sursa.KeyFrom(ctx)
			defer func() { expect.Equal(t, "the key at a second look", sursa.KeyFrom(ctx), key) }()
			return write(ctx)
		}, opts...)
		return key
	}
	expect.Equal(t, "a given key", keyUnder(returning(nil), sursa.WithIdempotencyKey("k")), "k")
	expect.Equal(t, "a receipt's", keyUnder(returning(nil), sursa.WithReceipt(sursa.Receipt{Key: "r"})), "r")

	s := testkit.NewScript(t, testkit.Created)
	client := testkit.Through(t, s.Transport)
	plain := keyUnder(func(ctx context.Context) error {
		return testkit.ErrOf(testkit.Fetch(client, testkit.Request(ctx, "POST", testkit.Things, "")))
	})
	besideItsOwn := keyUnder(testkit.Posting(client, testkit.Things, ""))
	expect.Equal(t, "the header", s.Requests()[0].Key(), plain)
	expect.Equal(t, "is the key of a request that has its own", s.Requests()[1].Key() == besideItsOwn, false)
	expect.Equal(t, "two Tracks have one key", plain == besideItsOwn, false)

	// No other request can have used the random key, so a 422 is no mismatch.
	p := fromBody()
	p.Classify = nil
	err := sursa.Track(t.Context(), func(ctx context.Context) error {
		return testkit.Posting(testkit.Above(t, p, testkit.Replying(422, testkit.Envelope("c"))), testkit.Things, `{"Key":"`+sursa.KeyFrom(ctx)+`"}`)(ctx)
	})
	expect.Equal(t, "outcome of a 422", sursa.OutcomeOf(err), testkit.NotApplied)
}

func TestAccountTakesTheCredentialsPlace(t *testing.T) {
	for name, send := range map[string]func(t *testing.T, p sursa.Protocol, via http.RoundTripper, token string, opts ...sursa.CallOption) error{
		"Do": func(t *testing.T, p sursa.Protocol, via http.RoundTripper, token string, opts ...sursa.CallOption) error {
			return testkit.Does("POST", nil, opts...)(t, testkit.NewClient(t, via, sursa.WithProtocol(p), sursa.WithAPIKey(token)))
		},
		"Transport": func(t *testing.T, p sursa.Protocol, via http.RoundTripper, token string, opts ...sursa.CallOption) error {
			return sursa.Track(t.Context(), func(ctx context.Context) error {
				return testkit.ErrOf(testkit.Fetch(testkit.Above(t, p, via), testkit.Request(ctx, "POST", testkit.Things, "", "Authorization", "Bearer "+token)))
			}, opts...)
		},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			acme, globex, ok := described(sursa.Route{Account: "acme"}), described(sursa.Route{Account: "globex"}), testkit.Replying(201, "")
			err := send(t, acme, testkit.Replying(503, ""), "first")
			expect.Omits(t, fmt.Sprintf("%v %+v", err, receiptOf(t, err)), "acme")
			resend := sursa.WithReceipt(receiptOf(t, err))
			expect.NoError(t, send(t, acme, ok, "refreshed", resend))
			expect.Is(t, send(t, globex, ok, "first", resend), sursa.ErrKeyScopeChanged)

			withoutAccount := receiptOf(t, send(t, sursa.DefaultProtocol(), testkit.Replying(503, ""), "first"))
			expect.Is(t, send(t, acme, ok, "first", sursa.WithReceipt(withoutAccount)), sursa.ErrKeyScopeChanged)
			withoutAccount.Request = "" // as an earlier release stored it
			expect.NoError(t, send(t, acme, ok, "first", sursa.WithReceipt(withoutAccount)))
			expect.Is(t, send(t, acme, ok, "refreshed", sursa.WithReceipt(withoutAccount)), sursa.ErrKeyScopeChanged)
		})
	}
}

func TestRouteSaysWhichCallsArePacedTogether(t *testing.T) {
	for name, r := range map[string]struct {
		next string
		wait time.Duration
	}{
		"the same":        {`{"Account":"a","PacingScope":"s"}`, time.Minute},
		"another account": {`{"Account":"b","PacingScope":"s"}`, 0},
		"another scope":   {`{"Account":"a","PacingScope":"t"}`, 0},
	} {
		const first = `{"Account":"a","PacingScope":"s"}`
		testkit.Bubble(t, name+" by Do", func(t *testing.T) {
			client, start := testkit.NewClient(t, testkit.NewScript(t, testkit.Limited("60"), testkit.Created).Transport, sursa.WithProtocol(fromBody())), time.Now()
			expect.Is(t, client.Do(testkit.Within(t, time.Second), "POST", "/v1/x", json.RawMessage(first), nil), sursa.ErrRateLimited)
			expect.NoError(t, client.Do(t.Context(), "POST", "/v1/y", json.RawMessage(r.next), nil))
			expect.Equal(t, "wait", time.Since(start), r.wait)
		})
		testkit.Bubble(t, name+" by Transport, with a new signature", func(t *testing.T) {
			client, start := testkit.Above(t, fromBody(), testkit.NewScript(t, testkit.Limited("60"), testkit.Created).Transport), time.Now()
			expect.NoError(t, testkit.ErrOf(testkit.Fetch(client, testkit.Request(testkit.Within(t, time.Second), "POST", testkit.Things, first))))
			expect.NoError(t, testkit.ErrOf(testkit.Fetch(client, testkit.Request(t.Context(), "POST", testkit.Things, r.next, "Authorization", "Signed anew"))))
			expect.Equal(t, "wait", time.Since(start), r.wait)
		})
	}
}

func TestAnotherNameOrAccountIsASecondWrite(t *testing.T) {
	p := sursa.DefaultProtocol()
	p.Describe = func(req *http.Request, _ []byte) sursa.Route {
		return sursa.Route{Name: req.Header.Get("Name"), Account: req.Header.Get("Account")}
	}
	for header, requests := range map[string]int{"Name": 1, "Account": 1, "Other": 2} {
		s := testkit.NewScript(t, testkit.Failure(400))
		client := testkit.Above(t, p, s.Transport)
		with := func(value string) testkit.Step {
			return func(ctx context.Context) error {
				return testkit.ErrOf(testkit.Fetch(client, testkit.Request(ctx, "POST", testkit.Things, "", header, value)))
			}
		}
		expect.Is(t, sursa.Track(t.Context(), testkit.InSequence(with("a"), with("b"))), sursa.ErrBadRequest)
		expect.Equal(t, "requests when "+header+" changes", len(s.Requests()), requests)
	}
}

func TestStreamIsHandedOverWhateverItsLabel(t *testing.T) {
	p := described(sursa.Route{Stream: true})
	p.Failed = func(*sursa.Response) bool { return true }
	for _, method := range []string{"GET", "POST"} {
		testkit.Bubble(t, method, func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Marked(testkit.Slowly("application/json", "{}", "{}")))
			got, err := testkit.Fetch(testkit.Above(t, p, s.Transport), testkit.Request(t.Context(), method, testkit.Things, ""))
			expect.NoError(t, err)
			expect.Equal(t, "reply and requests", fmt.Sprint(got, len(s.Requests())), "200 {}{}1")
		})
	}
}

func TestRPCStreamPassesThrough(t *testing.T) {
	for _, label := range []string{"application/grpc", "application/grpc+proto", "application/connect+json"} {
		testkit.Bubble(t, label, func(t *testing.T) {
			body, more := io.Pipe()
			defer func() { expect.NoError(t, more.Close()) }()
			req := testkit.Request(t.Context(), "POST", testkit.Things, "", "Content-Type", label)
			req.Body, req.GetBody = body, nil
			expect.NoError(t, testkit.ErrOf(testkit.Fetch(testkit.Through(t, testkit.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
				expect.Equal(t, "the request below", r, req)
				return &http.Response{StatusCode: 200, Body: http.NoBody}, nil
			})), req)))
		})
	}
}
