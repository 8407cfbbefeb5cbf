package sursatest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestErrorIsWhatARealWriteReturns(t *testing.T) {
	for status, code := range map[int]sursa.Code{402: "plan.full", 408: "slow", 409: sursa.CodeIdempotencyMismatch, 429: "limit", 503: "down"} {
		synctest.Test(t, func(t *testing.T) {
			server := sursatest.NewServer(t)
			server.Inject(sursatest.Fault{Status: status, Code: code, Times: -1})
			describe := func(err error) string {
				e, _ := errors.AsType[*sursa.CallError](err)
				reply, _ := errors.AsType[*sursa.APIError](err)
				return fmt.Sprint(reply.StatusCode, reply.Code, reply.Header.Get("X-Request-Id") != "", e.Outcome, e.Retryable, e.Attempts, e.Receipt.Key != "", e.Receipt.FirstSent.IsZero(), e.Receipt.KeyScope)
			}
			_, err := server.Client().Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "A"})
			expect.Equal(t, "error", describe(sursatest.Error(status, code)), describe(err))
		})
	}
	for _, err := range []error{sursatest.Error(409, sursa.CodeIdempotencyInProgress), sursatest.Error(408, "")} {
		expect.Equal(t, "outcome and retryable", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err)), "unknown true")
	}
}

func TestAddedCardsAreLikeAnyOthers(t *testing.T) {
	server := sursatest.NewServer(t)
	metadata := sursa.Metadata{"a": "kept"}
	server.AddCards(sursa.Card{ID: "z", ExternalID: "e"}, sursa.Card{ID: "card_000000003", Metadata: metadata}, sursa.Card{}, sursa.Card{ID: "a", ExternalID: "e"})
	metadata["a"] = "changed"
	cards := server.Client().Cards
	card, err := cards.UpsertByExternalID(t.Context(), "e", sursa.UpsertCardRequest{Title: "T"})
	expect.Equal(t, "upsert", fmt.Sprint(card.ID, err), "a<nil>")

	var listed string
	for card, err := range cards.All(t.Context(), sursa.ListCardsParams{Limit: 1}) {
		listed += fmt.Sprint(card.ID, card.ExternalID, card.Metadata, errors.Join(err, cards.Delete(t.Context(), card.ID)), ";")
	}
	expect.Equal(t, "cards", listed, "zmap[] <nil>;card_000000003map[a:kept] <nil>;card_000000004map[] <nil>;aemap[] <nil>;")
	expect.Equal(t, "query", server.Requests()[1].Query, "limit=1")
}

func TestOwnRouteIsBehindTheKeysAndTheFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, runs := sursatest.NewServer(t), 0
		server.Handle("POST /v1/orders/{id}", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if runs++; runs == 1 {
				panic(http.ErrAbortHandler)
			}
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Location", "/v1/orders/7")
			w.WriteHeader(http.StatusCreated)
			_, _ = fmt.Fprint(w, r.PathValue("id"), string(body), len(server.Cards())) //nolint:gosec // a test's own handler
		}))
		server.Inject(sursatest.Fault{Skip: 1, AfterApply: true})
		var resp sursa.Response
		err := server.Client().Do(t.Context(), "POST", "/v1/orders/7", "in", nil, sursa.WithResponseInto(&resp))
		expect.Equal(t, "result", fmt.Sprint(err, string(resp.Body), resp.Header.Get("Location"), runs), `<nil>7"in"0/v1/orders/72`)
		expect.Equal(t, "story", story(server), "0x 0x 201r")
	})
}

func TestGatewayFaultIsAPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{Gateway: true, Status: 200})
		server.Inject(sursatest.Fault{Gateway: true, Status: 404, AfterApply: true})
		_, err := create(t, server.Client(), "A")
		e, _ := errors.AsType[*sursa.APIError](err)
		expect.Equal(t, "reply", fmt.Sprintf("%s|%s|%s", e.Code, e.RequestID, e.Header.Get("Content-Type")), "||text/html")
		expect.Equal(t, "story", story(server), "200 404x")
	})
}
