package transport

import (
	"io"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/headers"
)

// Handover is a response's body that outlives its attempt. It keeps the attempt's
// context alive until it is closed or has been read to its end.
type Handover struct {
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
}

// NewHandover takes over the body of resp, from which start has already been read. The send may be nil.
func NewHandover(resp *http.Response, start []byte, send *Send) *Handover {
	return &Handover{source: resp.Body, header: resp.Header, length: resp.ContentLength, start: start, send: send}
}

// OnEnd sets a function to call when the body ends.
func (b *Handover) OnEnd(f func()) { b.onEnd = f }

// Screen reads ahead to see whether the body is an HTML page. It returns rejection if it is, or
// the error if the body breaks off. If the first bytes are slow to come, it returns nil
// and leaves the reading to go on, and Read gives any such error instead.
func (b *Handover) Screen(rejection error) error {
	wait := 100 * time.Millisecond
	switch label := headers.MediaType(b.header); {
	case content.IsPageType(label):
		wait = math.MaxInt64 // but within the attempt's timeout
	case label == "text/event-stream" && b.length < 0:
		wait = 0 // its first event may be a long way off
	}
	b.screened = make(chan struct{})
	header := b.header.Clone() // the caller may change its own
	go func() {
		defer close(b.screened)
		page, sure := content.StartsPage(b.start, header, false)
		for buf := make([]byte, 4096); b.err == nil && !sure; {
			var n int
			n, b.err = b.source.Read(buf)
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
func (b *Handover) Rejection() error {
	if b == nil {
		return nil
	}
	select {
	case <-b.screened:
		return b.rejection
	default:
		return nil
	}
}

func (b *Handover) Read(p []byte) (n int, err error) {
	if b.screened != nil {
		<-b.screened
	}
	switch {
	case len(b.start) > 0:
		n = copy(p, b.start)
		b.start = b.start[n:]
		return n, nil
	case b.err == nil:
		n, b.err = b.source.Read(p)
	}
	if b.err != nil {
		_ = b.Close()
	}
	return n, b.err
}

// Close ends the attempt and the call. It may be called during a Read.
func (b *Handover) Close() (err error) {
	b.end.Do(func() {
		if b.send != nil {
			b.send.Close() // first, since closing a gzip body waits for a Read
		}
		err = b.source.Close()
		if b.onEnd != nil {
			b.onEnd()
		}
	})
	return err
}
