package content

import (
	"io"
	"sync"
	"time"
)

// ReadFor reads a body until it ends, has more than limit bytes, or has taken as long as wait.
// In the last two cases rest is not nil, and gives what follows start.
func ReadFor(body io.ReadCloser, limit int, wait time.Duration) (start []byte, rest io.ReadCloser, err error) {
	s := &slowBody{ReadCloser: body, stopped: make(chan struct{})}
	go s.gather(limit)
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-s.stopped:
	case <-timer.C:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	start, s.data, s.taken = s.data, nil, true
	switch {
	case s.err == nil, len(start) > limit:
		return start, s, nil
	case s.err == io.EOF: //nolint:errorlint // a Reader returns io.EOF itself
		return start, nil, nil
	}
	return start, nil, s.err
}

// slowBody is a body that a goroutine reads ahead, since a Read cannot be given a time limit.
type slowBody struct {
	io.ReadCloser
	stopped chan struct{} // closed when the goroutine has ended

	mu    sync.Mutex
	data  []byte
	err   error
	taken bool // ReadFor has returned, so the goroutine's Read is its last
}

func (s *slowBody) gather(limit int) {
	defer close(s.stopped)
	for buf, goesOn := make([]byte, 4096), true; goesOn; {
		n, err := s.ReadCloser.Read(buf)
		s.mu.Lock()
		s.data, s.err = append(s.data, buf[:n]...), err
		goesOn = err == nil && !s.taken && len(s.data) <= limit
		s.mu.Unlock()
	}
}

func (s *slowBody) Read(p []byte) (int, error) {
	<-s.stopped
	if len(s.data) > 0 {
		n := copy(p, s.data)
		s.data = s.data[n:]
		return n, nil
	}
	if s.err != nil {
		return 0, s.err
	}
	return s.ReadCloser.Read(p)
}
