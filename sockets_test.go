package sursa_test

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
)

// This file has the servers for tests that need real sockets. All listen on loopback.

func quickRetries() sursa.Option {
	return sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: time.Microsecond})
}

// site is a TLS server, and a pooled transport that trusts it.
type site struct {
	url  string
	pool *http.Transport
}

func (s site) client(t *testing.T, opts ...sursa.ClientOption) *sursa.Client {
	return newClient(t, s.pool, append([]sursa.ClientOption{sursa.WithBaseURL(s.url), quickRetries()}, opts...)...)
}

func startSite(t *testing.T, server *httptest.Server) site {
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	pool := sursa.NewPooledTransport()
	pool.Proxy, pool.TLSClientConfig = nil, server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	t.Cleanup(func() { pool.CloseIdleConnections(); server.CloseClientConnections(); server.Close() })
	return site{server.URL, pool}
}

// overBothVersions runs a subtest over HTTP/1.1 and one over HTTP/2. Each gets a function that starts a server.
func overBothVersions(t *testing.T, name string, f func(t *testing.T, serve func(http.Handler) site)) {
	for major, version := range map[int]string{1: "HTTP1", 2: "HTTP2"} {
		t.Run(name+" over "+version, func(t *testing.T) {
			f(t, func(handler http.Handler) site {
				server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					equal(t, "HTTP version", r.ProtoMajor, major)
					handler.ServeHTTP(w, r)
				}))
				server.EnableHTTP2 = major == 2
				return startSite(t, server)
			})
		})
	}
}

// inTurn gives its nth request to its nth step, repeats the last step, and counts the requests.
type inTurn struct {
	steps steps
	count atomic.Int32
}

func (s *inTurn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	s.steps[min(int(s.count.Add(1)), len(s.steps))-1](w, r)
}

func (s *inTurn) requests() int { return int(s.count.Load()) }

// deadPool returns a site whose pool has that many idle HTTP/1.1 connections. A
// request on one of those is read and then given to dead. Any other goes to alive.
func deadPool(t *testing.T, size int, dead, alive http.Handler) site {
	var old sync.Map
	var opened sync.WaitGroup
	opened.Add(size)
	s := startSite(t, httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/warm" {
			old.Store(r.RemoteAddr, true)
			opened.Done()
			opened.Wait()
			created(w, r)
		} else if _, isOld := old.Load(r.RemoteAddr); isOld {
			dead.ServeHTTP(w, r)
		} else {
			alive.ServeHTTP(w, r)
		}
	})))
	client := s.client(t)
	equal(t, "failures while filling the pool", len(inParallel(size, size, func(int) error {
		return client.Do(t.Context(), "GET", "/v1/warm", nil, nil)
	})), 0)
	return s
}

// frames are what an HTTP/2 server writes once it has read the request on a stream.
type frames func(stream uint32) []byte

func frame(kind, flags byte, stream uint32, payload ...byte) []byte {
	head := binary.BigEndian.AppendUint32(nil, uint32(len(payload)))[1:] //nolint:gosec // a few bytes
	return append(binary.BigEndian.AppendUint32(append(head, kind, flags), stream), payload...)
}

func protocolError(stream uint32) []byte { return frame(3, 0, stream, 0, 0, 0, 1) }
func refusedStream(stream uint32) []byte { return frame(3, 0, stream, 0, 0, 0, 7) }
func goAway(uint32) []byte               { return frame(7, 0, 0, make([]byte, 8)...) }

// status answers with a status and no body. A 1xx leaves the stream open.
func status(code string) frames {
	const endStream, endHeaders, statusField = 1, 4, 8
	return func(stream uint32) []byte {
		flags := byte(endHeaders | endStream)
		if code[0] == '1' {
			flags = endHeaders
		}
		return frame(1, flags, stream, append([]byte{statusField, 3}, code...)...)
	}
}

// rawHTTP2 speaks just enough HTTP/2 to misbehave in ways that net/http's server cannot.
func rawHTTP2(t *testing.T, answers ...frames) (site, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			serveFrames(conn, func(stream uint32) []byte { return answers[min(int(requests.Add(1)), len(answers))-1](stream) })
		},
	}
	return startSite(t, server), &requests
}

func serveFrames(conn net.Conn, answer frames) {
	const data, headers, settings, endStreamOrAck = 0, 1, 4, 1
	_, _ = io.CopyN(io.Discard, conn, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
	_, _ = conn.Write(frame(settings, 0, 0))
	for head := make([]byte, 9); ; {
		if _, err := io.ReadFull(conn, head); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head)>>8))
		switch kind, flagged := head[3], head[4]&endStreamOrAck != 0; {
		case kind == settings && !flagged:
			_, _ = conn.Write(frame(settings, endStreamOrAck, 0))
		case (kind == data || kind == headers) && flagged:
			_, _ = conn.Write(answer(binary.BigEndian.Uint32(head[5:])))
		}
	}
}
