package sursa

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"unicode/utf8"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/sursa-go/sursa/internal/wire"
)

const jsonType = "application/json"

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
		return in, unless(wire.IsHeaderValue(in.ContentType), "RawBody.ContentType has a control character: remove it")
	case Upload, *Upload:
		return RawBody{}, errors.New("an Upload cannot be encoded as JSON or take extra fields: pass one that is not nil to Do, with any fields in its Form")
	case []byte:
		return RawBody{}, errors.New("a []byte body would be sent as a base64 string: wrap it in RawBody or json.RawMessage")
	}
	if wire.IsReader(in) {
		return RawBody{}, fmt.Errorf("the body is a reader (%T), which a retry could not read again: pass it as the Content of an Upload, or its bytes in a RawBody", in)
	}
	data, err := json.Marshal(in)
	if err != nil {
		return RawBody{}, fmt.Errorf("the body cannot be encoded as JSON: %w", err)
	}
	return RawBody{ContentType: jsonType, Data: data}, wire.CheckUTF8(in, data)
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

// payload is a request's body, in a form that every attempt can read from its start.
type payload struct {
	contentType string
	size        int64                         // -1 if it is not known
	data        []byte                        // all of it, unless open is set
	open        func() (io.ReadCloser, error) // for a body that is not held in memory

	// measure, if set, returns the real payload. It may read for long, so it runs within the call.
	measure func(context.Context) (payload, error)
}

// reopen is open, in the form that go-retryablehttp takes.
func (p *payload) reopen() retryablehttp.ReaderFunc {
	open := p.open
	return func() (io.Reader, error) {
		body, err := open()
		if err != nil {
			return nil, &unreadableBody{err}
		}
		return body, nil
	}
}

func (p *payload) copyTo(w io.Writer) error {
	if p.open == nil {
		_, err := w.Write(p.data)
		return err
	}
	body, err := p.open()
	if err == nil {
		defer body.Close()
		_, err = io.Copy(w, body)
	}
	if err != nil {
		return &unreadableBody{err}
	}
	return nil
}

// unreadableBody is a fault in the caller's content, which a retry would not fix.
type unreadableBody struct{ err error }

func (u *unreadableBody) Error() string { return "the request's body cannot be read: " + u.err.Error() }
func (u *unreadableBody) Unwrap() error { return u.err }

// Upload is a body for [Client.Do] that is read from a file or similar, and is
// never held in memory. It is sent with a Content-Length. Its bytes are the
// same on every attempt, in every process and in every release, so a restarted
// job can send it again under the same idempotency key.
//
// While an upload is being sent, the attempt timeout counts only the time in
// which it makes no progress. If the content cannot be read, or is shorter than
// Size, the call fails without a retry.
type Upload struct {
	// Content is read from its start, once for each attempt. It is typically an
	// *os.File. It must not change during the call, and the SDK does not close it.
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

// payload checks the upload. The content is not looked at until the call has begun.
func (u Upload) payload() (payload, error) {
	switch v := reflect.ValueOf(u.Content); {
	case u.Content == nil || v.Kind() == reflect.Pointer && v.IsNil():
		return payload{}, errors.New("Upload.Content is nil: pass a file, or another io.ReaderAt")
	case u.Size < 0:
		return payload{}, errors.New("Upload.Size is negative: set it to the size of the content")
	case !wire.IsHeaderValue(u.ContentType):
		return payload{}, errors.New("Upload.ContentType has a control character: remove it")
	case u.Field == "" && (u.FileName != "" || len(u.Form) > 0):
		return payload{}, errors.New("the Upload has a FileName or a Form, which only a multipart body can hold: set its Field too")
	case !utf8.ValidString(u.Field) || !utf8.ValidString(u.FileName):
		return payload{}, errors.New("Upload.Field or FileName is not valid UTF-8: convert it from its encoding first")
	}
	for name, value := range u.Form {
		if name == "" || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return payload{}, fmt.Errorf("Upload.Form[%.40q] has an empty name, or text that is not valid UTF-8: name it, or convert it from its encoding", name)
		}
	}
	content := wire.Upload{Content: u.Content, Size: u.Size, Multipart: wire.Multipart{
		Form: u.Form, Field: u.Field, FileName: cmp.Or(u.FileName, u.Field), ContentType: cmp.Or(u.ContentType, "application/octet-stream"),
	}}
	return payload{measure: func(ctx context.Context) (p payload, err error) {
		p.contentType, p.size, p.open, err = content.Measure(ctx)
		return p, err
	}}, nil
}
