package sursa_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

func TestRetriedUnderOneKey(t *testing.T) {
	for name, first := range map[string]http.HandlerFunc{
		"dropped connection":  testkit.Drop,
		"no reply in time":    testkit.Stall,
		"cut 200":             testkit.Partly(200, testkit.Drop),
		"stalled 200":         testkit.Partly(200, testkit.Stall),
		"half of the JSON":    testkit.OK(`{"id":"ca`),
		"empty 200":           testkit.OK(""),
		"HTML 200":            testkit.OK("<html>Log in to the network</html>"),
		"cut 409":             testkit.Partly(409, testkit.Drop),
		"429":                 testkit.Failure(429),
		"429 with a wait":     testkit.Failure(429, "Retry-After", "3"),
		"500":                 testkit.Failure(500),
		"502":                 testkit.Failure(502),
		"503":                 testkit.Failure(503),
		"504":                 testkit.Failure(504),
		"501":                 testkit.Failure(501),
		"599":                 testkit.Failure(599),
		"HTML 502":            testkit.Reply(502, "<h1>Bad Gateway</h1>"),
		"plain 503":           testkit.Reply(503, "upstream connect error"),
		"429 with no content": testkit.Reply(429, ""),
		"in progress":         testkit.InProgress,
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, first, testkit.Created)
			var resp sursa.Response
			card, err := testkit.NewClient(t, s.Transport).Cards.CreateText(t.Context(), testkit.Refunds(), sursa.WithResponseInto(&resp))
			expect.NoError(t, err)
			expect.Equal(t, "card", card.ID+card.Title, "card_1Refunds")
			expect.Equal(t, "attempts", resp.Attempts, 2)
			expect.Equal(t, "requests", len(s.Requests()), 2)
			for _, r := range s.Requests() {
				expect.Equal(t, "key", r.Key(), resp.IdempotencyKey)
				expect.Equal(t, "body", r.Payload, `{"body_markdown":"14 days.","title":"Refunds"}`)
			}
			expect.Equal(t, "length of the key", len(resp.IdempotencyKey), 36)
		})
	}
}

func TestOutcomeOfAFailedWrite(t *testing.T) {
	type row struct {
		steps     testkit.Steps
		attempts  int
		outcome   sursa.Outcome
		retryable bool
		match     error
	}
	mismatch := testkit.Reply(409, testkit.Envelope(sursa.CodeIdempotencyMismatch))
	rows := map[string]row{
		"429 each time":          {testkit.Steps{testkit.Failure(429)}, 5, testkit.NotApplied, true, sursa.ErrRateLimited},
		"429, then 422":          {testkit.Steps{testkit.Failure(429), testkit.Failure(422)}, 2, testkit.NotApplied, false, sursa.ErrUnprocessable},
		"empty 403":              {testkit.Steps{testkit.Reply(403, "")}, 1, testkit.Unknown, false, sursa.ErrForbidden},
		"503 each time":          {testkit.Steps{testkit.Failure(503)}, 5, testkit.Unknown, true, sursa.ErrServer},
		"stalled each time":      {testkit.Steps{testkit.Stall}, 5, testkit.Unknown, true, sursa.ErrAttemptTimeout},
		"never JSON":             {testkit.Steps{testkit.OK("ok")}, 5, testkit.Unknown, true, sursa.ErrUnexpectedResponse},
		"mismatch":               {testkit.Steps{mismatch}, 1, testkit.Unknown, false, sursa.CodeIdempotencyMismatch},
		"409 with no code":       {testkit.Steps{testkit.Reply(409, "<html>")}, 1, testkit.Unknown, false, sursa.ErrConflict},
		"dropped, then 422":      {testkit.Steps{testkit.Drop, testkit.Failure(422)}, 2, testkit.Unknown, false, sursa.ErrUnprocessable},
		"dropped, then 307":      {testkit.Steps{testkit.Drop, testkit.Failure(307)}, 2, testkit.Unknown, false, sursa.Code("some.code")},
		"500, then 401":          {testkit.Steps{testkit.Failure(500), testkit.Failure(401)}, 2, testkit.Unknown, false, sursa.ErrUnauthorized},
		"500, then only 429":     {testkit.Steps{testkit.Failure(500), testkit.Failure(429)}, 5, testkit.Unknown, true, sursa.ErrRateLimited},
		"in progress, then 400":  {testkit.Steps{testkit.InProgress, testkit.Failure(400)}, 2, testkit.Unknown, false, sursa.ErrBadRequest},
		"cut 422, then whole":    {testkit.Steps{testkit.Partly(422, testkit.Drop), testkit.Failure(422)}, 2, testkit.Unknown, false, sursa.ErrUnprocessable},
		"204":                    {testkit.Steps{testkit.Reply(204, "")}, 1, testkit.Applied, false, sursa.ErrUnexpectedResponse},
		"empty 202":              {testkit.Steps{testkit.Reply(202, "")}, 1, testkit.Unknown, false, sursa.ErrUnexpectedResponse},
		"JSON of another type":   {testkit.Steps{testkit.OK(`{"id":7}`)}, 1, testkit.Applied, false, sursa.ErrUnexpectedResponse},
		"JSON with no id":        {testkit.Steps{testkit.OK(`{"card":{"id":"a"}}`)}, 1, testkit.Applied, false, sursa.ErrUnexpectedResponse},
		"null":                   {testkit.Steps{testkit.OK(`null`)}, 1, testkit.Applied, false, sursa.ErrUnexpectedResponse},
		"dropped, then no match": {testkit.Steps{testkit.Drop, testkit.OK(`[]`)}, 2, testkit.Applied, false, sursa.ErrUnexpectedResponse},
	}
	for _, status := range []int{301, 307, 308, 400, 401, 402, 403, 404, 408, 409, 410, 413, 415, 418, 422, 460} {
		rows[fmt.Sprint(status)] = row{testkit.Steps{testkit.Failure(status)}, 1, testkit.NotApplied, false, sursa.Code("some.code")}
	}
	for _, status := range []int{300, 302, 303, 499} {
		rows[fmt.Sprint(status)] = row{testkit.Steps{testkit.Failure(status)}, 1, testkit.Unknown, false, sursa.Code("some.code")}
	}
	for name, r := range rows {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, r.steps...)
			card, err := testkit.NewClient(t, s.Transport).Cards.CreateText(t.Context(), testkit.Refunds())
			expect.Equal(t, "card", card, nil)
			expect.Is(t, err, r.match)
			expect.IsNot(t, err, context.DeadlineExceeded, context.Canceled)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
			expect.Equal(t, "retryable", sursa.IsRetryable(err), r.retryable)
			expect.Equal(t, "requests", len(s.Requests()), r.attempts)
			e := expect.As[*sursa.CallError](t, err)
			expect.Equal(t, "attempts", e.Attempts, r.attempts)
			expect.Equal(t, "key", e.IdempotencyKey, s.Requests()[0].Key())
			expect.Equal(t, "call", e.Operation+" "+e.Method+" "+e.Path, "Cards.CreateText POST /v1/cards/text")
		})
	}
}

func TestMethodsWithNoKeyAreRetriedAsTheyAre(t *testing.T) {
	for _, r := range []struct {
		method  string
		opts    []sursa.CallOption
		outcome sursa.Outcome
	}{
		{"GET", nil, testkit.NotApplied},
		{"HEAD", nil, testkit.NotApplied},
		{"POST", []sursa.CallOption{sursa.WithReadOnly()}, testkit.NotApplied},
		{"PUT", []sursa.CallOption{sursa.WithIdempotencyKey("checked-but-not-sent")}, testkit.Unknown},
		{"DELETE", nil, testkit.Unknown},
	} {
		testkit.Bubble(t, r.method, func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Drop, testkit.Failure(503))
			err := testkit.NewClient(t, s.Transport).Do(t.Context(), r.method, "/v1/things", nil, nil, r.opts...)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
			expect.Equal(t, "key in the error", expect.As[*sursa.CallError](t, err).IdempotencyKey, "")
			expect.Equal(t, "requests", len(s.Requests()), 5)
			for _, seen := range s.Requests() {
				expect.Equal(t, "key", seen.Key(), "")
			}
		})
	}
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(500))
		_, err := testkit.NewClient(t, s.Transport, testkit.MaxAttempts(80)).Cards.CreateText(t.Context(), testkit.Refunds())
		expect.Is(t, err, sursa.ErrServer)
		expect.Equal(t, "waits", len(s.Gaps()), 79)
		shorter, longer := false, false
		for i, gap := range s.Gaps() {
			nominal := min(time.Second<<min(i, 10), time.Minute)
			expect.Between(t, fmt.Sprint("wait ", i+1), gap, nominal*8/10, nominal*12/10)
			shorter, longer = shorter || gap < nominal, longer || gap > nominal
		}
		expect.Equal(t, "some waits were shorter, and some longer", [2]bool{shorter, longer}, [2]bool{true, true})
	})
}

func TestRetryAfter(t *testing.T) {
	const backoff, refused = 0, -1
	// The fake clock starts at midnight on 1 January 2000.
	for value, want := range map[string]time.Duration{
		"7":                             7 * time.Second,
		"2.5":                           2500 * time.Millisecond,
		"0.25":                          250 * time.Millisecond,
		"1.2.3":                         backoff,
		"1e3":                           backoff,
		"NaN":                           backoff,
		"120":                           2 * time.Minute,
		"Sat, 01 Jan 2000 00:00:30 GMT": 30 * time.Second,
		"Sat Jan  1 00:00:09 2000":      9 * time.Second,
		"Fri, 31 Dec 1999 00:00:00 GMT": backoff,
		"0":                             backoff,
		"-5":                            backoff,
		"soon":                          backoff,
		"121":                           refused,
		"3600":                          refused,
		"99999999999":                   refused,
		"99999999999999999999999999":    refused,
		"Fri, 31 Dec 9999 00:00:00 GMT": refused,
	} {
		for _, status := range []int{429, 500} {
			testkit.Bubble(t, fmt.Sprint(status, " ", value), func(t *testing.T) {
				s, start := testkit.NewScript(t, testkit.Failure(status, "Retry-After", value), testkit.Created), time.Now()
				_, err := testkit.NewClient(t, s.Transport).Cards.CreateText(t.Context(), testkit.Refunds())
				switch want {
				case refused:
					expect.Between(t, "RetryAfter", expect.As[*sursa.APIError](t, err).RetryAfter, 121*time.Second, math.MaxInt64)
					expect.Equal(t, "time taken", time.Since(start), 0)
					expect.Equal(t, "retryable", sursa.IsRetryable(err), true)
					expect.Says(t, err, "MaxRetryAfter")
				case backoff:
					expect.NoError(t, err)
					expect.Between(t, "wait", time.Since(start), 800*time.Millisecond, 1200*time.Millisecond)
				default:
					expect.NoError(t, err)
					expect.Between(t, "wait", time.Since(start), want, want*12/10)
				}
			})
		}
	}
}

func TestRetryAfterDateIsReadByTheServersClock(t *testing.T) {
	for _, skew := range []time.Duration{5 * time.Minute, -5 * time.Minute} {
		testkit.Bubble(t, skew.String(), func(t *testing.T) {
			theirs := time.Now().Add(skew).UTC()
			s := testkit.NewScript(t, testkit.Failure(503, "Date", theirs.Format(http.TimeFormat), "Retry-After", theirs.Add(30*time.Second).Format(http.TimeFormat)), testkit.Created)
			expect.NoError(t, testkit.ErrOf(testkit.NewClient(t, s.Transport).Cards.CreateText(t.Context(), testkit.Refunds())))
			expect.Between(t, "wait", s.Gaps()[0], 30*time.Second, 36*time.Second)
		})
	}
}

func TestInProgress(t *testing.T) {
	testkit.Bubble(t, "spends no attempts, and sends the same bytes", func(t *testing.T) {
		s := testkit.NewScript(t, testkit.InProgress, testkit.InProgress, testkit.InProgress, testkit.InProgress, testkit.Failure(503), testkit.Created)
		body := sursa.RawBody{ContentType: "text/csv", Data: []byte("a,b\n")}
		expect.NoError(t, testkit.NewClient(t, s.Transport, testkit.MaxAttempts(2)).Do(t.Context(), "POST", "/v1/uploads", body, nil))
		expect.Equal(t, "requests", len(s.Requests()), 6)
		expect.Between(t, "wait", s.Gaps()[3], time.Second, 1200*time.Millisecond)
		for _, r := range s.Requests() {
			expect.Equal(t, "request", r.Header.Get("Content-Type")+r.Payload+r.Key(), "text/csva,b\n"+s.Requests()[0].Key())
		}
	})
	testkit.Bubble(t, "ends after MaxInProgressWait", func(t *testing.T) {
		s, start := testkit.NewScript(t, testkit.InProgress), time.Now()
		_, err := testkit.NewClient(t, s.Transport).Cards.CreateText(t.Context(), testkit.Refunds())
		expect.Is(t, err, sursa.CodeIdempotencyInProgress)
		expect.Equal(t, "time taken", time.Since(start), 2*time.Minute)
		expect.Equal(t, "attempts", expect.As[*sursa.CallError](t, err).Attempts, 121)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
		expect.Equal(t, "retryable", sursa.IsRetryable(err), true)
	})
	testkit.Bubble(t, "is not waited on with one attempt", func(t *testing.T) {
		s := testkit.NewScript(t, testkit.InProgress)
		_, err := testkit.NewClient(t, s.Transport).Cards.CreateText(t.Context(), testkit.Refunds(), testkit.MaxAttempts(1))
		expect.Is(t, err, sursa.CodeIdempotencyInProgress)
		expect.Equal(t, "requests", len(s.Requests()), 1)
	})
}

func TestDeleteThatGetsA404IsUnknown(t *testing.T) {
	for name, steps := range map[string]testkit.Steps{
		"after a lost reply": {testkit.Drop, testkit.Failure(404)},
		"after a 502":        {testkit.Failure(502), testkit.Failure(404)},
		"on the first send":  {testkit.Failure(404)},
		"after a 429":        {testkit.Failure(429), testkit.Failure(404)},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, steps...)
			err := testkit.NewClient(t, s.Transport).Cards.Delete(t.Context(), "card_1")
			expect.Is(t, err, sursa.ErrNotFound)
			expect.Equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), len(s.Requests())), fmt.Sprint("unknown false ", len(steps)))
		})
	}
}

func TestContext(t *testing.T) {
	timed := func(t *testing.T, d time.Duration, steps ...http.HandlerFunc) (time.Duration, error) {
		ctx, cancel := context.WithTimeout(t.Context(), d)
		defer cancel()
		start := time.Now()
		_, err := testkit.NewClient(t, testkit.NewScript(t, steps...).Transport).Cards.CreateText(ctx, testkit.Refunds())
		return time.Since(start), err
	}
	testkit.Bubble(t, "a wait past the deadline fails at once", func(t *testing.T) {
		took, err := timed(t, 100*time.Millisecond, testkit.Failure(429, "Retry-After", "5"))
		expect.Equal(t, "time taken", took, 0)
		expect.Equal(t, "RetryAfter", expect.As[*sursa.APIError](t, err).RetryAfter, 5*time.Second)
		expect.IsNot(t, err, context.DeadlineExceeded)
	})
	testkit.Bubble(t, "jitter alone never fails a call", func(t *testing.T) {
		for range 50 {
			_, err := timed(t, 5010*time.Millisecond, testkit.Failure(503, "Retry-After", "5"), testkit.Created)
			expect.NoError(t, err)
		}
	})
	testkit.Bubble(t, "a deadline in mid-attempt keeps the earlier errors", func(t *testing.T) {
		took, err := timed(t, 10*time.Second, testkit.Failure(503), testkit.Reply(200, "<html>"), testkit.Stall)
		expect.Equal(t, "time taken", took, 10*time.Second)
		expect.Is(t, err, context.DeadlineExceeded, sursa.ErrServer, sursa.ErrUnexpectedResponse)
		expect.IsNot(t, err, sursa.ErrAttemptTimeout)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
	})
	testkit.Bubble(t, "cancelling a wait keeps the server's error and the cause", func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		shutdown, start := errors.New("shutting down"), time.Now()
		time.AfterFunc(time.Second, func() { cancel(shutdown) })
		_, err := testkit.NewClient(t, testkit.NewScript(t, testkit.Failure(429, "Retry-After", "60")).Transport).Cards.CreateText(ctx, testkit.Refunds())
		expect.Is(t, err, context.Canceled, shutdown, sursa.ErrRateLimited)
		expect.Equal(t, "time taken", time.Since(start), time.Second)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
	})
	testkit.Bubble(t, "a context that has ended sends nothing", func(t *testing.T) {
		_, err := timed(t, 0, testkit.Created)
		expect.Is(t, err, context.DeadlineExceeded)
		expect.Equal(t, "attempts", expect.As[*sursa.CallError](t, err).Attempts, 0)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
	})
	testkit.Bubble(t, "a whole reply is kept although the context then ends", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		client := testkit.NewClient(t, testkit.NewScript(t, testkit.Created).Transport)
		card, err := client.Cards.CreateText(ctx, testkit.Refunds(), sursa.WithAttemptHook(func(context.Context, sursa.Attempt) { cancel() }))
		expect.NoError(t, err)
		expect.Equal(t, "ID", card.ID, "card_1")
	})
}

func TestPolicyFieldsOverrideOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(500))
		client := testkit.NewClient(t, s.Transport, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 3, BaseDelay: time.Hour}))
		_, err := client.Cards.Get(t.Context(), "a", sursa.WithRetryPolicy(sursa.RetryPolicy{MaxDelay: 90 * time.Minute}))
		expect.Equal(t, "attempts", expect.As[*sursa.CallError](t, err).Attempts, 3)
		expect.Between(t, "first wait", s.Gaps()[0], 48*time.Minute, 72*time.Minute)
		expect.Between(t, "second wait", s.Gaps()[1], 72*time.Minute, 108*time.Minute)

		_, _ = client.Cards.Get(t.Context(), "a")
		expect.Between(t, "wait of the next call", s.Gaps()[3], 48*time.Second, 72*time.Second)
	})
}

// This test goes through the fields by reflection, so it fails when a new field is not handled.
func TestEveryFieldOfARetryPolicyIsRead(t *testing.T) {
	for f := range reflect.TypeFor[sursa.RetryPolicy]().Fields() {
		var policy sursa.RetryPolicy
		reflect.ValueOf(&policy).Elem().FieldByIndex(f.Index).SetInt(-1)
		expect.Says(t, testkit.ErrOf(sursa.NewClient(sursa.WithAPIKey(testkit.APIKey), sursa.WithRetryPolicy(policy))), "RetryPolicy."+f.Name+" is negative")
	}
}
