package payload

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
)

// Stream is a body that is read anew for each attempt. net/http may go on reading a body
// after its reply has come, so only the latest pass can be read, and none after End.
// The methods of a nil Stream do nothing, apart from Open.
type Stream struct {
	reopen   func() (io.ReadCloser, error)
	closeOwn func()
	current  atomic.Pointer[pass]
	ended    atomic.Bool

	turn  chan struct{} // full during a read, and while the fields below are used
	own   *recorder     // the Body of another client's request, which is what is sent first
	check check
}

// check says whether reopen is known to give the bytes of own.
type check int

const (
	trusted check = iota
	unchecked
	stale
)

var (
	errStale = errors.New("its GetBody gives other bytes than its Body, so it cannot be sent again: replace both together")
	errEnded = errors.New("the attempt has ended")
)

// newStream returns a stream whose every pass comes from open.
func newStream(open func() (io.ReadCloser, error)) *Stream {
	return &Stream{reopen: open, closeOwn: func() {}, turn: make(chan struct{}, 1)}
}

func (s *Stream) lock()   { s.turn <- struct{}{} }
func (s *Stream) unlock() { <-s.turn }

// Open ends the last pass, and begins another at the start of the body.
func (s *Stream) Open(ctx context.Context) (io.ReadCloser, error) {
	s.endPass()
	s.lock()
	defer s.unlock()
	source, err := s.nextSource(ctx)
	if err != nil {
		return nil, err
	}
	p := &pass{stream: s, source: source, close: closeOnce(source)}
	s.current.Store(p)
	return p, nil
}

func (s *Stream) nextSource(ctx context.Context) (io.ReadCloser, error) {
	switch {
	case s.ended.Load():
		return nil, errEnded
	case s.own == nil:
		return s.reopen()
	case !s.own.started: // go-retryablehttp opens a body once just to measure it
		return io.NopCloser(s.own), nil
	}
	// The two may share a position in a file, so one is read to its end before the other is opened.
	if err := s.own.finish(ctx); err != nil {
		return nil, err
	}
	if err := s.compare(ctx); err != nil {
		return nil, err
	}
	return s.reopen()
}

// compare finds a GetBody that was left as it was by a transport that replaced the Body.
func (s *Stream) compare(ctx context.Context) error {
	if s.check == unchecked {
		again, err := s.reopen()
		if err != nil {
			return err
		}
		defer again.Close()
		got, err := digestOf(ctx, io.LimitReader(again, s.own.size+1))
		if err != nil {
			return err
		}
		s.check = trusted
		if got != s.own.digest() {
			s.check = stale
		}
	}
	if s.check == stale {
		return errStale
	}
	return nil
}

// Finish reads the rest of another client's body, so that [Body.Repeats] can compare all of it.
func (s *Stream) Finish(ctx context.Context) {
	if s == nil || s.own == nil {
		return
	}
	s.endPass()
	s.lock()
	defer s.unlock()
	if !s.ended.Load() {
		_ = s.own.finish(ctx) // the digest then says that it is not whole
	}
}

func (s *Stream) digest() digest {
	s.lock()
	defer s.unlock()
	return s.own.digest()
}

// Watch closes the stream if ctx ends before stop is called. That ends a Read that is waiting on a pipe.
func (s *Stream) Watch(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, s.close)
}

// End closes the stream, and waits for a Read that is in flight. It may be called more than once.
func (s *Stream) End() {
	if s != nil {
		s.close()
		s.lock()
		s.unlock()
	}
}

func (s *Stream) close() {
	s.ended.Store(true)
	s.endPass()
	s.closeOwn()
}

func (s *Stream) endPass() {
	if p := s.current.Swap(nil); p != nil {
		p.close()
	}
}

// pass is one reading of a Stream.
type pass struct {
	stream *Stream
	source io.Reader
	close  func()
}

func (p *pass) Read(b []byte) (int, error) {
	p.stream.lock()
	defer p.stream.unlock()
	if p.stream.current.Load() != p || p.stream.ended.Load() {
		return 0, errEnded
	}
	return p.source.Read(b)
}

func (p *pass) Close() error {
	p.close()
	return nil
}

func closeOnce(c io.Closer) func() { return sync.OnceFunc(func() { _ = c.Close() }) }
