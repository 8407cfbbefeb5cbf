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
)

// failingInside is a protocol under which a 2xx with an "error" is a failure, and every error gets one action.
func failingInside(a sursa.Action, keyed bool) sursa.Protocol {
	p := *classifying(a)
	p.Keyed = func(string, string) bool { return keyed }
	p.Failed = func(r *sursa.Response) bool { return bytes.Contains(r.Body, []byte(`"error"`)) }
	return p
}

func TestFailedAndTheActionsThatSayWhatHappened(t *testing.T) {
	const keyed, noKey = true, false
	ok := typed("application/json", 200, "{}")
	for name, r := range map[string]struct {
		protocol sursa.Protocol
		steps    steps
		want     string // the outcome, whether it is retryable, and the requests
		above    string // the status that a client above a Transport gets
	}{
		"no failure":                  {failingInside(sursa.ActionDefault, keyed), steps{ok}, "applied false 1", "200"},
		"a failure":                   {failingInside(sursa.ActionDefault, keyed), steps{failure(200)}, "unknown false 1", "200"},
		"a large failure":             {failingInside(sursa.ActionDefault, keyed), steps{reply(200, strings.Repeat(" ", 2<<20)+envelope("c"))}, "unknown false 1", "200"},
		"a failure that is final":     {failingInside(sursa.ActionFail, keyed), steps{failure(200)}, "unknown false 1", "200"},
		"a failure that passes":       {failingInside(sursa.ActionRetry, keyed), steps{failure(200), ok}, "applied false 2", "200"},
		"that with no key":            {failingInside(sursa.ActionRetry, noKey), steps{failure(200), ok}, "unknown false 1", "200"},
		"already created":             {failingInside(sursa.ActionApplied, keyed), steps{failure(409)}, "applied false 1", "409"},
		"that after a lost reply":     {failingInside(sursa.ActionApplied, keyed), steps{drop, failure(409)}, "applied false 2", "409"},
		"that from a gateway":         {failingInside(sursa.ActionApplied, keyed), steps{reply(400, "")}, "unknown false 1", "400"},
		"that to a request with none": {failingInside(sursa.ActionApplied, noKey), steps{failure(409)}, "unknown false 1", "409"},
		"a rejection in a 200":        {failingInside(sursa.ActionReject, noKey), steps{failure(200)}, "not applied false 1", "200"},
		"a rejection in a 500":        {failingInside(sursa.ActionReject, noKey), steps{failure(500)}, "not applied false 1", "500"},
		"a rejection when in doubt":   {failingInside(sursa.ActionReject, keyed), steps{drop, failure(400)}, "unknown false 2", ""},
		"that in a 200":               {failingInside(sursa.ActionReject, keyed), steps{drop, failure(200)}, "unknown false 2", "200"},
		"a throttle":                  {failingInside(sursa.ActionThrottle, noKey), steps{reply(503, "")}, "not applied true 5", "503"},
		"a throttle that passes":      {failingInside(sursa.ActionThrottle, noKey), steps{failure(200), failure(400), ok}, "applied false 3", "200"},
		"a throttle when in doubt":    {failingInside(sursa.ActionThrottle, keyed), steps{drop, failure(400)}, "unknown true 5", ""},
	} {
		bothWays(t, name, func(t *testing.T, send post) {
			s := newScript(t, r.steps...)
			err := send(t, r.protocol, s.transport)
			equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), len(s.requests())), r.want)
		})
		bubble(t, name+" as the client above sees it", func(t *testing.T) {
			got, _ := fetch(above(t, r.protocol, newScript(t, r.steps...).transport), request(t.Context(), "POST", things, ""))
			status, _, _ := strings.Cut(got, " ")
			equal(t, "status", status, r.above)
		})
	}
}

func TestAlreadyCreatedIsAnErrorOfAClientAndNotOfTrack(t *testing.T) {
	p, via := failingInside(sursa.ActionApplied, true), replying(409, envelope("exists"))
	is(t, postByDo(t, p, via), sursa.Code("exists"))
	noError(t, postByTrack(t, p, via))
	err := sursa.Track(t.Context(), posting(above(t, p, via), things, ""))
	says(t, as[sdkError](t, err), "409")
	equal(t, "outcome when the function fails", sursa.OutcomeOf(err), applied)
}

func TestFailedIsAskedOnlyAboutTheMethodsThatWrite(t *testing.T) {
	p, via := failingInside(sursa.ActionDefault, true), replying(200, envelope("some.code"))
	client := newClient(t, via, sursa.WithProtocol(p))
	noError(t, does("GET", nil)(t, client))
	for _, out := range []any{nil, new([]byte), new(struct{})} {
		is(t, does("PUT", out)(t, client), sursa.Code("some.code"))
	}
	err := does("POST", nil, sursa.WithReadOnly())(t, client)
	is(t, err, sursa.Code("some.code"))
	equal(t, "outcome of a POST that reads", sursa.OutcomeOf(err), notApplied)
}

func TestReplyThatIsTooLargeForFailedIsUnknown(t *testing.T) {
	bothWays(t, "33 MiB", func(t *testing.T, send post) {
		err := send(t, failingInside(sursa.ActionDefault, true), newScript(t, reply(200, "", "Content-Length", fmt.Sprint(33<<20))).transport)
		says(t, err, "32 MiB", "1 attempt, outcome unknown")
	})
}

func TestThrottleIsPacedLikeA429(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, failure(400, "Retry-After", "60"), created)
		client, start := newClient(t, s.transport, sursa.WithProtocol(failingInside(sursa.ActionThrottle, false))), time.Now()
		is(t, client.Do(within(t, second), "POST", "/v1/x", nil, nil), sursa.ErrBadRequest)
		noError(t, client.Do(context.Background(), "POST", "/v1/x", nil, nil))
		equal(t, "wait of the next call", time.Since(start), time.Minute)
	})
}

func TestEmptyPathIsTheBaseURL(t *testing.T) {
	s := newScript(t, created)
	for _, path := range []string{"/graphql", "/graphql/"} {
		client := newClient(t, s.transport, sursa.WithProtocol(sursa.Protocol{}), sursa.WithBaseURL(baseURL+path))
		noError(t, client.Do(t.Context(), http.MethodPost, "", nil, nil))
		equal(t, "path", s.requests()[len(s.requests())-1].RequestURI, path)
	}
	is(t, newClient(t, s.transport).Do(t.Context(), http.MethodPost, "", nil, nil), sursa.ErrInvalidArgument)
}

func TestAlreadyCreatedProvesAWriteWhoseFirstReplyDidNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, typed("application/grpc", 200, "x"), failure(409))
		write := posting(above(t, failingInside(sursa.ActionApplied, true), s.transport), things, "")
		err := sursa.Track(t.Context(), func(ctx context.Context) error { return errors.Join(write(ctx), write(ctx)) })
		says(t, err, "2 attempts, outcome applied")
	})
}
