package sursa

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
)

// target is where the body of a 2xx goes.
type target struct {
	out   any          // nil, a *[]byte, or a pointer for encoding/json
	check func() error // of a typed method: what the decoded value lacks
}

// validate finds, before the write is made, a target that could not take its reply.
func (t target) validate() error {
	if v := reflect.ValueOf(t.out); t.out != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return fmt.Errorf("the reply cannot be stored in this %T: pass a pointer that is not nil", t.out)
	}
	return nil
}

// decode gives the verdict on a 2xx that was read to its end.
func (t target) decode(method string, r *Response) verdict {
	switch out := t.out.(type) {
	case nil:
		return verdict{}
	case *[]byte:
		*out = r.Body
		return verdict{}
	}
	if hasNoContent(method, r) {
		if t.check == nil {
			return verdict{}
		}
		return unexpected(fmt.Errorf("the %d has no body", r.StatusCode), ActionFail, OutcomeApplied)
	}

	err := json.Unmarshal(r.Body, t.out)
	switch {
	case err != nil && !json.Valid(r.Body):
		// A cut close-delimited body gives no read error, and a proxy's page is no answer.
		return unexpected(fmt.Errorf("the body of the %d is not JSON: %w", r.StatusCode, err), ActionRetry, OutcomeUnknown)
	case err != nil:
	case string(bytes.TrimSpace(r.Body)) == "null" && reflect.TypeOf(t.out).Elem().Kind() == reflect.Struct:
		err = errors.New("it is null") // which Unmarshal takes for an empty struct
	case t.check != nil:
		err = t.check()
	}
	if err != nil {
		return unexpected(fmt.Errorf("the body of the %d does not fit (WithResponseInto gives it): %w", r.StatusCode, err), ActionFail, OutcomeApplied)
	}
	return verdict{}
}

// hasNoContent reports whether the reply is empty by its meaning. An empty 200 may have been cut.
func hasNoContent(method string, r *Response) bool {
	switch r.StatusCode {
	case http.StatusAccepted, http.StatusNoContent, http.StatusResetContent:
		return len(bytes.TrimSpace(r.Body)) == 0
	default:
		return method == http.MethodHead
	}
}
