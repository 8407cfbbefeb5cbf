package sursa_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

// Users store these. A change here would make their restarted jobs write twice.
func TestDerivedKeysAreGolden(t *testing.T) {
	for _, r := range []struct {
		args       []string
		netstrings string
		key        string
	}{
		{[]string{"sync", "42"}, "4:sync,2:42,", "a4dc2cde7c6095e02809bca0c6a7a425e56eb851994c27f1d421d17c161a195e"},
		{[]string{"sync4", "2"}, "5:sync4,1:2,", "70ff355d137ac9eee8fd35ea6e7506e5882cc1ffefc78af304a65def093552ce"},
		{[]string{""}, "0:,", "643d76d2766c1c66bf6df40630304dc3b86aa16ace3849a62e16419d2ed3cce7"},
		{[]string{"картка", "", "a,b"}, "12:картка,0:,3:a,b,", "94bb6aac705cba18d2d36bb65b07e1a70f8c1cc33d0bab4c2b6e1a41b382405d"},
	} {
		expect.Equal(t, r.netstrings, sursa.DeriveIdempotencyKey(r.args[0], r.args[1:]...), r.key)
		expect.Equal(t, "hash of "+r.netstrings, fmt.Sprintf("%x", sha256.Sum256([]byte(r.netstrings))), r.key)
	}
}

func TestKeyScope(t *testing.T) {
	scope := func(address, key string) string {
		return testkit.NewClient(t, nil, sursa.WithBaseURL(address), sursa.WithAPIKey(key)).KeyScope()
	}
	const golden = "9185b9b9cad0beb424c688d0c7a10ad6bcea7670c5b15f89d94f4496d8357dc8" // stored by queued jobs
	for _, address := range []string{"https://api.test", "https://API.test:443/v1/", "HTTPS://api.test/"} {
		expect.Equal(t, address, scope(address, " key\n"), golden)
	}
	for _, other := range []string{scope("https://api.test", "key2"), scope("https://api.test/eu", "key"), scope("https://api.test:80", "key")} {
		expect.Different(t, "scopes", other, golden)
	}
}

func TestRandomKeysIgnoreTheHostsUUIDSource(t *testing.T) {
	uuid.SetRand(strings.NewReader(strings.Repeat("x", 1024)))
	defer uuid.SetRand(nil)
	a, b := sursa.NewIdempotencyKey(), sursa.NewIdempotencyKey()
	expect.Different(t, "keys", a, b)
	expect.Equal(t, "version", uuid.MustParse(a).Version(), 4)
}

func TestLostResponseIsReplayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{AfterApply: true})
		var resp sursa.Response
		card, err := server.Client().Cards.CreateText(t.Context(), testkit.Refunds(), sursa.WithResponseInto(&resp))
		expect.NoError(t, err)
		expect.Equal(t, "replayed", resp.Replayed, true)
		expect.Equal(t, "executions", testkit.Executed(server), 1)
		expect.Equal(t, "card", card.ID, server.Cards()[0].ID)
	})
}

func TestCallsNeverShareAKey(t *testing.T) {
	server := sursatest.NewServer(t)
	client, req := server.Client(), testkit.Refunds()
	_, err := client.Cards.CreateText(t.Context(), req, sursa.WithIdempotencyKey("mine"))
	expect.NoError(t, err)
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if _, err := client.Cards.CreateText(t.Context(), req); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	keys := map[string]bool{}
	for _, r := range server.Requests() {
		keys[r.IdempotencyKey] = true
	}
	expect.Equal(t, "keys", len(keys), 21)
	expect.Equal(t, "cards", len(server.Cards()), 21)
}

func TestKeyInTheErrorMakesResendingSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{AfterApply: true, Times: 5})
		_, err := server.Client().Cards.CreateText(t.Context(), testkit.Refunds())
		key := expect.As[*sursa.CallError](t, err).IdempotencyKey
		expect.Says(t, err, "outcome unknown", key)

		body, err := sursa.JSONBody(testkit.Refunds())
		expect.NoError(t, err)
		expect.NoError(t, server.Client().Do(t.Context(), "POST", "/v1/cards/text", body, nil, sursa.WithIdempotencyKey(key)))
		expect.Equal(t, "cards", len(server.Cards()), 1)
	})
}

func TestResend(t *testing.T) {
	resend := func(t *testing.T, age time.Duration, s *testkit.Script, opts ...sursa.CallOption) error {
		client := testkit.NewClient(t, s.Transport)
		return testkit.Creates(append(opts, testkit.SentAt(client, time.Now().Add(-age)))...)(t, client)
	}
	testkit.Bubble(t, "counts as an unknown send", func(t *testing.T) {
		err := resend(t, time.Hour, testkit.NewScript(t, testkit.Failure(422)))
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
		expect.Omits(t, err.Error(), "new key")
	})
	testkit.Bubble(t, "is unknown even when refused", func(t *testing.T) {
		err := resend(t, time.Hour, testkit.NewScript(t, testkit.Created), sursa.WithAttemptTimeout(0))
		expect.Is(t, err, sursa.ErrInvalidArgument)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
	})
	testkit.Bubble(t, "is sent just under 23 hours", func(t *testing.T) {
		expect.NoError(t, resend(t, 23*time.Hour-time.Second, testkit.NewScript(t, testkit.Created)))
	})
	testkit.Bubble(t, "is not sent at 23 hours", func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Created)
		err := resend(t, 23*time.Hour, s)
		expect.Is(t, err, sursa.ErrKeyExpired)
		expect.Equal(t, "requests", len(s.Requests()), 0)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
		expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
	})
	testkit.Bubble(t, "stops when the key expires between attempts", func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Failure(503, "Retry-After", "60"), testkit.Created)
		expect.Is(t, resend(t, 23*time.Hour-time.Second, s), sursa.ErrKeyExpired, sursa.ErrServer)
		expect.Equal(t, "requests", len(s.Requests()), 1)
	})
	testkit.Bubble(t, "of a DELETE is sent at any age, and its 404 settles nothing", func(t *testing.T) {
		client := testkit.NewClient(t, testkit.NewScript(t, testkit.Failure(404)).Transport)
		err := client.Cards.Delete(t.Context(), "a", testkit.SentAt(client, time.Now().Add(-99*time.Hour)))
		expect.Is(t, err, sursa.ErrNotFound)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
	})
}

func TestKeyExpiresWithinOneCallOnlyIfItsOutcomeIsUnknown(t *testing.T) {
	slow := sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 30 * time.Hour, MaxDelay: 30 * time.Hour})
	for status, want := range map[int]error{503: sursa.ErrKeyExpired, 429: nil} {
		testkit.Bubble(t, fmt.Sprint(status), func(t *testing.T) {
			_, err := testkit.NewClient(t, testkit.NewScript(t, testkit.Failure(status), testkit.Created).Transport, slow).Cards.CreateText(t.Context(), testkit.Refunds())
			expect.Is(t, err, want)
		})
	}
}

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
		expect.NoError(t, err)
		expect.Equal(t, "JSON", string(stored), golden)
		var read sursa.Receipt
		expect.NoError(t, json.Unmarshal([]byte(golden), &read))
		expect.Equal(t, "receipt", read, receipt)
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
	testkit.OverBothVersions(t, "a create", func(t *testing.T, serve func(http.Handler) testkit.Site) {
		fake := sursatest.New()
		s := serve(fake)
		fake.Inject(sursatest.Fault{AfterApply: true, Times: 5})
		stored, err := createOnce(t.Context(), s.Client(t), testkit.Refunds(), []byte("{}"))
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
		expect.Omits(t, string(stored), testkit.APIKey)

		kept, err := createOnce(t.Context(), s.Client(t, sursa.WithAPIKey("a-rotated-key")), testkit.Refunds(), stored)
		expect.Is(t, err, sursa.ErrKeyScopeChanged)
		expect.Equal(t, "outcome under another API key", sursa.OutcomeOf(err), testkit.Unknown)
		expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
		expect.Equal(t, "receipt", string(kept), string(stored))
		expect.Equal(t, "requests", len(fake.Requests()), 5)

		_, err = createOnce(t.Context(), s.Client(t), testkit.Refunds(), kept)
		expect.NoError(t, err)
		expect.Equal(t, "cards", len(fake.Cards()), 1)
	})
}

func receiptOf(t *testing.T, err error) sursa.Receipt {
	t.Helper()
	return expect.As[*sursa.CallError](t, err).Receipt
}

func TestReceiptSendsAnUpsertAgain(t *testing.T) {
	testkit.Bubble(t, "under any API key, at any age", func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{AfterApply: true, Times: 5})
		upsert := func(client *sursa.Client, opts ...sursa.CallOption) error {
			return testkit.ErrOf(client.Cards.UpsertByExternalID(t.Context(), "a", sursa.UpsertCardRequest{Title: "T"}, opts...))
		}
		receipt := receiptOf(t, upsert(server.Client()))
		time.Sleep(99 * time.Hour)
		expect.NoError(t, upsert(server.Client(sursa.WithAPIKey("other")), sursa.WithReceipt(receipt)))
		expect.NoError(t, upsert(server.Client(), sursa.WithReceipt(sursa.Receipt{FirstSent: receipt.FirstSent})))
		expect.Equal(t, "requests", len(server.Requests()), 7)
		expect.Equal(t, "cards", len(server.Cards()), 1)
	})
}

func TestReceiptHasAFirstSentOnlyIfTheWriteMayHaveHappened(t *testing.T) {
	for status, sent := range map[int]bool{429: false, 400: false, 503: true, 204: true} {
		testkit.Bubble(t, http.StatusText(status), func(t *testing.T) {
			client, start := testkit.NewClient(t, testkit.NewScript(t, testkit.Failure(status)).Transport), time.Now()
			want := sursa.Receipt{Key: "k", KeyScope: client.KeyScope(), Request: testkit.RefundsHash}
			if sent {
				want.FirstSent = start.UTC()
			}
			expect.Equal(t, "receipt", receiptOf(t, testkit.Creates(testkit.NewKey("k"))(t, client)), want)
			expect.Equal(t, "receipt of a read", receiptOf(t, testkit.ErrOf(client.Cards.Get(t.Context(), "a"))), sursa.Receipt{})
		})
	}
}

func TestResentWriteIsNeverNotApplied(t *testing.T) {
	s := testkit.NewScript(t, testkit.Failure(401))
	client := testkit.NewClient(t, s.Transport, sursa.WithProtocol(sursa.Protocol{KeyMethods: []string{"POST"}, KeyLifetime: time.Hour}))
	at, scope := time.Now().Add(-time.Minute), client.KeyScope()
	whole, keyless := sursa.Receipt{Key: "k", FirstSent: at, KeyScope: scope}, sursa.Receipt{FirstSent: at, KeyScope: scope}
	old := sursa.Receipt{Key: "k", FirstSent: at.Add(-time.Hour), KeyScope: scope}
	with, invalid := sursa.WithReceipt, sursa.ErrInvalidArgument
	for name, r := range map[string]struct {
		call  testkit.Action
		match error
		want  sursa.Receipt
	}{
		"refused by the server":  {testkit.Creates(with(whole)), sursa.ErrUnauthorized, whole},
		"a bad option":           {testkit.Creates(nil, with(whole)), invalid, whole},
		"a bad method":           {testkit.Does("post", nil, with(whole)), invalid, whole},
		"a receipt and a key":    {testkit.Creates(with(whole), sursa.WithIdempotencyKey("other")), invalid, whole},
		"two receipts":           {testkit.Creates(with(whole), with(sursa.Receipt{Key: "other"})), invalid, whole},
		"a receipt with no key":  {testkit.Creates(with(keyless)), invalid, keyless},
		"a receipt and no scope": {testkit.Creates(with(sursa.Receipt{Key: "k", FirstSent: at})), sursa.ErrKeyScopeChanged, sursa.Receipt{Key: "k", FirstSent: at}},
		"an old receipt":         {testkit.Creates(with(old)), sursa.ErrKeyExpired, old},
		"an unkeyed PATCH":       {testkit.Does("PATCH", nil, with(keyless)), invalid, keyless},
		"that with a key":        {testkit.Does("PATCH", nil, with(whole)), invalid, whole},
	} {
		err := r.call(t, client)
		expect.Is(t, err, r.match)
		expect.Equal(t, name+": outcome", sursa.OutcomeOf(err), testkit.Unknown)
		expect.Equal(t, name+": retryable", sursa.IsRetryable(err), false)
		expect.Equal(t, name+": receipt", receiptOf(t, err), r.want)
	}
	expect.Equal(t, "requests", len(s.Requests()), 1)
}

func TestReceiptsThatDoNotStopACall(t *testing.T) {
	s := testkit.NewScript(t, testkit.Created)
	client, foreign := testkit.NewClient(t, s.Transport), sursa.Receipt{Key: "k", FirstSent: time.Unix(1, 0), KeyScope: "other"}
	expect.NoError(t, testkit.Creates(sursa.WithReceipt(sursa.Receipt{}), sursa.WithIdempotencyKey("a"))(t, client))
	expect.NoError(t, testkit.Creates(sursa.WithReceipt(sursa.Receipt{Key: "b", KeyScope: "other"}))(t, client))
	expect.NoError(t, testkit.Does("GET", nil, sursa.WithReceipt(foreign))(t, client))
	expect.NoError(t, testkit.Does("POST", nil, sursa.WithReceipt(foreign), sursa.WithReadOnly())(t, client))
	var keys string
	for _, r := range s.Requests() {
		keys += r.Key() + ","
	}
	expect.Equal(t, "keys", keys, "a,b,,,")
	expect.Says(t, testkit.Creates(sursa.WithReceipt(sursa.Receipt{Key: "a\nb"}))(t, client), "printable ASCII")
}

func savingTo(saved *[]sursa.Receipt, err error) sursa.CallOption {
	return sursa.WithReceiptHook(func(_ context.Context, r sursa.Receipt) error {
		*saved = append(*saved, r)
		return err
	})
}

func TestReceiptHook(t *testing.T) {
	p := sursa.DefaultProtocol()
	testkit.BothWays(t, "gets what a crash would leave", func(t *testing.T, send testkit.Post) {
		s := testkit.NewScript(t, testkit.Drop)
		var saved []sursa.Receipt
		slow := sursa.WithReceiptHook(func(context.Context, sursa.Receipt) error {
			expect.Equal(t, "requests before the hook", len(s.Requests()), 0)
			time.Sleep(time.Second)
			return nil
		})
		err := send(t, p, s.Transport, savingTo(&saved, nil), slow)
		expect.Equal(t, "receipts", fmt.Sprint(saved), fmt.Sprint([]sursa.Receipt{receiptOf(t, err)}))
		expect.Equal(t, "key", saved[0].Key, s.Requests()[0].Key())

		err = send(t, p, testkit.Replying(401, ""), sursa.WithReceipt(saved[0]), savingTo(&saved, nil))
		expect.Equal(t, "outcome after the restart, and receipts", fmt.Sprint(sursa.OutcomeOf(err), len(saved)), "unknown 1")
	})
	testkit.BothWays(t, "keeps an unkeyed write from being sent after a crash", func(t *testing.T, send testkit.Post) {
		var saved []sursa.Receipt
		s := testkit.NewScript(t, testkit.Created)
		expect.NoError(t, send(t, testkit.Unkeyed(), s.Transport, savingTo(&saved, nil)))
		err := send(t, testkit.Unkeyed(), s.Transport, sursa.WithReceipt(saved[0]))
		expect.Equal(t, "outcome and requests", fmt.Sprint(sursa.OutcomeOf(err), len(s.Requests())), "unknown 1")
	})
	testkit.BothWays(t, "fails", func(t *testing.T, send testkit.Post) {
		s := testkit.NewScript(t, testkit.Created)
		err := send(t, p, s.Transport, savingTo(new([]sursa.Receipt), io.ErrShortWrite))
		expect.Is(t, err, io.ErrShortWrite)
		expect.Equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), receiptOf(t, err).FirstSent.IsZero(), len(s.Requests())), "not applied true 0")
	})
	testkit.BothWays(t, "is not called for a read or a refused call", func(t *testing.T, send testkit.Post) {
		var saved []sursa.Receipt
		expect.NoError(t, send(t, p, testkit.Replying(200, ""), savingTo(&saved, nil), sursa.WithReadOnly()))
		expect.Is(t, send(t, p, testkit.Replying(200, ""), savingTo(&saved, nil), sursa.WithHeader("Host", "a")), sursa.ErrInvalidArgument)
		expect.Is(t, send(t, p, testkit.Replying(200, ""), sursa.WithReceiptHook(nil)), sursa.ErrInvalidArgument)
		expect.Equal(t, "receipts", len(saved), 0)
	})
}

func TestReceiptHookIsCalledOnceForATrack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for saveErr, requests := range map[error]int{nil: 3, io.ErrShortWrite: 0} {
			var saved []sursa.Receipt
			s := testkit.NewScript(t, testkit.Failure(429))
			err := sursa.Track(t.Context(), retrying(3, testkit.Posting(testkit.Through(t, s.Transport, testkit.MaxAttempts(1)), testkit.Things, "a")),
				testkit.NewKey("k"), savingTo(&saved, saveErr))
			expect.Equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), len(saved), len(s.Requests())), fmt.Sprint(testkit.NotApplied, 1, requests))
		}
	})
}

func neverFound(context.Context) (bool, error) { return false, nil }

func TestSettleLeavesAKnownOutcomeAlone(t *testing.T) {
	lookup := sursa.Lookup{Find: func(context.Context) (bool, error) { t.Error("Find was called"); return false, nil }}
	for _, err := range []error{nil, testkit.Creates()(t, testkit.Answering(t, 400, testkit.Envelope("c"))), testkit.Creates()(t, testkit.Answering(t, 204, ""))} {
		expect.Equal(t, "error", sursa.Settle(t.Context(), err, lookup), err)
	}
}

func TestSettleLooksUntilTheLagHasPassed(t *testing.T) {
	for name, r := range map[string]struct {
		lag, takes, showsAt time.Duration
		want                string // the outcome, and when each Find began
	}{
		"found at once":         {time.Second, 0, 0, "applied [0s]"},
		"found late":            {time.Second, 0, 500 * time.Millisecond, "applied [0s 100ms 300ms 700ms]"},
		"never found":           {time.Second, 0, time.Hour, "not applied [0s 100ms 300ms 700ms 1s]"},
		"found by the last":     {time.Second, 0, time.Second, "applied [0s 100ms 300ms 700ms 1s]"},
		"a slow Find":           {time.Second, 2 * time.Second, time.Hour, "not applied [0s 2s]"},
		"not found, but no lag": {0, 0, time.Hour, "unknown [0s]"},
	} {
		testkit.BothWays(t, name, func(t *testing.T, send testkit.Post) {
			err, start := send(t, testkit.Unkeyed(), testkit.NewScript(t, testkit.Drop).Transport), time.Now()
			var looks []time.Duration
			err = sursa.Settle(t.Context(), err, sursa.Lookup{Lag: r.lag, Find: func(context.Context) (bool, error) {
				looks = append(looks, time.Since(start))
				time.Sleep(r.takes)
				return looks[len(looks)-1] >= r.showsAt, nil
			}})
			expect.Equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), " ", looks), r.want)
		})
	}
}

func TestWriteThatIsNotFoundCanBeSentAgain(t *testing.T) {
	replayed := func(status int) http.HandlerFunc { return testkit.Failure(status, "Idempotency-Replayed", "true") }
	for name, r := range map[string]struct {
		last                http.HandlerFunc
		retryable, keepsKey bool
	}{
		"no reply":        {testkit.Drop, true, true},
		"a 503":           {testkit.Failure(503), true, true},
		"a replayed 500":  {replayed(500), true, false},
		"a gateway's 404": {testkit.Reply(404, ""), true, true},
		"the API's 400":   {testkit.Failure(400), false, false},
		"the API's 408":   {testkit.Failure(408), true, false},
		"in progress":     {testkit.InProgress, true, false},
		"the API's 429":   {testkit.Failure(429), true, true},
		"the API's 499":   {testkit.Failure(499), true, false},
	} {
		testkit.BothWays(t, name, func(t *testing.T, send testkit.Post) {
			p := sursa.DefaultProtocol()
			failed := send(t, p, testkit.NewScript(t, testkit.Drop, r.last).Transport)
			err := sursa.Settle(t.Context(), fmt.Errorf("saving: %w", failed), sursa.Lookup{Find: neverFound, Lag: time.Second})
			expect.Is(t, err, failed)
			expect.Omits(t, err.Error(), "unknown")
			e := expect.As[*sursa.CallError](t, err)
			expect.Equal(t, "outcome", e.Outcome, testkit.NotApplied)
			expect.Equal(t, "retryable", e.Retryable, r.retryable)
			expect.Equal(t, "keeps its key", e.Receipt.Key == receiptOf(t, failed).Key, r.keepsKey)
			expect.Equal(t, "FirstSent", e.Receipt.FirstSent, time.Time{})
			expect.NoError(t, send(t, p, testkit.Replying(201, ""), sursa.WithReceipt(e.Receipt)))
		})
	}
}

func TestSettleThatCannotLookLeavesTheDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := testkit.PostByDo(t, sursa.DefaultProtocol(), testkit.Replying(503, ""))
		broken := func(context.Context) (bool, error) { return true, io.ErrClosedPipe }
		var noContext context.Context
		for cause, err := range map[error]error{
			io.ErrClosedPipe:         sursa.Settle(t.Context(), failed, sursa.Lookup{Find: broken, Lag: time.Second}),
			context.DeadlineExceeded: sursa.Settle(testkit.Within(t, time.Second), failed, sursa.Lookup{Find: neverFound, Lag: time.Hour}),
			sursa.ErrInvalidArgument: sursa.Settle(t.Context(), failed, sursa.Lookup{}),
			sursa.ErrServer:          sursa.Settle(noContext, failed, sursa.Lookup{Find: neverFound}),
		} {
			expect.Is(t, err, cause, failed)
			expect.Equal(t, "outcome and retryable", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err)), "unknown true")
			expect.Equal(t, "receipt", receiptOf(t, err), receiptOf(t, failed))
		}
		err := sursa.Settle(t.Context(), io.EOF, sursa.Lookup{Find: neverFound, Lag: time.Second})
		expect.Is(t, err, io.EOF)
		expect.Equal(t, "result for an error of another kind", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err)), "not applied true")
	})
}

func TestSettleGoesByTheLastReplyOfATrackWhoseRepeatWasNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		write := testkit.Posting(testkit.Above(t, sursa.DefaultProtocol(), testkit.NewScript(t, testkit.Drop, testkit.Failure(400)).Transport), testkit.Things, "")
		calls := 0
		err := sursa.Track(t.Context(), retrying(2, write), sursa.WithCallHook(func(ctx context.Context, _ sursa.Call) (context.Context, func(*sursa.Response, error)) {
			ctx, cancel := context.WithCancel(ctx)
			if calls++; calls == 2 {
				cancel()
			}
			return ctx, func(*sursa.Response, error) { cancel() }
		}))
		err = sursa.Settle(t.Context(), err, sursa.Lookup{Find: neverFound, Lag: time.Second})
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.NotApplied)
		expect.Equal(t, "key, under which the 400 is saved", receiptOf(t, err).Key, "")
	})
}
