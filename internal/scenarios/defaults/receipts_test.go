package defaults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	kit "github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/protocols"
)

func TestReceiptInDoubtIsRefusedForAnotherRequest(t *testing.T) {
	large := strings.Repeat("x", 2<<20)
	for name, pair := range map[string][2]request{
		"body":                    {post, corrected},
		"method":                  {post, {method: "PATCH", body: post.body}},
		"path":                    {post, {path: "/v1/others", body: post.body}},
		"query":                   {post, {path: "/v1/things?a=1", body: post.body}},
		"Content-Type":            {post, {label: "text/plain", body: post.body}},
		"address":                 {post, {address: "http://other.test", body: post.body}},
		"the end of a large body": {{body: large + "a"}, {body: large + "b"}},
		"a Repeatable write":      {put, {method: "PUT", body: corrected.body}},
	} {
		bothWays(t, name, func(t *testing.T, send way) {
			s := newStore(t)
			receipt := s.inDoubt(t, send, sursaRules(), pair[0])
			err := send(t, sursaRules(), s.Transport, pair[1], sursa.WithReceipt(receipt))
			ended(t, err, unknown, s.Script, 1)
			expect.Is(t, err, sursa.ErrRequestChanged)
			expect.Equal(t, "scope changed", errors.Is(err, sursa.ErrKeyScopeChanged), name == "address")
			expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
			expect.Equal(t, "receipt", receiptOf(t, err), receipt)
			ended(t, send(t, sursaRules(), s.Transport, pair[0], sursa.WithReceipt(receipt)), applied, s.Script, 2)
		})
	}
}

func TestEveryReceiptInDoubtKnowsItsRequest(t *testing.T) {
	large := strings.Repeat("x", 2<<20)
	track := func(ctx context.Context, t *testing.T, via http.RoundTripper, r request) error {
		return sursa.Track(ctx, func(ctx context.Context) error {
			return errors.Join(kit.ErrOf(kit.Fetch(kit.Through(t, via), r.http(ctx))), errNoID)
		})
	}
	for name, c := range map[string]struct {
		steps kit.Steps
		send  func(context.Context, *testing.T, http.RoundTripper) error
	}{
		"an Upload whose deadline passes": {steps(kit.Stall), func(ctx context.Context, t *testing.T, via http.RoundTripper) error {
			return kit.NewClient(t, via).Do(ctx, "POST", "/v1/things", sursa.Upload{Content: strings.NewReader(large), Size: int64(len(large))}, nil)
		}},
		"a large body whose deadline passes": {steps(kit.Stall), func(ctx context.Context, t *testing.T, via http.RoundTripper) error {
			return track(ctx, t, via, request{body: large})
		}},
		"a function that fails after a 200": {steps(marked(200, "{}")), func(ctx context.Context, t *testing.T, via http.RoundTripper) error {
			return track(ctx, t, via, post)
		}},
		"a large body and a function that fails": {steps(marked(200, "{}")), func(ctx context.Context, t *testing.T, via http.RoundTripper) error {
			return track(ctx, t, via, request{body: large})
		}},
		"a 200 that comes before the body is read": {nil, func(ctx context.Context, t *testing.T, _ http.RoundTripper) error {
			return track(ctx, t, answersAfterReading(0, "application/json"), request{body: large})
		}},
		"a streamed 200 that comes before the body's end is seen": {nil, func(ctx context.Context, t *testing.T, _ http.RoundTripper) error {
			return track(ctx, t, answersAfterReading(len(large), "text/plain"), request{body: large})
		}},
		"a 307 and a lost reply": {steps(kit.Reply(307, "", "Location", "/v1/next"), kit.Stall), func(ctx context.Context, t *testing.T, via http.RoundTripper) error {
			return track(ctx, t, via, post)
		}},
	} {
		kit.Bubble(t, name, func(t *testing.T) {
			receipt, server := receiptOf(t, c.send(kit.Within(t, time.Second), t, kit.NewScript(t, c.steps...).Transport)), kit.NewScript(t, kit.Created)
			err := byDo(t, sursaRules(), server.Transport, corrected, sursa.WithReceipt(receipt))
			ended(t, err, unknown, server, 0)
			expect.Is(t, err, sursa.ErrRequestChanged)
		})
	}
}

// answersAfterReading reads only that many bytes of a request, and so never sees its EOF.
func answersAfterReading(size int, contentType string) http.RoundTripper {
	return kit.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		_, err := io.CopyN(io.Discard, r.Body, int64(size))
		header := http.Header{"X-Request-Id": {"r"}, "Content-Type": {contentType}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, ContentLength: -1, Body: io.NopCloser(strings.NewReader("{}"))}, errors.Join(err, r.Body.Close())
	})
}

func TestReceiptWithoutAHashIsForTheSameRequest(t *testing.T) {
	bothWays(t, "resent", func(t *testing.T, send way) {
		s := newStore(t)
		receipt := s.inDoubt(t, send, sursaRules(), post)
		receipt.Request = ""
		expect.NoError(t, send(t, sursaRules(), s.Transport, post, sursa.WithReceipt(receipt)))
		s.wroteOnce(t)
	})
}

func TestReceiptWithoutAnAccount(t *testing.T) {
	connected := request{body: post.body, header: []string{"Stripe-Account", "acct_1"}}
	bothWays(t, "is refused for one", func(t *testing.T, send way) {
		s := newStore(t)
		err := send(t, protocols.Stripe(), s.Transport, connected, sursa.WithReceipt(s.inDoubt(t, send, protocols.Stripe(), post)))
		ended(t, err, unknown, s.Script, 1)
		expect.Is(t, err, sursa.ErrKeyScopeChanged)
	})
	bothWays(t, "is accepted from an earlier release", func(t *testing.T, send way) {
		s := newStore(t)
		receipt := s.inDoubt(t, send, protocols.Stripe(), post)
		receipt.Request = ""
		ended(t, send(t, protocols.Stripe(), s.Transport, connected, sursa.WithReceipt(receipt)), applied, s.Script, 2)
	})
}

func TestFalseNotAppliedCannotDuplicate(t *testing.T) {
	for _, status := range []int{400, 401, 413, 429} {
		bothWays(t, fmt.Sprint(status), func(t *testing.T, send way) {
			s := newStore(t)
			s.set(nil, kit.Failure(status))
			err := send(t, sursaRules(), s.Transport, post)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
			s.set(nil, nil)
			expect.NoError(t, send(t, sursaRules(), s.Transport, post, sursa.WithReceipt(receiptOf(t, err))))
			s.wroteOnce(t)
		})
	}
}

func TestCorrectedRequestTakesADerivedKey(t *testing.T) {
	bothWays(t, "on which two holders agree", func(t *testing.T, send way) {
		s := newStore(t)
		receipt := s.refused(t, send, 422)
		for _, holder := range []way{send, byDo, byTransport} {
			expect.NoError(t, holder(t, sursaRules(), s.Transport, corrected, sursa.WithReceipt(receipt)))
		}
		expect.Equal(t, "sends", len(s.Requests()), 4)
		expect.Equal(t, "keys", kit.KeysOf(s.Script), 2)
		s.wroteOnce(t)
	})
	bothWays(t, "which its own receipt keeps", func(t *testing.T, send way) {
		s := newStore(t)
		receipt := s.refused(t, send, 422)
		s.set(nil, kit.Drop)
		receipt = receiptOf(t, send(t, sursaRules(), s.Transport, corrected, sursa.WithReceipt(receipt)))
		expect.Equal(t, "key", receipt.Key, s.lastKey())
		s.set(nil, nil)
		expect.Is(t, send(t, sursaRules(), s.Transport, post, sursa.WithReceipt(receipt)), sursa.ErrRequestChanged)
		expect.NoError(t, send(t, sursaRules(), s.Transport, corrected, sursa.WithReceipt(receipt)))
		s.wroteOnce(t)
	})
}

func TestReceiptThatWasRefusedUnsentKeepsItsKey(t *testing.T) {
	bothWays(t, "after a bad argument", func(t *testing.T, send way) {
		s := newStore(t)
		s.set(nil, kit.Failure(429))
		receipt := receiptOf(t, send(t, sursaRules(), s.Transport, post))
		s.set(nil, nil)
		for _, opt := range []sursa.CallOption{sursa.WithArgumentError(errNoID), sursa.WithAttemptTimeout(-1)} {
			expect.Equal(t, "receipt", receiptOf(t, send(t, sursaRules(), s.Transport, corrected, sursa.WithReceipt(receipt), opt)), receipt)
		}
		expect.NoError(t, send(t, sursaRules(), s.Transport, post, sursa.WithReceipt(receipt)))
		s.wroteOnce(t)
	})
}

func successor(key string) string { return sursa.DeriveIdempotencyKey("successor", key) }

func TestReplayedRefusalLeadsToTheSuccessorKey(t *testing.T) {
	for _, status := range []int{402, 429} {
		bothWays(t, fmt.Sprint("at once and for no attempt after a ", status), func(t *testing.T, send way) {
			s := newStore(t)
			receipt, start := s.refused(t, send, status), time.Now()
			for range 2 {
				expect.NoError(t, send(t, sursaRules(), s.Transport, post, sursa.WithReceipt(receipt), kit.MaxAttempts(1)))
			}
			expect.Equal(t, "wait", time.Since(start), 0)
			expect.Equal(t, "key of the first resend", s.Requests()[1].Key(), receipt.Key)
			expect.Equal(t, "last key", s.lastKey(), successor(receipt.Key))
			s.wroteOnce(t)
		})
	}
	bothWays(t, "which the receipt names", func(t *testing.T, send way) {
		server := kit.NewScript(t, replayed(kit.Failure(402)), kit.Drop)
		err := send(t, sursaRules(), server.Transport, post, sursa.WithReceipt(sursa.Receipt{Key: "k1"}), kit.MaxAttempts(1))
		ended(t, err, unknown, server, 2)
		expect.Equal(t, "key", receiptOf(t, err).Key, successor("k1"))
	})
	for name, fault := range map[string]error{"which a hook stores first": nil, "unless a hook cannot store it": errors.New("disk full")} {
		bothWays(t, name, func(t *testing.T, send way) {
			server, sentBefore := kit.NewScript(t, replayed(kit.Failure(402)), kit.Created), -1
			err := send(t, sursaRules(), server.Transport, post, sursa.WithReceipt(sursa.Receipt{Key: "k1"}),
				sursa.WithReceiptHook(func(_ context.Context, r sursa.Receipt) error {
					if r.Key != successor("k1") || r.FirstSent.IsZero() || r.Request == "" {
						return nil
					}
					sentBefore = len(server.Requests())
					return fault
				}))
			expect.Equal(t, "sends before it was stored", sentBefore, 1)
			if fault == nil {
				ended(t, err, applied, server, 2)
			} else {
				ended(t, err, notApplied, server, 1)
			}
		})
	}
}

func TestKeyChangesOnlyOnProof(t *testing.T) {
	receipt, refusal := sursa.WithReceipt(sursa.Receipt{Key: "k1"}), replayed(kit.Failure(402))
	once := steps(refusal, kit.Created)
	runRows(t, []row{
		{name: "at most 100 successors", p: sursaRules(), request: post, opt: receipt, steps: steps(refusal), sends: 101, outcome: notApplied},
		{name: "a bare key", p: sursaRules(), request: post, opt: sursa.WithIdempotencyKey("k1"), steps: once, sends: 1, outcome: notApplied},
		{name: "no receipt", p: sursaRules(), request: post, steps: once, sends: 1, outcome: notApplied},
		{name: "a refusal that is no replay", p: sursaRules(), request: post, opt: receipt, steps: steps(kit.Failure(402), kit.Created), sends: 1, outcome: notApplied},
		{name: "a replay that proves nothing", p: notAtomic(), request: post, opt: receipt, steps: once, sends: 1},
		{name: "a send in doubt", p: sursaRules(), request: post, opt: receipt, steps: steps(kit.Drop, refusal, kit.Created), sends: 2},
		{name: "a replayed 500", p: sursaRules(), request: post, opt: receipt, steps: steps(replayed(kit.Failure(500)), kit.Created), sends: 1},
		{name: "a key in the body", p: sursaRules(), request: request{path: "/v1/chat", body: `{"request_id":"k1"}`}, opt: receipt, steps: once, sends: 1, outcome: notApplied},
	})
	bothWays(t, "ActionRetryNewKey needs no Atomic", func(t *testing.T, send way) {
		server := kit.NewScript(t, kit.Failure(409))
		ended(t, send(t, classifying(notAtomic(), sursa.ActionRetryNewKey), server.Transport, post, kit.MaxAttempts(2)), notApplied, server, 2)
		expect.Equal(t, "second key", server.Requests()[1].Key(), successor(server.Requests()[0].Key()))
	})
}
