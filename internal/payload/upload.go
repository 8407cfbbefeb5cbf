package payload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/sursa-go/sursa/internal/headers"
)

// Upload is converted from sursa.Upload, which documents it.
type Upload struct {
	Content         io.ReaderAt
	Size            int64
	ContentType     string
	Field, FileName string
	Form            map[string]string
}

// Body checks the upload. The content is not looked at until the call has begun.
func (u Upload) Body() (Body, error) {
	switch v := reflect.ValueOf(u.Content); {
	case u.Content == nil || v.Kind() == reflect.Pointer && v.IsNil():
		return Body{}, errors.New("Upload.Content is nil: pass a file, or another io.ReaderAt")
	case u.Size < 0:
		return Body{}, errors.New("Upload.Size is negative: set it to the size of the content")
	case !headers.IsValue(u.ContentType):
		return Body{}, errors.New("Upload.ContentType has a control character: remove it")
	case u.Field == "" && (u.FileName != "" || len(u.Form) > 0):
		return Body{}, errors.New("the Upload has a FileName or a Form, which only a multipart body can hold: set its Field too")
	case !utf8.ValidString(u.Field) || !utf8.ValidString(u.FileName):
		return Body{}, errors.New("Upload.Field or FileName is not valid UTF-8: convert it from its encoding first")
	}
	for name, value := range u.Form {
		if name == "" || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return Body{}, fmt.Errorf("Upload.Form[%.40q] has an empty name, or text that is not valid UTF-8: name it, or convert it from its encoding", name)
		}
	}
	return Body{Measure: u.measure}, nil
}

// measure checks the content's size, and describes the body.
func (u Upload) measure(ctx context.Context) (body Body, err error) {
	if err := u.checkSize(); err != nil {
		return Body{}, err
	}
	var head, tail string
	if body.ContentType = cmp.Or(u.ContentType, "application/octet-stream"); u.Field != "" {
		form := multipart{Form: u.Form, Field: u.Field, FileName: cmp.Or(u.FileName, u.Field), ContentType: body.ContentType}
		if body.ContentType, head, tail, err = form.frame(u.reader(ctx)); err != nil {
			return Body{}, fmt.Errorf("Upload.Content cannot be read: %w", err)
		}
	}
	if body.Size = int64(len(head)+len(tail)) + u.Size; body.Size > 0 {
		body.Stream = newStream(func() (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(strings.NewReader(head), u.reader(ctx), strings.NewReader(tail))), nil
		})
	}
	return body, nil
}

func (u Upload) checkSize() error {
	switch n, err := u.Content.ReadAt(make([]byte, 1), max(u.Size-1, 0)); {
	case n == 0 && err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("Upload.Content cannot be read: %w", err)
	case n == 0 && u.Size > 0:
		return errShortContent
	case n > 0 && u.Size == 0:
		return errors.New("Upload.Size is 0, but there is content: set it to the size of the content")
	}
	return nil
}

var errShortContent = errors.New("Upload.Content is shorter than Upload.Size: set Size to the size of the content, and do not change the content during the call")

func (u Upload) reader(ctx context.Context) io.Reader {
	return &contentReader{ctx, io.NewSectionReader(u.Content, 0, u.Size), u.Size}
}

// contentReader fails if the content ends early, and stops when the call does.
type contentReader struct {
	ctx     context.Context
	content io.Reader
	left    int64
}

func (r *contentReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.content.Read(p)
	if r.left -= int64(n); errors.Is(err, io.EOF) && r.left > 0 {
		err = errShortContent
	}
	return n, err
}
