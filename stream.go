package sursa

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/tmaxmax/go-sse"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/transport"
)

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

// streamReader feeds a sink until it has had enough, or the stream breaks.
type streamReader struct{ sink eventSink }

func (s streamReader) read(r *reply) finding {
	if isEventStream(r.http) {
		return finding{body: judge.Usable, rest: func() finding {
			f := r.withoutSecrets(s.feed(r))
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

func (s streamReader) feed(r *reply) finding {
	s.sink.restart()
	for event, err := range sse.Read(silenceTimer{r.http.Body, r.send}, &sse.ReadConfig{MaxEventSize: maxEventSize}) {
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
		over, err := s.sink.accept(cmp.Or(event.Type, "message"), event.Data)
		if err != nil {
			return finding{fault: err}
		}
		if over {
			return usable()
		}
	}
	return r.cut(ErrStreamIncomplete)
}

// silenceTimer runs the attempt's timer only during a Read, so that neither a
// long answer nor a slow caller counts as silence.
type silenceTimer struct {
	body io.Reader
	send *transport.Send
}

func (s silenceTimer) Read(p []byte) (int, error) {
	s.send.RestartTimer()
	defer s.send.StopTimer()
	return s.body.Read(p)
}
