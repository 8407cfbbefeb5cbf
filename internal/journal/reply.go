package journal

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/sursa-go/sursa/internal/content"
)

// maxReplySize is the largest body that an entry keeps.
const maxReplySize = 1 << 20

// Reply is a stored 2xx. Header values are bytes, since JSON would damage text that is not UTF-8.
type Reply struct {
	Status int                 `json:"status"`
	Header map[string][][]byte `json:"header,omitempty"`
	Body   []byte              `json:"body,omitempty"`
}

// RoundTrip answers any request with the reply.
func (r *Reply) RoundTrip(req *http.Request) (*http.Response, error) {
	h, body := http.Header{}, r.Body
	for name, values := range r.Header {
		for _, value := range values {
			h[name] = append(h[name], string(value))
		}
	}
	// As net/http would, for a reply that was stored by a client which had asked for gzip itself.
	if req.Header.Get("Accept-Encoding") == "" && h.Get("Content-Encoding") == "gzip" {
		body = content.Inflate(body, h)
		h.Del("Content-Encoding")
		h.Del("Content-Length")
	}
	return &http.Response{
		Status: fmt.Sprint(r.Status, " ", http.StatusText(r.Status)), StatusCode: r.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: req,
		Header: h, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}

// Capture is a reply's body that keeps a copy of what is read from it. It is safe for concurrent use.
type Capture struct {
	io.ReadCloser
	length int64

	mu       sync.Mutex
	reply    Reply
	isWhole  bool
	tooLarge bool
}

// NewCapture puts a Capture in the place of resp's body. The header to store is given, without credentials.
func NewCapture(resp *http.Response, header http.Header) *Capture {
	c := &Capture{ReadCloser: resp.Body, length: resp.ContentLength, reply: Reply{Status: resp.StatusCode, Header: map[string][][]byte{}}}
	for name, values := range header {
		if !strings.HasPrefix(strings.ToLower(name), "set-cookie") {
			for _, value := range values {
				c.reply.Header[name] = append(c.reply.Header[name], []byte(value))
			}
		}
	}
	if c.isWhole = resp.Body == http.NoBody || resp.StatusCode == http.StatusNoContent; !c.isWhole {
		resp.Body = c
	}
	return c
}

func (c *Capture) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tooLarge = c.tooLarge || len(c.reply.Body)+n > maxReplySize; c.tooLarge {
		c.reply.Body = nil
		return n, err
	}
	c.reply.Body = append(c.reply.Body, p[:n]...)
	c.isWhole = c.isWhole || err == io.EOF || n > 0 && int64(len(c.reply.Body)) == c.length
	return n, err
}

// End notes that what has been read is all that matters, as after a stream's last event.
func (c *Capture) End() {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.isWhole = true
	}
}

// Reply returns the reply, or nil if it is too large or has not all been read.
func (c *Capture) Reply() *Reply {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isWhole || c.tooLarge {
		return nil
	}
	return new(c.reply)
}
