package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestWritePassesAndLeavesNothing(t *testing.T) {
	r := runAgainst(t.Context(), t, account(), unaltered, "-write")
	r.expect(t, exitOK, "")
	if got := strings.Join(r.names(skipped), " "); got != "chat.error sources.put-document" {
		t.Errorf("skipped %s", got)
	}
}

func TestAnAccountTooLargeToListIsCleanedByID(t *testing.T) {
	f := account()
	f.AddCards(make([]sursa.Card, 60)...)
	runAgainst(t.Context(), t, f, inRequest("limit=100", "limit=2"), "-write").expect(t, exitOK, "")
}

func TestWithoutWriteItOnlyReads(t *testing.T) {
	for _, f := range []*sursatest.Fake{account(), sursatest.New()} {
		runAgainst(t.Context(), t, f, unaltered).expect(t, exitOK, "")
		for _, r := range f.Requests() {
			if r.Method != http.MethodGet && r.Path != "/v1/search" && r.Path != "/v1/catalog/resolve" {
				t.Errorf("sent %s %s", r.Method, r.Path)
			}
		}
	}
}

func TestReadingFindsWrongGuessesInTheAccountsCards(t *testing.T) {
	runAgainst(t.Context(), t, account(), inReply("next_cursor", "next")).expect(t, exitFailed, "cards.paging")
	runAgainst(t.Context(), t, account(), inReply(`"card_id"`, `"id"`)).expect(t, exitFailed, "search.hits")
	runAgainst(t.Context(), t, account(), on("GET /v1/cards/", inReply(private, private+"!"))).expect(t, exitFailed, "cards.get")
}

func TestAnEmptyIndexIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := runAgainst(t.Context(), t, account(), inRequest(`"query":"`, `"query":"absent`), "-write")
		r.expect(t, exitOK, "")
		expect.Contains(t, r.stdout, "skip search.hits")
	})
}

func TestInterruptDuringASlowCreateLeavesNothing(t *testing.T) {
	for _, path := range []string{"/v1/cards/text", "/v1/webhooks"} {
		synctest.Test(t, func(t *testing.T) {
			f := account()
			f.Inject(sursatest.Fault{Method: http.MethodPost, Path: path, Skip: 1, Hold: 3 * time.Second})
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			r := runAgainst(ctx, t, f, unaltered, "-write")
			r.expect(t, exitFailed, "")
			expect.Contains(t, r.stdout, "ok   cleanup")
		})
	}
}

func TestObjectsWhoseRepliesAreLostAreRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := account()
		f.Inject(sursatest.Fault{Method: http.MethodPost, Path: "/v1/webhooks", Times: -1, AfterApply: true, ReleaseKey: true})
		runAgainst(t.Context(), t, f, unaltered, "-write").expect(t, exitFailed, "webhooks.create")
	})
}

func TestEchoedSecretsAreNotShown(t *testing.T) {
	var secret string
	alter := func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		if r.URL.Path == "/v1/catalog/resolve" {
			w.Header().Set("X-Request-Id", secret)
			w.WriteHeader(http.StatusNotFound)
			_, _ = fmt.Fprintf(w, `{"error":{"code":"%s\nforged %s","message":%q}}`, secret, testKey, private)
			return
		}
		editReply(func(reply *httptest.ResponseRecorder) {
			body := strings.ReplaceAll(reply.Body.String(), `"secret"`, `"token"`)
			if object, _ := decode([]byte(body)).(map[string]any); object["token"] != nil {
				secret = fmt.Sprint(object["token"])
			}
			reply.Body.Reset()
			reply.Body.WriteString(body)
		})(w, r, fake)
	}
	r := runAgainst(t.Context(), t, account(), alter, "-write")
	r.expect(t, exitFailed, "webhooks.secret catalog.resolve")
	expect.Contains(t, r.stdout, "404 [redacted] forged [redacted]; request ID [redacted]")
}

func TestAnUnusableServerGetsOneMessage(t *testing.T) {
	for message, alter := range map[string]alteration{
		"refused the API key": answer(http.StatusUnauthorized),
		"cannot be reached":   func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := runAgainst(t.Context(), t, account(), alter, "-write")
			r.expect(t, exitCannotStart, "")
			expect.Contains(t, r.stderr, message)
			expect.Between(t, "lines", strings.Count(r.stdout+r.stderr, "\n"), 1, 1)
		})
	}
}

func TestAMissingKeyGetsOneMessage(t *testing.T) {
	var out strings.Builder
	status := run(t.Context(), nil, "", &out, &out)
	if want := "sursa-check: There is no API key: set SURSA_API_KEY.\n"; status != exitCannotStart || out.String() != want {
		t.Errorf("status %d and output %q", status, out.String())
	}
}
