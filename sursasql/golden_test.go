package sursasql_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
)

// keyRecorder answers each request with a card, and notes its idempotency key.
type keyRecorder struct{ keys []string }

func (k *keyRecorder) RoundTrip(r *http.Request) (*http.Response, error) {
	k.keys = append(k.keys, r.Header.Get("Idempotency-Key"))
	return &http.Response{
		StatusCode: http.StatusCreated, Request: r, Header: http.Header{"Content-Type": {"application/json"}, "X-Request-Id": {"req_new"}},
		Body: io.NopCloser(strings.NewReader(`{"id":"card_new","title":"a","status":"ready"}`)),
	}, r.Body.Close()
}

// The files in testdata are what version 1 stored. Every later release must open them, so never edit them.
func TestJournalOfVersion1StillOpens(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		file := "testdata/journal-v1-sqlite.sql"
		if onPostgres(address) {
			file = "testdata/journal-v1-postgres.sql"
		}
		dump, err := os.ReadFile(file)
		expect.NoError(t, err)
		db := testdb.Open(t, address)
		mustExec(t, db, string(dump))

		r, server := newStoreRig(t, db), new(keyRecorder)
		r.client, err = sursa.NewClient(sursa.WithBaseURL("https://api.test"), sursa.WithAPIKey("sk_golden_0123456789"), sursa.WithHTTPClient(&http.Client{Transport: server}))
		expect.NoError(t, err)

		var unknown []string
		for e, err := range r.Unknown(t.Context()) {
			expect.NoError(t, err)
			unknown = append(unknown, fmt.Sprint(e.Account, " ", e.Name, " ", e.Operation, " ", e.Receipt.Key, " ", e.Receipt.FirstSent.UTC().Format(time.DateOnly)))
			expect.Equal(t, "key scope", e.Receipt.KeyScope, r.client.KeyScope())
		}
		expect.Equal(t, "unknown", strings.Join(unknown, "; "),
			"acme in-doubt Cards.CreateText 475b06f0-9597-47fc-929e-d3e99bd168c1 2000-01-01; "+
				"acme held Cards.CreateText 7c72d166-4822-49fd-a3f9-ab543797577f 2000-01-01")

		var resp sursa.Response
		card, err := r.client.Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "a", BodyMarkdown: "b"}, r.Once("acme", "applied"), sursa.WithResponseInto(&resp))
		expect.NoError(t, err)
		expect.Equal(t, "stored reply", fmt.Sprintln(card.ID, resp.StatusCode, resp.RequestID, resp.Replayed), "card_old 201 req_old true\n")
		_, err = r.client.Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "other", BodyMarkdown: "b"}, r.Once("acme", "applied"))
		expect.Is(t, err, sursa.ErrRequestChanged)

		for _, name := range []string{"in-doubt", "held"} { // whose keys have long expired
			err := r.create(t.Context(), "acme", name)
			expect.Is(t, err, sursa.ErrKeyExpired)
			expect.Equal(t, name, sursa.OutcomeOf(err), sursa.OutcomeUnknown)
		}
		expect.Equal(t, "requests", len(server.keys), 0)

		expect.NoError(t, r.create(t.Context(), "acme", "not-applied"))
		expect.NoError(t, r.Resolve(t.Context(), "acme", "held", sursa.OutcomeNotApplied))
		expect.NoError(t, r.create(t.Context(), "acme", "held"))
		expect.Equal(t, "keys", fmt.Sprint(server.keys), "[deac2be7-7009-4da6-8c2a-2ee9adea496f 7c72d166-4822-49fd-a3f9-ab543797577f]")

		pruned, err := r.Prune(t.Context(), time.Date(2000, 1, 2, 0, 0, 0, 0, time.UTC))
		expect.NoError(t, err)
		expect.Equal(t, "pruned", pruned, 1)
	})
}
