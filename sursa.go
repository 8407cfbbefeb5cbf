package sursa

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/routes"
)

// These are the error codes that Sursa documents. You can match any other too:
// errors.Is(err, sursa.Code("some.code")).
const (
	CodeIdempotencyKeyInvalid Code = "api.idempotency_key_invalid" // 400
	CodeIdempotencyInProgress Code = "api.idempotency_in_progress" // 409: an earlier request with this key is still running
	CodeIdempotencyMismatch   Code = "api.idempotency_mismatch"    // 409: the key was used for a different request
	CodeCursorInvalid         Code = "api.cursor_invalid"          // 400
	CodeValidationFailed      Code = "validation.failed"           // 422: see [APIError.Fields]
)

// DefaultProtocol returns Sursa's rules, which a client follows by default. You
// can change a field and pass the result to [WithProtocol], or pass it to
// [NewTransport].
func DefaultProtocol() Protocol {
	return Protocol{ //nolint:gosec // APIKeyEnv names a variable, and is no credential
		Name:         "Sursa",
		BaseURL:      "https://api.sursa.com",
		APIKeyEnv:    "SURSA_API_KEY",
		BaseURLEnv:   "SURSA_BASE_URL",
		PathPrefix:   "/v1",
		ReplayHeader: "Idempotency-Replayed",
		KeyLifetime:  24 * time.Hour,
		DecodeError:  decodeSursaError,
		Classify:     classifySursaError,
		Describe:     describeSursa,
		Keyed:        func(_, path string) bool { return path != routes.Chat().Path }, // which ignores the header
		Repeatable:   func(method, _ string) bool { return method == http.MethodPut || method == http.MethodDelete },
		Atomic:       true,
		Mark:         "X-Request-Id",
	}
}

func describeSursa(req *http.Request, body []byte) Route {
	_, route, _ := strings.Cut(req.URL.EscapedPath(), "/v1/") // what comes before is the base URL's
	return describeSursaPath(req.Method, "/v1/"+route, body)
}

func describeSursaPath(method, path string, body []byte) (route Route) {
	switch {
	case method != http.MethodPost:
	case path == routes.Search().Path, path == routes.ResolveCatalog().Path:
		route.ReadOnly = true
	case path == routes.Chat().Path:
		route.Key = chatKey(body)
	}
	return route
}

// chatKey returns "" for a chat that has no key.
func chatKey(body []byte) (key string) {
	var fields map[string]json.RawMessage // a struct would match the name in any case
	_ = json.Unmarshal(body, &fields)
	_ = json.Unmarshal(fields[chatKeyField], &key)
	return key
}

// shortcutOf spares each call to Sursa the copy of its request that Describe is given.
func shortcutOf(describe func(*http.Request, []byte) Route) func(method, path string, body []byte) Route {
	if reflect.ValueOf(describe).Pointer() == reflect.ValueOf(describeSursa).Pointer() {
		return describeSursaPath
	}
	return nil
}

func classifySursaError(e *APIError) Action {
	switch {
	case e.Code == CodeIdempotencyInProgress:
		return ActionWait
	case e.Code == CodeIdempotencyMismatch:
		return ActionFailUnknown
	case e.StatusCode == http.StatusConflict, e.StatusCode == http.StatusUnprocessableEntity:
		return ActionFail // Sursa reports trouble with a key only by the two codes above
	default:
		return ActionDefault
	}
}

// decodeSursaError takes what it can. Unmarshal's errors are dropped because a
// proxy's page is no envelope, and one odd field must not hide the code.
func decodeSursaError(e *APIError) {
	var body gen.ErrorEnvelope
	_ = json.Unmarshal(e.Body, &body)
	e.Code = Code(body.Error.Code)
	e.Details = body.Error.Details
	e.DocURL = body.Error.DocURL
	e.RequestID = cmp.Or(e.RequestID, body.Error.RequestID)

	// "detail" is either the message, in its older form, or the failed fields.
	var message string
	_ = json.Unmarshal(body.Detail, &message)
	e.Message = cmp.Or(body.Error.Message, message)
	// As gen.ValidationDetail, except that the location is not yet decoded, since it may be huge.
	type field struct {
		Loc       json.RawMessage
		Msg, Type string
	}
	var fields [1000]*field // an array, so that Unmarshal skips any further ones
	_ = json.Unmarshal(body.Detail, &fields)
	for _, f := range fields {
		if f == nil {
			continue
		}
		if path := dotted(f.Loc); f.Msg != "" || path != "" {
			e.Fields = append(e.Fields, FieldError{Path: path, Message: f.Msg, Type: f.Type})
		}
	}
}

// dotted turns ["body", "tags", 0] into "body.tags.0".
func dotted(list json.RawMessage) string {
	var location [32]json.RawMessage
	_ = json.Unmarshal(list, &location)
	var parts []string
	for _, raw := range location {
		if part := string(raw); raw != nil {
			_ = json.Unmarshal(raw, &part) // a number stays as it is written
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ".")
}
