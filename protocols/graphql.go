package protocols

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/sursa-go/sursa"
)

// GraphQL returns the rules of a GraphQL server, which has no idempotency keys.
// [sursa.Client.Do] reaches the endpoint by the path "".
//
//   - A request only reads if it is a GET, or if its "query" lacks the word "mutation". Any other
//     request is a write, such as a persisted query or a batch.
//   - A 2xx with "errors" is a failure. Its outcome is unknown even if it has no
//     "data", since servers answer so when a deadline passes after the write.
//   - So is a 2xx with a "userErrors" that is not empty, at any depth. A field
//     named "errors" inside "data" is not.
//   - Most 4xx replies have an unknown outcome. One with a "data" member always has.
//
// An error's Code is the "code" in the extensions of the first of the errors, or
// else "graphql_error". Details holds all of the errors.
//
// If a mutation takes an idempotency key, as some of Shopify's do, report it with
// [sursa.Protocol.Describe].
func GraphQL(endpoint string) sursa.Protocol {
	p := NoKeys(endpoint)
	p.Accept = "application/graphql-response+json, application/json;q=0.9"
	p.Describe = func(req *http.Request, body []byte) sursa.Route {
		if req.Method == http.MethodGet {
			return sursa.Route{ReadOnly: true}
		}
		var request struct{ Query string }
		err := json.Unmarshal(body, &request)
		return sursa.Route{ReadOnly: err == nil && request.Query != "" && !strings.Contains(request.Query, "mutation")}
	}
	// A quote inside a JSON string is escaped, so this matches only the name of a member.
	userErrors := regexp.MustCompile(`"userErrors"\s*:\s*(\[)\s*[^\s\]]`)
	errorsIn := func(body []byte) (list json.RawMessage) {
		if list = graphQLErrors(body); list != nil {
			return list
		}
		if at := userErrors.FindSubmatchIndex(body); at != nil {
			_ = json.NewDecoder(bytes.NewReader(body[at[2]:])).Decode(&list) // it stays nil if the body is not JSON
		}
		return list
	}
	p.Failed = func(r *sursa.Response) bool { return errorsIn(r.Body) != nil }
	p.DecodeError = func(e *sursa.APIError) {
		if e.Details = errorsIn(e.Body); e.Details != nil {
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
		Code       sursa.Code // of a user error
		Extensions struct{ Code sursa.Code }
	}
	_ = json.Unmarshal(e.Details, &first) // one odd field must not hide the other
	e.Code, e.Message = cmp.Or(first[0].Extensions.Code, first[0].Code, "graphql_error"), first[0].Message
}
