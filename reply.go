package sursa

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/transport"
	"github.com/sursa-go/sursa/internal/wire"
)

// Response describes the last reply that a call got. Ask for it with
// [WithResponseInto]. If no reply came, only IdempotencyKey and Attempts are
// set.
type Response struct {
	StatusCode int
	Header     http.Header
	Body       []byte // empty for a stream

	RequestID      string
	IdempotencyKey string // the key of the first attempt, or empty if the call has none
	Replayed       bool   // whether the server replayed a reply that it had saved under the key
	Attempts       int    // how many attempts the call made
}

// A replyReader takes a reply whose headers have arrived, and gives the verdict
// on it. It runs inside the attempt, so a body that is cut is retried.
type replyReader interface{ read(*reply) verdict }

// reply is the answer to one send, while it is being read.
type reply struct {
	req          *request
	caller       context.Context
	send         *transport.Send
	key          string // the one that the send carried
	into         *Response
	afterUnknown bool // an earlier attempt may have been applied

	start      time.Time
	toHeaders  time.Duration
	http       *http.Response  // nil until the headers arrive
	handedOver *transport.Body // set if the body outlives the attempt
}

// receive waits for the headers, and gives the reply to the request's reader.
func (r *reply) receive() verdict {
	resp, err := r.send.Do(&r.req.engine.httpClient) //nolint:bodyclose // close does it
	if err != nil {
		return r.missing(err)
	}
	r.toHeaders = time.Since(r.start)
	p, into := &r.req.engine.protocol, r.into
	r.http, into.StatusCode, into.Header, into.Body = resp, resp.StatusCode, resp.Header, nil
	into.RequestID = r.req.credential.redact(wire.First(resp.Header, p.RequestIDHeader))
	into.Replayed = strings.EqualFold(wire.First(resp.Header, p.ReplayHeader), "true")
	return r.withoutSecrets(r.req.reader.read(r))
}

// withoutSecrets redacts a fault that quotes the reply, such as a decoder's error.
func (r *reply) withoutSecrets(v verdict) verdict {
	if v.fault != nil {
		if text := r.req.credential.redact(v.fault.Error()); text != v.fault.Error() {
			v.fault = transport.NewError(v.fault, text)
		}
	}
	return v
}

func (r *reply) close() {
	if r.handedOver != nil {
		return
	}
	if r.http != nil {
		_ = r.http.Body.Close()
	}
	r.send.Close()
}

// missing gives the verdict on a send that got no reply.
func (r *reply) missing(err error) verdict {
	switch unreadable := r.send.UploadError(); {
	case r.caller.Err() != nil:
	case unreadable != nil:
		return verdict{fault: &unreadableBody{unreadable}, action: ActionFail, outcome: OutcomeUnknown, ownFault: true}
	case !wire.IsValidHeader(r.send.Request.Header): // only a Transport's can be
		fault := invalid(errors.New("the request has a header whose name or value is not valid: remove any control character"))
		return verdict{fault: fault, action: ActionFail, outcome: OutcomeNotApplied, ownFault: true}
	default:
		r.send.CloseSuspects()
	}
	setup := transport.SetupFault(err)
	v := r.cut(cmp.Or(setup, err))
	if v.unanswered = true; setup != nil {
		v.action = ActionFail
	}
	if r.send.Unprocessed(err) {
		v.outcome = OutcomeNotApplied
	}
	return v
}

// cut gives the verdict on an attempt that err ended before its reply was whole.
func (r *reply) cut(err error) verdict {
	switch {
	case r.caller.Err() != nil:
		err = &interruption{contextError(r.caller)}
	case r.send.TimedOut():
		err = fmt.Errorf("%w after %v", ErrAttemptTimeout, r.req.timeout)
	default:
		err = transport.NewError(err, r.req.credential.redact(err.Error()))
	}
	return verdict{fault: err, action: ActionRetry, outcome: OutcomeUnknown}
}

// readAll reads the whole body. If the reply is anything but a whole 2xx, it returns false and the verdict.
func (r *reply) readAll() (_ verdict, ok bool) {
	var err error
	r.into.Body, err = r.readBody()
	switch {
	case r.into.StatusCode/100 != 2:
		return r.rejected(err), false
	case errors.Is(err, wire.ErrBodyTooLarge):
		return unexpected(err, ActionFail, OutcomeUnknown), false
	case err != nil:
		return r.cut(err), false
	}
	return verdict{}, true
}

func (r *reply) readBody() ([]byte, error) {
	if r.req.info.Method == http.MethodHead {
		return nil, nil
	}
	return wire.ReadBody(r.http.Body, r.http.ContentLength)
}

// rejected gives the verdict on a reply that is not a 2xx. Reading its body gave readErr.
func (r *reply) rejected(readErr error) verdict {
	e := r.errorReader().read(r.into.Body)
	r.into.Body = e.Body
	v := judge(e, r.req.engine.protocol.Classify, r.req.keyOrigin)
	resent := r.send.Resent()
	switch {
	case errors.Is(readErr, wire.ErrBodyTooLarge):
		v.fault, v.action = readErr, ActionFail
	case readErr != nil:
		// Without the whole body the code is not known. The next send will get it.
		v = r.cut(readErr)
		v.apiErr = e
	case (r.afterUnknown || resent) && r.provesDeleted(e):
		return verdict{}
	}
	if resent {
		v.outcome = OutcomeUnknown
	}
	return v
}

// provesDeleted reports whether the API itself says that the object of an unkeyed
// DELETE is gone. After a send that may have worked, that is success.
func (r *reply) provesDeleted(e *APIError) bool {
	return e.StatusCode == http.StatusNotFound && r.req.info.Method == http.MethodDelete && r.key == "" &&
		(e.Code != "" || r.req.engine.protocol.DecodeError == nil)
}

func (r *reply) errorReader() errorReader {
	return errorReader{&r.req.engine.protocol, r.req.credential, r.key, r.into}
}

// htmlPage is the verdict on a 2xx that a gateway sent in the API's place, such as a sign-in page.
func htmlPage(status int) verdict {
	return unexpected(fmt.Errorf("the %d response is an HTML page, so it came from a gateway and not from the API", status), ActionRetry, OutcomeUnknown)
}

// bytesReader gives the caller the body as it came.
type bytesReader struct{ out *[]byte }

func (b bytesReader) read(r *reply) verdict {
	v, ok := r.readAll()
	if ok {
		*b.out = r.into.Body
	}
	return v
}

// valueReader decodes the body as JSON.
type valueReader struct {
	out     any                     // a pointer for encoding/json, or nil if the body is not wanted
	check   func(body []byte) error // of a typed method: says what the decoded value lacks
	ownType bool                    // out is one of the SDK's types, so its cost in memory is known
}

func (t *valueReader) read(r *reply) verdict {
	v, ok := r.readAll()
	switch {
	case !ok:
		return v
	case wire.IsHTML(r.into.Body):
		return htmlPage(r.into.StatusCode)
	case t.out != nil:
		v = t.decode(r.req.info.Method, r.into)
	}
	// Do is left out, since a resource of the caller's may have a field named "error".
	if typed := t.check != nil; typed && (t.out == nil || v.fault != nil) {
		if e := r.errorReader().inside(); e != nil {
			return verdict{apiErr: e, action: ActionFail, outcome: OutcomeUnknown}
		}
	}
	return v
}

func (t *valueReader) decode(method string, r *Response) verdict {
	if hasNoContent(method, r) {
		if t.check == nil {
			return verdict{}
		}
		return unexpected(fmt.Errorf("the %d response has no body", r.StatusCode), ActionFail, OutcomeApplied)
	}

	var err error
	if t.ownType {
		err = wire.CheckDensity(r.Body)
	}
	if err == nil {
		err = json.Unmarshal(r.Body, t.out)
	}
	switch {
	case err != nil && !json.Valid(r.Body):
		// A body that ends with its connection gives no read error when it is cut.
		return unexpected(fmt.Errorf("the body of the %d response is not JSON: %w", r.StatusCode, err), ActionRetry, OutcomeUnknown)
	case err != nil:
	case string(bytes.TrimSpace(r.Body)) == "null" && reflect.TypeOf(t.out).Elem().Kind() == reflect.Struct:
		err = errors.New("it is null") // which Unmarshal takes for an empty struct
	case t.check != nil:
		err = t.check(r.Body)
	}
	if err != nil {
		return unexpected(fmt.Errorf("the %d response cannot be used: %w; use WithResponseInto to read it", r.StatusCode, err), ActionFail, OutcomeApplied)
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

func unexpected(cause error, action Action, outcome Outcome) verdict {
	return verdict{fault: fmt.Errorf("%w: %w", ErrUnexpectedResponse, cause), action: action, outcome: outcome}
}
