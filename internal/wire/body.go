package wire

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
)

// MaxBodySize is the largest body that the SDK holds in memory.
const MaxBodySize = 32 << 20

// ErrBodyTooLarge is a body over MaxBodySize.
var ErrBodyTooLarge = errors.New("the body is over the limit of 32 MiB")

// ReadBody reads a body whose declared length is given, or is not positive if
// unknown. The limit applies to the inflated size, since net/http inflates as it is read.
func ReadBody(r io.Reader, length int64) ([]byte, error) {
	if length > MaxBodySize {
		return nil, ErrBodyTooLarge
	}
	body, err := ReadUpTo(r, length, MaxBodySize+1)
	if len(body) > MaxBodySize {
		return nil, ErrBodyTooLarge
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

// Inflate returns as much of a body as can be inflated, up to a byte over MaxBodySize. net/http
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
	plain, _ := ReadUpTo(r, 0, MaxBodySize+1)
	return plain
}

func isGzip(h http.Header) bool { return strings.EqualFold(First(h, "Content-Encoding"), "gzip") }

// MayHaveBody reports whether a reply can have a body at all. If it cannot, its Content-Length describes another reply's.
func MayHaveBody(method string, status int) bool {
	return method != http.MethodHead && status != http.StatusNoContent && status != http.StatusNotModified
}
