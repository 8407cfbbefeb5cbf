package sursa_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
)

const (
	unknown    = sursa.OutcomeUnknown
	notApplied = sursa.OutcomeNotApplied
	applied    = sursa.OutcomeApplied
)

func TestRetriedUnderOneKey(t *testing.T) {
	for name, first := range map[string]http.HandlerFunc{
		"dropped connection":  drop,
		"no reply in time":    stall,
		"cut 200":             partly(200, drop),
		"stalled 200":         partly(200, stall),
		"half of the JSON":    reply(200, `{"id":"ca`),
		"empty 200":           reply(200, ""),
		"HTML 200":            reply(200, "<html>Log in to the network</html>"),
		"cut 409":             partly(409, drop),
		"429":                 failure(429),
		"429 with a wait":     failure(429, "Retry-After", "3"),
		"500":                 failure(500),
		"502":                 failure(502),
		"503":                 failure(503),
		"504":                 failure(504),
		"501":                 failure(501),
		"599":                 failure(599),
		"HTML 502":            reply(502, "<h1>Bad Gateway</h1>"),
		"plain 503":           reply(503, "upstream connect error"),
		"429 with no content": reply(429, ""),
		"in progress":         inProgress,
	} {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, first, created)
			var resp sursa.Response
			card, err := newClient(t, s.transport).Cards.CreateText(t.Context(), refunds(), sursa.WithResponseInto(&resp))
			noError(t, err)
			equal(t, "card", card.ID+card.Title, "card_1Refunds")
			equal(t, "attempts", resp.Attempts, 2)
			equal(t, "requests", len(s.requests()), 2)
			for _, r := range s.requests() {
				equal(t, "key", r.key(), resp.IdempotencyKey)
				equal(t, "body", r.body, `{"body_markdown":"14 days.","title":"Refunds"}`)
			}
			equal(t, "length of the key", len(resp.IdempotencyKey), 36)
		})
	}
}

func TestOutcomeOfAFailedWrite(t *testing.T) {
	type row struct {
		steps     steps
		attempts  int
		outcome   sursa.Outcome
		retryable bool
		match     error
	}
	mismatch := reply(409, envelope(sursa.CodeIdempotencyMismatch))
	rows := map[string]row{
		"429 each time":          {steps{failure(429)}, 5, notApplied, true, sursa.ErrRateLimited},
		"429, then 422":          {steps{failure(429), failure(422)}, 2, notApplied, false, sursa.ErrUnprocessable},
		"empty 403":              {steps{reply(403, "")}, 1, notApplied, false, sursa.ErrForbidden},
		"503 each time":          {steps{failure(503)}, 5, unknown, true, sursa.ErrServer},
		"stalled each time":      {steps{stall}, 5, unknown, true, sursa.ErrAttemptTimeout},
		"never JSON":             {steps{reply(200, "ok")}, 5, unknown, true, sursa.ErrUnexpectedResponse},
		"mismatch":               {steps{mismatch}, 1, unknown, false, sursa.CodeIdempotencyMismatch},
		"409 with no code":       {steps{reply(409, "<html>")}, 1, unknown, false, sursa.ErrConflict},
		"dropped, then 422":      {steps{drop, failure(422)}, 2, unknown, false, sursa.ErrUnprocessable},
		"dropped, then 307":      {steps{drop, failure(307)}, 2, unknown, false, sursa.Code("some.code")},
		"500, then 401":          {steps{failure(500), failure(401)}, 2, unknown, false, sursa.ErrUnauthorized},
		"500, then only 429":     {steps{failure(500), failure(429)}, 5, unknown, true, sursa.ErrRateLimited},
		"in progress, then 400":  {steps{inProgress, failure(400)}, 2, unknown, false, sursa.ErrBadRequest},
		"cut 422, then whole":    {steps{partly(422, drop), failure(422)}, 2, unknown, false, sursa.ErrUnprocessable},
		"204":                    {steps{reply(204, "")}, 1, applied, false, sursa.ErrUnexpectedResponse},
		"empty 202":              {steps{reply(202, "")}, 1, unknown, false, sursa.ErrUnexpectedResponse},
		"JSON of another type":   {steps{reply(200, `{"id":7}`)}, 1, applied, false, sursa.ErrUnexpectedResponse},
		"JSON with no id":        {steps{reply(200, `{"card":{"id":"a"}}`)}, 1, applied, false, sursa.ErrUnexpectedResponse},
		"null":                   {steps{reply(200, `null`)}, 1, applied, false, sursa.ErrUnexpectedResponse},
		"dropped, then no match": {steps{drop, reply(200, `[]`)}, 2, applied, false, sursa.ErrUnexpectedResponse},
	}
	for _, status := range []int{301, 307, 308, 400, 401, 402, 403, 404, 408, 409, 410, 413, 415, 418, 422, 460} {
		rows[fmt.Sprint(status)] = row{steps{failure(status)}, 1, notApplied, false, sursa.Code("some.code")}
	}
	for _, status := range []int{300, 302, 303, 499} {
		rows[fmt.Sprint(status)] = row{steps{failure(status)}, 1, unknown, false, sursa.Code("some.code")}
	}
	for name, r := range rows {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, r.steps...)
			card, err := newClient(t, s.transport).Cards.CreateText(t.Context(), refunds())
			equal(t, "card", card, nil)
			is(t, err, r.match)
			isNot(t, err, context.DeadlineExceeded, context.Canceled)
			equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
			equal(t, "retryable", sursa.IsRetryable(err), r.retryable)
			equal(t, "requests", len(s.requests()), r.attempts)
			e := as[*sursa.CallError](t, err)
			equal(t, "attempts", e.Attempts, r.attempts)
			equal(t, "key", e.IdempotencyKey, s.requests()[0].key())
			equal(t, "call", e.Operation+" "+e.Method+" "+e.Path, "Cards.CreateText POST /v1/cards/text")
		})
	}
}

func TestMethodsWithNoKeyAreRetriedAsTheyAre(t *testing.T) {
	for _, r := range []struct {
		method  string
		opts    []sursa.CallOption
		outcome sursa.Outcome
	}{
		{"GET", nil, notApplied},
		{"HEAD", nil, notApplied},
		{"POST", []sursa.CallOption{sursa.WithReadOnly()}, notApplied},
		{"PUT", []sursa.CallOption{sursa.WithIdempotencyKey("checked-but-not-sent")}, unknown},
		{"DELETE", nil, unknown},
	} {
		bubble(t, r.method, func(t *testing.T) {
			s := newScript(t, drop, failure(503))
			err := newClient(t, s.transport).Do(t.Context(), r.method, "/v1/things", nil, nil, r.opts...)
			equal(t, "outcome", sursa.OutcomeOf(err), r.outcome)
			equal(t, "key in the error", as[*sursa.CallError](t, err).IdempotencyKey, "")
			equal(t, "requests", len(s.requests()), 5)
			for _, seen := range s.requests() {
				equal(t, "key", seen.key(), "")
			}
		})
	}
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, failure(500))
		_, err := newClient(t, s.transport, maxAttempts(80)).Cards.CreateText(t.Context(), refunds())
		is(t, err, sursa.ErrServer)
		equal(t, "waits", len(s.gaps()), 79)
		shorter, longer := false, false
		for i, gap := range s.gaps() {
			nominal := min(time.Second<<min(i, 10), time.Minute)
			expect.Between(t, fmt.Sprint("wait ", i+1), gap, nominal*8/10, nominal*12/10)
			shorter, longer = shorter || gap < nominal, longer || gap > nominal
		}
		equal(t, "some waits were shorter, and some longer", [2]bool{shorter, longer}, [2]bool{true, true})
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
			bubble(t, fmt.Sprint(status, " ", value), func(t *testing.T) {
				s, start := newScript(t, failure(status, "Retry-After", value), created), time.Now()
				_, err := newClient(t, s.transport).Cards.CreateText(t.Context(), refunds())
				switch want {
				case refused:
					expect.Between(t, "RetryAfter", as[*sursa.APIError](t, err).RetryAfter, 121*time.Second, math.MaxInt64)
					equal(t, "time taken", time.Since(start), 0)
					equal(t, "retryable", sursa.IsRetryable(err), true)
					says(t, err, "MaxRetryAfter")
				case backoff:
					noError(t, err)
					expect.Between(t, "wait", time.Since(start), 800*time.Millisecond, 1200*time.Millisecond)
				default:
					noError(t, err)
					expect.Between(t, "wait", time.Since(start), want, want*12/10)
				}
			})
		}
	}
}

func TestRetryAfterDateIsReadByTheServersClock(t *testing.T) {
	for _, skew := range []time.Duration{5 * time.Minute, -5 * time.Minute} {
		bubble(t, skew.String(), func(t *testing.T) {
			theirs := time.Now().Add(skew).UTC()
			s := newScript(t, failure(503, "Date", theirs.Format(http.TimeFormat), "Retry-After", theirs.Add(30*time.Second).Format(http.TimeFormat)), created)
			noError(t, errOf(newClient(t, s.transport).Cards.CreateText(t.Context(), refunds())))
			expect.Between(t, "wait", s.gaps()[0], 30*time.Second, 36*time.Second)
		})
	}
}

func TestInProgress(t *testing.T) {
	bubble(t, "spends no attempts, and sends the same bytes", func(t *testing.T) {
		s := newScript(t, inProgress, inProgress, inProgress, inProgress, failure(503), created)
		body := sursa.RawBody{ContentType: "text/csv", Data: []byte("a,b\n")}
		noError(t, newClient(t, s.transport, maxAttempts(2)).Do(t.Context(), "POST", "/v1/uploads", body, nil))
		equal(t, "requests", len(s.requests()), 6)
		expect.Between(t, "wait", s.gaps()[3], time.Second, 1200*time.Millisecond)
		for _, r := range s.requests() {
			equal(t, "request", r.Header.Get("Content-Type")+r.body+r.key(), "text/csva,b\n"+s.requests()[0].key())
		}
	})
	bubble(t, "ends after MaxInProgressWait", func(t *testing.T) {
		s, start := newScript(t, inProgress), time.Now()
		_, err := newClient(t, s.transport).Cards.CreateText(t.Context(), refunds())
		is(t, err, sursa.CodeIdempotencyInProgress)
		equal(t, "time taken", time.Since(start), 2*time.Minute)
		equal(t, "attempts", as[*sursa.CallError](t, err).Attempts, 121)
		equal(t, "outcome", sursa.OutcomeOf(err), unknown)
		equal(t, "retryable", sursa.IsRetryable(err), true)
	})
	bubble(t, "is not waited on with one attempt", func(t *testing.T) {
		s := newScript(t, inProgress)
		_, err := newClient(t, s.transport).Cards.CreateText(t.Context(), refunds(), maxAttempts(1))
		is(t, err, sursa.CodeIdempotencyInProgress)
		equal(t, "requests", len(s.requests()), 1)
	})
}

func TestDeleteThatWorkedIsSuccess(t *testing.T) {
	for name, r := range map[string]struct {
		steps steps
		want  error
	}{
		"after a lost reply": {steps{drop, failure(404)}, nil},
		"after a 502":        {steps{failure(502), failure(404)}, nil},
		"on the first send":  {steps{failure(404)}, sursa.ErrNotFound},
		"after a 429":        {steps{failure(429), failure(404)}, sursa.ErrNotFound},
	} {
		bubble(t, name, func(t *testing.T) {
			is(t, newClient(t, newScript(t, r.steps...).transport).Cards.Delete(t.Context(), "card_1"), r.want)
		})
	}
}

func TestContext(t *testing.T) {
	timed := func(t *testing.T, d time.Duration, steps ...http.HandlerFunc) (time.Duration, error) {
		ctx, cancel := context.WithTimeout(t.Context(), d)
		defer cancel()
		start := time.Now()
		_, err := newClient(t, newScript(t, steps...).transport).Cards.CreateText(ctx, refunds())
		return time.Since(start), err
	}
	bubble(t, "a wait past the deadline fails at once", func(t *testing.T) {
		took, err := timed(t, 100*time.Millisecond, failure(429, "Retry-After", "5"))
		equal(t, "time taken", took, 0)
		equal(t, "RetryAfter", as[*sursa.APIError](t, err).RetryAfter, 5*time.Second)
		isNot(t, err, context.DeadlineExceeded)
	})
	bubble(t, "jitter alone never fails a call", func(t *testing.T) {
		for range 50 {
			_, err := timed(t, 5010*time.Millisecond, failure(503, "Retry-After", "5"), created)
			noError(t, err)
		}
	})
	bubble(t, "a deadline in mid-attempt keeps the earlier errors", func(t *testing.T) {
		took, err := timed(t, 10*time.Second, failure(503), reply(200, "<html>"), stall)
		equal(t, "time taken", took, 10*time.Second)
		is(t, err, context.DeadlineExceeded, sursa.ErrServer, sursa.ErrUnexpectedResponse)
		isNot(t, err, sursa.ErrAttemptTimeout)
		equal(t, "outcome", sursa.OutcomeOf(err), unknown)
	})
	bubble(t, "cancelling a wait keeps the server's error and the cause", func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		shutdown, start := errors.New("shutting down"), time.Now()
		time.AfterFunc(time.Second, func() { cancel(shutdown) })
		_, err := newClient(t, newScript(t, failure(429, "Retry-After", "60")).transport).Cards.CreateText(ctx, refunds())
		is(t, err, context.Canceled, shutdown, sursa.ErrRateLimited)
		equal(t, "time taken", time.Since(start), time.Second)
		equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
	})
	bubble(t, "a context that has ended sends nothing", func(t *testing.T) {
		_, err := timed(t, 0, created)
		is(t, err, context.DeadlineExceeded)
		equal(t, "attempts", as[*sursa.CallError](t, err).Attempts, 0)
		equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
	})
	bubble(t, "a whole reply is kept although the context then ends", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		client := newClient(t, newScript(t, created).transport)
		card, err := client.Cards.CreateText(ctx, refunds(), sursa.WithAttemptHook(func(context.Context, sursa.Attempt) { cancel() }))
		noError(t, err)
		equal(t, "ID", card.ID, "card_1")
	})
}

func TestPolicyFieldsOverrideOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, failure(500))
		client := newClient(t, s.transport, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 3, BaseDelay: time.Hour}))
		_, err := client.Cards.Get(t.Context(), "a", sursa.WithRetryPolicy(sursa.RetryPolicy{MaxDelay: 90 * time.Minute}))
		equal(t, "attempts", as[*sursa.CallError](t, err).Attempts, 3)
		expect.Between(t, "first wait", s.gaps()[0], 48*time.Minute, 72*time.Minute)
		expect.Between(t, "second wait", s.gaps()[1], 72*time.Minute, 108*time.Minute)

		_, _ = client.Cards.Get(t.Context(), "a")
		expect.Between(t, "wait of the next call", s.gaps()[3], 48*time.Second, 72*time.Second)
	})
}
