package defaults

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	kit "github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/surfais"
)

func TestWriteInDoubtNeedsAKeyOrRepeatable(t *testing.T) {
	lost, advice := steps(kit.Drop, kit.Created), []string{"Repeatable"}
	runRows(t, []row{
		{name: "a PUT that creates", p: noKeys(), request: put, steps: lost, sends: 1, final: true, says: advice},
		{name: "a DELETE by name", p: noKeys(), request: remove, steps: lost, sends: 1, final: true, says: advice},
		{name: "a PUT that gets a 502", p: noKeys(), request: put, steps: steps(kit.Reply(502, "")), sends: 1, final: true, says: advice},
		{name: "a POST", p: noKeys(), request: post, steps: lost, sends: 1, final: true, omits: "Repeatable"},
		{name: "a PUT at Stripe", p: protocols.Stripe(), request: put, steps: lost, sends: 1, final: true},
		{name: "a PUT that was refused", p: noKeys(), request: put, steps: steps(kit.Reply(429, ""), kit.Created), sends: 2, outcome: applied},
		{name: "a Repeatable PUT", p: sursaRules(), request: put, steps: lost, sends: 2, outcome: applied},
		{name: "a Repeatable DELETE", p: sursaRules(), request: remove, steps: lost, sends: 2, outcome: applied},
		{name: "a keyed POST", p: sursaRules(), request: post, steps: lost, sends: 2, outcome: applied},
	})
	bothWays(t, "nor by its receipt", func(t *testing.T, send way) {
		s := newStore(t)
		ended(t, send(t, noKeys(), s.Transport, put, sursa.WithReceipt(s.inDoubt(t, send, noKeys(), put))), unknown, s.Script, 1)
	})
	kit.Bubble(t, "nor by the client above", func(t *testing.T) {
		server := kit.NewScript(t, lost...)
		again := kit.Sending(kit.Above(t, noKeys(), server.Transport), "PUT", kit.Things, "a")
		ended(t, sursa.Track(t.Context(), kit.InSequence(again, again)), unknown, server, 1)
	})
}

// net/http resends a request that has one of these headers when a reused connection dies.
func TestNetHTTPDoesNotResendAnUnprotectedWrite(t *testing.T) {
	for _, r := range []request{put, remove, post} {
		bothWays(t, r.complete().method, func(t *testing.T, send way) {
			server := kit.NewScript(t, kit.Created, kit.Drop, kit.Created)
			server.Transport.DisableKeepAlives = false
			expect.NoError(t, send(t, noKeys(), server.Transport, post))
			r.header = []string{"X-Idempotency-Key", "k1"}
			ended(t, send(t, noKeys(), server.Transport, r), unknown, server, 2)
		})
	}
}

func TestQUERYIsARead(t *testing.T) {
	query := request{method: "QUERY", body: "{}"}
	kit.Bubble(t, "by Do", func(t *testing.T) {
		server := kit.NewScript(t, kit.Drop)
		ended(t, byDo(t, noKeys(), server.Transport, query), notApplied, server, 5)
	})
	kit.Bubble(t, "by Transport", func(t *testing.T) {
		server := kit.NewScript(t, kit.Drop, kit.Created)
		client := kit.Above(t, noKeys(), server.Transport)
		read := func(ctx context.Context) error { return kit.ErrOf(kit.Fetch(client, query.http(ctx))) }
		ended(t, sursa.Track(t.Context(), kit.InSequence(read, kit.Posting(client, kit.Things, "a"))), applied, server, 3)
	})
}

func TestKeyThatWouldBeDroppedIsRefused(t *testing.T) {
	key, created := sursa.WithIdempotencyKey("k1"), steps(kit.Created)
	runRows(t, []row{
		{name: "a POST", p: noKeys(), request: post, opt: key, steps: created, outcome: notApplied, is: sursa.ErrInvalidArgument, says: []string{"Journal"}},
		{name: "a PUT", p: noKeys(), request: put, opt: key, steps: created, outcome: notApplied, is: sursa.ErrInvalidArgument},
		{name: "a route with no key", p: protocols.WorkOS(), request: post, opt: key, steps: created, outcome: notApplied, is: sursa.ErrInvalidArgument},
		{name: "a Repeatable PUT", p: sursaRules(), request: put, opt: key, steps: created, sends: 1, outcome: applied},
	})
}

func TestExpiredKeyStopsOnlyWhatIsNotRepeatable(t *testing.T) {
	for _, c := range []struct {
		name string
		p    sursa.Protocol
		path string
		age  time.Duration
		sent bool
	}{
		{"no stated lifetime", protocols.IETF(kit.BaseURL), "", 4 * time.Minute, true},
		{"no stated lifetime", protocols.IETF(kit.BaseURL), "", 5 * time.Minute, false},
		{"a rotation", surfais.Protocol(), "/v1/webhook-endpoints/w1/rotate-secret", 9 * time.Minute, true},
		{"a rotation", surfais.Protocol(), "/v1/webhook-endpoints/w1/rotate-secret", 30 * time.Hour, false},
		{"a prompt", surfais.Protocol(), prompts, 30 * time.Hour, true},
	} {
		bothWays(t, fmt.Sprint(c.name, " after ", c.age), func(t *testing.T, send way) {
			s, r := newStore(t), request{path: c.path, body: "{}"}
			receipt := s.inDoubt(t, send, c.p, r)
			time.Sleep(c.age)
			if err := send(t, c.p, s.Transport, r, sursa.WithReceipt(receipt)); c.sent {
				ended(t, err, applied, s.Script, 2)
			} else {
				ended(t, err, unknown, s.Script, 1)
				expect.Is(t, err, sursa.ErrKeyExpired)
			}
		})
	}
	kit.Bubble(t, "RotateSecret", func(t *testing.T) {
		server := kit.NewScript(t, kit.Drop)
		client := surfaisClient(t, server)
		receipt := receiptOf(t, kit.ErrOf(client.WebhookEndpoints.RotateSecret(t.Context(), "w1", kit.MaxAttempts(1))))
		time.Sleep(30 * time.Hour)
		_, err := client.WebhookEndpoints.RotateSecret(t.Context(), "w1", sursa.WithReceipt(receipt))
		ended(t, err, unknown, server, 1)
		expect.Is(t, err, sursa.ErrKeyExpired)
	})
}

func surfaisClient(t *testing.T, server *kit.Script) *surfais.Client {
	client, err := surfais.NewClient(sursa.WithAPIKey(kit.APIKey), sursa.WithBaseURL(kit.BaseURL), sursa.WithHTTPClient(&http.Client{Transport: server.Transport}))
	expect.NoError(t, err)
	return client
}

func TestChangedScopeStopsOnlyWhatIsNotRepeatable(t *testing.T) {
	for path, sent := range map[string]bool{prompts: true, "/v1/things": false} {
		bothWays(t, path, func(t *testing.T, send way) {
			s, r := newStore(t), request{path: path, body: "{}"}
			receipt := s.inDoubt(t, send, surfais.Protocol(), r)
			r.apiKey = "sk_test_another_0123456789"
			if err := send(t, surfais.Protocol(), s.Transport, r, sursa.WithReceipt(receipt)); sent {
				ended(t, err, applied, s.Script, 2)
			} else {
				ended(t, err, unknown, s.Script, 1)
				expect.Is(t, err, sursa.ErrKeyScopeChanged)
			}
		})
	}
}

// The server no longer links the key to the first send, so what it saves under it now says nothing of that send.
func TestReplayUnderAForgottenKeyClearsNoDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		age    time.Duration
		apiKey string
	}{"expired": {age: time.Hour}, "in another scope": {apiKey: "sk_test_another_0123456789"}} {
		bothWays(t, name, func(t *testing.T, send way) {
			s, p, r := newStore(t), surfais.Protocol(), request{path: prompts, body: "{}"}
			receipt := s.inDoubt(t, send, p, r)
			time.Sleep(c.age)
			r.apiKey = c.apiKey
			s.forgetKeys()
			s.set(kit.Reply(409, kit.Envelope(surfais.CodeConflict)), nil)
			for range 2 {
				err := send(t, p, s.Transport, r, sursa.WithReceipt(receipt))
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), unknown)
				receipt = receiptOf(t, err)
			}
			s.wroteOnce(t)
		})
	}
}
