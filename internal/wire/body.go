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

// IsHTML reports whether a body is an HTML document. It goes by the bytes,
// because labels mislead: Express calls a plain "ok" HTML.
func IsHTML(body []byte) bool {
	body = trimStart(body)
	return len(body) > 0 && body[0] == '<' && strings.HasPrefix(http.DetectContentType(body), "text/html")
}

// MayBecomeHTML reports whether more of a body is needed to tell whether it is HTML.
func MayBecomeHTML(start []byte, h http.Header) bool {
	const sniffLength, longestTag = 512, len("<!DOCTYPE HTML>")
	text := trimStart(start)
	return len(start) < sniffLength && (isGzip(h) || len(text) < longestTag && (len(text) == 0 || text[0] == '<' || text[0] == "\uFEFF"[0]))
}

// Inflate returns as much of a body as can be inflated, within MaxBodySize. net/http
// leaves a body compressed if the request asked for gzip by hand.
func Inflate(body []byte, h http.Header) []byte {
	if !isGzip(h) {
		return body
	}
	r, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return body
	}
	plain, _ := ReadUpTo(r, 0, MaxBodySize) // body may be only a start
	return plain
}

func isGzip(h http.Header) bool { return strings.EqualFold(First(h, "Content-Encoding"), "gzip") }

func trimStart(body []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(body, []byte("\uFEFF")), " \t\r\n\f")
}
