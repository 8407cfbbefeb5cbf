package interop_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	genqlient "github.com/Khan/genqlient/graphql"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
)

// ask sends a query or a mutation.
type ask func(ctx context.Context, document string) error

// graphQLClient connects to an endpoint through an HTTP client.
type graphQLClient func(url string, via *http.Client) ask

// byGenqlient fails if the reply has "errors".
func byGenqlient(url string, via *http.Client) ask {
	client := genqlient.NewClient(url, via)
	return func(ctx context.Context, document string) error {
		return client.MakeRequest(ctx, &genqlient.Request{Query: document}, new(genqlient.Response))
	}
}

// byStatus is plain net/http, which takes a 200 for a success.
func byStatus(url string, via *http.Client) ask {
	return func(ctx context.Context, document string) error {
		body, err := json.Marshal(map[string]string{"query": document})
		if err != nil {
			return err
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/json")
		resp, err := via.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		return nil
	}
}

func byDo(t *testing.T, url string) ask {
	client, err := sursa.NewClient(sursa.WithProtocol(protocols.GraphQL(url)), sursa.WithAPIKey("unused"),
		sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 2 * time.Millisecond}))
	noError(t, err)
	return func(ctx context.Context, document string) error {
		return client.Do(ctx, http.MethodPost, "", map[string]string{"query": document}, nil)
	}
}

// mutate has a new server end each of the mutations in the same way.
func mutate(t *testing.T, writes int, end ending, send func(url, document string) sursa.Outcome) tally {
	addr, stored := startGraphQL(t)
	told := make([]sursa.Outcome, writes)
	for i := range told {
		told[i] = send("http://"+addr+"/graphql", fmt.Sprintf(`mutation { add(ref: %q, ending: %s) }`, ref(i), end))
	}
	return tallyOf(told, stored())
}

func TestGraphQLMutationGetsNoFalseOutcome(t *testing.T) {
	const writes = 10
	for end, r := range map[ending]struct {
		control           graphQLClient // the one that this ending misleads, if any does
		want, wantControl tally
	}{
		succeeds:      {byGenqlient, tally{stored: writes}, tally{stored: writes}},
		refuses:       {byStatus, tally{unknown: writes}, tally{wrong: writes}},
		failsAfter:    {byGenqlient, tally{stored: writes, unknown: writes}, tally{stored: 2 * writes, duplicates: writes, wrong: writes}},
		timesOutAfter: {byGenqlient, tally{stored: writes, unknown: writes}, tally{stored: 2 * writes, duplicates: writes, wrong: writes}},
	} {
		t.Run(string(end), func(t *testing.T) {
			under := func(client graphQLClient) tally {
				return mutate(t, writes, end, func(url, document string) sursa.Outcome {
					send := client(url, patientClient(t, protocols.GraphQL(url)))
					return tracked(t.Context(), func(ctx context.Context) error { return send(ctx, document) })
				})
			}
			generated, plain := under(byGenqlient), under(byStatus)
			do := mutate(t, writes, end, func(url, document string) sursa.Outcome { return sursa.OutcomeOf(byDo(t, url)(t.Context(), document)) })
			control := mutate(t, writes, end, func(url, document string) sursa.Outcome {
				return untracked(t.Context(), func(ctx context.Context) error { return r.control(url, plainClient())(ctx, document) })
			})
			t.Logf("%d writes: under genqlient %+v, under net/http %+v, by Do %+v, and without the SDK %+v", writes, generated, plain, do, control)
			expect.Equal(t, "under genqlient", generated, r.want)
			expect.Equal(t, "under net/http", plain, r.want)
			expect.Equal(t, "by Do", do, r.want)
			expect.Equal(t, "without the SDK", control, r.wantControl)
		})
	}
}

func TestGraphQLQueryIsRetried(t *testing.T) {
	const queries = 10
	answered := func(connect func(url string) ask) (n int) {
		addr, _ := startGraphQL(t)
		send := connect(startFaultyProxy(t, addr, firstReplyLost) + "/graphql")
		for i := range queries {
			if send(t.Context(), fmt.Sprintf(`query { has(ref: %q) }`, ref(i))) == nil {
				n++
			}
		}
		return n
	}
	ours := answered(func(url string) ask { return byGenqlient(url, patientClient(t, protocols.GraphQL(url))) })
	do := answered(func(url string) ask { return byDo(t, url) })
	control := answered(func(url string) ask { return byGenqlient(url, plainClient()) })
	t.Logf("%d queries: %d answered under genqlient, %d by Do, and %d without the SDK", queries, ours, do, control)
	expect.Equal(t, "answered under genqlient", ours, queries)
	expect.Equal(t, "answered by Do", do, queries)
	expect.Equal(t, "answered without the SDK", control, 0)
}
