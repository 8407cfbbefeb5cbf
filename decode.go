package sursa

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"unicode/utf8"

	"github.com/tmaxmax/go-sse"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/guess"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/judge"
)

// read gives a reply to the target of a Client's call.
func (q *clientRequest) read(r *reply) finding {
	if r.lacksMark() {
		return q.readUnmarked(r)
	}
	return q.readInto(r)
}

func (q *clientRequest) readInto(r *reply) finding {
	switch out := q.out.(type) {
	case eventSink:
		return readStream(r, out)
	case *[]byte:
		return q.readBytes(r, out)
	default:
		return q.readValue(r)
	}
}

// readUnmarked takes a 200 for the API's only if a check finds the call's value in it.
func (q *clientRequest) readUnmarked(r *reply) (f finding) {
	_, isStream := q.out.(eventSink)
	switch {
	case isStream:
		f = q.readInto(r)
	case q.check != nil && q.out != nil && !q.weakCheck:
		restore := jsonbody.Snapshot(q.out) // or the gateway's fields would stay in the retry's value
		if f = q.readInto(r); f.body != judge.Usable {
			restore()
		}
	default:
		if f = r.readAll(refusePages); f.body == judge.Usable {
			return r.unmarked()
		}
	}
	if r.hasObject || f.body == judge.Usable || f.body == judge.Cut || f.body == judge.TooLarge || f.body == judge.Page {
		return f
	}
	return r.unmarked()
}

func (q *clientRequest) readBytes(r *reply, out *[]byte) finding {
	pages := acceptPages
	if r.req.writes() && !r.isMarked() {
		pages = acceptPagesIfAsked
	}
	f := r.readAll(pages)
	if f.body != judge.Usable {
		return f
	}
	*out = r.into.Body
	if f = checked(r.into, q.runCheck(r, r.into.Body)); f.fault != nil {
		f.apiErr = r.errorInside(r.into.Body)
	}
	return f
}

func (q *clientRequest) readValue(r *reply) finding {
	f := r.readAll(refusePages)
	switch {
	case f.body != judge.Usable:
		return f
	case q.out != nil:
		f = q.decode(r)
	case r.into.StatusCode == http.StatusMultiStatus && r.req.writes():
		return unexpected(judge.Other, "the 207 response may report a failure, and the call does not read it: give Do a target")
	default:
		f = checked(r.into, q.runCheck(r, r.into.Body))
	}
	// Do looks for an error only in a body that it cannot use, since a resource of the caller's may have a field named "error".
	if q.check != nil && (q.out == nil || f.fault != nil) {
		if e := r.errorInside(r.into.Body); e != nil {
			return finding{apiErr: e}
		}
	} else if f.fault != nil && f.body != judge.Cut {
		f.apiErr = r.errorInside(r.into.Body)
	}
	return f
}

func (q *clientRequest) decode(r *reply) finding {
	got, body := r.into, content.TrimByteOrderMark(r.into.Body)
	if hasNoContent(r.req.info.Method, got) {
		if q.check == nil {
			return usable()
		}
		return unexpected(judge.Empty, "the %d response has no body", got.StatusCode)
	}

	// Unmarshal would put U+FFFD in the place of each bad byte, and report nothing.
	err := unless(utf8.Valid(body), "it is not valid UTF-8")
	if err == nil && q.ownType {
		err = jsonbody.CheckDensity(body)
	}
	if err == nil {
		err = json.Unmarshal(body, q.out)
	}
	switch {
	case err != nil && !json.Valid(body):
		kind := judge.Garbled
		if got.StatusCode == http.StatusCreated && content.EndsWithItsConnection(r.http) && content.StartsJSON(body) {
			kind = judge.Cut // which such a body can be without a read error
		}
		return unexpected(kind, "the body of the %d response is not JSON: %w", got.StatusCode, err)
	case err != nil:
	case string(bytes.TrimSpace(body)) == "null" && reflect.TypeOf(q.out).Elem().Kind() == reflect.Struct:
		err = errors.New("it is null") // which Unmarshal takes for an empty struct
	default:
		err = q.runCheck(r, body)
	}
	if r.hasObject = q.ownType && errors.Is(err, guess.ErrNoSecret); r.hasObject {
		return unusable(judge.Document, got, err)
	}
	return checked(got, err)
}

func (q *clientRequest) runCheck(r *reply, body []byte) error {
	if q.check == nil {
		return nil
	}
	return q.check(guess.Reply{Body: body, Header: r.into.Header, Query: q.op.Query})
}

// checked is the finding of a whole 2xx, which lacks the call's value if err is not nil.
func checked(r *Response, err error) finding {
	if err != nil {
		return unusable(kindOf(r.Body), r, err)
	}
	return usable()
}

func unusable(body judge.BodyKind, r *Response, err error) finding {
	return unexpected(body, "the %d response cannot be used: %w; use WithResponseInto to read it", r.StatusCode, err)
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

// errorInside returns the API's error if the body of a 2xx has a code, and otherwise nil.
func (r *reply) errorInside(body []byte) *APIError {
	if len(body) == 0 {
		return nil
	}
	if e := r.apiError(body); e.Code != "" {
		return e
	}
	return nil
}

// kindOf says whether a body that is of no use to the call is at least a whole document.
func kindOf(body []byte) judge.BodyKind {
	switch isWhole, namesError := content.ReadDocument(body); {
	case !isWhole:
		return judge.Other
	case namesError:
		return judge.ErrorDocument
	default:
		return judge.Document
	}
}

const (
	eventStreamType = "text/event-stream"
	maxEventSize    = 1 << 20 // go-sse takes time that is quadratic in an event's size
	minEventSize    = 64      // what a smaller event counts as, since it takes memory to remember one
)

// eventSink is the target of a call whose reply is a stream. The stream is read
// inside the attempt, so a cut one is retried by the same loop as any cut body.
type eventSink interface {
	// restart comes before the first event of each attempt.
	restart()
	// accept reports whether the call is over. An error is final.
	accept(eventType, data string) (over bool, err error)
}

func isEventStream(resp *http.Response) bool {
	return resp.StatusCode/100 == 2 && headers.MediaType(resp.Header) == eventStreamType
}

// readStream feeds a sink until it has had enough, or the stream breaks.
func readStream(r *reply, sink eventSink) finding {
	if isEventStream(r.http) {
		return finding{body: judge.Usable, rest: func() finding {
			f := r.withoutSecrets(feed(r, sink))
			f.streamed = true
			return f
		}}
	}
	if f := r.readAll(refusePages); f.body != judge.Usable {
		return f
	}
	return notAStream(r)
}

// notAStream reports on a whole 2xx of another type.
func notAStream(r *reply) finding {
	got := r.into
	if e := r.errorInside(got.Body); e != nil {
		return finding{apiErr: e}
	}
	body := kindOf(got.Body)
	if hasNoContent(http.MethodPost, got) {
		body = judge.Empty
	}
	return unexpected(body, "the %d response is %q and not an event stream; use WithResponseInto to read it", got.StatusCode, cause.Clip(got.Header.Get("Content-Type")))
}

func feed(r *reply, sink eventSink) finding {
	sink.restart()
	size := 0
	for event, err := range sse.Read(r.send.WatchSilence(r.http.Body), &sse.ReadConfig{MaxEventSize: maxEventSize}) {
		switch {
		case errors.Is(err, bufio.ErrTooLong):
			return unexpected(judge.TooLarge, "an event is over the limit of 1 MiB")
		case err != nil || r.caller.Err() != nil: // events may still be buffered
			return r.cut(err)
		case event.Data == "" && event.Type != ChatEventDone:
			continue // the standard drops an event with no data, and go-sse does not
		case event.Type == "error":
			return finding{body: judge.ErrorDocument, apiErr: r.apiError([]byte(event.Data))}
		}
		if size += max(len(event.Type)+len(event.Data), minEventSize); size > content.MaxSize {
			return unexpected(judge.TooLarge, "the events of the answer are over the limit of 32 MiB")
		}
		over, err := sink.accept(cmp.Or(event.Type, "message"), event.Data)
		if err != nil {
			return finding{body: judge.Broken, fault: err}
		}
		if over && event.Type == ChatEventDone {
			r.capture.End()
		}
		if over {
			return usable()
		}
	}
	return r.cut(ErrStreamIncomplete)
}
