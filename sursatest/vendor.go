package sursatest

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/fake"
)

// vendor is Sursa's rules for keys and errors.
func vendor() fake.Vendor {
	inProgress := fake.Fail(http.StatusConflict, sursa.CodeIdempotencyInProgress, "a request with this key is still running")
	inProgress.RetryAfter = time.Second
	return fake.Vendor{
		ReplayHeader: "Idempotency-Replayed",
		KeyLifetime:  24 * time.Hour,
		InProgress:   inProgress,
		Mismatch:     fake.Fail(http.StatusConflict, sursa.CodeIdempotencyMismatch, "this key was used for a different request"),
		Refuse:       refuse,
		ErrorBody:    errorBody,
		Fingerprint: func(c *fake.Call) string {
			return strings.Join([]string{c.Method, c.URL.EscapedPath(), c.Header.Get("Content-Type"), string(c.Data)}, "\n")
		},
	}
}

func refuse(c *fake.Call) *fake.Reply {
	keys := c.Header.Values("Idempotency-Key")
	switch {
	case c.APIKey == "":
		return new(fake.Fail(http.StatusUnauthorized, "fake.unauthorized", "send any API key as a Bearer token"))
	case len(c.Data) > fake.MaxBodySize:
		return new(fake.Fail(http.StatusRequestEntityTooLarge, "fake.too_large", "the body is over the fake's limit of 8 MiB"))
	case len(keys) > 0 && (c.Method == http.MethodPost || c.Method == http.MethodPatch) && !isValidKey(keys[0]):
		return new(fake.Fail(http.StatusBadRequest, sursa.CodeIdempotencyKeyInvalid, "a key is 1 to 255 printable ASCII characters"))
	}
	return nil
}

func isValidKey(key string) bool {
	return key != "" && len(key) <= 255 && !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' })
}

// errorBody keeps the first request's ID in a replay, since Sursa repeats the body as it was.
func errorBody(e *fake.Error, _, firstRequestID string) any {
	body := gen.ErrorEnvelope{
		Detail: fake.Encode(e.Message),
		Error:  gen.ErrorInfo{Code: string(e.Code), Message: e.Message, Details: e.Details, RequestID: firstRequestID},
	}
	if e.Code == sursa.CodeValidationFailed && e.Details != nil {
		body.Detail, body.Error.Details = e.Details, nil
	}
	return body
}

// invalidField is a 422. The location is dotted, as in "body.title".
func invalidField(location, kind, message string) fake.Reply {
	field := gen.ValidationDetail{Msg: message, Type: kind}
	for part := range strings.SplitSeq(location, ".") {
		field.Loc = append(field.Loc, fake.Encode(part))
	}
	reply := fake.Fail(http.StatusUnprocessableEntity, sursa.CodeValidationFailed, "request validation failed")
	reply.Error.Details = fake.Encode([]gen.ValidationDetail{field})
	return reply
}

func emptyField(name string) fake.Reply {
	return invalidField("body."+name, "string_too_short", "String should have at least 1 character")
}

func invalidLimit(in string) fake.Reply {
	return invalidField(in+".limit", "greater_than_equal", "Input should be a whole number of at least 1")
}

func notFound(noun string) fake.Reply {
	return fake.Fail(http.StatusNotFound, "fake.not_found", "no such "+noun)
}

// withBody makes a route of a function that takes the decoded body.
func withBody[T any](run func(*fake.Call, T) fake.Reply) func(*fake.Call) fake.Reply {
	return func(c *fake.Call) fake.Reply {
		var body T
		err := json.Unmarshal(c.Data, &body)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return invalidField(strings.TrimSuffix("body."+wrong.Field, "."), "type_error", "Input should not be a JSON "+wrong.Value)
		}
		if err != nil {
			return fake.Fail(http.StatusBadRequest, "fake.invalid_json", "the body is not JSON")
		}
		return run(c, body)
	}
}
