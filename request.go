package sursa

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"time"

	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/transport"
	"github.com/sursa-go/sursa/internal/wire"
)

// request is all that is fixed before a call's first attempt. Each way into the
// engine only builds one, and the retry loop does not know which way it was.
type request struct {
	engine     *engine
	credential *credential
	config     callConfig
	info       Call

	url     url.URL
	body    payload
	accept  wire.Field    // set if the reply should be something other than JSON
	timeout time.Duration // of each attempt
	reader  replyReader
	value   valueReader // reader points to one of these two, which saves an allocation
	relay   relayReader

	adopted    *http.Request // under a Transport, the request of the client above
	dropHeader string        // its header that is not sent on, as it is spelled there

	writes    bool
	key       string // empty if the call has none
	keyOrigin keyOrigin
	keyField  string  // the field of the body that carries the key, if the header does not
	receipt   Receipt // as it stands before this call's first send

	refusal error // why nothing may be sent
}

// build makes the request of Do or of a typed method.
func (r *request) build(spec *endpoint.Request, out any, opts []CallOption) {
	r.config.settings, r.info = r.engine.defaults, Call{Operation: spec.Name, Method: spec.Method, BaseURL: r.engine.address.String()}
	// Each step runs even after an error, so that a refused call still reports
	// its path, its key and, if it is a resend, an unknown outcome.
	err := cmp.Or(
		r.engine.unusable,
		r.config.apply(opts),
		r.setURL(spec),
		r.setWrites(spec),
		r.setKey(),
		r.setBody(spec),
		r.setReader(spec, out),
		r.checkCallHeaders(),
	)
	if spec.Name == operationDo {
		r.info.Operation = cmp.Or(r.config.operation, operationDo)
	}
	r.refuse(err)
}

// refuse settles whether the request may be sent, given the first error in its arguments.
func (r *request) refuse(badArgument error) {
	switch {
	case badArgument != nil:
		r.refusal = invalid(badArgument)
	case r.key != "" && r.receipt.KeyScope != r.credential.keyScope:
		r.refusal = ErrKeyScopeChanged
	}
}

func (r *request) checkCallHeaders() error {
	return checkHeaders(r.config.headers[len(r.engine.defaults.headers):], &r.engine.protocol, r.credential)
}

func (r *request) setURL(spec *endpoint.Request) (err error) {
	r.info.Path = spec.Path
	if spec.Err != nil {
		return spec.Err
	}
	r.url, err = r.engine.address.Join(spec.Path, spec.Query)
	return err
}

// setWrites settles whether the call writes.
func (r *request) setWrites(spec *endpoint.Request) error {
	method := r.info.Method
	if r.writes = !wire.IsReadMethod(method) && !spec.ReadOnly; r.writes && !wire.IsWriteMethod(method) {
		return fmt.Errorf("the method is %q: use GET, HEAD, OPTIONS, POST, PUT, PATCH or DELETE, in upper case", method)
	}
	return r.markReadOnly(spec.Name == operationDo)
}

// markReadOnly applies WithReadOnly. A typed method knows for itself whether it writes.
func (r *request) markReadOnly(untyped bool) error {
	switch {
	case !r.config.readOnly:
	case r.writes && (r.info.Method != http.MethodPost || !untyped):
		return errors.New("WithReadOnly is only for a POST that is made with Do or under Track, and this call writes: leave the option out")
	case r.config.givenKey != "":
		return errors.New("a call made WithReadOnly has no key: leave out either it or WithIdempotencyKey")
	default:
		r.writes = false
	}
	return nil
}

// setKey settles the key of a write, and what is known of its earlier sends.
func (r *request) setKey() (err error) {
	if !r.writes {
		return nil
	}
	p := &r.engine.protocol
	r.receipt, err = r.config.startingReceipt(r.credential.keyScope)
	keyed, sentBefore := p.takesKey(r.info.Method, r.info.Path), !r.receipt.FirstSent.IsZero()
	switch {
	case keyed && r.receipt.Key != "":
		r.key, r.keyOrigin = r.receipt.Key, givenKey
	case keyed && !sentBefore:
		r.key, r.keyOrigin = NewIdempotencyKey(), freshKey
	}
	if !sentBefore {
		r.receipt.Key = r.key
	}

	switch {
	case err != nil:
		return err
	case keyed && r.key == "" && r.config.resend != nil:
		return errors.New("WithResend needs the key of the first send: add WithIdempotencyKey")
	case keyed && r.key == "":
		return errors.New("the receipt has no key, and this route needs the key of the first send: pass the receipt of this same request")
	case sentBefore && !r.repeatable():
		return fmt.Errorf("sending again could repeat the write, since this API takes no idempotency key on this %s: check whether the write happened", r.info.Method)
	case keyed && !wire.IsHeaderValue(p.FormatKey(r.key)):
		return errors.New("Protocol.FormatKey returned a control character, which a header cannot hold")
	}
	return nil
}

func (r *request) setBody(spec *endpoint.Request) (err error) {
	upload, isUpload := spec.Body.(Upload)
	if pointer, ok := spec.Body.(*Upload); ok && pointer != nil {
		upload, isUpload = *pointer, true
	}
	if isUpload && len(r.config.extraFields) == 0 {
		r.body, err = upload.payload()
		return err
	}
	if r.keyField = spec.KeyField; r.keyField != "" {
		r.config.addFields(map[string]any{r.keyField: r.key}) // last, so that it wins
	}
	body, err := encodeBody(spec.Body)
	if err == nil && len(r.config.extraFields) > 0 {
		body, err = r.withExtraFields(spec.Body, body)
	}
	r.body = payload{contentType: body.ContentType, size: int64(len(body.Data)), data: body.Data}
	return err
}

func (r *request) withExtraFields(in any, body RawBody) (RawBody, error) {
	switch in.(type) {
	case RawBody, *RawBody:
		return body, errors.New("WithExtraFields cannot change a RawBody: put the fields in its Data")
	case nil:
		if wire.IsReadMethod(r.info.Method) || r.info.Method == http.MethodDelete {
			return body, errors.New("WithExtraFields needs a JSON body, and this call has none: use Do to add to the query")
		}
	}
	return mergeFields(body, r.config.extraFields)
}

// setReader chooses how replies are read. It finds a target that could not take
// the reply now, before the write is made.
func (r *request) setReader(spec *endpoint.Request, out any) error {
	r.timeout = r.engine.attemptTimeout(&r.config.settings)
	switch out := out.(type) {
	case eventSink:
		// The HTTP client's Timeout is left out, since it is meant for a whole reply.
		r.reader, r.timeout = streamReader{out}, r.config.attemptTimeout
		r.accept = wire.Field{Name: "Accept", Value: eventStreamType}
		return nil
	case *[]byte:
		r.reader = bytesReader{out}
	default:
		r.reader, r.value = &r.value, valueReader{out: out, check: spec.Check, ownType: spec.OwnType}
	}
	if wire.IsWriter(out) {
		return fmt.Errorf("the target is a writer (%T), into which no JSON can be decoded: pass a *[]byte and write that", out)
	}
	if v := reflect.ValueOf(out); out != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return fmt.Errorf("the reply cannot be stored in this %T: pass a pointer that is not nil", out)
	}
	return nil
}

// header returns a new map for each attempt, since a transport may keep or change it.
func (r *request) header(key string) http.Header {
	var contentType, keyField wire.Field
	if r.body.contentType != "" {
		contentType = wire.Field{Name: "Content-Type", Value: r.body.contentType}
	}
	if p := &r.engine.protocol; key != "" && r.keyField == "" {
		keyField = wire.Field{Name: p.KeyHeader, Value: p.FormatKey(key)}
	}
	if r.adopted == nil {
		return wire.Header(nil, r.credential.headers(), []wire.Field{contentType, r.accept}, r.config.headers, []wire.Field{keyField})
	}
	h := wire.Header(r.adopted.Header, r.config.headers, []wire.Field{keyField})
	if r.dropHeader != keyField.Name {
		delete(h, r.dropHeader)
	}
	return h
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

// repeatable reports whether a second send is harmless even if the first was applied.
func (r *request) repeatable() bool {
	return !r.writes || r.key != "" || r.info.Method == http.MethodPut || r.info.Method == http.MethodDelete
}

// sendLimit is how often net/http may send the request within one attempt.
func (r *request) sendLimit() transport.Limit {
	switch {
	case !r.writes:
		return transport.Unlimited
	case r.repeatable():
		return transport.Twice
	default:
		return transport.Once
	}
}
