package payload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Upload is content that is read anew for each attempt. With a Field, it is sent in a multipart body.
type Upload struct {
	Content io.ReaderAt
	Size    int64
	Multipart
}

// Measure checks the content's size, and describes the body. If that is empty, open is nil.
func (u Upload) Measure(ctx context.Context) (contentType string, size int64, open func() (io.ReadCloser, error), err error) {
	if err := u.checkSize(); err != nil {
		return "", 0, nil, err
	}
	var head, tail string
	if contentType = u.ContentType; u.Field != "" {
		if contentType, head, tail, err = u.Frame(u.reader(ctx)); err != nil {
			return "", 0, nil, fmt.Errorf("Upload.Content cannot be read: %w", err)
		}
	}
	if size = int64(len(head)+len(tail)) + u.Size; size > 0 {
		open = func() (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(strings.NewReader(head), u.reader(ctx), strings.NewReader(tail))), nil
		}
	}
	return contentType, size, open, nil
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
