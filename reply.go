package sursa

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/transport"
	"github.com/sursa-go/sursa/internal/wire"
)

// Response describes the last reply of a call, and the call's attempts. If no
// reply came, only IdempotencyKey and Attempts are set.
type Response struct {
	StatusCode int
	Header     http.Header
	Body       []byte // empty for a stream

	RequestID      string
	IdempotencyKey string // the first of any chain of successor keys; empty if the call has none
	Replayed       bool   // the reply is the saved answer to an earlier send
	Attempts       int
}

// A replyReader takes a reply whose headers have arrived, and gives the verdict
// on it. It runs inside the attempt, so a body that is cut is retried.
type replyReader interface{ read(*reply) verdict }

// reply is the answer to one send, while it is being read.
type reply struct {
	req          *request
	caller       context.Context
	send         *transport.Send
	into         *Response
	afterUnknown bool // an earlier attempt may have been applied

	http *http.Response // nil until the headers arrive
}

// receive waits for the headers, and gives the reply to the request's reader.
func (r *reply) receive() verdict {
	resp, err := r.send.Do(&r.req.engine.httpClient) //nolint:bodyclose // close does it
	if err != nil {
		return r.missing(err)
	}
	p, into := &r.req.engine.protocol, r.into
	r.http, into.StatusCode, into.Header, into.Body = resp, resp.StatusCode, resp.Header, nil
	into.RequestID = resp.Header.Get(p.RequestIDHeader)
	into.Replayed = strings.EqualFold(resp.Header.Get(p.ReplayHeader), "true")
	return r.req.reader.read(r)
}

func (r *reply) close() {
	if r.http != nil {
		_ = r.http.Body.Close()
	}
	r.send.Close()
}

// missing gives the verdict on a send that got no reply.
func (r *reply) missing(err error) verdict {
	if r.caller.Err() == nil {
		r.send.CloseSuspects()
	}
	setup := transport.SetupFault(err)
	v := r.cut(cmp.Or(setup, err))
	if setup != nil {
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
		err = interruption{contextError(r.caller)}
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
	if r.req.info.Method != http.MethodHead {
		r.into.Body, err = readBody(r.http)
	}
	switch {
	case r.into.StatusCode/100 != 2:
		return r.rejected(err), false
	case errors.Is(err, errReplyTooLarge):
		return unexpected(err, ActionFail, OutcomeUnknown), false
	case err != nil:
		return r.cut(err), false
	}
	return verdict{}, true
}

// rejected gives the verdict on a reply that is not a 2xx. Reading its body gave readErr.
func (r *reply) rejected(readErr error) verdict {
	e := r.apiError(r.into.Body)
	r.into.Body = e.Body
	v := judge(e, r.req.engine.protocol.Classify, r.req.key != "")
	resent := r.send.Resent()
	switch {
	case errors.Is(readErr, errReplyTooLarge):
		v.fault, v.action = readErr, ActionFail
	case readErr != nil:
		// Without the whole body the code is not known. The next send will get it.
		v = r.cut(readErr)
		v.apiErr = e
	case e.StatusCode == http.StatusNotFound && r.req.info.Method == http.MethodDelete && r.req.key == "" && (r.afterUnknown || resent):
		// An unkeyed DELETE that finds nothing, after one that may have worked, has worked.
		return verdict{}
	}
	if resent {
		v.outcome = OutcomeUnknown
	}
	return v
}

// apiError makes the error that body describes, within this reply.
func (r *reply) apiError(body []byte) *APIError {
	into, redact := r.into, r.req.credential.redact
	e := &APIError{
		StatusCode: into.StatusCode, Header: into.Header, RequestID: into.RequestID, Replayed: into.Replayed,
		RetryAfter: wire.RetryAfter(into.Header.Get("Retry-After"), time.Now()),
		Body:       []byte(redact(string(body))), // some servers quote the key that they refuse
	}
	if decode := r.req.engine.protocol.DecodeError; decode != nil {
		decode(e)
	}
	if into.StatusCode/100 == 3 {
		e.Message = fmt.Sprintf("redirect to %q not followed: check the base URL and the path", into.Header.Get("Location"))
	}
	e.Message = redact(e.Message)
	into.RequestID = e.RequestID
	return e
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
	out   any          // a pointer for encoding/json, or nil if the body is not wanted
	check func() error // of a typed method: says what the decoded value lacks
}

func (t *valueReader) read(r *reply) verdict {
	if v, ok := r.readAll(); !ok || t.out == nil {
		return v
	}
	status, body := r.into.StatusCode, r.into.Body
	if hasNoContent(r.req.info.Method, r.into) {
		if t.check == nil {
			return verdict{}
		}
		return unexpected(fmt.Errorf("the %d has no body", status), ActionFail, OutcomeApplied)
	}

	err := json.Unmarshal(body, t.out)
	switch {
	case err != nil && !json.Valid(body):
		// A cut close-delimited body gives no read error, and a proxy's page is no answer.
		return unexpected(fmt.Errorf("the body of the %d is not JSON: %w", status, err), ActionRetry, OutcomeUnknown)
	case err != nil:
	case string(bytes.TrimSpace(body)) == "null" && reflect.TypeOf(t.out).Elem().Kind() == reflect.Struct:
		err = errors.New("it is null") // which Unmarshal takes for an empty struct
	case t.check != nil:
		err = t.check()
	}
	if err != nil {
		return unexpected(fmt.Errorf("the body of the %d does not fit (WithResponseInto gives it): %w", status, err), ActionFail, OutcomeApplied)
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

const maxReplySize = 32 << 20

var errReplyTooLarge = errors.New("the reply is over the limit of 32 MiB")

// readBody stops at maxReplySize. That is the inflated size, since net/http inflates as it is read.
func readBody(resp *http.Response) ([]byte, error) {
	if resp.ContentLength > maxReplySize {
		return nil, errReplyTooLarge
	}
	var body []byte
	var err error
	if limited := io.LimitReader(resp.Body, maxReplySize+1); resp.ContentLength > 0 {
		buf := bytes.NewBuffer(make([]byte, 0, resp.ContentLength+bytes.MinRead))
		_, err = buf.ReadFrom(limited)
		body = buf.Bytes()
	} else {
		body, err = io.ReadAll(limited)
	}
	if len(body) > maxReplySize {
		return nil, errReplyTooLarge
	}
	return body, err
}

func unexpected(cause error, action Action, outcome Outcome) verdict {
	return verdict{fault: fmt.Errorf("%w: %w", ErrUnexpectedResponse, cause), action: action, outcome: outcome}
}
