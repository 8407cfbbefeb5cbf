package simulation

import (
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/pipenet"
	"github.com/sursa-go/sursa/surfais/surfaistest"
	"github.com/sursa-go/sursa/sursatest"
)

const (
	callers       = 20
	jobsPerCaller = 10
	runsPerJob    = 4
	address       = "http://vendor.test"
)

// subject is the SDK as it is, or with a defect that the checks must catch.
type subject struct {
	wrap      func(http.RoundTripper) http.RoundTripper
	outcomeOf func(error) sursa.Outcome
}

func honest() subject {
	return subject{func(rt http.RoundTripper) http.RoundTripper { return rt }, sursa.OutcomeOf}
}

// claim is what one call told its caller.
type claim struct {
	id      string // if it succeeded
	outcome sursa.Outcome
	err     error
}

// numbered marks each attempt, so that the network can count net/http's resends of it.
type numbered struct {
	via  http.RoundTripper
	pool *http.Transport
	last atomic.Int64
}

func (n *numbered) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(attemptHeader, strconv.FormatInt(n.last.Add(1), 10))
	return n.via.RoundTrip(r)
}

func (n *numbered) CloseIdleConnections() { n.pool.CloseIdleConnections() }

// simulate runs one world, which must be inside a bubble, and audits it.
func simulate(t *testing.T, seed uint64, s subject) tally {
	d := dice(seed, "world")
	v := []vendor{sursaVendor{sursatest.New()}, surfaisVendor{surfaistest.New()}}[seed%2]
	net := &network{seed: seed, vendor: v, faultRate: 0.1 + 0.6*d.Float64(), counts: map[string]int{}, arrivals: map[string]arrival{}}
	server := pipenet.Serve(net)
	pool := &http.Transport{DialContext: net.dialer(server), MaxIdleConnsPerHost: callers}
	if d.IntN(4) == 0 {
		pool.Protocols = new(http.Protocols)
		pool.Protocols.SetUnencryptedHTTP2(true)
	}
	via := &http.Client{Transport: &numbered{via: s.wrap(pool), pool: pool}}
	start := func(apiKey string) process {
		route := []sursa.ClientOption{sursa.WithBaseURL(address), sursa.WithHTTPClient(via)}
		typed, err := v.start(append(route, sursa.WithAPIKey(apiKey))...)
		if err != nil {
			t.Error(err)
		}
		return func(o order) write {
			if o.tries == 0 {
				return typed(o)
			}
			w, err := v.raw(o).tracked(apiKey, o.tries, route...)
			if err != nil {
				t.Error(err)
			}
			return w
		}
	}

	jobs := make([]job, callers*jobsPerCaller)
	for id := range jobs {
		d := dice(seed, "job "+strconv.Itoa(id))
		jobs[id] = job{id: id, dice: d, order: v.plan(d, id), subject: s, restart: start}
		jobs[id].order.tries = pick(d, 0, 0, 0, 0, 1, 3)
	}
	shared := start(apiKey)
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for id := caller; id < len(jobs); id += callers {
				jobs[id].run(t.Context(), shared)
			}
		})
	}
	wg.Wait()
	time.Sleep(time.Hour) // for requests that were still on their way
	server.Close()
	pool.CloseIdleConnections()
	return audit(net, jobs)
}
