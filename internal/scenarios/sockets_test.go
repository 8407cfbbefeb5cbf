package scenarios_test

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// deadPool returns a site whose pool has that many idle HTTP/1.1 connections. A
// request on one of those is read and then given to dead. Any other goes to alive.
func deadPool(t *testing.T, size int, dead, alive http.Handler) testkit.Site {
	var old sync.Map
	var opened sync.WaitGroup
	opened.Add(size)
	s := testkit.StartSite(t, httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/warm" {
			old.Store(r.RemoteAddr, true)
			opened.Done()
			opened.Wait()
			testkit.Created(w, r)
		} else if _, isOld := old.Load(r.RemoteAddr); isOld {
			dead.ServeHTTP(w, r)
		} else {
			alive.ServeHTTP(w, r)
		}
	})))
	client := s.Client(t)
	expect.Equal(t, "failures while filling the pool", len(testkit.InParallel(size, size, func(int) error {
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
func rawHTTP2(t *testing.T, answers ...frames) (testkit.Site, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			serveFrames(conn, func(stream uint32) []byte { return answers[min(int(requests.Add(1)), len(answers))-1](stream) })
		},
	}
	return testkit.StartSite(t, server), &requests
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
