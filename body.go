package sursa

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/payload"
)

const jsonType = "application/json"

// RawBody is a request body that [Client.Do] sends without encoding it.
type RawBody struct {
	ContentType string
	Data        []byte
}

// JSONBody returns exactly the bytes that a call would send for v. The server
// accepts only one body under each idempotency key, so store these bytes beside
// the key and send them with [Client.Do]. Later releases encode a value to
// the same bytes. Its errors match [ErrInvalidArgument].
func JSONBody(v any) (RawBody, error) {
	body, err := encodeBody(v)
	if err != nil {
		return RawBody{}, setUpError(err)
	}
	return body, nil
}

// Upload is a body for [Client.Do] that is read from a file or similar, and is
// never held in memory. It is sent with a Content-Length. Its bytes are the
// same on every attempt, in every process and in every release, so a restarted
// job can send it again under the same idempotency key.
//
// While an upload is being sent, the attempt timeout counts only the time in
// which it makes no progress. The last few megabytes, which sit in the system's
// buffers, and the reply must fit into one timeout. If the content cannot be read,
// or is shorter than Size, the call fails without a retry.
//
// A name with a control character also goes out as filename*, which RFC 7578 forbids.
type Upload struct {
	// Content is read from its start, once for each attempt. It is typically an
	// *os.File. It must not change during the call, and the SDK does not close it.
	// It is not read once the call has returned.
	Content io.ReaderAt
	// Size is the number of bytes to send. It may be zero only if Content is empty.
	Size int64
	// ContentType describes Content. The default is application/octet-stream.
	ContentType string

	// If Field is set, the body is multipart/form-data. It has the values of
	// Form, sorted by name, and then Content as a file in that field. FileName
	// defaults to Field. Content is then read one extra time before the first
	// attempt, to compute the boundary.
	Field, FileName string
	Form            map[string]string
}

// makeBody encodes the body of a Client's request, with any extra fields.
func makeBody(method string, in any, fields map[string]any) (payload.Body, error) {
	upload, isUpload := in.(Upload)
	if pointer, ok := in.(*Upload); ok && pointer != nil {
		upload, isUpload = *pointer, true
	}
	if isUpload && len(fields) == 0 {
		return payload.Upload(upload).Body()
	}
	body, err := encodeBody(in)
	if err == nil && len(fields) > 0 {
		body, err = withExtraFields(method, in, body, fields)
	}
	return payload.Body{ContentType: body.ContentType, Size: int64(len(body.Data)), Data: body.Data}, err
}

func withExtraFields(method string, in any, body RawBody, fields map[string]any) (RawBody, error) {
	switch in.(type) {
	case RawBody, *RawBody:
		return body, errors.New("WithExtraFields cannot change a RawBody: put the fields in its Data")
	case url.Values, *url.Values:
		return body, errors.New("WithExtraFields cannot change a form: put the fields in its url.Values")
	case nil:
		if headers.IsReadMethod(method) || method == http.MethodDelete {
			return body, errors.New("WithExtraFields needs a JSON body, and this call has none: use Do to add to the query")
		}
	}
	return mergeFields(body, fields)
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
	case *url.Values:
		if in == nil {
			return RawBody{}, nil
		}
		return encodeBody(*in)
	case url.Values:
		return RawBody{ContentType: "application/x-www-form-urlencoded", Data: []byte(in.Encode())}, nil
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
