//go:build gateways

package gateways_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// route is the first segment of a write's path.
type route string

const (
	keyedRoute   route = "keyed"   // honours Idempotency-Key
	unkeyedRoute route = "unkeyed" // runs every request
	objectRoute  route = "objects" // a PUT creates an object only if it is absent, and a DELETE removes one
)

// mark is the header that the backend puts on every reply to a write.
const mark = "X-Request-Id"

// workTime keeps requests in flight, so that reads overlap and a reload meets some writes.
const workTime = 20 * time.Millisecond

// entry is the ledger's record of one write.
type entry struct{ arrivals, executions, faults int }

// backend is the API behind the gateway.
type backend struct {
	server *httptest.Server

	mu     sync.Mutex
	ledger map[string]entry
	keys   map[string]bool
	served map[int]int // the number of write requests that each generation of the gateway passed on
}

func startBackend(t *testing.T) *backend {
	b := &backend{ledger: map[string]entry{}, keys: map[string]bool{}, served: map[int]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store") // a read from a cache would leave no used connection to the backend
		time.Sleep(workTime)
	})
	mux.HandleFunc("/{route}/{id}", b.serveWrite)
	b.server = httptest.NewServer(mux)
	t.Cleanup(b.server.Close)
	return b
}

func (b *backend) port() int { return b.server.Listener.Addr().(*net.TCPAddr).Port }

func (b *backend) entry(id string) entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ledger[id]
}

func (b *backend) servedBy(generation int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.served[generation]
}

func (b *backend) serveWrite(w http.ResponseWriter, r *http.Request) {
	// net/http notices that the gateway has hung up only once the body has been read.
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set(mark, rand.Text())
	next, code := b.record(r, w.Header())
	switch next {
	case dieBeforeRunning, runAndDie:
		panic(http.ErrAbortHandler) // the gateway sees what it would see of a crash: the connection closes with no reply
	case runAndHang:
		select {
		case <-r.Context().Done():
		case <-time.After(patience):
		}
		panic(http.ErrAbortHandler)
	case answer, refuse:
		time.Sleep(workTime)
		reply(w, code)
	case runAndReplyAtLength, runAndStreamAtLength:
		replyAtLength(w, code, next == runAndReplyAtLength)
	}
}

// record enters a request in the ledger, and runs it unless its fault comes first. It returns the status of the reply.
func (b *backend) record(r *http.Request, header http.Header) (step, int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if generation, err := strconv.Atoi(r.Header.Get("X-Generation")); err == nil {
		b.served[generation]++
	}
	e := b.ledger[r.PathValue("id")]
	e.arrivals++
	next, code := fault(r.URL.Query().Get("fault")).step(e.arrivals), http.StatusUnauthorized
	if next != answer {
		e.faults++
	}
	if next != refuse && next != dieBeforeRunning {
		code = b.run(r, &e, header)
	}
	b.ledger[r.PathValue("id")] = e
	return next, code
}

func (b *backend) run(r *http.Request, e *entry, header http.Header) int {
	if key := r.Header.Get("Idempotency-Key"); key != "" && route(r.PathValue("route")) == keyedRoute {
		if b.keys[key] {
			header.Set("Idempotent-Replayed", "true")
			return success(r)
		}
		b.keys[key] = true
	}
	switch {
	case r.Method == http.MethodPut && e.executions > 0:
		return http.StatusPreconditionFailed
	case r.Method == http.MethodDelete && e.executions > 0:
		return http.StatusNotFound
	}
	e.executions++
	return success(r)
}

func success(r *http.Request) int {
	switch {
	case r.Method == http.MethodDelete:
		return http.StatusNoContent
	case r.ContentLength == 0:
		return http.StatusOK
	default:
		return http.StatusCreated
	}
}

// replyAtLength makes a success larger than the limit in Squid's template.
func replyAtLength(w http.ResponseWriter, code int, withLength bool) {
	if code != http.StatusOK && code != http.StatusCreated {
		reply(w, code)
		return
	}
	body := `{"id":"made","text":"` + strings.Repeat("x", 64<<10) + `"}`
	w.Header().Set("Content-Type", "application/json")
	if withLength {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	w.WriteHeader(code)
	_, _ = io.WriteString(w, body)
}

func reply(w http.ResponseWriter, code int) {
	switch code {
	case http.StatusOK, http.StatusNoContent:
		w.WriteHeader(code)
	case http.StatusCreated:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, `{"id":"made"}`)
	default:
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(code)
		_, _ = fmt.Fprintf(w, `{"type":"/problems/%d"}`, code) //nolint:gosec // A number cannot carry a script.
	}
}
