package simulation

import (
	"bytes"
	"context"
	"hash/fnv"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/sursa-go/sursa/internal/pipenet"
)

// runHeader names the job and the run, as "17/0", that a request belongs to.
const runHeader = "X-Run"

// dice returns the same numbers for the same seed and name, in whatever order goroutines run.
func dice(seed uint64, name string) *rand.Rand {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name))
	return rand.New(rand.NewPCG(seed, h.Sum64())) //nolint:gosec // seeded on purpose
}

func upTo(r *rand.Rand, d time.Duration) time.Duration { return 1 + time.Duration(r.Int64N(int64(d))) }

// network is all that can go wrong between a client and a vendor.
type network struct {
	seed      uint64
	vendor    vendor
	faultRate float64

	mu     sync.Mutex
	counts map[string]int
}

// roll returns the dice for the next event with this name.
func (n *network) roll(name string) *rand.Rand {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.counts[name]++
	return dice(n.seed, name+"#"+strconv.Itoa(n.counts[name]))
}

func (n *network) dialer(server *pipenet.Server) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		if n.roll("dial").Float64() < n.faultRate/2 {
			return nil, syscall.ECONNREFUSED
		}
		return server.Dial(ctx, network, addr)
	}
}

func (n *network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	d := n.roll(r.Header.Get(runHeader))
	time.Sleep(upTo(d, 100*time.Millisecond))
	switch {
	case d.Float64() >= n.faultRate:
		relay(w, n.forward(r), -1)
	case d.IntN(2) == 0:
		n.failBefore(w, r, d)
	default:
		failAfter(w, r, n.forward(r), d)
	}
}

// forward has the vendor handle a request, whether or not its client still listens.
func (n *network) forward(r *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	n.vendor.ServeHTTP(reply, r)
	return reply
}

func (n *network) failBefore(w http.ResponseWriter, r *http.Request, d *rand.Rand) {
	switch d.IntN(7) {
	case 0:
		panic(http.ErrAbortHandler)
	case 1:
		w.Header().Set("Retry-After", strconv.Itoa(d.IntN(4)))
		w.WriteHeader(http.StatusTooManyRequests)
	case 2:
		w.WriteHeader(http.StatusServiceUnavailable)
	case 3:
		w.WriteHeader([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTemporaryRedirect}[d.IntN(3)])
	case 4: // the request is stuck on its way, and may arrive after its own retry
		time.Sleep(upTo(d, 90*time.Second))
		relay(w, n.forward(r), -1)
	default:
		n.vendor.trouble(d)
		relay(w, n.forward(r), -1)
	}
}

func failAfter(w http.ResponseWriter, r *http.Request, reply *httptest.ResponseRecorder, d *rand.Rand) {
	switch d.IntN(7) {
	case 0: // lost
		panic(http.ErrAbortHandler)
	case 1: // cut
		relay(w, reply, d.IntN(reply.Body.Len()))
		panic(http.ErrAbortHandler)
	case 2: // stalled
		relay(w, reply, d.IntN(reply.Body.Len()))
		<-r.Context().Done()
	case 3: // never begun
		<-r.Context().Done()
	case 4, 5: // replaced by a gateway's page
		w.WriteHeader([]int{http.StatusBadGateway, http.StatusGatewayTimeout, http.StatusOK, http.StatusFound}[d.IntN(4)])
		_, _ = io.WriteString(w, "<html>")
	default: // the true status, and JSON of another shape
		w.WriteHeader(reply.Code)
		_, _ = io.WriteString(w, `{"ok":true}`)
	}
}

// relay sends a reply: all of it, or if n is not negative only n bytes of its body.
func relay(w http.ResponseWriter, reply *httptest.ResponseRecorder, n int) {
	body := reply.Body.Bytes()
	maps.Copy(w.Header(), reply.Header())
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(reply.Code)
	if n >= 0 {
		body = body[:n]
	}
	_, _ = w.Write(body)
	_ = http.NewResponseController(w).Flush()
}
