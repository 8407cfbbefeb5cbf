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
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sursa-go/sursa/internal/pipenet"
)

const (
	runHeader     = "X-Run"     // names the job and the run, as "17/0", that a request belongs to
	attemptHeader = "X-Attempt" // is the same on all that net/http sends for one attempt
)

// dice returns the same numbers for the same seed and name, in whatever order goroutines run.
func dice(seed uint64, name string) *rand.Rand {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name))
	return rand.New(rand.NewPCG(seed, h.Sum64())) //nolint:gosec // seeded on purpose
}

func upTo(r *rand.Rand, d time.Duration) time.Duration { return 1 + time.Duration(r.Int64N(int64(d))) }

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// network is all that can go wrong between a client and a vendor.
type network struct {
	seed      uint64
	vendor    vendor
	faultRate float64

	mu       sync.Mutex
	counts   map[string]int
	arrivals map[string]arrival // by attempt

	generation atomic.Int32 // of connections; all the older ones are dead
}

// arrival counts the requests of one attempt that reached the server.
type arrival struct {
	run          string
	count, limit int
}

func (n *network) arrive(r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	id, limit := r.Header.Get(attemptHeader), 2
	if r.Method == http.MethodPost && !hasKey(r) {
		limit = 1
	}
	n.arrivals[id] = arrival{r.Header.Get(runHeader), n.arrivals[id].count + 1, limit}
}

func hasKey(r *http.Request) bool { return r.Header.Get("Idempotency-Key") != "" }

// roll returns the dice for the next event with this name.
func (n *network) roll(name string) *rand.Rand {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.counts[name]++
	return dice(n.seed, name+"#"+strconv.Itoa(n.counts[name]))
}

func (n *network) dialer(server *pipenet.Server) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		d := n.roll("dial")
		if d.Float64() < n.faultRate/2 {
			return nil, syscall.ECONNREFUSED
		}
		conn, err := server.Dial(ctx, network, addr)
		return &mortalConn{conn, n, n.generation.Load(), d.IntN(2) == 0}, err
	}
}

// mortalConn dies with its generation, as when a load balancer restarts. The
// client finds out only after its next request has reached the server.
type mortalConn struct {
	net.Conn
	network      *network
	generation   int32
	blamesClient bool // it resets HTTP/2 streams with PROTOCOL_ERROR, after which net/http resends
}

func (c *mortalConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.generation != c.network.generation.Load() {
		_ = c.Close()
		return 0, io.EOF
	}
	const resetHead, resetLength, protocolError = "\x00\x00\x04\x03\x00", 13, 1
	if c.blamesClient && n == resetLength && string(p[:len(resetHead)]) == resetHead {
		p[n-1] = protocolError
	}
	return n, err
}

func (n *network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	n.arrive(r)
	d := n.roll(r.Header.Get(runHeader))
	if d.Float64() < n.faultRate/15 {
		n.generation.Add(1)
	}
	time.Sleep(upTo(d, 100*time.Millisecond))
	switch {
	case d.Float64() >= n.faultRate:
		relay(w, n.forward(r), -1)
	case r.Method != http.MethodPost && d.IntN(8) == 0: // a proxy loses the reply, and sends the PUT or DELETE again
		n.forward(r)
		r.Body = io.NopCloser(bytes.NewReader(body))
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
	switch d.IntN(10) {
	case 0:
		panic(http.ErrAbortHandler)
	case 1:
		w.Header().Set("Retry-After", strconv.Itoa(d.IntN(4)))
		w.WriteHeader(http.StatusTooManyRequests)
	case 2:
		w.WriteHeader(http.StatusServiceUnavailable)
	case 3:
		w.WriteHeader(pick(d, http.StatusUnauthorized, http.StatusForbidden, http.StatusTemporaryRedirect))
	case 4: // the request is stuck on its way, and may arrive after its own retry
		time.Sleep(upTo(d, 90*time.Second))
		relay(w, n.forward(r), -1)
	case 5:
		page(w, pick(d, 200, 200, 201, 202, 302, 400, 403, 404, 408, 409, 421, 422, 425, 429, 500, 502))
	case 6:
		http.Error(w, "the gateway says no", pick(d, http.StatusNotFound, http.StatusRequestTimeout, http.StatusConflict))
	case 7:
		unmarked(w, d)
	default:
		n.vendor.trouble(d)
		relay(w, n.forward(r), -1)
	}
}

func failAfter(w http.ResponseWriter, r *http.Request, reply *httptest.ResponseRecorder, d *rand.Rand) {
	switch d.IntN(8) {
	case 0: // lost
		panic(http.ErrAbortHandler)
	case 1: // cut
		relay(w, reply, d.IntN(max(reply.Body.Len(), 1)))
		panic(http.ErrAbortHandler)
	case 2: // stalled
		relay(w, reply, d.IntN(max(reply.Body.Len(), 1)))
		<-r.Context().Done()
	case 3: // never begun
		<-r.Context().Done()
	case 4, 5: // replaced by a gateway's page
		// Not with a status that comes before any work, such as 401 or 429, which is outside the promise.
		page(w, pick(d, 200, 302, 400, 403, 403, 404, 408, 409, 422, 502, 504))
	case 6:
		unmarked(w, d)
	default: // the true status, and JSON of another shape
		w.WriteHeader(reply.Code)
		_, _ = io.WriteString(w, `{"ok":true}`)
	}
}

// unmarked is a gateway's 200 that is no page. Only the missing Mark gives it away.
func unmarked(w http.ResponseWriter, d *rand.Rand) {
	_, _ = io.WriteString(w, pick(d, "", "OK", `{"message":"ok"}`)) //nolint:gosec // each choice is a constant
}

func page(w http.ResponseWriter, status int) {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "<html>Sign in</html>")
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
