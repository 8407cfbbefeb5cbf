package sequences

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/sursa-go/sursa"
)

const (
	address      = "https://api.invalid"
	keyHeader    = "Idempotency-Key"
	replayHeader = "Idempotency-Replayed"
	markHeader   = "Request-Id"
	// actionHeader holds what Classify is to say of a reply, so that a fault is described in one place.
	actionHeader = "Test-Action"
	// failedMark is in the body of each 2xx that Protocol.Failed calls a failure.
	failedMark = `"failed":true`
)

func (s setup) protocol() sursa.Protocol {
	p := sursa.Protocol{
		BaseURL:      address,
		PathPrefix:   "/v1",
		KeyHeader:    keyHeader,
		ReplayHeader: replayHeader,
		KeyMethods:   []string{http.MethodPost, http.MethodDelete},
		Keyed:        func(string, string) bool { return s.keyed() },
		Repeatable:   func(string, string) bool { return s.repeatable() },
		Atomic:       s.isAtomic(),
		Classify:     func(e *sursa.APIError) sursa.Action { return actionIn(e.Header) },
	}
	if s.hasCodes() {
		p.DecodeError = decodeError
	}
	if s.hasMark() {
		p.Mark = markHeader
	}
	if s.isExtended() {
		p.Failed = func(r *sursa.Response) bool { return bytes.Contains(r.Body, []byte(failedMark)) }
	}
	if s.write == bodyKey {
		p.Describe = func(_ *http.Request, body []byte) sursa.Route { return sursa.Route{Key: keyIn(body)} }
	}
	return p
}

func actionIn(h http.Header) sursa.Action {
	action, _ := strconv.Atoi(h.Get(actionHeader)) // with no header it is zero, which is ActionDefault
	return sursa.Action(action)
}

// decodeError reads the code from a field that is not named "error", so that a body can have either without the other.
func decodeError(e *sursa.APIError) {
	var body struct{ Code sursa.Code }
	_ = json.Unmarshal(e.Body, &body) // a gateway's body is no JSON, and has no code
	e.Code = body.Code
}

// keyedBody is the body of a request that carries its key itself.
type keyedBody struct {
	Token string `json:"token,omitempty"`
}

func keyIn(body []byte) string {
	var b keyedBody
	_ = json.Unmarshal(body, &b) // an empty body has no key
	return b.Token
}
