package sursa_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
)

// sdkError is what a vendor's client makes of an error reply.
type sdkError string

func (e sdkError) Error() string { return "vendor: " + string(e) }

type step = func(context.Context) error

// sending is a vendor's client. Like stripe-go, it puts a new key on each request.
func sending(client *http.Client, method, url, body string) step {
	return func(ctx context.Context) error {
		got, err := fetch(client, request(ctx, method, url, body, "Idempotency-Key", sursa.NewIdempotencyKey()))
		if err == nil && got[0] != '2' {
			return sdkError(got)
		}
		return err
	}
}

func posting(client *http.Client, url, body string) step { return sending(client, "POST", url, body) }

// retrying is a client's own retries.
func retrying(times int, write step) step {
	return func(ctx context.Context) (err error) {
		for range times {
			if err = write(ctx); err == nil {
				break
			}
		}
		return err
	}
}

// inSequence returns the last step's error.
func inSequence(all ...step) step {
	return func(ctx context.Context) (err error) {
		for _, s := range all {
			err = s(ctx)
		}
		return err
	}
}

func TestTrack(t *testing.T) {
	const theirs = sdkError("it could not parse the reply")
	fails, shrugs := func(context.Context) error { return theirs }, func(context.Context) error { return nil }
	post := func(c *http.Client) step { return posting(c, things, "a") }
	then := func(next step) func(*http.Client) step {
		return func(c *http.Client) step { return inSequence(post(c), next) }
	}
	thrice := func(c *http.Client) step { return retrying(3, post(c)) }
	to := func(status int, location string) http.HandlerFunc { return reply(status, "", "Location", location) }
	keyed, invalid, coded := sursa.DefaultProtocol(), sursa.ErrInvalidArgument, sursa.Code("some.code")
	draft := sursa.Protocol{PathPrefix: "/v1"}

	for name, r := range map[string]struct {
		protocol sursa.Protocol
		write    func(*http.Client) step
		steps    steps
		requests int
		outcome  sursa.Outcome
		match    []error // none if Track returns nil
	}{
		"success":                    {keyed, post, steps{created}, 1, applied, nil},
		"a refusal":                  {keyed, post, steps{failure(400)}, 1, notApplied, []error{coded, sdkError("400 " + envelope(coded))}},
		"a refusal that is ignored":  {keyed, then(shrugs), steps{failure(400)}, 1, notApplied, []error{coded}},
		"a failure after success":    {keyed, then(fails), steps{created}, 1, applied, []error{theirs}},
		"an error inside a 200":      {keyed, then(fails), steps{typed("application/json", 200, envelope(coded))}, 1, unknown, []error{theirs, coded}},
		"an error field that's fine": {keyed, post, steps{typed("application/json", 200, envelope(coded))}, 1, applied, nil},
		"its own retry succeeds":     {keyed, thrice, steps{drop, failure(503), created}, 3, applied, nil},
		"its own retry is refused":   {keyed, thrice, steps{drop, failure(401)}, 3, unknown, []error{sursa.ErrUnauthorized}},
		"a repeat after success":     {keyed, func(c *http.Client) step { return inSequence(post(c), post(c)) }, steps{created, failure(401)}, 2, applied, []error{sursa.ErrUnauthorized}},
		"a 422 under its own key":    {draft, post, steps{failure(422)}, 1, unknown, []error{sursa.ErrUnprocessable}},
		"unkeyed, and lost":          {unkeyed(), thrice, steps{failure(502), created}, 1, unknown, []error{invalid, sursa.ErrServer}},
		"unkeyed, and refused":       {unkeyed(), thrice, steps{failure(429), created}, 2, applied, nil},
		"unkeyed, after success":     {unkeyed(), func(c *http.Client) step { return inSequence(post(c), post(c)) }, steps{created}, 1, applied, []error{invalid}},
		"a second body":              {keyed, func(c *http.Client) step { return inSequence(post(c), posting(c, things, "b")) }, steps{created}, 1, unknown, []error{invalid}},
		"a second URL":               {keyed, func(c *http.Client) step { return inSequence(post(c), posting(c, things+"?b", "a")) }, steps{drop}, 1, unknown, []error{invalid}},
		"a followed 307":             {keyed, post, steps{to(307, "/v1/moved"), created}, 2, applied, nil},
		"a followed 303":             {keyed, post, steps{to(303, "/v1/result"), created}, 2, unknown, []error{hasStatus(303)}},
		"a followed 302":             {keyed, post, steps{to(302, "/login"), created}, 2, unknown, []error{hasStatus(302)}},
		"a followed 301":             {keyed, post, steps{to(301, "/v1/list"), created}, 2, notApplied, []error{hasStatus(301)}},
		"a 307 to another address":   {keyed, post, steps{to(307, "http://other.test/v1/x"), created}, 2, unknown, []error{hasStatus(307)}},
		"a retry after that":         {keyed, thrice, steps{to(308, "http://other.test/v1/x"), failure(502)}, 2, unknown, []error{invalid}},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, r.steps...)
			err := sursa.Track(t.Context(), r.write(above(t, r.protocol, s.transport, maxAttempts(1))))
			equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
			equal(t, "requests", len(s.requests()), r.requests)
			if r.match == nil {
				noError(t, err)
			} else {
				equal(t, "has a FirstSent", !receiptOf(t, err).FirstSent.IsZero(), r.outcome != notApplied)
			}
			for _, want := range r.match {
				isOrHasStatus(t, err, want)
			}
			for _, seen := range s.requests() {
				if seen.Method == "POST" && seen.Host == "api.test" && r.protocol.Keyed == nil {
					equal(t, "key", seen.key(), s.requests()[0].key())
				}
			}
		})
	}
}

func TestTrackGivesItsOptionsOnlyToTheWrite(t *testing.T) {
	s := newScript(t, created)
	client := through(t, s.transport)
	var resp sursa.Response
	var attempts []sursa.Attempt
	read := sending(client, "GET", things, "")
	noError(t, sursa.Track(t.Context(), inSequence(read, posting(client, things, "a"), read),
		sursa.WithIdempotencyKey("k"), sursa.WithHeader("X-Team", "a"), sursa.WithResponseInto(&resp), recordAttempts(&attempts)))
	equal(t, "headers", s.requests()[0].Header.Get("X-Team")+s.requests()[1].Header.Get("X-Team")+s.requests()[1].key(), "ak")
	equal(t, "response", fmt.Sprint(resp.StatusCode, resp.IdempotencyKey, len(attempts)), "201k1")
	noError(t, sursa.Track(t.Context(), posting(client, things, "a query"), sursa.WithReadOnly()))
}

func TestTrackedWriteIsSentAgainByItsReceipt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, drop, drop, created)
		p := sursa.DefaultProtocol()
		p.FormatKey = func(key string) string { return "<" + key + ">" }
		write := posting(above(t, p, s.transport, maxAttempts(1)), things, "a")
		err := sursa.Track(t.Context(), retrying(2, write))
		e := as[*sursa.CallError](t, err)
		equal(t, "attempts and retryable", fmt.Sprint(e.Attempts, e.Retryable), "2 true")
		equal(t, "text", err.Error(), "sursa: Transport POST /v1/things: EOF; 2 attempts, outcome unknown under idempotency key "+
			e.IdempotencyKey+": to send it again, pass the error's Receipt to WithReceipt")

		foreign := e.Receipt
		foreign.KeyScope = "other"
		is(t, sursa.Track(t.Context(), write, sursa.WithReceipt(foreign)), sursa.ErrKeyScopeChanged)
		says(t, sursa.Track(t.Context(), write, sursa.WithResend(e.Receipt.FirstSent)), "add WithIdempotencyKey")
		noError(t, sursa.Track(t.Context(), write, sursa.WithReceipt(e.Receipt)))
		equal(t, "key", s.requests()[2].key(), "<"+e.Receipt.Key+">")
	})
}

func TestTrackedKeyStaysFreshThroughTheClientsRetry(t *testing.T) {
	s := newScript(t, failure(429), failure(422))
	client := above(t, sursa.Protocol{}, s.transport, maxAttempts(1))
	post := func(ctx context.Context) error { return errOf(fetch(client, request(ctx, "POST", things, ""))) }
	equal(t, "outcome", sursa.OutcomeOf(sursa.Track(t.Context(), inSequence(post, post))), notApplied)
}

func TestTrackedDeleteThatWorkedIsApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := sursa.Track(t.Context(), sending(through(t, newScript(t, drop, failure(404)).transport), "DELETE", things, ""))
		says(t, as[sdkError](t, err), "404")
		equal(t, "outcome", sursa.OutcomeOf(err), applied)
	})
}

func TestTrackNoticesABypass(t *testing.T) {
	s := newScript(t, created)
	client := through(t, s.transport)
	var escaped context.Context
	for _, write := range []step{
		posting(&http.Client{Transport: s.transport}, things, ""),
		posting(client, "http://other.test/v1/x", ""),
		func(ctx context.Context) error { escaped = ctx; return posting(client, things, "")(t.Context()) },
	} {
		err := sursa.Track(t.Context(), write, sursa.WithIdempotencyKey("k"))
		says(t, err, "no write came through", "outcome unknown")
		says(t, err, "takes its options directly")
		omits(t, err.Error(), "under idempotency key")
		equal(t, "receipt's key", receiptOf(t, err).Key, "")
		equal(t, "has a FirstSent", !receiptOf(t, err).FirstSent.IsZero(), true)
	}
	says(t, posting(client, things, "")(escaped), "has returned")
	equal(t, "requests", len(s.requests()), 3)
}

func TestTrackRefusesBadArguments(t *testing.T) {
	var noContext context.Context
	never := func(context.Context) error { t.Error("the function ran"); return nil }
	s := newScript(t, created)
	for want, err := range map[string]error{
		"context is nil":  sursa.Track(noContext, never),
		"function is nil": sursa.Track(t.Context(), nil),
		"key is empty":    sursa.Track(t.Context(), never, sursa.WithIdempotencyKey("")),
		"WithExtraFields": sursa.Track(t.Context(), posting(through(t, s.transport), things, "{}"), sursa.WithExtraFields(map[string]any{"a": 1})),
	} {
		is(t, err, sursa.ErrInvalidArgument)
		says(t, err, want, "not applied")
	}
	equal(t, "requests", len(s.requests()), 0)
}

func TestTrackWithHedgedRequestsAndNestedTransports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, failure(429), created)
		write := posting(above(t, unkeyed(), above(t, unkeyed(), s.transport).Transport), things, "a")
		err := sursa.Track(t.Context(), func(ctx context.Context) error {
			errs := make([]error, 2)
			var wg sync.WaitGroup
			for i := range errs {
				wg.Go(func() { errs[i] = write(ctx) })
			}
			wg.Wait()
			return errors.Join(errs...)
		})
		equal(t, "outcome", sursa.OutcomeOf(err), applied)
		equal(t, "requests", len(s.requests()), 2)
	})
}

// Looking for an error parses the whole reply, which would double the time of a large write.
func TestTrackLooksForAnErrorInASuccessOnlyIfTheFunctionFails(t *testing.T) {
	for theirs, want := range map[error]int{nil: 0, sdkError("it could not parse the reply"): 1} {
		protocol, decoded := sursa.DefaultProtocol(), 0
		protocol.DecodeError = func(*sursa.APIError) { decoded++ }
		via, _ := echoCard("text")
		transport, err := sursa.NewTransport(protocol, sursa.WithBaseURL(baseURL), sursa.WithHTTPClient(&http.Client{Transport: via}))
		noError(t, err)
		err = sursa.Track(t.Context(), func(ctx context.Context) error {
			noError(t, posting(&http.Client{Transport: transport}, things, "a")(ctx))
			return theirs
		})
		equal(t, "outcome", sursa.OutcomeOf(err), applied)
		equal(t, "replies decoded", decoded, want)
	}
}
