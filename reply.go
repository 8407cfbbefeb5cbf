package sursa

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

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

const maxReplySize = 32 << 20

var errReplyTooLarge = errors.New("the reply is over the limit of 32 MiB")

// receive reads a reply and gives the verdict on it.
func (c *call) receive(resp *http.Response, x *exchange) verdict {
	p, r := &c.client.protocol, &c.response
	r.StatusCode, r.Header, r.Body = resp.StatusCode, resp.Header, nil
	r.RequestID = resp.Header.Get(p.RequestIDHeader)
	r.Replayed = strings.EqualFold(resp.Header.Get(p.ReplayHeader), "true")
	c.last.StatusCode, c.last.RequestID, c.last.Replayed = r.StatusCode, r.RequestID, r.Replayed

	if c.sink != nil && isEventStream(resp) {
		return c.stream(resp.Body, x)
	}
	var err error
	if c.Method != http.MethodHead {
		r.Body, err = readBody(resp)
	}
	switch {
	case r.StatusCode/100 != 2:
		return c.rejected(x, err)
	case errors.Is(err, errReplyTooLarge):
		return unexpected(err, ActionFail, OutcomeUnknown)
	case err != nil:
		return x.cut(err)
	case c.sink != nil:
		return notAStream(r)
	default:
		return c.target.decode(c.Method, r)
	}
}

// rejected gives the verdict on a reply that is no 2xx. Reading its body gave readErr.
func (c *call) rejected(x *exchange, readErr error) verdict {
	e := c.apiError(c.response.Body)
	c.response.Body = e.Body
	v := judge(e, c.client.protocol.Classify, c.key != "")
	switch {
	case errors.Is(readErr, errReplyTooLarge):
		v.fault, v.action = readErr, ActionFail
	case readErr != nil:
		// Without the whole body the code is not known. The next send will get it.
		v = x.cut(readErr)
		v.reply = e
	}
	return v
}

// apiError makes the error that body describes, within the current reply.
func (c *call) apiError(body []byte) *APIError {
	r, redact := &c.response, c.client.credential.redact
	e := &APIError{
		StatusCode: r.StatusCode, Header: r.Header, RequestID: r.RequestID, Replayed: r.Replayed,
		RetryAfter: wire.RetryAfter(r.Header.Get("Retry-After"), time.Now()),
		Body:       []byte(redact(string(body))), // some servers quote the key that they refuse
	}
	if decode := c.client.protocol.DecodeError; decode != nil {
		decode(e)
	}
	if r.StatusCode/100 == 3 {
		e.Message = fmt.Sprintf("redirect to %q not followed: check the base URL and the path", r.Header.Get("Location"))
	}
	e.Message = redact(e.Message)
	r.RequestID, c.last.RequestID = e.RequestID, e.RequestID
	return e
}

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
