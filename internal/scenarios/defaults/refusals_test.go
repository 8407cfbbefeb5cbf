package defaults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	kit "github.com/sursa-go/sursa/internal/testkit"
)

var beforeAnyWork = []int{401, 407, 411, 413, 414, 415, 421, 425, 426, 428, 429, 431}

func TestWhich4xxProvesNotApplied(t *testing.T) {
	early := func(status int) bool { return slices.Contains(beforeAnyWork, status) }
	atomic := func(status int) bool { return status != 499 }
	key := sursa.WithIdempotencyKey("k1")
	bare := func(status int) http.HandlerFunc { return kit.Reply(status, "no") }
	coded := func(status int) http.HandlerFunc { return kit.Failure(status) }
	replay := func(status int) http.HandlerFunc { return replayed(bare(status)) }
	for name, c := range map[string]struct {
		p      sursa.Protocol
		reply  func(int) http.HandlerFunc
		opts   []sursa.CallOption
		proves func(int) bool
	}{
		"with no promises":        {noKeys(), bare, nil, early},
		"Atomic with no code":     {sursaRules(), bare, nil, early},
		"a code without Atomic":   {notAtomic(), coded, nil, early},
		"a replay without Atomic": {notAtomic(), replay, nil, early},
		"Atomic with a code":      {sursaRules(), coded, nil, atomic},
		"Atomic with a replay":    {sursaRules(), replay, nil, atomic},
		"a keyed 409":             {classifying(sursaRules(), sursa.ActionDefault), coded, nil, func(s int) bool { return atomic(s) && s != 409 }},
		"a given key":             {sursaRules(), coded, []sursa.CallOption{key}, func(s int) bool { return atomic(s) && !early(s) && s != 403 && s != 404 }},
		"a given key, no code":    {sursaRules(), bare, []sursa.CallOption{key}, func(int) bool { return false }},
		"a given key, a replay":   {sursaRules(), replay, []sursa.CallOption{key}, atomic},
		"a key that is new":       {sursaRules(), coded, []sursa.CallOption{sursa.WithReceipt(sursa.Receipt{Key: "k1"})}, atomic},
	} {
		bothWays(t, name, func(t *testing.T, send way) {
			var wrong []int
			for status := 400; status < 500; status++ {
				want, server := unknown, kit.NewScript(t, c.reply(status))
				if c.proves(status) {
					want = notApplied
				}
				err := send(t, c.p, server.Transport, post, append(slices.Clone(c.opts), kit.MaxAttempts(1))...)
				if sursa.OutcomeOf(err) != want || len(server.Requests()) != 1 {
					wrong = append(wrong, status)
				}
			}
			expect.Equal(t, "statuses with the wrong outcome", fmt.Sprint(wrong), "[]")
		})
	}
}

func TestRefusalsThatMayFollowAWrite(t *testing.T) {
	advice, plain := []string{"Atomic", "DecodeError"}, classifying(sursaRules(), sursa.ActionDefault)
	runRows(t, []row{
		{name: "half of an edit", p: noKeys(), request: request{method: "PATCH"}, steps: steps(marked(412, `{"message":"open dependencies"}`)), sends: 1, final: true, says: advice},
		{name: "half of a batch", p: notAtomic(), request: post, steps: steps(kit.Failure(400)), sends: 1, final: true, says: advice},
		{name: "a firewall", p: noKeys(), request: post, steps: steps(kit.Reply(403, page)), sends: 1, final: true},
		{name: "a firewall before an Atomic API", p: sursaRules(), request: post, steps: steps(kit.Reply(403, page)), sends: 1, final: true, omits: "Atomic"},
		{name: "a mismatch", p: sursaRules(), request: post, steps: steps(kit.Reply(409, kit.Envelope(sursa.CodeIdempotencyMismatch))), sends: 1, final: true},
		{name: "a 422 under a given key", p: plain, request: post, opt: sursa.WithIdempotencyKey("k1"), steps: steps(kit.Failure(422)), sends: 1},
		{name: "a saved 429", p: sursaRules(), request: post, steps: steps(replayed(kit.Failure(429))), sends: 1, outcome: notApplied, final: true},
	})
}

func TestAnswerToAProxysResendIsUnknown(t *testing.T) {
	var rows []row
	for _, c := range []struct {
		request request
		status  int
	}{{remove, 404}, {remove, 410}, {remove, 409}, {remove, 412}, {put, 409}, {put, 412}} {
		name, reply := fmt.Sprint(c.request.method, " ", c.status), steps(kit.Failure(c.status))
		rows = append(rows,
			row{name: name, p: sursaRules(), request: c.request, steps: reply, sends: 1, final: true},
			row{name: name + " with ActionRetry", p: classifying(sursaRules(), sursa.ActionRetry), request: c.request, steps: reply, sends: 1, final: true},
			row{name: name + " with ActionReject", p: classifying(sursaRules(), sursa.ActionReject), request: c.request, steps: reply, sends: 1, outcome: notApplied})
	}
	keyed := changed(func(p *sursa.Protocol) { p.KeyMethods = []string{"DELETE"} })
	runRows(t, append(rows,
		row{name: "PUT 404", p: sursaRules(), request: put, steps: steps(kit.Failure(404)), sends: 1, outcome: notApplied},
		row{name: "a keyed DELETE", p: keyed, request: remove, steps: steps(kit.Failure(404)), sends: 1, outcome: notApplied},
		row{name: "not yours to see", p: sursaRules(), request: remove, steps: steps(kit.Reply(502, ""), kit.Failure(404)), sends: 2, final: true, is: sursa.ErrNotFound}))
}

func TestDeleteOfAMissingObjectIsNotWarnedOf(t *testing.T) {
	for status, warned := range map[int]bool{404: false, 412: true} {
		kit.Bubble(t, fmt.Sprint(status), func(t *testing.T) {
			var byClient, byRelay bytes.Buffer
			server := kit.NewScript(t, kit.Failure(status))
			err := kit.NewClient(t, server.Transport, kit.DebugLogger(&byClient)).Cards.Delete(t.Context(), "card_1")
			ended(t, err, unknown, server, 1)
			expect.Equal(t, "matches ErrNotFound", errors.Is(err, sursa.ErrNotFound), status == 404)
			got, err := kit.Fetch(kit.Through(t, server.Transport, kit.DebugLogger(&byRelay)), remove.http(t.Context()))
			expect.NoError(t, err)
			expect.Equal(t, "status", got[:3], fmt.Sprint(status))
			expect.Equal(t, "Do warned", strings.Contains(byClient.String(), "WARN"), warned)
			expect.Equal(t, "the Transport warned", strings.Contains(byRelay.String(), "WARN"), warned)
		})
	}
}

func TestGivenKeyMayHaveBeenUsedBefore(t *testing.T) {
	key, limited := sursa.WithIdempotencyKey("k1"), steps(kit.Failure(429))
	runRows(t, []row{
		{name: "only 429s", p: sursaRules(), request: post, opt: key, steps: limited, sends: 5, says: []string{"Receipt{Key"}},
		{name: "only 429s to a Repeatable PUT", p: sursaRules(), request: put, opt: key, steps: limited, sends: 5},
		{name: "ActionReject", p: classifying(sursaRules(), sursa.ActionReject), request: post, opt: key, steps: steps(kit.Failure(503)), sends: 1},
		{name: "a key that is not valid", p: sursaRules(), request: post, opt: sursa.WithIdempotencyKey("k\n"), steps: limited, outcome: notApplied, is: sursa.ErrInvalidArgument},
		{name: "a 429 and then a refusal", p: sursaRules(), request: post, opt: key, steps: steps(kit.Failure(429), kit.Failure(400)), sends: 2, outcome: notApplied},
	})
	bothWays(t, "nothing leaves", func(t *testing.T, send way) {
		server := kit.NewScript(t, kit.Created)
		ended(t, send(t, sursaRules(), kit.FailingFirst(server.Transport, 0), post, key), unknown, server, 0)
	})
	own := request{body: post.body, header: []string{"Idempotency-Key", "k1"}}
	kit.Bubble(t, "the request's own header", func(t *testing.T) {
		server := kit.NewScript(t, limited...)
		ended(t, byTransport(t, sursaRules(), server.Transport, own), unknown, server, 5)
	})
	kit.Bubble(t, "a Transport still returns the reply", func(t *testing.T) {
		got, err := kit.Fetch(kit.Through(t, kit.NewScript(t, limited...).Transport), own.http(t.Context()))
		expect.NoError(t, err)
		expect.Equal(t, "status", got[:3], "429")
	})
	for name, carrying := range map[string]func(key string) request{
		"header": func(key string) request { return request{header: []string{"Idempotency-Key", key}} },
		"body":   func(key string) request { return request{path: "/v1/chat", body: `{"request_id":"` + key + `"}`} },
	} {
		kit.Bubble(t, "but not that of KeyFrom in the "+name, func(t *testing.T) {
			server := kit.NewScript(t, limited...)
			client := kit.Through(t, server.Transport)
			ended(t, sursa.Track(t.Context(), func(ctx context.Context) error {
				return refusalOf(kit.Fetch(client, carrying(sursa.KeyFrom(ctx)).http(ctx)))
			}), notApplied, server, 5)
		})
	}
}
