package surfaistest

import (
	"encoding/json"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/gen"
)

// vendor is Surfais's rules for keys and errors.
func vendor() fake.Vendor {
	return fake.Vendor{
		ReplayHeader: "Idempotent-Replayed",
		KeyLifetime:  24 * time.Hour,
		InProgress:   fake.Fail(http.StatusConflict, surfais.CodeIdempotencyKeyInFlight, "a request with this key is still running"),
		Mismatch:     fake.Fail(http.StatusConflict, surfais.CodeIdempotencyKeyReuse, "this key was used for a different request"),
		Refuse:       refuse,
		ErrorBody: func(e *fake.Error, requestID, _ string) any {
			return gen.ErrorEnvelope{RequestID: requestID, Error: gen.ErrorInfo{Code: string(e.Code), Message: e.Message, Details: e.Details}}
		},
		Fingerprint: func(c *fake.Call) string {
			var body sursa.Metadata // encoding it again sorts its keys
			_ = json.Unmarshal(c.Data, &body)
			return c.Method + " " + c.URL.EscapedPath() + " " + string(fake.Encode(body))
		},
	}
}

// refuse gives the answers that come before processing, and so are not saved.
func refuse(c *fake.Call) *fake.Reply {
	keys, org := c.Header.Values("Idempotency-Key"), c.PathValue("org")
	switch {
	case c.APIKey == "":
		return new(fake.Fail(http.StatusUnauthorized, "fake.unauthorized", "send any API key as a Bearer token"))
	case org != "" && org != OrgID:
		return new(notFound("organisation"))
	case len(keys) > 0 && (keys[0] == "" || utf8.RuneCountInString(keys[0]) > 255):
		return new(invalidField("Idempotency-Key", surfais.CodeInvalidHeader))
	case len(c.Data) > fake.MaxBodySize:
		return new(fake.Fail(http.StatusRequestEntityTooLarge, surfais.CodePayloadTooLarge, "the body is over the fake's limit of 8 MiB"))
	case len(c.Data) > 0 && !json.Valid(c.Data):
		return new(fake.Fail(http.StatusBadRequest, surfais.CodeInvalidJSON, "the body is not JSON"))
	case len(c.Data) > 0 && json.Unmarshal(c.Data, new(struct{})) != nil:
		return new(fake.Fail(http.StatusBadRequest, surfais.CodeInvalidBody, "the body is not a JSON object"))
	}
	return nil
}

func invalidField(path string, code sursa.Code) fake.Reply {
	reply := fake.Fail(http.StatusBadRequest, surfais.CodeValidationError, "the request is not valid")
	reply.Error.Details = fake.Encode([]gen.FieldDetail{{Path: path, Code: string(code)}})
	return reply
}

func notFound(noun string) fake.Reply {
	return fake.Fail(http.StatusNotFound, "fake.not_found", "no such "+noun)
}

func data[T any](status int, v T) fake.Reply { return fake.JSON(status, map[string]T{"data": v}) }
