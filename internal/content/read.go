// Package content reads a body within a limit, and says what kind of thing it is,
// such as an API's document or a gateway's page.
package content

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/sursa-go/sursa/internal/headers"
)

// MaxSize is the largest body that the SDK holds in memory.
const MaxSize = 32 << 20

// ErrTooLarge is a body over MaxSize.
var ErrTooLarge = errors.New("the body is over the limit of 32 MiB")

// Read reads a body whose declared length is given, or is not positive if
// unknown. The limit applies to the inflated size, since net/http inflates as it is read.
func Read(r io.Reader, length int64) ([]byte, error) {
	if length > MaxSize {
		return nil, ErrTooLarge
	}
	body, err := ReadUpTo(r, length, MaxSize+1)
	if len(body) > MaxSize {
		return nil, ErrTooLarge
	}
	return body, err
}

// ReadUpTo reads until the end or until it has limit bytes.
func ReadUpTo(r io.Reader, length, limit int64) ([]byte, error) {
	// A declared length costs the sender nothing, so only a modest one is believed.
	if length <= 0 || length > 1<<20 || length >= limit {
		return io.ReadAll(io.LimitReader(r, limit))
	}
	body := make([]byte, 0, length+1) // with room for the read that finds the end
	for len(body) < cap(body) {
		n, err := r.Read(body[len(body):cap(body)])
		if body = body[:len(body)+n]; err == io.EOF {
			return body, nil
		} else if err != nil {
			return body, err
		}
	}
	rest, err := ReadUpTo(r, 0, limit-int64(len(body))) // a transport above net/http changed the body
	return append(body, rest...), err
}

// Inflate returns as much of a body as can be inflated, up to a byte over MaxSize. net/http
// leaves a body compressed if the request asked for gzip by hand.
func Inflate(body []byte, h http.Header) []byte {
	if !isGzip(h) {
		return body
	}
	return inflate(body)
}

// inflate returns a body that is not gzip as it is. The body may be only a start.
func inflate(body []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(body))
	if errors.Is(err, gzip.ErrHeader) {
		return body
	} else if err != nil {
		return nil
	}
	plain, _ := ReadUpTo(r, 0, MaxSize+1)
	return plain
}

func isGzip(h http.Header) bool {
	return strings.EqualFold(headers.First(h, "Content-Encoding"), "gzip")
}

// MayHaveBody reports whether a reply can have a body at all. If it cannot, its Content-Length describes another reply's.
func MayHaveBody(method string, status int) bool {
	return method != http.MethodHead && status != http.StatusNoContent && status != http.StatusNotModified
}

// Watched is a body that knows whether any of it has been read.
type Watched struct {
	io.ReadCloser
	wasRead atomic.Bool
}

func (w *Watched) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if n > 0 {
		w.wasRead.Store(true)
	}
	return n, err
}

// WasRead reports whether a Read has given at least one byte.
func (w *Watched) WasRead() bool { return w.wasRead.Load() }
