package protocols

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/sursa-go/sursa"
)

// GraphQL returns the rules of a GraphQL server, which has no idempotency keys.
// [sursa.Client.Do] reaches the endpoint by the path "".
//
//   - A request only reads if its "query" lacks the word "mutation". Any other
//     request is a write, such as a persisted query or a batch.
//   - A 2xx with "errors" is a failure. Its outcome is unknown even if it has no
//     "data", since servers answer so when a deadline passes after the write.
//   - A 4xx with a "data" member, even a null one, has an unknown outcome too.
//
// An error's Code is the "code" in the extensions of the first of the errors, or
// else "graphql_error". Details holds all of the errors.
func GraphQL(endpoint string) sursa.Protocol {
	p := NoKeys(endpoint)
	p.Describe = func(_ *http.Request, body []byte) sursa.Route {
		var request struct{ Query string }
		err := json.Unmarshal(body, &request)
		return sursa.Route{ReadOnly: err == nil && request.Query != "" && !strings.Contains(request.Query, "mutation")}
	}
	p.Failed = func(r *sursa.Response) bool { return graphQLErrors(r.Body) != nil }
	p.DecodeError = func(e *sursa.APIError) {
		if e.Details = graphQLErrors(e.Body); e.Details != nil {
			decodeGraphQLError(e)
		}
	}
	p.Classify = func(e *sursa.APIError) sursa.Action {
		var reply struct{ Data json.RawMessage }
		if e.StatusCode/100 == 4 && json.Unmarshal(e.Body, &reply) == nil && reply.Data != nil {
			return sursa.ActionFailUnknown
		}
		return sursa.ActionDefault
	}
	return p
}

// graphQLErrors returns the "errors" of a reply, or of the first reply in a batch that has any.
func graphQLErrors(body []byte) json.RawMessage {
	type reply struct{ Errors json.RawMessage }
	batch := make([]reply, 1)
	if json.Unmarshal(body, &batch[0]) != nil {
		_ = json.Unmarshal(body, &batch) // a body that is neither has no errors
	}
	for _, r := range batch {
		if !slices.Contains([]string{"", "null", "[]"}, strings.Join(strings.Fields(string(r.Errors)), "")) {
			return r.Errors
		}
	}
	return nil
}

func decodeGraphQLError(e *sursa.APIError) {
	var first [1]struct {
		Message    string
		Extensions struct{ Code sursa.Code }
	}
	_ = json.Unmarshal(e.Details, &first) // one odd field must not hide the other
	e.Code, e.Message = cmp.Or(first[0].Extensions.Code, "graphql_error"), first[0].Message
}
