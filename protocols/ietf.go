package protocols

import (
	"cmp"
	"encoding/json"
	"mime"
	"net/http"
	"strconv"

	"github.com/sursa-go/sursa"
)

// IETF returns the rules of the IETF's draft for the Idempotency-Key header, for a
// server at baseURL. POST and PATCH get a key, in double quotes unless it already has them.
//
//   - A 409 to a keyed request means "in progress", and is waited on. A 409 that
//     is marked Idempotent-Replayed, or that answers a request with no key, is final.
//   - PUT and DELETE are Repeatable.
//   - Most 4xx replies have an unknown outcome, unless you set Atomic. Even then a 422
//     under a key that you gave has, since the key may have been used for a different request.
//   - An error's Code is the "type" of its RFC 9457 problem, or "about:blank" if
//     that has none. Its Message is the "detail".
//
// The draft leaves it to each server which routes honour a key and for how long.
// Set Keyed and KeyLifetime from your server's documentation. Until you do, a key counts as live for 5 minutes.
func IETF(baseURL string) sursa.Protocol {
	return sursa.Protocol{
		BaseURL:      baseURL,
		ReplayHeader: "Idempotent-Replayed",
		Repeatable:   putOrDelete,
		FormatKey:    quote,
		DecodeError:  decodeProblem,
		Classify:     classifyIETF,
	}
}

// quote makes a structured-field string. For printable ASCII, Go's quoting is the same.
func quote(key string) string {
	if text, err := strconv.Unquote(key); err == nil && strconv.Quote(text) == key {
		return key
	}
	return strconv.Quote(key)
}

func decodeProblem(e *sursa.APIError) {
	mediaType, _, _ := mime.ParseMediaType(e.Header.Get("Content-Type"))
	isProblem := mediaType == "application/problem+json"
	if e.StatusCode/100 == 2 && !isProblem {
		return // a resource may well have a field named "type"
	}
	var problem struct{ Type, Title, Detail, Message string }
	_ = json.Unmarshal(e.Body, &problem) // one odd field must not hide the others
	if isProblem && json.Valid(e.Body) {
		problem.Type = cmp.Or(problem.Type, "about:blank") // as RFC 9457 says
	}
	// Many servers that follow the draft send plain JSON errors, with a "message".
	e.Code, e.Message = sursa.Code(problem.Type), cmp.Or(problem.Detail, problem.Title, problem.Message)
}

func classifyIETF(e *sursa.APIError) sursa.Action {
	conflict := e.StatusCode == http.StatusConflict
	switch {
	case !conflict && e.StatusCode != http.StatusUnprocessableEntity:
		return sursa.ActionDefault
	case e.Replayed || e.IdempotencyKey == "":
		return sursa.ActionFail
	case conflict:
		return sursa.ActionWait
	default:
		return sursa.ActionDefault // the SDK knows who made the key
	}
}
