package transport

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/content"
)

// Body is a response's body that outlives its attempt. It keeps the attempt's
// context alive until it is closed or has been read to its end.
type Body struct {
	source io.ReadCloser
	header http.Header
	length int64
	send   *Send
	onEnd  func()
	end    sync.Once

	screened  chan struct{} // if not nil, the fields below may be used only once it is closed
	start     []byte        // read from source, and not yet given to the caller
	err       error         // that came with start
	rejection error         // set if start is an HTML page

	mu      sync.Mutex
	room    int // for more of the copy; it is negative if none is kept
	copied  []byte
	isWhole bool
}

// NewBody takes over the body of resp, from which start has already been read. If the
// body has no more than keep bytes, a copy of what is read is kept for Whole.
func NewBody(resp *http.Response, start []byte, send *Send, keep int) *Body {
	b := &Body{source: resp.Body, header: resp.Header, length: resp.ContentLength, start: start, send: send, room: keep}
	b.copy(start, nil)
	return b
}

// OnEnd sets a function to call when the body ends.
func (b *Body) OnEnd(f func()) { b.onEnd = f }

// Screen reads ahead to see whether the body is an HTML page. It returns
// rejection if it is, or the error if the body breaks off. After wait it returns
// nil and leaves the reading to go on, and Read gives any such error instead.
func (b *Body) Screen(wait time.Duration, rejection error) error {
	b.screened = make(chan struct{})
	header := b.header.Clone() // the caller may change its own
	go func() {
		defer close(b.screened)
		page, sure := content.StartsPage(b.start, header, false)
		for buf := make([]byte, 4096); b.err == nil && !sure; {
			var n int
			n, b.err = b.read(buf)
			b.start = append(b.start, buf[:n]...)
			page, sure = content.StartsPage(b.start, header, b.err != nil || int64(len(b.start)) == b.length)
		}
		if page {
			b.start, b.err, b.rejection = nil, rejection, rejection
		}
	}()
	if wait == 0 {
		return nil
	}
	select {
	case <-b.screened:
		if b.err != io.EOF { //nolint:errorlint // a Reader returns io.EOF itself
			return b.err
		}
	case <-time.After(wait):
	}
	return nil
}

// Rejection returns the error that Screen was given, if the body has turned out to be an HTML page.
func (b *Body) Rejection() error {
	select {
	case <-b.screened:
		return b.rejection
	default:
		return nil
	}
}

// Whole returns the body, if all of it has been read and kept.
func (b *Body) Whole() ([]byte, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return bytes.Clone(b.copied), b.isWhole
}

func (b *Body) read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	b.copy(p[:n], err)
	return n, err
}

func (b *Body) copy(data []byte, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.room = max(b.room-len(data), -1)
	if b.room < 0 {
		b.copied, b.isWhole = nil, false
		return
	}
	b.copied = append(b.copied, data...)
	b.isWhole = err == io.EOF || int64(len(b.copied)) == b.length //nolint:errorlint // a Reader returns io.EOF itself
}

func (b *Body) Read(p []byte) (n int, err error) {
	if b.screened != nil {
		<-b.screened
	}
	switch {
	case len(b.start) > 0:
		n = copy(p, b.start)
		b.start = b.start[n:]
		return n, nil
	case b.err == nil:
		n, b.err = b.read(p)
	}
	if b.err != nil {
		_ = b.Close()
	}
	return n, b.err
}

// Close ends the attempt and the call. It may be called during a Read.
func (b *Body) Close() (err error) {
	b.end.Do(func() {
		b.send.Close() // first, since closing a gzip body waits for a Read
		err = b.source.Close()
		if b.onEnd != nil {
			b.onEnd()
		}
	})
	return err
}
