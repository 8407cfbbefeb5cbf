package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/baseurl"
	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/journal"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/payload"
	"github.com/sursa-go/sursa/internal/transport"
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
	Replayed       bool   // whether the server, or a Journal, replayed a reply that it had saved
	Attempts       int    // how many attempts the call made
}

// finding is what arrived for one send. What that means is for the judge to say.
type finding struct {
	reach judge.Reach // of a send that got no reply
	why   judge.Fault // if no whole reply came
	body  judge.BodyKind

	apiErr *APIError // the server's error, if it sent one
	fault  error     // what went wrong on the way, if anything did

	rest       func() finding // set while a stream is still to be read
	badRequest bool           // the request could not be sent as it is
	streamed   bool           // the reply was a stream
}

func usable() finding { return finding{body: judge.Usable} }

// unexpected is the finding of a 2xx that cannot be used.
func unexpected(body judge.BodyKind, format string, args ...any) finding {
	return finding{body: body, fault: fmt.Errorf("%w: %w", ErrUnexpectedResponse, fmt.Errorf(format, args...))}
}

// htmlPage is the finding of a 2xx that a gateway sent in the API's place, such as a sign-in page.
func htmlPage(status int) finding {
	return unexpected(judge.Page, "the %d response is an HTML page, so it came from a gateway and not from the API", status)
}

// isMarked reports whether the reply shows itself to be the API's, by its header or by the object that it holds.
func (r *reply) isMarked() bool {
	mark := r.req.engine.protocol.Mark
	return r.hasObject || mark != "" && headers.First(r.http.Header, mark) != ""
}

// lacksMark reports whether the reply is a write's 200 that nothing shows to be the API's.
func (r *reply) lacksMark() bool {
	return r.http.StatusCode == http.StatusOK && r.req.writes() && r.req.engine.protocol.Mark != "" && !r.isMarked()
}

func (r *reply) unmarked() finding {
	return unexpected(judge.Page, "the 200 response has no %s header, so it came from a gateway and not from the API: if it is your own stub, set that header",
		r.req.engine.protocol.Mark)
}

func (f finding) replyErr() error {
	if f.apiErr == nil {
		return nil
	}
	return f.apiErr
}

func (f finding) retryAfter() time.Duration {
	if f.apiErr == nil {
		return 0
	}
	return f.apiErr.RetryAfter
}

// reply is the answer to one send, while it is being read.
type reply struct {
	req    *request
	caller context.Context
	send   *transport.Send
	key    string // the one that the send carried
	into   *Response

	start     time.Time
	toHeaders time.Duration
	http      *http.Response      // nil until the headers arrive
	handover  *transport.Handover // set if the body outlives the attempt
	capture   *journal.Capture    // set if the reply may be stored
	hasObject bool                // it holds what the write made, although the call cannot use it
}

// receive waits for the headers, and gives the reply to the request's source.
func (r *reply) receive(via *http.Client) finding {
	resp, err := r.send.Do(via) //nolint:bodyclose // close does it
	if err != nil {
		return r.missing(err)
	}
	r.http, r.toHeaders = resp, time.Since(r.start)
	p, into := &r.req.engine.protocol, r.into
	into.StatusCode, into.Header, into.Body = resp.StatusCode, resp.Header, nil
	into.RequestID = r.req.credential.Redact(headers.First(resp.Header, p.RequestIDHeader))
	into.Replayed = strings.EqualFold(headers.First(resp.Header, p.ReplayHeader), "true")
	if r.req.keepsReply && r.req.stored == nil && resp.StatusCode/100 == 2 {
		r.capture = journal.NewCapture(resp, r.req.credential.RedactHeader(resp.Header))
	}
	return r.withoutSecrets(r.req.source.read(r))
}

// withoutSecrets redacts a fault that quotes the reply, such as a decoder's error.
func (r *reply) withoutSecrets(f finding) finding {
	if f.fault != nil {
		if text := r.req.credential.Redact(f.fault.Error()); text != f.fault.Error() {
			f.fault = transport.NewError(f.fault, text)
		}
	}
	return f
}

func (r *reply) close() {
	if r.handover != nil {
		return
	}
	r.send.Close() // first, or Go 1.27 would read on in a body that was refused
	if r.http != nil {
		_ = r.http.Body.Close()
	}
}

// missing reports on a send that got no reply.
func (r *reply) missing(err error) finding {
	notSent := errors.Is(err, ErrNotSent)
	setup := transport.SetupFault(err)
	f := r.cut(cmp.Or(setup, err))
	if notSent && !r.send.FailedOnAResend() || r.send.Unprocessed(err) {
		f.reach = judge.NeverLeft
	}
	switch unreadable := r.send.UploadError(); {
	case f.why == judge.Cancelled:
	case notSent:
		f.why, f.fault = judge.InCaller, r.redacted(err)
	case unreadable != nil:
		f.why, f.fault = judge.InCaller, payload.Unreadable(unreadable)
	case !headers.AreValid(r.send.Request.Header): // the SDK checks only the headers that it sets itself
		f.reach, f.why, f.badRequest = judge.NeverLeft, judge.InCaller, true
		f.fault = cause.Invalid(errors.New("the request has a header whose name or value is not valid: remove any control character"))
	case setup != nil:
		f.why = judge.InSetUp
	default:
		r.send.CloseSuspects()
	}
	return f
}

// cut reports on an attempt that err ended before its reply was whole.
func (r *reply) cut(err error) finding {
	switch {
	case r.caller.Err() != nil:
		return finding{body: judge.Cut, why: judge.Cancelled, fault: cause.OfContext(r.caller)}
	case r.send.TimedOut():
		return finding{body: judge.Cut, fault: fmt.Errorf("%w after %v", ErrAttemptTimeout, r.send.Timeout())}
	default:
		return finding{body: judge.Cut, fault: r.redacted(err)}
	}
}

func (r *reply) redacted(err error) error {
	return transport.NewError(err, r.req.credential.Redact(err.Error()))
}

// readAll reads the whole body. It finds it usable only if the reply is a whole 2xx that passes vet.
func (r *reply) readAll(pages pageRule) finding {
	var err error
	r.into.Body, err = r.readBody()
	return r.vet(r.inspect(err), pages)
}

func (r *reply) readBody() ([]byte, error) {
	if !content.MayHaveBody(r.req.info.Method, r.http.StatusCode) {
		return nil, nil
	}
	return content.Read(r.http.Body, r.http.ContentLength)
}

// inspect reports on a reply whose body has been read, which gave readErr.
func (r *reply) inspect(readErr error) (f finding) {
	isError := r.into.StatusCode/100 != 2
	switch tooLarge := errors.Is(readErr, content.ErrTooLarge); {
	case tooLarge && isError:
		f = finding{body: judge.TooLarge, fault: readErr}
	case tooLarge:
		return unexpected(judge.TooLarge, "%w", readErr)
	case readErr != nil:
		f = r.cut(readErr)
	case !isError:
		return usable()
	case r.isPage():
		f.body = judge.Page
	}
	if isError {
		f.apiErr = r.apiError(r.into.Body)
		r.into.Body = f.apiErr.Body
	}
	return f
}

// asksFailed reports whether the protocol has a say on a 2xx.
func (r *reply) asksFailed() bool {
	return r.req.engine.protocol.Failed != nil && (headers.IsWriteMethod(r.req.info.Method) || r.req.route.ReadOnly)
}

// vet looks for what makes a whole 2xx unusable to any reader: that it is a page, or that the protocol calls it a failure.
func (r *reply) vet(f finding, pages pageRule) finding {
	switch {
	case f.body != judge.Usable:
		return f
	case pages != acceptPages && r.isPage() && (pages == refusePages || !headers.AcceptsHTML(r.send.Request.Header)):
		return htmlPage(r.into.StatusCode)
	case r.asksFailed() && r.failed():
		f = finding{body: judge.Failure, apiErr: r.apiError(r.into.Body)}
		r.into.Body = f.apiErr.Body
	}
	return f
}

func (r *reply) failed() bool {
	resp := *r.into
	resp.Body = content.TrimByteOrderMark(resp.Body)
	return r.req.engine.protocol.Failed(&resp)
}

// pageRule says whether an HTML page can be the result of a call.
type pageRule uint8

const (
	refusePages pageRule = iota
	acceptPages
	acceptPagesIfAsked // by the request's Accept header
)

func (r *reply) isPage() bool { return content.IsPage(r.into.Body, r.into.Header) }

// apiError returns the error that body describes. It also redacts the response's headers.
func (r *reply) apiError(body []byte) *APIError {
	resp, redact := r.into, r.req.credential.Redact // some servers quote the API key that they refuse
	e := &APIError{
		StatusCode: resp.StatusCode, RequestID: resp.RequestID, Replayed: resp.Replayed, IdempotencyKey: r.key,
		RetryAfter: headers.RetryAfter(resp.Header, time.Now()),
		Header:     r.req.credential.RedactHeader(resp.Header),
		Body:       []byte(redact(string(content.TrimByteOrderMark(body)))),
	}
	if decode := r.req.engine.protocol.DecodeError; decode != nil {
		decode(e)
	}
	if resp.StatusCode/100 == 3 && resp.StatusCode != http.StatusNotModified {
		e.Message = fmt.Sprintf("the redirect to %q was not followed: check the base URL and the path", baseurl.WithoutSecrets(e.Header.Get("Location")))
	}
	e.redact(redact)
	resp.Header, resp.RequestID = e.Header, e.RequestID
	return e
}
