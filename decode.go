package sursa

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"

	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/judge"
)

// bytesReader gives the caller the body as it came.
type bytesReader struct{ out *[]byte }

func (b bytesReader) read(r *reply) finding {
	f := r.readAll(acceptPages)
	if f.body == judge.Usable {
		*b.out = r.into.Body
	}
	return f
}

// valueReader decodes the body as JSON.
type valueReader struct {
	out     any                     // a pointer for encoding/json, or nil if the body is not wanted
	check   func(body []byte) error // of a typed method: says what the decoded value lacks
	ownType bool                    // out is one of the SDK's types, so its cost in memory is known
}

func (v *valueReader) read(r *reply) finding {
	f := r.readAll(refusePages)
	if f.body != judge.Usable {
		return f
	}
	if v.out != nil {
		f = v.decode(r.req.info.Method, r.into)
	}
	// Do looks for an error only in JSON that it cannot use, since a resource of the caller's may have a field named "error".
	if typed := v.check != nil; typed && (v.out == nil || f.fault != nil) {
		if e := r.errorInside(r.into.Body); e != nil {
			return finding{apiErr: e}
		}
	} else if f.body == judge.Document || f.body == judge.ErrorDocument {
		f.apiErr = r.errorInside(r.into.Body)
	}
	return f
}

func (v *valueReader) decode(method string, r *Response) finding {
	if hasNoContent(method, r) {
		if v.check == nil {
			return usable()
		}
		return unexpected(judge.Empty, "the %d response has no body", r.StatusCode)
	}

	var err error
	if v.ownType {
		err = jsonbody.CheckDensity(r.Body)
	}
	if err == nil {
		err = json.Unmarshal(r.Body, v.out)
	}
	switch {
	case err != nil && !json.Valid(r.Body):
		// A body that ends with its connection gives no read error when it is cut.
		return unexpected(judge.Garbled, "the body of the %d response is not JSON: %w", r.StatusCode, err)
	case err != nil:
	case string(bytes.TrimSpace(r.Body)) == "null" && reflect.TypeOf(v.out).Elem().Kind() == reflect.Struct:
		err = errors.New("it is null") // which Unmarshal takes for an empty struct
	case v.check != nil:
		err = v.check(r.Body)
	}
	if err != nil {
		return unexpected(kindOf(r.Body), "the %d response cannot be used: %w; use WithResponseInto to read it", r.StatusCode, err)
	}
	return usable()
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
