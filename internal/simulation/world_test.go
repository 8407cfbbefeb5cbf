package simulation

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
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

// simulate runs one world, which must be inside a bubble, and audits it.
func simulate(t *testing.T, seed uint64, s subject) tally {
	d := dice(seed, "world")
	v := []vendor{sursaVendor{sursatest.New()}, surfaisVendor{surfaistest.New()}}[seed%2]
	net := &network{seed: seed, vendor: v, faultRate: 0.1 + 0.6*d.Float64(), counts: map[string]int{}}
	server := pipenet.Serve(net)
	transport := &http.Transport{DialContext: net.dialer(server), MaxIdleConnsPerHost: callers}
	if d.IntN(4) == 0 {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	connect := func() write {
		w, err := v.connect(sursa.WithAPIKey("simulated"), sursa.WithBaseURL("http://vendor.test"),
			sursa.WithHTTPClient(&http.Client{Transport: s.wrap(transport)}))
		if err != nil {
			t.Error(err)
		}
		return w
	}

	shared, jobs := connect(), make([][]claim, callers*jobsPerCaller)
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for id := caller; id < len(jobs); id += callers {
				jobs[id] = job{seed, id, s, shared, connect, v.longestOutage()}.run(t.Context())
			}
		})
	}
	wg.Wait()
	time.Sleep(time.Hour) // for requests that were still on their way
	server.Close()
	transport.CloseIdleConnections()
	return audit(v, jobs)
}

// job wants one write made. It restarts after some failures.
type job struct {
	seed    uint64
	id      int
	subject subject
	write   write
	restart func() write
	outage  time.Duration
}

func (j job) run(ctx context.Context) (claims []claim) {
	d := dice(j.seed, "job "+strconv.Itoa(j.id))
	valid, firstSent := d.IntN(20) != 0, time.Now()
	oneOf := func(limits ...time.Duration) time.Duration { return upTo(d, limits[d.IntN(len(limits))]) }
	var key string // or the SDK makes one
	if d.IntN(2) == 0 {
		key = sursa.DeriveIdempotencyKey("job", strconv.Itoa(j.id))
	}
	for run := range runsPerJob {
		var resp sursa.Response
		opts := []sursa.CallOption{
			sursa.WithHeader(runHeader, fmt.Sprint(j.id, "/", run)),
			sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1 + d.IntN(6)}),
			sursa.WithResponseInto(&resp),
		}
		if key != "" {
			opts = append(opts, sursa.WithIdempotencyKey(key))
		}
		if run > 0 {
			opts = append(opts, sursa.WithResend(firstSent))
		}
		ctx, cancel := context.WithTimeout(ctx, oneOf(time.Hour, time.Hour, time.Hour, time.Minute))
		interrupt := time.AfterFunc(oneOf(time.Hour, time.Hour, time.Minute, time.Second), cancel)
		id, err := j.write(ctx, valid, opts...)
		interrupt.Stop()
		cancel()
		claims = append(claims, claim{id, j.subject.outcomeOf(err), err})

		// Some jobs crash before they have noted their success, and some give up on a failure.
		if err == nil && d.IntN(20) != 0 || err != nil && d.IntN(4) == 0 {
			break
		}
		time.Sleep(oneOf(time.Second, time.Minute, j.outage))
		key, j.write = resp.IdempotencyKey, j.restart()
	}
	return claims
}
