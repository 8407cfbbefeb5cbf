package sursa

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/sursa-go/sursa/internal/wire"
)

const jsonType = "application/json"

// RawBody is a request body that [Client.Do] sends as it is.
type RawBody struct {
	ContentType string
	Data        []byte
}

// JSONBody returns the very bytes that a call would send for v. Store them
// beside the key and resend them with [Client.Do]: under one key, the server
// takes only one body. Its errors match [ErrInvalidArgument].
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
	case []byte:
		return RawBody{}, errors.New("a []byte body would be sent as a base64 string: wrap it in RawBody or json.RawMessage")
	}
	if wire.IsReader(in) {
		return RawBody{}, fmt.Errorf("the body is a reader (%T), which a retry could not read again: pass its bytes in a RawBody", in)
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

// unreadableBody is a fault in the caller's content, which a retry would not mend.
type unreadableBody struct{ err error }

func (u *unreadableBody) Error() string { return "the request's body cannot be read: " + u.err.Error() }
func (u *unreadableBody) Unwrap() error { return u.err }
