package protocols_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/jarcoal/httpmock"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
)

const endpoint = "http://api.test/graphql"

// answering returns the options of a client whose every request gets this reply.
func answering(status int, body string) (*httpmock.MockTransport, sursa.ClientOption) {
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(httpmock.NewStringResponder(status, body).HeaderSet(http.Header{"Content-Type": {"application/json"}}))
	return mock, sursa.WithHTTPClient(&http.Client{Transport: mock})
}

// tracked posts the body through a Transport, in a function that then returns theirs.
func tracked(t *testing.T, p sursa.Protocol, via sursa.ClientOption, body string, theirs error) error {
	transport, err := sursa.NewTransport(p, via)
	expect.NoError(t, err)
	return sursa.Track(t.Context(), func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, "POST", endpoint, strings.NewReader(body))
		expect.NoError(t, err)
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return err
		}
		return errors.Join(resp.Body.Close(), theirs)
	})
}

func TestGraphQL(t *testing.T) {
	const mutation, query, refusal = `{"query":"mutation { a }"}`, `{"query":"{ a }"}`, `"errors":[{"message":"no"}]`
	for name, r := range map[string]struct {
		request string
		status  int
		reply   string
		want    string // the requests and the outcome
	}{
		"a mutation":              {mutation, 200, `{"data":{"a":1}}`, "1 applied"},
		"an empty list of errors": {mutation, 200, `{"data":{"a":1},"errors":[ ]}`, "1 applied"},
		"errors beside data":      {mutation, 200, `{"data":{"a":null},` + refusal + `}`, "1 unknown"},
		"errors alone":            {mutation, 200, `{` + refusal + `}`, "1 unknown"},
		"errors in a batch":       {`[` + query + `]`, 200, `[{"data":{}},{` + refusal + `}]`, "1 unknown"},
		"a 400":                   {mutation, 400, `{` + refusal + `}`, "1 unknown"},
		"a 400 with data":         {mutation, 400, `{"data":null,` + refusal + `}`, "1 unknown"},
		"a gateway's 404":         {mutation, 404, `no route`, "1 unknown"},
		"a 502":                   {mutation, 502, ``, "1 unknown"},
		"an escaped mutation":     {`{"query":"\u006dutation { a }"}`, 502, ``, "1 unknown"},
		"a persisted query":       {`{"extensions":{}}`, 502, ``, "1 unknown"},
		"a query":                 {query, 502, ``, "5 not applied"},
		"a query that has errors": {query, 200, `{` + refusal + `}`, "1 not applied"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mock, via := answering(r.status, r.reply)
				client, err := sursa.NewClient(sursa.WithProtocol(protocols.GraphQL(endpoint)), sursa.WithAPIKey("k"), via)
				expect.NoError(t, err)
				err = client.Do(t.Context(), "POST", "", sursa.RawBody{Data: []byte(r.request)}, nil)
				expect.Equal(t, "by Do", fmt.Sprint(mock.GetTotalCallCount(), sursa.OutcomeOf(err)), r.want)

				mock.ZeroCallCounters()
				err = tracked(t, protocols.GraphQL(endpoint), via, r.request, nil)
				want := r.want
				if r.request == query { // which is not the write
					want = r.want[:2] + "unknown"
				}
				expect.Equal(t, "by Transport", fmt.Sprint(mock.GetTotalCallCount(), sursa.OutcomeOf(err)), want)
			})
		})
	}
}

func TestGraphQLRefusalInsideTheDataIsNotTakenForAWrite(t *testing.T) {
	for reply, want := range map[string]sursa.Outcome{
		`{"data":{"a":{"userErrors":[{"message":"no"}]}}}`: sursa.OutcomeUnknown,
		`{"data":{"a":{"id":1,"userErrors":[]}}}`:          sursa.OutcomeUnknown,
	} {
		_, via := answering(200, reply)
		expect.Equal(t, reply, sursa.OutcomeOf(tracked(t, protocols.GraphQL(endpoint), via, `{"query":"mutation { a }"}`, io.EOF)), want)
	}
}

func TestNoKeysSendsNoKeyAndDoesNotRepeatAPost(t *testing.T) {
	keys, err := call(t, protocols.NoKeys("http://api.test"), "POST", "/x", answer{status: 502})
	expect.Equal(t, "keys and outcome", fmt.Sprintf("%q %v", keys, sursa.OutcomeOf(err)), `[""] unknown`)
}
