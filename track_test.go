package sursa_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// retrying is a client's own retries.
func retrying(times int, write testkit.Step) testkit.Step {
	return func(ctx context.Context) (err error) {
		for range times {
			if err = write(ctx); err == nil {
				break
			}
		}
		return err
	}
}

func TestTrack(t *testing.T) {
	const theirs = testkit.SDKError("it could not parse the reply")
	fails, shrugs := func(context.Context) error { return theirs }, func(context.Context) error { return nil }
	post := func(c *http.Client) testkit.Step { return testkit.Posting(c, testkit.Things, "a") }
	keyless := func(c *http.Client) testkit.Step { return testkit.PostingNoKey(c, testkit.Things, "a") }
	then := func(next testkit.Step) func(*http.Client) testkit.Step {
		return func(c *http.Client) testkit.Step { return testkit.InSequence(post(c), next) }
	}
	thrice := func(c *http.Client) testkit.Step { return retrying(3, post(c)) }
	to := func(status int, location string) http.HandlerFunc {
		return testkit.Reply(status, "", "Location", location)
	}
	keyed, invalid, coded := sursa.DefaultProtocol(), sursa.ErrInvalidArgument, sursa.Code("some.code")
	draft := *testkit.Classifying(sursa.ActionDefault)

	for name, r := range map[string]struct {
		protocol sursa.Protocol
		write    func(*http.Client) testkit.Step
		steps    testkit.Steps
		requests int
		outcome  sursa.Outcome
		match    []error // none if Track returns nil
	}{
		"success":                    {keyed, post, testkit.Steps{testkit.Created}, 1, testkit.Applied, nil},
		"a refusal":                  {keyed, post, testkit.Steps{testkit.Failure(400)}, 1, testkit.NotApplied, []error{coded, testkit.SDKError("400 " + testkit.Envelope(coded))}},
		"a refusal that is ignored":  {keyed, then(shrugs), testkit.Steps{testkit.Failure(400)}, 1, testkit.NotApplied, []error{coded}},
		"a failure after success":    {keyed, then(fails), testkit.Steps{testkit.Created}, 1, testkit.Applied, []error{theirs}},
		"an error inside a 200":      {keyed, then(fails), testkit.Steps{testkit.Marked(testkit.Typed("application/json", 200, testkit.Envelope(coded)))}, 1, testkit.Unknown, []error{theirs}},
		"an error field that's fine": {keyed, post, testkit.Steps{testkit.Marked(testkit.Typed("application/json", 200, testkit.Envelope(coded)))}, 1, testkit.Applied, nil},
		"its own retry succeeds":     {keyed, thrice, testkit.Steps{testkit.Drop, testkit.Failure(503), testkit.Created}, 3, testkit.Applied, nil},
		"its own retry is refused":   {keyed, thrice, testkit.Steps{testkit.Drop, testkit.Failure(401)}, 3, testkit.Unknown, []error{sursa.ErrUnauthorized}},
		"a repeat after success":     {keyed, func(c *http.Client) testkit.Step { return testkit.InSequence(post(c), post(c)) }, testkit.Steps{testkit.Created, testkit.Failure(401)}, 2, testkit.Applied, []error{sursa.ErrUnauthorized}},
		"a 422 under its own key":    {draft, post, testkit.Steps{testkit.Failure(422)}, 1, testkit.Unknown, []error{sursa.ErrUnprocessable}},
		"unkeyed, and lost":          {testkit.Unkeyed(), thrice, testkit.Steps{testkit.Failure(502), testkit.Created}, 1, testkit.Unknown, []error{invalid, sursa.ErrServer}},
		"unkeyed, and refused":       {testkit.Unkeyed(), thrice, testkit.Steps{testkit.Failure(429), testkit.Created}, 2, testkit.Applied, nil},
		"unkeyed, after success":     {testkit.Unkeyed(), func(c *http.Client) testkit.Step { return testkit.InSequence(post(c), post(c)) }, testkit.Steps{testkit.Created}, 1, testkit.Applied, []error{invalid}},
		"a second body": {keyed, func(c *http.Client) testkit.Step {
			return testkit.InSequence(post(c), testkit.Posting(c, testkit.Things, "b"))
		}, testkit.Steps{testkit.Created}, 1, testkit.Unknown, []error{invalid}},
		"a second URL": {keyed, func(c *http.Client) testkit.Step {
			return testkit.InSequence(post(c), testkit.Posting(c, testkit.Things+"?b", "a"))
		}, testkit.Steps{testkit.Drop}, 1, testkit.Unknown, []error{invalid}},
		"a followed 307":           {keyed, post, testkit.Steps{to(307, "/v1/moved"), testkit.Created}, 2, testkit.Applied, nil},
		"a followed 303":           {keyed, post, testkit.Steps{to(303, "/v1/result"), testkit.Created}, 2, testkit.Unknown, []error{testkit.HasStatus(303)}},
		"a followed 302":           {keyed, post, testkit.Steps{to(302, "/login"), testkit.Created}, 1, testkit.Unknown, []error{testkit.HasStatus(302)}},
		"a followed 301":           {keyed, keyless, testkit.Steps{to(301, "/v1/list"), testkit.Created}, 1, testkit.NotApplied, []error{testkit.HasStatus(301)}},
		"that under its own key":   {keyed, post, testkit.Steps{to(301, "/v1/list"), testkit.Created}, 1, testkit.Unknown, []error{testkit.HasStatus(301)}},
		"a 307 to another address": {keyed, post, testkit.Steps{to(307, "http://other.test/v1/x"), testkit.Created}, 2, testkit.Unknown, []error{testkit.HasStatus(307)}},
		"a retry after that":       {keyed, thrice, testkit.Steps{to(308, "http://other.test/v1/x"), testkit.Failure(502)}, 2, testkit.Unknown, []error{invalid}},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, r.steps...)
			err := sursa.Track(t.Context(), r.write(testkit.Above(t, r.protocol, s.Transport, testkit.MaxAttempts(1))))
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
			expect.Equal(t, "requests", len(s.Requests()), r.requests)
			if r.match == nil {
				expect.NoError(t, err)
			} else {
				expect.Equal(t, "has a FirstSent", !receiptOf(t, err).FirstSent.IsZero(), r.outcome != testkit.NotApplied)
			}
			for _, want := range r.match {
				testkit.IsOrHasStatus(t, err, want)
			}
			for _, seen := range s.Requests() {
				if seen.Method == "POST" && seen.Host == "api.test" && r.protocol.Keyed == nil {
					expect.Equal(t, "key", seen.Key(), s.Requests()[0].Key())
				}
			}
		})
	}
}

func TestTrackGivesItsOptionsOnlyToTheWrite(t *testing.T) {
	s := testkit.NewScript(t, testkit.Created)
	client := testkit.Through(t, s.Transport)
	var resp sursa.Response
	var attempts []sursa.Attempt
	read := testkit.Sending(client, "GET", testkit.Things, "")
	expect.NoError(t, sursa.Track(t.Context(), testkit.InSequence(read, testkit.Posting(client, testkit.Things, "a"), read),
		sursa.WithIdempotencyKey("k"), sursa.WithHeader("X-Team", "a"), sursa.WithResponseInto(&resp), testkit.RecordAttempts(&attempts)))
	expect.Equal(t, "headers", s.Requests()[0].Header.Get("X-Team")+s.Requests()[1].Header.Get("X-Team")+s.Requests()[1].Key(), "ak")
	expect.Equal(t, "response", fmt.Sprint(resp.StatusCode, resp.IdempotencyKey, len(attempts)), "201k1")
	expect.NoError(t, sursa.Track(t.Context(), testkit.Posting(client, testkit.Things, "a query"), sursa.WithReadOnly()))
}

func TestTrackedWriteIsSentAgainByItsReceipt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Drop, testkit.Drop, testkit.Created)
		p := sursa.DefaultProtocol()
		p.FormatKey = func(key string) string { return "<" + key + ">" }
		write := testkit.Posting(testkit.Above(t, p, s.Transport, testkit.MaxAttempts(1)), testkit.Things, "a")
		err := sursa.Track(t.Context(), retrying(2, write))
		e := expect.As[*sursa.CallError](t, err)
		expect.Equal(t, "attempts and retryable", fmt.Sprint(e.Attempts, e.Retryable), "2 true")
		expect.Equal(t, "text", err.Error(), "sursa: Transport POST /v1/things: EOF; 2 attempts, outcome unknown under idempotency key "+
			e.IdempotencyKey+": to send it again, pass the error's Receipt to WithReceipt")

		foreign := e.Receipt
		foreign.KeyScope = "other"
		expect.Is(t, sursa.Track(t.Context(), write, sursa.WithReceipt(foreign)), sursa.ErrKeyScopeChanged)
		expect.Says(t, sursa.Track(t.Context(), write, sursa.WithReceipt(sursa.Receipt{FirstSent: e.Receipt.FirstSent})), "the receipt has no key")
		expect.NoError(t, sursa.Track(t.Context(), write, sursa.WithReceipt(e.Receipt)))
		expect.Equal(t, "key", s.Requests()[2].Key(), "<"+e.Receipt.Key+">")
	})
}

func TestTrackedKeyStaysFreshThroughTheClientsRetry(t *testing.T) {
	s := testkit.NewScript(t, testkit.Failure(429), testkit.Failure(422))
	client := testkit.Above(t, *testkit.Classifying(sursa.ActionDefault), s.Transport, testkit.MaxAttempts(1))
	post := testkit.PostingNoKey(client, testkit.Things, "")
	expect.Equal(t, "outcome", sursa.OutcomeOf(sursa.Track(t.Context(), testkit.InSequence(post, post))), testkit.NotApplied)
}

func TestTrackedDeleteThatGetsA404IsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := sursa.Track(t.Context(), testkit.Sending(testkit.Through(t, testkit.NewScript(t, testkit.Drop, testkit.Failure(404)).Transport), "DELETE", testkit.Things, ""))
		expect.Is(t, err, sursa.ErrNotFound)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
	})
}

func TestTrackNoticesABypass(t *testing.T) {
	s := testkit.NewScript(t, testkit.Created)
	client := testkit.Through(t, s.Transport)
	var escaped context.Context
	for _, write := range []testkit.Step{
		testkit.Posting(&http.Client{Transport: s.Transport}, testkit.Things, ""),
		testkit.Posting(client, "http://other.test/v1/x", ""),
		func(ctx context.Context) error {
			escaped = ctx
			return testkit.Posting(client, testkit.Things, "")(t.Context())
		},
	} {
		err := sursa.Track(t.Context(), write, sursa.WithIdempotencyKey("k"))
		expect.Says(t, err, "no write came through", "outcome unknown")
		expect.Says(t, err, "takes its options directly")
		expect.Omits(t, err.Error(), "under idempotency key")
		expect.Equal(t, "receipt's key", receiptOf(t, err).Key, "")
		expect.Equal(t, "has a FirstSent", !receiptOf(t, err).FirstSent.IsZero(), true)
	}
	expect.Says(t, testkit.Posting(client, testkit.Things, "")(escaped), "has returned")
	expect.Equal(t, "requests", len(s.Requests()), 3)
}

func TestTrackRefusesBadArguments(t *testing.T) {
	var noContext context.Context
	never := func(context.Context) error { t.Error("the function ran"); return nil }
	s := testkit.NewScript(t, testkit.Created)
	for want, err := range map[string]error{
		"context is nil":  sursa.Track(noContext, never),
		"function is nil": sursa.Track(t.Context(), nil),
		"key is empty":    sursa.Track(t.Context(), never, sursa.WithIdempotencyKey("")),
		"WithExtraFields": sursa.Track(t.Context(), testkit.Posting(testkit.Through(t, s.Transport), testkit.Things, "{}"), sursa.WithExtraFields(map[string]any{"a": 1})),
	} {
		expect.Is(t, err, sursa.ErrInvalidArgument)
		expect.Says(t, err, want, "not applied")
	}
	expect.Equal(t, "requests", len(s.Requests()), 0)
}

func TestTrackWithHedgedRequestsAndNestedTransports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(429), testkit.Created)
		write := testkit.Posting(testkit.Above(t, testkit.Unkeyed(), testkit.Above(t, testkit.Unkeyed(), s.Transport).Transport), testkit.Things, "a")
		err := sursa.Track(t.Context(), func(ctx context.Context) error {
			errs := make([]error, 2)
			var wg sync.WaitGroup
			for i := range errs {
				wg.Go(func() { errs[i] = write(ctx) })
			}
			wg.Wait()
			return errors.Join(errs...)
		})
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Applied)
		expect.Equal(t, "requests", len(s.Requests()), 2)
	})
}

// The tests below are about what Track learns outside the calls of its write.

func returning(err error) testkit.Step { return func(context.Context) error { return err } }

func TestFunctionThatFailsAfterA2xx(t *testing.T) {
	coded, bare := sursa.DefaultProtocol(), testkit.Conventional()
	json := func(status int, body string) http.HandlerFunc { return testkit.Typed("application/json", status, body) }
	large := strings.Repeat("1", 2<<20)
	for name, r := range map[string]struct {
		protocol sursa.Protocol
		step     http.HandlerFunc
		want     sursa.Outcome
	}{
		"gRPC":                           {bare, testkit.Reply(200, "", "Content-Type", "application/grpc", "Grpc-Status", "7"), testkit.Unknown},
		"gRPC, where errors have codes":  {coded, testkit.Reply(200, "", "Content-Type", "application/grpc"), testkit.Unknown},
		"GraphQL":                        {coded, json(200, `{"errors":[{"message":"no"}]}`), testkit.Unknown},
		"a 200 where none has a code":    {bare, json(200, `{"id":1}`), testkit.Unknown},
		"a 200 of JSON":                  {coded, json(200, `{"id":1}`), testkit.Unknown},
		"a 200 of XML":                   {coded, testkit.Typed("text/xml", 200, `<Result><ID>1</ID></Result>`), testkit.Unknown},
		"a 200 of XML with an error":     {coded, testkit.Typed("text/xml", 200, `<Response><Error>no</Error></Response>`), testkit.Unknown},
		"a 200 of XML that is not whole": {coded, testkit.Typed("text/xml", 200, `<Result><ID>`), testkit.Unknown},
		"a 200 of text":                  {coded, testkit.Typed("text/plain", 200, "no"), testkit.Unknown},
		"a 201 where none has a code":    {bare, json(201, large), testkit.Applied},
		"a 201 of text":                  {coded, testkit.Typed("text/plain", 201, "ok"), testkit.Applied},
		"a 201 with a code":              {coded, testkit.Typed("text/plain", 201, testkit.Envelope("some.code")), testkit.Applied},
		"a 201 that is too large to see": {coded, json(201, large), testkit.Applied},
		"a 202":                          {coded, json(202, `{"id":1}`), testkit.Unknown},
		"a 204":                          {coded, testkit.Reply(204, ""), testkit.Applied},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			client := testkit.Above(t, r.protocol, testkit.NewScript(t, testkit.Marked(r.step)).Transport)
			err := sursa.Track(t.Context(), testkit.InSequence(testkit.Posting(client, testkit.Things, "a"), returning(io.EOF)))
			expect.Is(t, err, io.EOF)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), r.want)
		})
	}
}

func TestTrackThatMayHaveFollowedTheWrongWrite(t *testing.T) {
	const other = "http://other.test/v1/things"
	for name, r := range map[string]struct {
		urls  []string
		steps testkit.Steps
		want  sursa.Outcome
	}{
		"a token, and then the order":        {[]string{testkit.BaseURL + "/v1/token", testkit.Things}, testkit.Steps{testkit.Created}, testkit.Unknown},
		"a refused token, and the order":     {[]string{testkit.BaseURL + "/v1/token", testkit.Things}, testkit.Steps{testkit.Failure(400)}, testkit.NotApplied},
		"a failover":                         {[]string{testkit.Things, other}, testkit.Steps{testkit.Failure(429), testkit.Created}, testkit.Unknown},
		"a failover, and a refusal at home":  {[]string{testkit.Things, other, testkit.Things}, testkit.Steps{testkit.Failure(429), testkit.Created, testkit.Failure(400)}, testkit.Unknown},
		"a refresh elsewhere, and a success": {[]string{testkit.Things, other, testkit.Things}, testkit.Steps{testkit.Failure(401), testkit.Created}, testkit.Applied},
		"a write elsewhere after a success":  {[]string{testkit.Things, other}, testkit.Steps{testkit.Created}, testkit.Applied},
		"a token elsewhere, and a refusal":   {[]string{other, testkit.Things}, testkit.Steps{testkit.Created, testkit.Failure(400)}, testkit.NotApplied},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			client := testkit.Through(t, testkit.NewScript(t, r.steps...).Transport, testkit.MaxAttempts(1))
			var writes []testkit.Step
			for _, url := range r.urls {
				writes = append(writes, testkit.Posting(client, url, "a"))
			}
			err := sursa.Track(t.Context(), testkit.InSequence(append(writes, returning(nil))...))
			expect.Equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err)), fmt.Sprint(r.want, false))
		})
	}
}

func TestWriteThatALowerTransportServesHasNotGoneElsewhere(t *testing.T) {
	inner := testkit.Through(t, testkit.NewScript(t, testkit.Failure(429), testkit.Reply(307, "", "Location", "/v1/moved"), testkit.Failure(400)).Transport, testkit.MaxAttempts(1))
	outer := testkit.Through(t, inner.Transport, sursa.WithBaseURL("http://other.test"))
	err := sursa.Track(t.Context(), retrying(2, testkit.Posting(outer, testkit.Things, "a")))
	expect.Is(t, err, sursa.ErrBadRequest)
	expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
}

func TestTrackWithNoWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now, noToken := time.Now().UTC(), fmt.Errorf("%w: no token", sursa.ErrNotSent)
		unsent, sent := sursa.Receipt{Key: "k", KeyScope: "s"}, sursa.Receipt{Key: "k", KeyScope: "s", FirstSent: now.Add(-time.Hour)}
		doubted := sursa.Receipt{Key: "k", KeyScope: "s", FirstSent: now}
		ofAClient := testkit.PostByDo(t, sursa.DefaultProtocol(), testkit.FailingFirst(nil, 0))
		for name, r := range map[string]struct {
			theirs      error
			given, want sursa.Receipt
		}{
			"no error":                  {nil, unsent, doubted},
			"an earlier send":           {io.EOF, sent, sent},
			"ErrNotSent":                {noToken, unsent, unsent},
			"ErrNotSent, when in doubt": {noToken, sent, sent},
			"a Client's ErrNotSent":     {ofAClient, unsent, doubted},
		} {
			err := sursa.Track(t.Context(), returning(r.theirs), sursa.WithReceipt(r.given))
			e := expect.As[*sursa.CallError](t, err)
			expect.Equal(t, name+": receipt", e.Receipt, r.want)
			expect.Equal(t, name+": key", e.IdempotencyKey, "")
			expect.Equal(t, name+": not applied", e.Outcome == testkit.NotApplied, r.want.FirstSent.IsZero())
			expect.Equal(t, name+": matches ErrNotSent", errors.Is(err, sursa.ErrNotSent), r.want.FirstSent.IsZero())
		}
	})
}

func TestPanicInAHookDoesNotLoseATrackedWrite(t *testing.T) {
	for name, p := range map[string]sursa.Protocol{"keyed": sursa.DefaultProtocol(), "unkeyed": testkit.Unkeyed()} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Created)
			once := true
			write := testkit.Posting(testkit.Above(t, p, s.Transport, sursa.WithAttemptHook(func(context.Context, sursa.Attempt) {
				if once {
					once = false
					panic("in a hook")
				}
			})), testkit.Things, "a")
			err := sursa.Track(t.Context(), testkit.InSequence(func(ctx context.Context) error {
				defer func() { expect.Equal(t, "panic", recover(), "in a hook") }()
				return write(ctx)
			}, write))
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Applied)
			expect.Equal(t, "keys that the server saw", testkit.KeysOf(s), 1)
		})
	}
}
