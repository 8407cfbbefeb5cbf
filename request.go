package sursa

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/fingerprint"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/journal"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/payload"
	"github.com/sursa-go/sursa/internal/write"
)

// A source is where a request comes from, and where its reply goes.
type source interface {
	// fill gives the request its method, URL and body, or says what is wrong with them.
	fill(context.Context, *request) error
	// header returns a new map of the request's headers, with the key's field set if that has a name.
	header(r *request, key headers.Field) http.Header
	// holder says who keeps the record of the request's write.
	holder(context.Context, *request) holder
	// read takes a reply whose headers have arrived. It runs inside the attempt, so a body that is cut can be retried.
	read(*reply) finding
}

// A holder keeps the record of a write before and after a call.
type holder interface {
	// open returns the record as [write.Record.Admit] leaves it for the request, or says why nothing may be sent.
	open(context.Context, *request) (write.Record, error)
	// confirm is asked just before each send. An error ends the call.
	confirm(context.Context, *write.Record) error
	// close takes the record back when the call has ended, even by a panic.
	close(context.Context, *result)
}

// request is all that is fixed before a call's first attempt.
type request struct {
	engine     *engine
	credential *credential.Credential
	source     source
	config     callConfig
	began      time.Time // when the call's timeout started, if it has one
	refusal    error     // why nothing may be sent

	// The source fills these in.
	info        Call         // its Operation is empty unless the source has its own name for it
	defaultName string       // of the operation
	template    http.Request // what every attempt sends, apart from its header and its body
	path        string       // as the protocol is asked about it; that of info is redacted
	url         url.URL
	body        payload.Body
	bodyWithKey func(key string) (payload.Body, error) // set if the SDK puts the key in the body
	access      access
	streams     bool // the reply is a stream, which the caller may leave at any time
	mayBeSlow   bool // nothing is known of how long it takes, so only a key makes it safe to cut off early
	noReceipt   bool // the caller would not see one

	bodyWithoutKey payload.Body // as it was before bodyWithKey

	// The holder fills these in.
	keepsReply bool           // it stores a 2xx
	stored     *journal.Reply // the answer, in the place of any send

	route   Route
	account string // the key scope of the route's account, or else of the credential
	write   write.Request
}

// access is what a source knows of whether its request writes.
type access uint8

const (
	askProtocol access = iota
	reads
	writes
)

// build makes all of the request but its key. Each step runs even after an error, so
// that a refused call still reports its path and, if it is a resend, an unknown outcome.
func (r *request) build(ctx context.Context, opts []CallOption) {
	r.config.settings = r.engine.defaults
	r.refuse(r.config.apply(opts))
	r.refuse(r.source.fill(ctx, r))
	r.info.BaseURL, r.info.Path = r.credential.Redact(r.engine.address.String()), r.credential.Redact(r.path)
	r.describe(ctx)
	r.refuse(r.setEffect())
	r.refuse(checkHeaders(r.config.headers[len(r.engine.defaults.headers):], &r.engine.protocol, r.credential))
	r.setKeyRules()
}

// setTemplate fills in what every request has. The host is that of the Host header.
func (r *request) setTemplate(host string) {
	t := &r.template
	t.Method, t.URL, t.Host, t.Body = r.info.Method, &r.url, host, http.NoBody
	t.Proto, t.ProtoMajor, t.ProtoMinor = "HTTP/1.1", 1, 1
}

// refuse keeps the request from being sent, if badArgument is not nil. The first reason is the one that is reported.
func (r *request) refuse(badArgument error) {
	if r.refusal == nil {
		r.refusal = cause.Invalid(badArgument)
	}
}

// describe asks the protocol about the request, which is complete apart from its key.
func (r *request) describe(ctx context.Context) {
	r.account = r.credential.KeyScope
	switch e := r.engine; {
	case e.protocol.Describe == nil, r.url.Host == "": // a path that was refused leaves nothing to describe
	case e.describePath != nil:
		r.route = e.describePath(r.info.Method, r.path, r.body.Data)
	default:
		req := r.template.WithContext(ctx)
		req.URL, req.Header, req.ContentLength = new(r.url), r.source.header(r, headers.Field{}), r.body.Size
		r.route = e.protocol.Describe(req, r.body.Data)
	}
	r.route.ReadOnly = r.route.ReadOnly && (r.info.Method == http.MethodPost || headers.IsReadMethod(r.info.Method))
	if r.route.Account != "" {
		r.account = credential.AccountScope(r.engine.address, r.route.Account)
	}
}

// setEffect settles whether the call writes.
func (r *request) setEffect() error {
	effect, method := &r.write.Kind.Effect, r.info.Method
	switch {
	case headers.IsReadMethod(method), r.access == reads, r.access == askProtocol && r.route.ReadOnly:
		*effect = judge.Reads
	case method == http.MethodPut:
		*effect = judge.Replaces
	case method == http.MethodDelete:
		*effect = judge.Deletes
	}
	switch {
	case !r.config.readOnly:
	case r.writes() && (method != http.MethodPost || r.access == writes):
		return errNotReadOnly
	case r.config.given.key != "":
		return errReadOnlyKey
	default:
		*effect = judge.Reads
	}
	return nil
}

func (r *request) writes() bool { return r.write.Kind.Effect != judge.Reads }

// setKeyRules gathers what the protocol says about the request's key.
func (r *request) setKeyRules() {
	p, w := &r.engine.protocol, &r.write
	w.Lifetime, w.NewKey = p.KeyLifetime, NewIdempotencyKey
	w.Scope, w.PlainScope = r.account, r.credential.KeyScope
	w.Fixed = r.route.Key != "" && r.bodyWithKey == nil
	w.Kind.HasCodes, w.Kind.Atomic, w.Kind.KeyInBody = p.DecodeError != nil, p.Atomic, w.Fixed || r.bodyWithKey != nil
	w.Keyed = r.writes() && (w.Kind.KeyInBody || p.takesKey(r.info.Method, r.path))
	w.Repeatable = r.writes() && p.Repeatable != nil && p.Repeatable(r.info.Method, r.path)
	if w.Fixed {
		w.OwnKey, w.Scope = r.route.Key, credential.OwnKeyScope(r.account)
	}
}

// name returns the call's operation.
func (r *request) name() string {
	return cmp.Or(r.info.Operation, r.config.operation, cause.OneLine(cause.Clip(r.credential.Redact(r.route.Name))), r.defaultName)
}

// measure finishes a body that takes time to prepare, unless the request is already refused.
func (r *request) measure(ctx context.Context) {
	if r.refusal != nil || r.body.Measure == nil {
		return
	}
	var err error
	r.body, err = r.body.Measure(ctx)
	r.refuseBody(ctx, err)
}

// refuseBody is refuse for a body that could not be read, which is not at fault if ctx has ended.
func (r *request) refuseBody(ctx context.Context, err error) {
	if err != nil && ctx.Err() != nil {
		r.refusal = cause.Temporary(cause.OfContext(ctx))
	}
	r.refuse(err)
}

// identity returns what tells the request from another. A key that the SDK puts in the body is no part of it.
func (r *request) identity() fingerprint.Request {
	id := fingerprint.Request{Method: r.info.Method, URL: r.url, Body: r.body, ContentType: r.body.ContentType}
	if r.bodyWithoutKey.Data != nil {
		id.Body = r.bodyWithoutKey
	}
	for _, field := range r.config.headers {
		if field.Name == "Content-Type" {
			id.ContentType = field.Value
		}
	}
	return id
}

// identify works out the fingerprint before the first send, for a record that is stored.
func (r *request) identify(ctx context.Context) {
	if r.refusal != nil || !r.writes() {
		return
	}
	if r.body.Stream.IsSingleUse() {
		r.refuse(fmt.Errorf("a receipt or a Journal must know the whole request before it is sent, and %w", payload.ErrSentOnce))
	} else if err := r.body.Stream.Finish(ctx); err != nil {
		r.refuseBody(ctx, payload.Unreadable(err))
	} else {
		r.write.Fingerprint = new(r.identity()).Hash()
	}
}

// admit asks package write whether the request may be sent for a record. Holders call it.
func (r *request) admit(record write.Record) (write.Record, error) {
	if !r.writes() {
		return write.Record{Ledger: judge.Open(r.write.Kind)}, r.refusal
	}
	record, refusal := record.Admit(r.write)
	if r.refusal == nil && refusal == nil {
		r.refuse(r.carry(&record))
	}
	return record, cmp.Or(r.refusal, refusal)
}

// carry checks that the request can hold the record's key, and puts it in the body if that is its place.
func (r *request) carry(record *write.Record) (err error) {
	key := record.Sending
	if key != "" && !r.write.Fixed {
		if record.Origin != write.Made {
			err = checkKey(key)
		}
		err = cmp.Or(err, unless(headers.IsValue(r.engine.protocol.FormatKey(key)), "Protocol.FormatKey returned a control character, which a header cannot hold"))
	}
	if err == nil && r.bodyWithKey != nil {
		r.bodyWithoutKey = r.identity().Body
		r.body, err = r.bodyWithKey(key)
	}
	return err
}

// header returns a new map for each attempt, since a transport may keep or change it.
func (r *request) header(key string) http.Header {
	var field headers.Field
	if p := &r.engine.protocol; key != "" && !r.write.Kind.KeyInBody {
		field = headers.Field{Name: p.KeyHeader, Value: p.FormatKey(key)}
	}
	return r.source.header(r, field)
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

// attemptTimeout is the shorter of the call's own and the HTTP client's, which is meant for a whole reply and not for a stream.
func (r *request) attemptTimeout() time.Duration {
	timeout := cmp.Or(r.config.attemptTimeout, 30*time.Second)
	if r.config.attemptTimeout == 0 && r.mayBeSlow && !r.write.Keyed {
		timeout = 10 * time.Minute
	}
	if theirs := r.engine.httpClient.Timeout; theirs > 0 && !r.streams {
		return min(theirs, timeout)
	}
	return timeout
}

func (r *request) pacingScope() string {
	if r.route.PacingScope != "" {
		return r.route.PacingScope
	}
	return r.engine.protocol.PacingScope(cmp.Or(r.path, "/"))
}
