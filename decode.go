package sursa

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"

	"github.com/tmaxmax/go-sse"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/judge"
)

// read gives a reply to the target of a Client's call.
func (q *clientRequest) read(r *reply) finding {
	switch out := q.out.(type) {
	case eventSink:
		return readStream(r, out)
	case *[]byte:
		f := r.readAll(acceptPages)
		if f.body != judge.Usable {
			return f
		}
		*out = r.into.Body
		return checked(r.into, q.runCheck(r.into.Body))
	default:
		return q.readValue(r)
	}
}

func (q *clientRequest) readValue(r *reply) finding {
	f := r.readAll(refusePages)
	if f.body != judge.Usable {
		return f
	}
	if q.out != nil {
		f = q.decode(r.req.info.Method, r.into)
	} else {
		f = checked(r.into, q.runCheck(r.into.Body))
	}
	// Do looks for an error only in JSON that it cannot use, since a resource of the caller's may have a field named "error".
	if typed := q.check != nil; typed && (q.out == nil || f.fault != nil) {
		if e := r.errorInside(r.into.Body); e != nil {
			return finding{apiErr: e}
		}
	} else if f.body == judge.Document || f.body == judge.ErrorDocument {
		f.apiErr = r.errorInside(r.into.Body)
	}
	return f
}

func (q *clientRequest) decode(method string, r *Response) finding {
	if hasNoContent(method, r) {
		if q.check == nil {
			return usable()
		}
		return unexpected(judge.Empty, "the %d response has no body", r.StatusCode)
	}

	var err error
	if q.ownType {
		err = jsonbody.CheckDensity(r.Body)
	}
	if err == nil {
		err = json.Unmarshal(r.Body, q.out)
	}
	switch {
	case err != nil && !json.Valid(r.Body):
		// A body that ends with its connection gives no read error when it is cut.
		return unexpected(judge.Garbled, "the body of the %d response is not JSON: %w", r.StatusCode, err)
	case err != nil:
	case string(bytes.TrimSpace(r.Body)) == "null" && reflect.TypeOf(q.out).Elem().Kind() == reflect.Struct:
		err = errors.New("it is null") // which Unmarshal takes for an empty struct
	default:
		err = q.runCheck(r.Body)
	}
	return checked(r, err)
}

func (q *clientRequest) runCheck(body []byte) error {
	if q.check == nil {
		return nil
	}
	return q.check(body)
}

// checked is the finding of a whole 2xx, which lacks the call's value if err is not nil.
func checked(r *Response, err error) finding {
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
	body := judge.Other
	if hasNoContent(http.MethodPost, got) {
		body = judge.Empty
	} else if json.Valid(got.Body) {
		body = kindOf(got.Body)
	}
	return unexpected(body, "the %d response is %q and not an event stream; use WithResponseInto to read it", got.StatusCode, cause.Clip(got.Header.Get("Content-Type")))
}

func feed(r *reply, sink eventSink) finding {
	sink.restart()
	for event, err := range sse.Read(r.send.WatchSilence(r.http.Body), &sse.ReadConfig{MaxEventSize: maxEventSize}) {
		switch {
		case errors.Is(err, bufio.ErrTooLong):
			return unexpected(judge.TooLarge, "an event is over the limit of 1 MiB")
		case err != nil || r.caller.Err() != nil: // events may still be buffered
			return r.cut(err)
		case event.Type == "error":
			return finding{apiErr: r.apiError([]byte(event.Data))}
		case event.Type == "" && event.Data == "":
			continue // go-sse gives one of these for a block with only an id
		}
		over, err := sink.accept(cmp.Or(event.Type, "message"), event.Data)
		if err != nil {
			return finding{fault: err}
		}
		if over {
			return usable()
		}
	}
	return r.cut(ErrStreamIncomplete)
}
