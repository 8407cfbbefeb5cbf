package protocols

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/sursa-go/sursa"
)

// WorkOS returns the rules of the WorkOS API, which honours a key only on POST
// /audit_logs/events, for 24 hours. Any other POST is sent without a key, and is
// never sent again if it may have been applied.
//
// WorkOS's emulator does not notice a key that is used for a different event, and
// stores both. So a resend must have the same body.
//
// An error's Code is its "code" or its "error". If it has neither, but has a
// message and a request ID, the Code is "unspecified".
func WorkOS() sursa.Protocol {
	return sursa.Protocol{
		BaseURL:     "https://api.workos.com",
		KeyMethods:  []string{http.MethodPost},
		Keyed:       func(method, path string) bool { return method == http.MethodPost && path == "/audit_logs/events" },
		KeyLifetime: 24 * time.Hour,
		Repeatable:  putOrDelete,
		Atomic:      true,
		DecodeError: decodeWorkOSError,
		Classify: func(e *sursa.APIError) sursa.Action {
			if e.StatusCode == http.StatusUnprocessableEntity {
				return sursa.ActionFail // it is never about the key
			}
			return sursa.ActionDefault
		},
	}
}

func decodeWorkOSError(e *sursa.APIError) {
	var body struct {
		Code, Error sursa.Code
		Message     string
		Description string `json:"error_description"`
		Errors      json.RawMessage
	}
	_ = json.Unmarshal(e.Body, &body) // one odd field must not hide the others
	e.Code, e.Message, e.Details = cmp.Or(body.Code, body.Error), cmp.Or(body.Message, body.Description), body.Errors
	if e.Code == "" && e.Message != "" && e.RequestID != "" && e.StatusCode/100 != 2 { // a resource may have a "message"
		e.Code = "unspecified"
	}
}
