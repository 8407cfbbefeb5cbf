// Package pipenet serves HTTP over in-memory pipes. Unlike sockets, they let
// testing/synctest see that a goroutine is blocked, so its clock can advance.
package pipenet

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
)

// Server is an HTTP server that only its Dial can reach.
type Server struct {
	server  *http.Server
	pending chan net.Conn
	closed  chan struct{}
	stop    func()
	running sync.WaitGroup // the accept loop, and each connection
}

// Serve starts a server that speaks HTTP/1.1, and HTTP/2 without TLS.
func Serve(handler http.Handler) *Server {
	s := &Server{pending: make(chan net.Conn), closed: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	s.stop = sync.OnceFunc(func() { close(s.closed); cancel() })
	s.server = &http.Server{ //nolint:gosec // no stranger can reach it, and a timeout would move the fake clock
		Handler:     handler,
		Protocols:   new(http.Protocols),
		ErrorLog:    log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.running.Add(1)
			case http.StateClosed, http.StateHijacked:
				s.running.Done()
			}
		},
	}
	s.server.Protocols.SetHTTP1(true)
	s.server.Protocols.SetUnencryptedHTTP2(true)
	s.running.Go(func() { _ = s.server.Serve(listener{s}) })
	return s
}

// Dial connects to the server, whatever the address. It fits http.Transport.DialContext.
func (s *Server) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case s.pending <- server:
		return client, nil
	case <-s.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close drops every connection and waits for the handlers to return.
func (s *Server) Close() {
	s.stop()
	_ = s.server.Close()
	s.running.Wait()
}

type listener struct{ s *Server }

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.s.pending:
		return conn, nil
	case <-l.s.closed:
		return nil, net.ErrClosed
	}
}

func (l listener) Close() error   { l.s.stop(); return nil }
func (l listener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe", Net: "pipe"} }
