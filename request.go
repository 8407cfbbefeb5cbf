package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/payload"
	"github.com/sursa-go/sursa/internal/transport"
	"github.com/sursa-go/sursa/internal/write"
)

// description is what a way into the engine says about its request.
type description struct {
	endpoint.Request               // only a typed method gives it a name
	out              any           // where the reply goes, as for Do
	adopted          *http.Request // under a Transport, the request of the client above
	opts             []CallOption
	track            *tracker // if the request may be the write of a Track
}

// request is all that is fixed before a call's first attempt. It is made by build
// and then setKey, and the retry loop does not know by which way it came.
type request struct {
	engine     *engine
	credential *credential.Credential
	config     callConfig
	info       Call
	kind       judge.Request
	route      Route
	account    string // the key scope of the route's account, or else of the credential
	adopted    *http.Request
	track      *tracker
	maySend    func(context.Context) error
	began      time.Time // when the call's timeout started, if it has one

	url     url.URL
	body    payload.Body
	accept  string        // what a Client asks for
	timeout time.Duration // of each attempt
	reader  replyReader
	value   valueReader // reader may point to it, which saves an allocation

	key        string  // empty if the call has none
	randomKey  string  // the one to use if none is given, once it has been made
	dropHeader string  // the adopted request's own key header, as it is spelled there, if the SDK replaces it
	receipt    Receipt // as it stands before this call's first send

	refusal    error // why nothing may be sent
	refusedFor judge.Stop
}

// build makes all of the request but its key. Each step runs even after an error, so
// that a refused call still reports its path and, if it is a resend, an unknown outcome.
func (r *request) build(ctx context.Context, d *description) {
	r.config.settings = r.engine.defaults
	r.adopted, r.track, r.maySend = d.adopted, d.track, d.MaySend
	r.info = Call{Method: d.Method, Path: d.Path, BaseURL: r.engine.address.String()}
	r.kind = judge.Request{KeyInBody: d.KeyField != "", HasCodes: r.engine.protocol.DecodeError != nil}
	r.refuse(cmp.Or(r.engine.unusable, r.config.apply(d.opts), r.setURL(d), r.setBody(ctx, d), r.setReader(d)))
	r.describe(ctx)
	if r.track != nil && r.route.ReadOnly && !r.config.readOnly {
		r.dropOptions()
	}
	r.refuse(cmp.Or(
		r.setEffect(d),
		checkHeaders(r.config.headers[len(r.engine.defaults.headers):], &r.engine.protocol, r.credential),
		unless(r.adopted == nil || len(r.config.extraFields) == 0, "WithExtraFields cannot change the request of another client: leave it out of Track"),
	))
	r.setName(d.Name)
}

// refuse keeps the request from being sent, if badArgument is not nil. The first reason is the one that is reported.
func (r *request) refuse(badArgument error) {
	if badArgument != nil && r.refusal == nil {
		r.refusal = invalid(badArgument)
	}
}

// withTimeout limits ctx by the call's timeout, which starts when this is first called.
func (r *request) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.config.callTimeout == 0 {
		return ctx, func() {}
	}
	if r.began.IsZero() {
		r.began = time.Now()
	}
	return context.WithDeadline(ctx, r.began.Add(r.config.callTimeout))
}

// dropOptions takes Track's options off a request that has turned out not to be its write.
func (r *request) dropOptions() {
	r.config, r.track = callConfig{settings: r.engine.defaults}, nil
	r.timeout = r.engine.attemptTimeout(&r.config.settings)
	r.setName("")
}

const (
	operationDo        = "Do"
	operationTransport = "Transport"
	operationTrack     = "Track"
)

func (r *request) setName(typed string) {
	way := operationDo
	if r.adopted != nil {
		way = operationTransport
	}
	r.info.Operation = cmp.Or(typed, r.config.operation, cause.OneLine(cause.Clip(r.route.Name)), way)
}

func (r *request) setURL(d *description) (err error) {
	switch {
	case d.adopted != nil:
		r.url = *d.adopted.URL
	case d.Err == nil:
		r.url, err = r.engine.address.Join(d.Path, d.Query)
	}
	return cmp.Or(d.Err, err)
}

// setEffect settles whether the call writes. A typed method knows that for itself.
func (r *request) setEffect(d *description) error {
	switch method := d.Method; {
	case write.IsReadMethod(method) || d.ReadOnly || r.route.ReadOnly && d.Name == "":
		r.kind.Effect = judge.Reads
	case method == http.MethodPut:
		r.kind.Effect = judge.Replaces
	case method == http.MethodDelete:
		r.kind.Effect = judge.Deletes
	case !write.IsWriteMethod(method) && d.adopted == nil:
		return fmt.Errorf("the method is %q: use GET, HEAD, OPTIONS, POST, PUT, PATCH or DELETE, in upper case", method)
	}
	switch {
	case !r.config.readOnly:
	case r.writes() && (d.Method != http.MethodPost || d.Name != ""):
		return errors.New("WithReadOnly is only for a POST that is made with Do or under Track, and this call writes: leave the option out")
	case r.config.givenKey != "":
		return errors.New("a call made WithReadOnly has no key: leave out either it or WithIdempotencyKey")
	default:
		r.kind.Effect = judge.Reads
	}
	return nil
}

func (r *request) writes() bool { return r.kind.Effect != judge.Reads }

// setReader chooses how replies are read. It finds a target that could not take
// the reply now, before the write is made.
func (r *request) setReader(d *description) error {
	r.timeout, r.accept = r.engine.attemptTimeout(&r.config.settings), jsonType
	if d.adopted != nil {
		r.reader = relayReader{}
		return nil
	}
	switch out := d.out.(type) {
	case eventSink:
		r.reader, r.accept = streamReader{out}, eventStreamType
		r.timeout = r.config.attemptTimeout // and not the HTTP client's Timeout, which is meant for a whole reply
		return nil
	case *[]byte:
		r.reader = bytesReader{out}
	default:
		r.value = valueReader{out: out, check: d.Check, ownType: d.OwnType}
		r.reader = &r.value
	}
	if jsonbody.IsWriter(d.out) {
		return fmt.Errorf("the target is a writer (%T), into which no JSON can be decoded: pass a *[]byte and write that", d.out)
	}
	if v := reflect.ValueOf(d.out); d.out != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return fmt.Errorf("the reply cannot be stored in this %T: pass a pointer that is not nil", d.out)
	}
	return nil
}

// header returns a new map for each attempt, since a transport may keep or change it.
func (r *request) header(key string) http.Header {
	var contentType, keyField headers.Field
	if p := &r.engine.protocol; key != "" && !r.kind.KeyInBody {
		keyField = headers.Field{Name: p.KeyHeader, Value: p.FormatKey(key)}
	}
	if r.adopted != nil {
		h := headers.Merge(r.adopted.Header, r.config.headers, []headers.Field{keyField})
		if r.dropHeader != keyField.Name {
			delete(h, r.dropHeader)
		}
		return h
	}
	if r.body.ContentType != "" {
		contentType = headers.Field{Name: "Content-Type", Value: r.body.ContentType}
	}
	usual := []headers.Field{{Name: "Accept", Value: r.accept}, {Name: "User-Agent", Value: "sursa-go"}}
	return headers.Merge(nil, usual, r.credential.Headers(), []headers.Field{contentType}, r.config.headers, []headers.Field{keyField})
}

// outgoing fills in what every attempt sends, apart from its header and its body.
func (r *request) outgoing(out *http.Request) {
	out.Method, out.URL, out.Body = r.info.Method, &r.url, http.NoBody
	out.Proto, out.ProtoMajor, out.ProtoMinor = "HTTP/1.1", 1, 1
	if from := r.adopted; from != nil {
		out.Close, out.TransferEncoding, out.Trailer = from.Close, from.TransferEncoding, from.Trailer
		if len(from.Trailer) > 0 {
			out.TransferEncoding = []string{"chunked"} // HTTP/1 has no other place for trailers
		}
	}
}

func (r *request) host() string {
	if r.adopted != nil && r.adopted.Host != "" {
		return r.adopted.Host
	}
	return r.url.Host
}

// sendLimit is how often net/http may send the request within one attempt.
func (r *request) sendLimit() transport.Limit {
	switch {
	case !r.writes():
		return transport.Unlimited
	case r.kind.Repeatable():
		return transport.Twice
	default:
		return transport.Once
	}
}
