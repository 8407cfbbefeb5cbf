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
	seen  *recorder     // own, or else the first whole pass or the latest one
	check check
}

// check says whether reopen is known to give the bytes of own.
type check int

const (
	trusted check = iota
	unchecked
	stale
)

// ErrSentOnce says why a body cannot be read again.
var ErrSentOnce = errors.New("the request's body is over 32 MiB and cannot be read twice: set the request's GetBody, or pass a file")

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
		return s.reopenAndRecord()
	case !s.own.started.Load(): // go-retryablehttp opens a body once just to measure it
		return io.NopCloser(s.own), nil
	case s.reopen == nil:
		return nil, ErrSentOnce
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

// reopenAndRecord hashes each pass, until one has been whole.
func (s *Stream) reopenAndRecord() (io.ReadCloser, error) {
	source, err := s.reopen()
	if err != nil || s.seen != nil && s.seen.isWhole {
		return source, err
	}
	s.seen = record(source)
	return struct {
		io.Reader
		io.Closer
	}{s.seen, source}, nil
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

// Finish reads what has not yet been seen of the body, if it can be read again afterwards.
func (s *Stream) Finish(ctx context.Context) error {
	if s == nil || s.reopen == nil {
		return nil
	}
	s.endPass()
	s.lock()
	defer s.unlock()
	switch {
	case s.seen != nil && s.seen.isWhole:
		return nil
	case s.ended.Load():
		return errEnded
	case s.own == nil:
		source, err := s.reopenAndRecord()
		if err != nil {
			return err
		}
		defer source.Close()
	}
	return s.seen.finish(ctx)
}

// IsSingleUse reports whether the body can be read only once.
func (s *Stream) IsSingleUse() bool { return s != nil && s.reopen == nil }

// IsSpent reports whether the body cannot be read from its start again.
func (s *Stream) IsSpent() bool { return s.IsSingleUse() && s.own.started.Load() }

func (s *Stream) digest() digest {
	s.lock()
	defer s.unlock()
	if s.seen == nil {
		return digest{}
	}
	return s.seen.digest()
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
