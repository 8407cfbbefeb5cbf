package sursariver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// answering points a client at a server that always gives one reply.
func answering(t *testing.T, status int, body string) []sursa.ClientOption {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return []sursa.ClientOption{sursa.WithBaseURL(server.URL), sursa.WithHTTPClient(server.Client())}
}

// twin is a job, and the typed call that it stands for.
type twin struct {
	args sursariver.Args
	call func(*sursa.Client) error
}

func twins(t *testing.T) []twin {
	const id = "a/b é?#%"
	ctx, create, replace, change := t.Context(), sursa.CreateTextCardRequest{Title: "<A>"}, sursa.UpsertCardRequest{Title: "B"}, sursa.UpdateCardRequest{Title: new("C")}
	return []twin{
		{must(sursariver.CreateTextCard("r", create))(t), func(c *sursa.Client) error { _, err := c.Cards.CreateText(ctx, create); return err }},
		{must(sursariver.UpsertCard("r", id, replace))(t), func(c *sursa.Client) error { _, err := c.Cards.UpsertByExternalID(ctx, id, replace); return err }},
		{must(sursariver.UpdateCard("r", id, change))(t), func(c *sursa.Client) error { _, err := c.Cards.Update(ctx, id, change); return err }},
		{must(sursariver.DeleteCard("r", id))(t), func(c *sursa.Client) error { return c.Cards.Delete(ctx, id) }},
	}
}

func TestCardJobsHaveTheRequestsOfTheTypedMethods(t *testing.T) {
	for _, twin := range twins(t) {
		var sent string
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			sent = fmt.Sprintf("%s %s %s", r.Method, r.RequestURI, body)
		}))
		_ = twin.call(must(sursa.NewClient(sursa.WithAPIKey("k"), sursa.WithBaseURL(server.URL), once()))(t))
		server.Close()
		expect.Equal(t, "request", fmt.Sprintf("%s %s %s", twin.args.Method, twin.args.Path, twin.args.Body), sent)
	}
}

func TestCardJobsHaveTheNamesAndOutcomesOfTheTypedMethods(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for _, body := range []string{"", `{"card":{}}`, `{"error":{"code":"no"}}`} {
			var names []string
			opts := append(answering(t, 200, body), once(), sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) { names = append(names, a.Operation) }))
			for _, twin := range twins(t) {
				r := newRig(t, db, twin.args, 1)
				names = nil
				typed := twin.call(r.server.Client(opts...))
				switch {
				case sursa.OutcomeOf(typed) == sursa.OutcomeApplied:
					r.run("completed", opts...)
				case sursa.IsRetryable(typed):
					r.run("failed", opts...)
				default:
					expect.Contains(t, sursariver.StatusOf(r.run("cancelled", opts...)).LastError, names[0])
				}
				expect.Equal(t, "outcome", sursa.OutcomeOf(r.results[0].Err), sursa.OutcomeOf(typed))
				expect.Equal(t, "name", names[1], names[0])
			}
		}
	})
}

func TestEmpty200CompletesNoCard(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, upsert(t, "a", "A"), 0)
		r.run("failed", answering(t, 200, "")...)
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 1, 1)

		r = newRig(t, db, card(t, "the same path, at another API"), 0)
		r.run("completed", append(answering(t, 200, ""), sursa.WithProtocol(protocols.NoKeys("")))...)
	})
}

func TestObjectIDOutlivesTheRun(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, must(sursariver.UpsertCard("r", "a", sursa.UpsertCardRequest{Title: "A"}))(t), 0)
		r.refuse = errors.New("the database is down")
		stored := sursariver.StatusOf(r.run("failed")).ObjectID
		r.refuse, r.results = nil, nil
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 1, 1)
		expect.Equal(t, "ID in the status", stored, r.server.Cards()[0].ID)
		expect.Equal(t, "ID in the result", r.results[0].ObjectID, stored)

		for body, want := range map[string]string{`{"id":"é\"'"}`: `é"'`, `{"id":7}`: "", `{"ID":"a","data":{"id":"b"}}`: "", `{"id":"\u0000"}`: ""} {
			r = newRig(t, db, must(sursariver.NewArgs("r", "POST", "/v1/things", nil))(t), 0)
			expect.Equal(t, "ID in "+body, sursariver.StatusOf(r.run("completed", answering(t, 201, body)...)).ObjectID, want)
		}
	})
}

func TestBadPathIsNotQueued(t *testing.T) {
	for _, path := range []string{"/v1/cards/../x", "/v1/cards/.", "/v1/%2e%2E/x", "/v1/cards/a#b", "/v1/cards?a=#", "/v1/cards//x", "/v1/100%"} {
		_, err := sursariver.NewArgs("r", "DELETE", path, nil)
		is(t, err, sursa.ErrInvalidArgument)
	}
	must(sursariver.NewArgs("r", "DELETE", "/v1/files/a..b?in=/../", nil))(t)
	for _, id := range []string{"", "..", "\xff"} {
		_, upsertErr := sursariver.UpsertCard("r", id, sursa.UpsertCardRequest{})
		_, updateErr := sursariver.UpdateCard("r", id, sursa.UpdateCardRequest{})
		_, deleteErr := sursariver.DeleteCard("r", id)
		for _, err := range []error{upsertErr, updateErr, deleteErr} {
			is(t, err, sursa.ErrInvalidArgument)
		}
	}
}

func TestEngineSaysWhetherAJobIsKeyed(t *testing.T) {
	p := protocols.NoKeys("")
	p.Describe = func(_ *http.Request, body []byte) sursa.Route { return sursa.Route{Key: string(body), Account: "acme"} }
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		inBody := func(key string) *rig {
			args := must(sursariver.NewArgs("r", "POST", "/v1/things", sursa.RawBody{ContentType: "text/plain", Data: []byte("k")}))(t)
			args.Key = key
			r := newRig(t, db, args, 0)
			r.server.Handle("POST /v1/things", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			return r
		}
		r := inBody("k")
		r.server.Inject(sursatest.Fault{AfterApply: true})
		r.run("failed", sursa.WithProtocol(p))
		r.run("completed", sursa.WithProtocol(p), sursa.WithAPIKey("a-new-token-of-that-account"))
		r.ended(nil, sursa.OutcomeApplied, 2, 0)

		r = inBody("another")
		r.run("cancelled", sursa.WithProtocol(p))
		r.ended(sursa.ErrInvalidArgument, sursa.OutcomeNotApplied, 0, 0)

		r = inBody("k")
		r.server.Inject(sursatest.Fault{AfterApply: true})
		r.run("cancelled", sursa.WithProtocol(protocols.NoKeys("")))
		expect.Equal(t, "outcome with no key", sursa.OutcomeOf(r.results[0].Err), sursa.OutcomeUnknown)
	})
}

func TestCardJobKnowsSursaWhateverItsAPIKeyEnv(t *testing.T) {
	p := sursa.DefaultProtocol()
	p.APIKeyEnv = "ACME_SURSA_KEY"
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		for _, body := range []string{`{"error":{"code":"no"}}`, `{"error":"no"}`} {
			for _, twin := range twins(t) {
				opts := append(answering(t, 200, body), once(), sursa.WithProtocol(p))
				r := newRig(t, db, twin.args, 1)
				typed := sursa.OutcomeOf(twin.call(r.server.Client(opts...)))
				q, events := r.start(opts...)
				<-events
				is(t, q.StopAndCancel(t.Context()), nil)
				expect.Equal(t, twin.args.Method+" "+body, sursa.OutcomeOf(r.results[0].Err), typed)
				if twin.args.Method != http.MethodDelete {
					expect.Equal(t, "outcome", typed, sursa.OutcomeUnknown)
				}
			}
		}
	})
}
