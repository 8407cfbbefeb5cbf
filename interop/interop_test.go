package interop_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/interop"
)

const (
	creates        = 500
	attemptTimeout = 500 * time.Millisecond
)

// disturbance is what happens to the first attempt of a call.
type disturbance struct {
	toxic  string
	workMs string
	addr   string
}

func disturbances() []disturbance {
	return []disturbance{
		{toxic: `{"type":"limit_data","attributes":{"bytes":0}}`},    // the reply is dropped
		{toxic: `{"type":"limit_data","attributes":{"bytes":1000}}`}, // cut in its body
		{toxic: `{"type":"latency","attributes":{"latency":1000}}`},  // delayed past the timeout
		{workMs: "1000"}, // the handler still runs when the retry comes
	}
}

// router sends a call's first attempt through its disturbance, if it has one.
type router struct {
	base      http.RoundTripper
	freshKeys string // if set, the header that gets a new key for each attempt
}

type pendingKey struct{}

func (r router) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if pending, ok := req.Context().Value(pendingKey{}).(*disturbance); ok && pending.addr != "" {
		req.URL.Host = pending.addr
		if pending.workMs != "" {
			req.Header.Set("X-Work-Ms", pending.workMs)
		}
		*pending = disturbance{}
	}
	if r.freshKeys != "" {
		req.Header.Set(r.freshKeys, sursa.NewIdempotencyKey())
	}
	return r.base.RoundTrip(req)
}

func newClient(t *testing.T, protocol sursa.Protocol, addr, freshKeys string) *sursa.Client {
	// A new connection for each attempt, so that only the SDK resends.
	via := router{&http.Transport{DisableKeepAlives: true}, freshKeys}
	client, err := sursa.NewClient(sursa.WithProtocol(protocol), sursa.WithAPIKey("unused"),
		sursa.WithBaseURL("http://"+startToxiproxy(t, addr, "")), sursa.WithHTTPClient(&http.Client{Transport: via}),
		sursa.WithAttemptTimeout(attemptTimeout), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 20, BaseDelay: 50 * time.Millisecond}))
	noError(t, err)
	return client
}

// createAll disturbs every third create, and returns the refs that the server executed.
func createAll(t *testing.T, client *sursa.Client, addr string) (executed []int) {
	menu := disturbances()
	for i := range menu {
		menu[i].addr = startToxiproxy(t, addr, menu[i].toxic)
	}
	var next, conflicts atomic.Int32
	countConflicts := sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) {
		if a.StatusCode == http.StatusConflict {
			conflicts.Add(1)
		}
	})
	var wg sync.WaitGroup
	for range 25 {
		wg.Go(func() {
			for ref := int(next.Add(1)); ref <= creates; ref = int(next.Add(1)) {
				ctx, disturbed := t.Context(), ref%3 == 1
				if disturbed {
					ctx = context.WithValue(ctx, pendingKey{}, new(menu[ref/3%len(menu)]))
				}
				var got order
				var resp sursa.Response
				err := client.Do(ctx, "POST", "/orders", order{Ref: ref}, &got, sursa.WithResponseInto(&resp), countConflicts)
				if err != nil || got.Ref != ref || disturbed && resp.Attempts < 2 {
					t.Errorf("order %d: got order %d in %d attempts, error %v", ref, got.Ref, resp.Attempts, err)
				}
			}
		})
	}
	wg.Wait()
	noError(t, client.Do(t.Context(), "GET", "/executed", nil, &executed))
	t.Logf("%d creates, %d executions, %d answers of 409", creates, len(executed), conflicts.Load())
	return executed
}

func TestDisturbedCreatesRunOnce(t *testing.T) {
	for name, server := range map[string]struct {
		start     func(*testing.T) string
		protocol  sursa.Protocol
		keyHeader string
	}{
		"Fiber":   {startFiber, interop.Fiber(), "X-Idempotency-Key"},
		"Express": {startExpress, interop.Express(), "Idempotency-Key"},
	} {
		t.Run(name+" with one key a call", func(t *testing.T) {
			addr := server.start(t)
			executed := createAll(t, newClient(t, server.protocol, addr, ""), addr)
			if distinct := len(slices.Compact(slices.Sorted(slices.Values(executed)))); len(executed) != creates || distinct != creates {
				t.Errorf("%d executions of %d orders, want %d", len(executed), distinct, creates)
			}
		})
		t.Run(name+" with a new key for each attempt", func(t *testing.T) {
			addr := server.start(t)
			if executed := createAll(t, newClient(t, server.protocol, addr, server.keyHeader), addr); len(executed) <= creates {
				t.Errorf("%d executions: the disturbances prove nothing", len(executed))
			}
		})
	}
}

func TestExpressMismatchIsUnknown(t *testing.T) {
	client, key := newClient(t, interop.Express(), startExpress(t), ""), sursa.WithIdempotencyKey("k")
	noError(t, client.Do(t.Context(), "POST", "/orders", order{Ref: 1}, nil, key))
	err := client.Do(t.Context(), "POST", "/orders", order{Ref: 2}, nil, key)
	if e, ok := errors.AsType[*sursa.APIError](err); !ok || fmt.Sprint(e.StatusCode, sursa.OutcomeOf(err)) != "417 unknown" {
		t.Errorf("error = %v", err)
	}
}

func TestFiberTakesADerivedKey(t *testing.T) {
	client := newClient(t, interop.Fiber(), startFiber(t), "")
	for range 2 {
		noError(t, client.Do(t.Context(), "POST", "/orders", order{Ref: 1}, nil, sursa.WithIdempotencyKey(sursa.DeriveIdempotencyKey("order", "1"))))
	}
	var executed []int
	noError(t, client.Do(t.Context(), "GET", "/executed", nil, &executed))
	if len(executed) != 1 {
		t.Errorf("%d executions, want 1", len(executed))
	}
}
