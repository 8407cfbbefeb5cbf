package surfais

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais/gen"
)

// These are the error codes that Surfais documents. Match them with [errors.Is].
const (
	CodeValidationError sursa.Code = "validation_error"  // 400: see [sursa.APIError.Fields]
	CodeInvalidHeader   sursa.Code = "invalid_header"    // 400: the Type of one of the Fields of a validation error
	CodeInvalidJSON     sursa.Code = "invalid_json"      // 400
	CodeInvalidBody     sursa.Code = "invalid_body"      // 400
	CodeNoManualScans   sursa.Code = "no_manual_scans"   // 402
	CodePayloadTooLarge sursa.Code = "payload_too_large" // 413

	CodeWriteScopeRequired    sursa.Code = "write_scope_required"    // 403
	CodeLinkScopeInsufficient sursa.Code = "link_scope_insufficient" // 403
	CodePartnerOnly           sursa.Code = "partner_only"            // 403
	CodeTierNotEntitled       sursa.Code = "tier_not_entitled"       // 403

	CodeConflict               sursa.Code = "conflict"                  // 409: see [ExistingID]
	CodeIdempotencyKeyReuse    sursa.Code = "idempotency_key_reuse"     // 409: the key was used for a different request
	CodeIdempotencyKeyInFlight sursa.Code = "idempotency_key_in_flight" // 409: an earlier request with this key is still running
	CodePromptWritesBusy       sursa.Code = "prompt_writes_busy"        // 409: a temporary conflict, which the client retries
	CodeDeliveryInFlight       sursa.Code = "delivery_in_flight"        // 409: a temporary conflict, which the client retries
)

// Protocol returns Surfais's rules. Pass them to [sursa.NewTransport], or to
// [sursa.WithProtocol] when you need a [*sursa.Client], as an outbox worker
// does.
func Protocol() sursa.Protocol {
	return sursa.Protocol{ //nolint:gosec // APIKeyEnv names a variable, and is no credential
		BaseURL:      "https://api.surfais.com",
		APIKeyEnv:    "SURFAIS_API_KEY",
		BaseURLEnv:   "SURFAIS_BASE_URL",
		PathPrefix:   "/v1",
		ReplayHeader: "Idempotent-Replayed",
		KeyMethods:   []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
		KeyLifetime:  10 * time.Minute, // it publishes none, and its own sample retries for this long
		Repeatable:   isRepeatable,
		Atomic:       true,
		Mark:         "X-Request-Id",
		DecodeError:  decodeError,
		Classify:     classify,
		PacingScope:  pacingScope,
	}
}

// isRepeatable also takes the create of a prompt, whose repeat Surfais refuses as a conflict.
func isRepeatable(method, path string) bool {
	org, underOrg := strings.CutPrefix(path, "/v1/orgs/")
	org, isPrompts := strings.CutSuffix(org, "/prompts")
	createsPrompt := method == http.MethodPost && underOrg && isPrompts && !strings.Contains(org, "/")
	return createsPrompt || method == http.MethodPut || method == http.MethodDelete
}

// pacingScope is "orgs/{org}/{collection}", or else the first segment.
func pacingScope(path string) string {
	path, segments := strings.TrimPrefix(path, "/v1/"), 1
	if strings.HasPrefix(path, "orgs/") {
		segments = 3
	}
	for i := range len(path) { // not strings.Split, which would allocate on every call
		if path[i] == '/' {
			if segments--; segments == 0 {
				return path[:i]
			}
		}
	}
	return path
}

func classify(e *sursa.APIError) sursa.Action {
	if e.StatusCode == http.StatusUnprocessableEntity {
		return sursa.ActionFail // at Surfais a mismatch is a 409
	}
	if e.StatusCode != http.StatusConflict { // only as a 409 is an answer known to be saved
		return sursa.ActionDefault
	}
	switch e.Code {
	case CodeIdempotencyKeyInFlight:
		return sursa.ActionWait
	case CodeIdempotencyKeyReuse:
		return sursa.ActionFailUnknown
	case CodePromptWritesBusy, CodeDeliveryInFlight:
		return sursa.ActionRetryNewKey
	default:
		return sursa.ActionFail
	}
}

// decodeError drops Unmarshal's errors, so that one odd field does not hide the others.
func decodeError(e *sursa.APIError) {
	var body gen.ErrorEnvelope
	_ = json.Unmarshal(e.Body, &body)
	e.Code, e.Message, e.Details = sursa.Code(body.Error.Code), body.Error.Message, body.Error.Details
	e.RequestID = cmp.Or(e.RequestID, body.RequestID)

	var fields [1000]*gen.FieldDetail // an array, so that Unmarshal skips any further ones
	_ = json.Unmarshal(e.Details, &fields)
	for _, f := range fields {
		if f != nil {
			e.Fields = append(e.Fields, sursa.FieldError{Path: f.Path, Message: f.Message, Type: f.Code})
		}
	}
}

// ExistingID returns the ID of the object that a create conflicted with, if the
// error names one.
func ExistingID(err error) (string, bool) {
	var details gen.ConflictDetails
	if e, ok := errors.AsType[*sursa.APIError](err); !ok || json.Unmarshal(e.Details, &details) != nil {
		return "", false
	}
	return details.ExistingID, details.ExistingID != ""
}
