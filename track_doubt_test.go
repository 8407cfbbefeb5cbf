package sursa_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
)

// These tests are about what Track learns outside the calls of its write.

func returning(err error) step { return func(context.Context) error { return err } }

func TestFunctionThatFailsAfterA2xx(t *testing.T) {
	coded, bare := sursa.DefaultProtocol(), sursa.Protocol{}
	json := func(status int, body string) http.HandlerFunc { return typed("application/json", status, body) }
	large := strings.Repeat("1", 2<<20)
	for name, r := range map[string]struct {
		protocol sursa.Protocol
		step     http.HandlerFunc
		want     sursa.Outcome
	}{
		"gRPC":                           {bare, reply(200, "", "Content-Type", "application/grpc", "Grpc-Status", "7"), unknown},
		"gRPC, where errors have codes":  {coded, reply(200, "", "Content-Type", "application/grpc"), unknown},
		"GraphQL":                        {coded, json(200, `{"errors":[{"message":"no"}]}`), unknown},
		"a 200 where none has a code":    {bare, json(200, `{"id":1}`), unknown},
		"a 200 of JSON":                  {coded, json(200, `{"id":1}`), applied},
		"a 200 of XML":                   {coded, typed("text/xml", 200, `<Result><ID>1</ID></Result>`), applied},
		"a 200 of XML with an error":     {coded, typed("text/xml", 200, `<Response><Error>no</Error></Response>`), unknown},
		"a 200 of XML that is not whole": {coded, typed("text/xml", 200, `<Result><ID>`), unknown},
		"a 200 of text":                  {coded, typed("text/plain", 200, "no"), unknown},
		"a 201 where none has a code":    {bare, json(201, large), applied},
		"a 201 of text":                  {coded, typed("text/plain", 201, "ok"), applied},
		"a 201 with a code":              {coded, typed("text/plain", 201, envelope("some.code")), unknown},
		"a 201 that is too large to see": {coded, json(201, large), unknown},
		"a 204":                          {coded, reply(204, ""), applied},
	} {
		bubble(t, name, func(t *testing.T) {
			client := above(t, r.protocol, newScript(t, r.step).transport)
			err := sursa.Track(t.Context(), inSequence(posting(client, things, "a"), returning(io.EOF)))
			is(t, err, io.EOF)
			equal(t, "outcome", sursa.OutcomeOf(err), r.want)
		})
	}
}

func TestTrackThatMayHaveFollowedTheWrongWrite(t *testing.T) {
	const other = "http://other.test/v1/things"
	for name, r := range map[string]struct {
		urls  []string
		steps steps
		want  sursa.Outcome
	}{
		"a token, and then the order":        {[]string{baseURL + "/v1/token", things}, steps{created}, unknown},
		"a refused token, and the order":     {[]string{baseURL + "/v1/token", things}, steps{failure(400)}, notApplied},
		"a failover":                         {[]string{things, other}, steps{failure(429), created}, unknown},
		"a failover, and a refusal at home":  {[]string{things, other, things}, steps{failure(429), created, failure(400)}, unknown},
		"a refresh elsewhere, and a success": {[]string{things, other, things}, steps{failure(401), created}, applied},
		"a write elsewhere after a success":  {[]string{things, other}, steps{created}, applied},
		"a token elsewhere, and a refusal":   {[]string{other, things}, steps{created, failure(400)}, notApplied},
	} {
		bubble(t, name, func(t *testing.T) {
			client := through(t, newScript(t, r.steps...).transport, maxAttempts(1))
			var writes []step
			for _, url := range r.urls {
				writes = append(writes, posting(client, url, "a"))
			}
			err := sursa.Track(t.Context(), inSequence(append(writes, returning(nil))...))
			equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err)), fmt.Sprint(r.want, false))
		})
	}
}

func TestWriteThatALowerTransportServesHasNotGoneElsewhere(t *testing.T) {
	inner := through(t, newScript(t, failure(429), reply(307, "", "Location", "/v1/moved"), failure(400)).transport, maxAttempts(1))
	outer := through(t, inner.Transport, sursa.WithBaseURL("http://other.test"))
	err := sursa.Track(t.Context(), retrying(2, posting(outer, things, "a")))
	is(t, err, sursa.ErrBadRequest)
	equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
}

func TestTrackWithNoWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now, noToken := time.Now().UTC(), fmt.Errorf("%w: no token", sursa.ErrNotSent)
		unsent, sent := sursa.Receipt{Key: "k", KeyScope: "s"}, sursa.Receipt{Key: "k", KeyScope: "s", FirstSent: now.Add(-time.Hour)}
		doubted := sursa.Receipt{Key: "k", KeyScope: "s", FirstSent: now}
		ofAClient := postByDo(t, sursa.DefaultProtocol(), failingFirst(nil, 0))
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
			e := as[*sursa.CallError](t, err)
			equal(t, name+": receipt", e.Receipt, r.want)
			equal(t, name+": key", e.IdempotencyKey, "")
			equal(t, name+": not applied", e.Outcome == notApplied, r.want.FirstSent.IsZero())
			equal(t, name+": matches ErrNotSent", errors.Is(err, sursa.ErrNotSent), r.want.FirstSent.IsZero())
		}
	})
}

func TestPanicInAHookDoesNotLoseATrackedWrite(t *testing.T) {
	for name, p := range map[string]sursa.Protocol{"keyed": sursa.DefaultProtocol(), "unkeyed": unkeyed()} {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, created)
			once := true
			write := posting(above(t, p, s.transport, sursa.WithAttemptHook(func(context.Context, sursa.Attempt) {
				if once {
					once = false
					panic("in a hook")
				}
			})), things, "a")
			err := sursa.Track(t.Context(), inSequence(func(ctx context.Context) error {
				defer func() { equal(t, "panic", recover(), "in a hook") }()
				return write(ctx)
			}, write))
			equal(t, "outcome", sursa.OutcomeOf(err), applied)
			equal(t, "keys that the server saw", keysOf(s), 1)
		})
	}
}
