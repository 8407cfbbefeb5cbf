package sequences

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing/iotest"
	"time"

	"github.com/sursa-go/sursa"
)

// reply is an answer of the API or of a gateway.
type reply struct {
	status   int
	label    string
	body     string
	replayed bool
	action   sursa.Action // what the protocol's Classify says of it
	isPage   bool
	unmarked bool // it lacks the header that the API puts on every reply
}

func document(status int, body string) reply {
	return reply{status: status, label: "application/json", body: body}
}

func coded(status int, code string) reply { return document(status, `{"code":"`+code+`"}`) }

func text(status int, label, body string) reply {
	return reply{status: status, label: label, body: body}
}

func page(status int, label, body string) reply {
	return reply{status: status, label: label, body: body, isPage: true, unmarked: true}
}

// gateway is a gateway's error page, which no protocol takes for the API's.
func gateway(status int) reply { return page(status, "text/html", "<html><body>nginx</body></html>") }

// alreadyCreated is the one error that Track's function takes for a success.
func alreadyCreated() reply { return coded(409, "already_created").classified(sursa.ActionApplied) }

func (r reply) classified(action sursa.Action) reply {
	r.action = action
	return r
}

func (r reply) withoutMark() reply {
	r.unmarked = true
	return r
}

func (r reply) hasCode() bool { return strings.Contains(r.body, `"code"`) }

func (r reply) asReplay() reply {
	r.replayed = true
	return r
}

func (r reply) response(req *http.Request) *http.Response {
	resp := &http.Response{
		StatusCode: r.status, Proto: "HTTP/2.0", ProtoMajor: 2, Request: req,
		Header: http.Header{}, Body: http.NoBody, ContentLength: int64(len(r.body)),
	}
	if r.body != "" {
		resp.Header["Content-Type"] = []string{r.label}
		resp.Body = io.NopCloser(strings.NewReader(r.body))
	}
	if !r.unmarked {
		resp.Header[markHeader] = []string{"req_1"}
	}
	if r.replayed {
		resp.Header[replayHeader] = []string{"true"}
	}
	if r.action != sursa.ActionDefault {
		resp.Header[actionHeader] = []string{strconv.Itoa(int(r.action))}
	}
	if r.status/100 == 3 {
		resp.Header["Location"] = []string{"/v1/elsewhere"}
	}
	return resp
}

// cutResponse is the response, with a body that fails halfway.
func (r reply) cutResponse(req *http.Request) *http.Response {
	resp := r.response(req)
	resp.Body = io.NopCloser(io.MultiReader(strings.NewReader(r.body[:len(r.body)/2]), iotest.ErrReader(io.ErrUnexpectedEOF)))
	return resp
}

// slowResponse is the response, with a body that takes a second to come.
func (r reply) slowResponse(req *http.Request) *http.Response {
	resp := r.response(req)
	resp.Body = io.NopCloser(io.MultiReader(pause(time.Second), resp.Body))
	return resp
}

// pause is an empty reader that takes its time.
type pause time.Duration

func (p pause) Read([]byte) (int, error) {
	time.Sleep(time.Duration(p))
	return 0, io.EOF
}
