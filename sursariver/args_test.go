package sursariver_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// A job as format 1 stores it, once it has been sent. Every later release must open it.
const (
	goldenKind   = "sursa_write"
	goldenArgs   = `{"ref":"article 7","method":"POST","path":"/v1/cards/text","key":"k","body":"eyJib2R5X21hcmtkb3duIjoiMTQgZGF5cy4iLCJ0aXRsZSI6IlJlZnVuZHMifQ=="}`
	goldenOutput = `{"version":1,"first_sent":%q,"key_scope":"7e03a5566f8d2e50d5f854ac022231b985902ab2046344ee9556fe8fe18409a1"}`
)

type storedJob struct{}

func (storedJob) Kind() string                 { return goldenKind }
func (storedJob) MarshalJSON() ([]byte, error) { return []byte(goldenArgs), nil }

func TestJobIsStoredInFormat1(t *testing.T) {
	args := must(sursariver.CreateTextCard("article 7", sursa.CreateTextCardRequest{Title: "Refunds", BodyMarkdown: "14 days."}))(t)
	expect.Equal(t, "length of the random key", len(args.Key), 36)
	args.Key = "k"
	expect.Equal(t, "job", args.Kind()+string(must(json.Marshal(args))(t)), goldenKind+goldenArgs)

	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		var output map[string]json.RawMessage
		is(t, json.Unmarshal(newRig(t, db, args, 0).run("completed").Output(), &output), nil)
		var firstSent time.Time
		is(t, json.Unmarshal(output["first_sent"], &firstSent), nil)
		expect.Equal(t, "hours since the first send", time.Since(firstSent).Round(time.Hour), 0)
		expect.Equal(t, "output", fmt.Sprintf(`{"version":%s,"first_sent":%%q,"key_scope":%s}`, output["version"], output["key_scope"]), goldenOutput)
	})
}

func TestJobInFormat1Opens(t *testing.T) {
	sentAgo := func(d time.Duration) string {
		return fmt.Sprintf(goldenOutput, time.Now().Add(-d).UTC().Format(time.RFC3339Nano))
	}
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, storedJob{}, 0)
		r.server.Inject(sursatest.Fault{AfterApply: true})
		_, err := r.server.Client(sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1})).Cards.CreateText(t.Context(),
			sursa.CreateTextCardRequest{Title: "Refunds", BodyMarkdown: "14 days."}, sursa.WithIdempotencyKey("k"))
		expect.Equal(t, "outcome of the earlier send", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
		r.setOutput(sentAgo(22 * time.Hour))
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 2, 1)
		expect.Equal(t, "ref", r.results[0].Args.Ref, "article 7")

		r = newRig(t, db, storedJob{}, 0)
		r.setOutput(sentAgo(23 * time.Hour))
		r.run("cancelled")
		r.ended(sursa.ErrKeyExpired, sursa.OutcomeUnknown, 0, 0)

		for _, foreign := range []string{`{"version":2}`, `{"card":"c1"}`, `"done"`} {
			r = newRig(t, db, storedJob{}, 1)
			r.setOutput(foreign)
			r.run("failed")
			expect.Equal(t, "results and requests", fmt.Sprint(len(r.results), len(r.server.Requests())), "1 0")
		}
	})
}

func TestBadArgsAreRefusedBeforeTheyAreQueued(t *testing.T) {
	refusal := func(_ sursariver.Args, err error) error { return err }
	for want, err := range map[string]error{
		"body.Title is not valid UTF-8": refusal(sursariver.CreateTextCard("r", sursa.CreateTextCardRequest{Title: "\xff"})),
		"Upload":                        refusal(sursariver.NewArgs("r", "POST", "/v1/x", sursa.Upload{})),
		"method":                        refusal(sursariver.NewArgs("r", "GET", "/v1/x", nil)),
		"start it":                      refusal(sursariver.NewArgs("r", "POST", "v1/x", nil)),
		"PathEscape":                    refusal(sursariver.NewArgs("r", "PUT", "/v1/a b", nil)),
		"NUL":                           refusal(sursariver.NewArgs("r\x00", "POST", "/v1/x", nil)),
	} {
		is(t, err, sursa.ErrInvalidArgument)
		expect.Contains(t, err.Error(), want)
	}
}
