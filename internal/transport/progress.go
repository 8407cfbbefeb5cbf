package transport

import (
	"io"
	"sync/atomic"
)

// WatchUpload makes the timeout count only time in which none of the request's
// body is taken, and keeps any error from reading that body. Call it before Do.
func (s *Send) WatchUpload() {
	req, open := &s.Request, s.Request.GetBody
	s.uploading, req.Body = true, &progressReader{ReadCloser: req.Body, send: s}
	req.GetBody = func() (io.ReadCloser, error) {
		body, err := open()
		if err != nil {
			return nil, err
		}
		return &progressReader{ReadCloser: body, send: s}, nil
	}
}

// UploadError returns the error that reading the request's body gave, if any.
func (s *Send) UploadError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.uploadErr
}

func (s *Send) endUpload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uploading = false // the timer is now the reply's
}

type progressReader struct {
	io.ReadCloser
	send   *Send
	closed atomic.Bool
}

func (r *progressReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	s := r.send
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.uploading:
	case err != nil && err != io.EOF && !r.closed.Load():
		s.uploadErr = err
	case n > 0:
		s.RestartTimer()
	}
	return n, err
}

// Close is how net/http abandons a body. A Read that then fails is no fault of the content.
func (r *progressReader) Close() error {
	r.closed.Store(true)
	return r.ReadCloser.Close()
}

// WatchSilence returns a reply's body, and from now on runs the timer only during a Read of
// it. Neither a long stream nor a slow caller then counts against the timeout.
func (s *Send) WatchSilence(body io.Reader) io.Reader { return silenceTimer{body, s} }

type silenceTimer struct {
	body io.Reader
	send *Send
}

func (s silenceTimer) Read(p []byte) (int, error) {
	s.send.RestartTimer()
	defer s.send.StopTimer()
	return s.body.Read(p)
}
