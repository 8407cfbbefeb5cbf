package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"unicode/utf8"

	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/payload"
)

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

// payload checks the upload. The content is not looked at until the call has begun.
func (u Upload) payload() (payload.Body, error) {
	switch v := reflect.ValueOf(u.Content); {
	case u.Content == nil || v.Kind() == reflect.Pointer && v.IsNil():
		return payload.Body{}, errors.New("Upload.Content is nil: pass a file, or another io.ReaderAt")
	case u.Size < 0:
		return payload.Body{}, errors.New("Upload.Size is negative: set it to the size of the content")
	case !headers.IsValue(u.ContentType):
		return payload.Body{}, errors.New("Upload.ContentType has a control character: remove it")
	case u.Field == "" && (u.FileName != "" || len(u.Form) > 0):
		return payload.Body{}, errors.New("the Upload has a FileName or a Form, which only a multipart body can hold: set its Field too")
	case !utf8.ValidString(u.Field) || !utf8.ValidString(u.FileName):
		return payload.Body{}, errors.New("Upload.Field or FileName is not valid UTF-8: convert it from its encoding first")
	}
	for name, value := range u.Form {
		if name == "" || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return payload.Body{}, fmt.Errorf("Upload.Form[%.40q] has an empty name, or text that is not valid UTF-8: name it, or convert it from its encoding", name)
		}
	}
	content := payload.Upload{Content: u.Content, Size: u.Size, Multipart: payload.Multipart{
		Form: u.Form, Field: u.Field, FileName: cmp.Or(u.FileName, u.Field), ContentType: cmp.Or(u.ContentType, "application/octet-stream"),
	}}
	return payload.Body{Measure: func(ctx context.Context) (payload.Body, error) {
		contentType, size, open, err := content.Measure(ctx)
		if open == nil {
			return payload.Body{ContentType: contentType}, err
		}
		return payload.Body{ContentType: contentType, Size: size, Stream: payload.NewStream(open)}, nil
	}}, nil
}
