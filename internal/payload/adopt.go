package payload

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/sursa-go/sursa/internal/content"
)

// Adopt takes over the body of another client's request. It holds a small body in memory, and one
// of up to 32 MiB if there is no other way to read it again. A larger one of that kind is sent once. It closes the body, unless it
// returns a Stream, which then does.
func Adopt(ctx context.Context, from *http.Request) (Body, error) {
	if from.Body == nil || from.Body == http.NoBody {
		return Body{}, nil
	}
	limit := int64(HeldSize)
	if from.GetBody == nil {
		limit = content.MaxSize
		if rewind, left := rewinder(from.Body); rewind != nil && max(left, from.ContentLength) > limit {
			return Body{Size: cmp.Or(from.ContentLength, left), Stream: adoptStream(from.Body, nil, rewind, trusted)}, nil
		}
	}

	data, closed, err := readStart(ctx, from, limit)
	size := int64(len(data))
	switch large := max(size, from.ContentLength) > limit; {
	case err != nil:
		err = Unreadable(err)
	case large && from.GetBody != nil:
		return Body{Size: cmp.Or(from.ContentLength, -1), Stream: adoptStream(from.Body, data, from.GetBody, unchecked)}, nil
	case large:
		return Body{Size: cmp.Or(from.ContentLength, -1), Stream: adoptStream(from.Body, data, nil, trusted)}, nil
	case from.ContentLength > 0 && from.ContentLength != size:
		err = fmt.Errorf("the request's ContentLength is %d and its body has %d bytes: make them agree", from.ContentLength, size)
	}
	if !closed {
		_ = from.Body.Close()
	}
	if err != nil {
		return Body{Size: from.ContentLength, unread: true}, err
	}
	return Body{Data: data, Size: size}, nil
}

// readStart reads up to one byte more than limit. If ctx ends meanwhile it closes the body,
// which may be a pipe whose Read would not notice.
func readStart(ctx context.Context, from *http.Request, limit int64) (data []byte, closed bool, err error) {
	if from.ContentLength > limit {
		return nil, false, nil
	}
	if ctx.Done() == nil {
		data, err = content.ReadUpTo(from.Body, from.ContentLength, limit+1)
		return data, false, err
	}
	stop := context.AfterFunc(ctx, func() { _ = from.Body.Close() })
	data, err = content.ReadUpTo(contextReader{ctx, from.Body}, from.ContentLength, limit+1)
	if !stop() {
		return nil, true, ctx.Err()
	}
	return data, false, err
}

// rewinder returns a function that takes a body back to where it is now, and the number of
// bytes that are left in it. The function is nil if the body cannot seek, as a pipe cannot.
func rewinder(body io.Reader) (rewind func() (io.ReadCloser, error), left int64) {
	seeker, ok := body.(io.Seeker)
	if !ok {
		return nil, 0
	}
	first, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, 0
	}
	rewind = func() (io.ReadCloser, error) {
		_, err := seeker.Seek(first, io.SeekStart)
		return io.NopCloser(body), err
	}
	end, endErr := seeker.Seek(0, io.SeekEnd)
	if _, err := rewind(); err != nil || endErr != nil {
		return nil, 0
	}
	return rewind, end - first
}

// adoptStream returns the stream of a body from which start has already been read. If
// reopen is nil, it can be read only once.
func adoptStream(body io.ReadCloser, start []byte, reopen func() (io.ReadCloser, error), check check) *Stream {
	s := newStream(reopen)
	s.own, s.check = record(io.MultiReader(bytes.NewReader(start), body)), check
	s.seen = s.own
	s.closeOwn = closeOnce(body)
	return s
}
