package sursa

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/payload"
	"github.com/sursa-go/sursa/internal/write"
)

const jsonType = "application/json"

// setBody encodes the body of a Client's request, or takes over that of a Transport's.
func (r *request) setBody(ctx context.Context, d *description) (err error) {
	upload, isUpload := d.Body.(Upload)
	if pointer, ok := d.Body.(*Upload); ok && pointer != nil {
		upload, isUpload = *pointer, true
	}
	switch {
	case d.adopted != nil:
		return r.adoptBody(ctx)
	case isUpload && len(r.config.extraFields) == 0:
		r.body, err = upload.payload()
		return err
	case d.KeyField != "":
		r.config.addFields(map[string]any{d.KeyField: r.keyForBody()}) // last, so that it wins
	}
	body, err := encodeBody(d.Body)
	if err == nil && len(r.config.extraFields) > 0 {
		body, err = r.withExtraFields(d.Body, body)
	}
	r.body = payload.Body{ContentType: body.ContentType, Size: int64(len(body.Data)), Data: body.Data}
	return err
}

func (r *request) adoptBody(ctx context.Context) (err error) {
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	r.body, err = payload.Adopt(ctx, r.adopted)
	if err != nil && ctx.Err() != nil { // which is no fault of the request
		r.refusal, r.refusedFor = cause.OfContext(ctx), judge.ForNow
	}
	return err
}

func (r *request) withExtraFields(in any, body RawBody) (RawBody, error) {
	switch in.(type) {
	case RawBody, *RawBody:
		return body, errors.New("WithExtraFields cannot change a RawBody: put the fields in its Data")
	case nil:
		if write.IsReadMethod(r.info.Method) || r.info.Method == http.MethodDelete {
			return body, errors.New("WithExtraFields needs a JSON body, and this call has none: use Do to add to the query")
		}
	}
	return mergeFields(body, r.config.extraFields)
}

// RawBody is a request body that [Client.Do] sends without encoding it.
type RawBody struct {
	ContentType string
	Data        []byte
}

// JSONBody returns exactly the bytes that a call would send for v. The server
// accepts only one body under each idempotency key, so store these bytes beside
// the key and send them with [Client.Do]. Its errors match
// [ErrInvalidArgument].
func JSONBody(v any) (RawBody, error) {
	body, err := encodeBody(v)
	if err != nil {
		return RawBody{}, libraryError(invalid(err))
	}
	return body, nil
}

func encodeBody(in any) (RawBody, error) {
	switch in := in.(type) {
	case nil:
		return RawBody{}, nil
	case *RawBody:
		if in == nil {
			return RawBody{}, nil
		}
		return encodeBody(*in)
	case RawBody:
		// A copy, since the transport may still read it after the call has returned.
		in.Data = bytes.Clone(in.Data)
		return in, unless(headers.IsValue(in.ContentType), "RawBody.ContentType has a control character: remove it")
	case Upload, *Upload:
		return RawBody{}, errors.New("an Upload cannot be encoded as JSON or take extra fields: pass one that is not nil to Do, with any fields in its Form")
	case []byte:
		return RawBody{}, errors.New("a []byte body would be sent as a base64 string: wrap it in RawBody or json.RawMessage")
	}
	if jsonbody.IsReader(in) {
		return RawBody{}, fmt.Errorf("the body is a reader (%T), which a retry could not read again: pass it as the Content of an Upload, or its bytes in a RawBody", in)
	}
	data, err := json.Marshal(in)
	if err != nil {
		return RawBody{}, fmt.Errorf("the body cannot be encoded as JSON: %w", err)
	}
	return RawBody{ContentType: jsonType, Data: data}, jsonbody.CheckUTF8(in, data)
}

// mergeFields sets fields at the top of a JSON object, or of no body at all.
// The result has its keys sorted, so the same input gives the same bytes.
func mergeFields(body RawBody, fields map[string]any) (RawBody, error) {
	var object map[string]json.RawMessage
	if len(body.Data) > 0 && json.Unmarshal(body.Data, &object) != nil {
		return RawBody{}, errors.New("WithExtraFields needs a body that is a JSON object")
	}
	extra, err := encodeBody(fields)
	if err != nil {
		return RawBody{}, err
	}
	if err := json.Unmarshal(extra.Data, &object); err != nil {
		return RawBody{}, err
	}
	return encodeBody(object)
}
