package transport

import (
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

// Body is a response's body that outlives its attempt. It keeps the attempt's
// context alive until it is closed or has been read to its end.
type Body struct {
	source io.ReadCloser
	header http.Header
	send   *Send
	onEnd  func()
	end    sync.Once

	screened  chan struct{} // if not nil, the fields below may be used only once it is closed
	start     []byte        // read from source, and not yet given to the caller
	err       error         // that came with start
	rejection error         // set if start is an HTML page
}

// NewBody takes over the body of resp, from which start has already been read.
func NewBody(resp *http.Response, start []byte, send *Send) *Body {
	return &Body{source: resp.Body, header: resp.Header, start: start, send: send}
}

// OnEnd sets a function to call when the body ends.
func (b *Body) OnEnd(f func()) { b.onEnd = f }

// Screen reads ahead to see whether the body is an HTML page. It returns
// rejection if it is, or the error if the body breaks off. After wait it returns
// nil and leaves the reading to go on, and Read gives any such error instead.
func (b *Body) Screen(wait time.Duration, rejection error) error {
	b.screened = make(chan struct{})
	go func() {
		defer close(b.screened)
		for buf := make([]byte, 512); b.err == nil && wire.MayBecomeHTML(b.start, b.header); {
			var n int
			n, b.err = b.source.Read(buf)
			b.start = append(b.start, buf[:n]...)
		}
		if wire.IsHTML(wire.Inflate(b.start[:min(len(b.start), 4096)], b.header)) {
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
		n, b.err = b.source.Read(p)
	}
	if b.err != nil {
		_ = b.Close()
	}
	return n, b.err
}

// Close ends the attempt and the call. It may be called during a Read.
func (b *Body) Close() (err error) {
	b.end.Do(func() {
		err = b.source.Close()
		if b.send.Close(); b.onEnd != nil {
			b.onEnd()
		}
	})
	return err
}
