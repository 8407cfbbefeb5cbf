package sursa_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// Users store receipts. Never change these values.
func TestReceiptJSONIsGolden(t *testing.T) {
	for golden, receipt := range map[string]sursa.Receipt{
		`{}`:                          {},
		`{"key":"k","key_scope":"s"}`: {Key: "k", KeyScope: "s"},
		`{"key":"k","first_sent":"2026-12-26T09:30:00.000000005Z","key_scope":"s"}`: {
			Key: "k", FirstSent: time.Date(2026, 12, 26, 9, 30, 0, 5, time.UTC), KeyScope: "s",
		},
	} {
		stored, err := json.Marshal(receipt)
		noError(t, err)
		equal(t, "JSON", string(stored), golden)
		var read sursa.Receipt
		noError(t, json.Unmarshal([]byte(golden), &read))
		equal(t, "receipt", read, receipt)
	}
}

// createOnce is the recipe in docs/errors.md. The receipt is stored JSON, or "{}" the first time.
func createOnce(ctx context.Context, client *sursa.Client, req sursa.CreateTextCardRequest, stored []byte) (toStore []byte, err error) {
	var receipt sursa.Receipt
	if err := json.Unmarshal(stored, &receipt); err != nil {
		return stored, err
	}
	_, err = client.Cards.CreateText(ctx, req, sursa.WithReceipt(receipt))
	if e, ok := errors.AsType[*sursa.CallError](err); ok {
		toStore, _ = json.Marshal(e.Receipt) // try again later if e.Retryable
	}
	return toStore, err
}

func TestRecipeSurvivesLostRepliesAndARestart(t *testing.T) {
	overBothVersions(t, "a create", func(t *testing.T, serve func(http.Handler) site) {
		fake := sursatest.New()
		s := serve(fake)
		fake.Inject(sursatest.Fault{AfterApply: true, Times: 5})
		stored, err := createOnce(t.Context(), s.client(t), refunds(), []byte("{}"))
		equal(t, "outcome", sursa.OutcomeOf(err), unknown)
		omits(t, string(stored), apiKey)

		kept, err := createOnce(t.Context(), s.client(t, sursa.WithAPIKey("a-rotated-key")), refunds(), stored)
		is(t, err, sursa.ErrKeyScopeChanged)
		equal(t, "outcome under another API key", sursa.OutcomeOf(err), unknown)
		equal(t, "retryable", sursa.IsRetryable(err), false)
		equal(t, "receipt", string(kept), string(stored))
		equal(t, "requests", len(fake.Requests()), 5)

		_, err = createOnce(t.Context(), s.client(t), refunds(), kept)
		noError(t, err)
		equal(t, "cards", len(fake.Cards()), 1)
	})
}

func receiptOf(t *testing.T, err error) sursa.Receipt {
	t.Helper()
	return as[*sursa.CallError](t, err).Receipt
}

func TestReceiptSendsAnUpsertAgain(t *testing.T) {
	bubble(t, "under any API key, at any age", func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{AfterApply: true, Times: 5})
		upsert := func(client *sursa.Client, opts ...sursa.CallOption) error {
			return errOf(client.Cards.UpsertByExternalID(t.Context(), "a", sursa.UpsertCardRequest{Title: "T"}, opts...))
		}
		receipt := receiptOf(t, upsert(server.Client()))
		time.Sleep(99 * time.Hour)
		noError(t, upsert(server.Client(sursa.WithAPIKey("other")), sursa.WithReceipt(receipt)))
		noError(t, upsert(server.Client(), sursa.WithResend(receipt.FirstSent)))
		equal(t, "requests", len(server.Requests()), 7)
		equal(t, "cards", len(server.Cards()), 1)
	})
}

func TestReceiptHasAFirstSentOnlyIfTheWriteMayHaveHappened(t *testing.T) {
	for status, sent := range map[int]bool{429: false, 400: false, 503: true, 204: true} {
		bubble(t, http.StatusText(status), func(t *testing.T) {
			client, start := newClient(t, replying(status, "")), time.Now()
			want := sursa.Receipt{Key: "k", KeyScope: client.KeyScope()}
			if sent {
				want.FirstSent = start.UTC()
			}
			equal(t, "receipt", receiptOf(t, creates(sursa.WithIdempotencyKey("k"))(t, client)), want)
			equal(t, "receipt of a read", receiptOf(t, errOf(client.Cards.Get(t.Context(), "a"))), sursa.Receipt{})
		})
	}
}

func TestResentWriteIsNeverNotApplied(t *testing.T) {
	s := newScript(t, failure(401))
	client := newClient(t, s.transport, sursa.WithProtocol(sursa.Protocol{KeyMethods: []string{"POST"}, KeyLifetime: time.Hour}))
	at, scope := time.Now().Add(-time.Minute), client.KeyScope()
	whole, keyless := sursa.Receipt{Key: "k", FirstSent: at, KeyScope: scope}, sursa.Receipt{FirstSent: at, KeyScope: scope}
	old := sursa.Receipt{Key: "k", FirstSent: at.Add(-time.Hour), KeyScope: scope}
	with, key, resend := sursa.WithReceipt, sursa.WithIdempotencyKey("k"), sursa.WithResend(at)
	invalid := sursa.ErrInvalidArgument
	for name, r := range map[string]struct {
		call  action
		match error
		want  sursa.Receipt
	}{
		"refused by the server":  {creates(with(whole)), sursa.ErrUnauthorized, whole},
		"a bad option":           {creates(nil, with(whole)), invalid, whole},
		"a bad method":           {does("post", nil, with(whole)), invalid, whole},
		"a receipt and a key":    {creates(with(whole), sursa.WithIdempotencyKey("other")), invalid, whole},
		"a receipt and a resend": {creates(with(sursa.Receipt{Key: "k"}), resend), invalid, whole},
		"two receipts":           {creates(with(whole), with(sursa.Receipt{Key: "other"})), invalid, whole},
		"a receipt with no key":  {creates(with(keyless)), invalid, keyless},
		"a resend with no key":   {creates(resend), invalid, keyless},
		"a resend with no time":  {creates(key, sursa.WithResend(time.Time{})), invalid, sursa.Receipt{Key: "k", FirstSent: time.Unix(0, 0).UTC(), KeyScope: scope}},
		"a receipt and no scope": {creates(with(sursa.Receipt{Key: "k", FirstSent: at})), sursa.ErrKeyScopeChanged, sursa.Receipt{Key: "k", FirstSent: at}},
		"an old receipt":         {creates(with(old)), sursa.ErrKeyExpired, old},
		"an unkeyed PATCH":       {does("PATCH", nil, with(keyless)), invalid, keyless},
		"a resent unkeyed PATCH": {does("PATCH", nil, resend, key), invalid, whole},
	} {
		err := r.call(t, client)
		is(t, err, r.match)
		equal(t, name+": outcome", sursa.OutcomeOf(err), unknown)
		equal(t, name+": retryable", sursa.IsRetryable(err), false)
		equal(t, name+": receipt", receiptOf(t, err), r.want)
	}
	equal(t, "requests", len(s.requests()), 1)
}

func TestReceiptsThatDoNotStopACall(t *testing.T) {
	s := newScript(t, created)
	client, foreign := newClient(t, s.transport), sursa.Receipt{Key: "k", FirstSent: time.Unix(1, 0), KeyScope: "other"}
	noError(t, creates(sursa.WithReceipt(sursa.Receipt{}), sursa.WithIdempotencyKey("a"))(t, client))
	noError(t, creates(sursa.WithReceipt(sursa.Receipt{Key: "b", KeyScope: "other"}))(t, client))
	noError(t, does("GET", nil, sursa.WithReceipt(foreign), sursa.WithResend(time.Now()))(t, client))
	noError(t, does("POST", nil, sursa.WithReceipt(foreign), sursa.WithReadOnly())(t, client))
	var keys string
	for _, r := range s.requests() {
		keys += r.key() + ","
	}
	equal(t, "keys", keys, "a,b,,,")
	says(t, creates(sursa.WithReceipt(sursa.Receipt{Key: "a\nb"}))(t, client), "printable ASCII")
}
