package interop_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
)

// counterpart is a server that others wrote, and a client of it that others wrote.
type counterpart struct {
	protocol sursa.Protocol
	// start returns the server's address, and a function that lists the ref of each object that it holds.
	start func(*testing.T) (addr string, stored func() []string)
	// connect returns the client's call that creates an object.
	connect func(t *testing.T, url string, via *http.Client) create
	// ownKeys says that the client makes keys, so the application gives Track one that is known to be new.
	ownKeys bool
	// lookup, if it is set, lets the application settle a write whose outcome is unknown.
	lookup func(url string, via *http.Client, write int) sursa.Lookup
}

type create func(ctx context.Context, write int) error

// tally compares what the application was told with what the server holds.
type tally struct{ stored, duplicates, unknown, wrong int }

// run makes the writes through a faulty proxy. The application tries each up to twice.
// With our Transport it does so by the receipt. Without, it has only an error to go by.
func (c counterpart) run(t *testing.T, writes int, plan faultPlan, withTransport bool) tally {
	addr, stored := c.start(t)
	url := startFaultyProxy(t, addr, plan)
	via := &http.Client{Transport: &http.Transport{}, Timeout: attemptTimeout}
	if withTransport {
		transport, err := sursa.NewTransport(c.protocol, sursa.WithBaseURL(url), sursa.WithAttemptTimeout(attemptTimeout),
			sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 20 * time.Millisecond}))
		noError(t, err)
		via = &http.Client{Transport: transport}
	}
	defer via.CloseIdleConnections()
	create := c.connect(t, url, via)

	told := make([]sursa.Outcome, writes)
	var wg sync.WaitGroup
	slots := make(chan struct{}, 20)
	for i := range writes {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			write := func(ctx context.Context) error { return create(ctx, i) }
			switch {
			case !withTransport:
				told[i] = untracked(t.Context(), write)
			case c.ownKeys:
				told[i] = tracked(t.Context(), write, sursa.WithReceipt(sursa.Receipt{Key: sursa.NewIdempotencyKey()}))
			case c.lookup == nil:
				told[i] = tracked(t.Context(), write)
			default:
				told[i] = settled(t.Context(), write, c.lookup(url, via, i))
			}
		})
	}
	wg.Wait()
	return tallyOf(told, stored())
}

// tallyOf takes the outcome of each write, in order, and the ref of each object that the server holds.
func tallyOf(told []sursa.Outcome, stored []string) tally {
	counts := map[string]int{}
	for _, name := range stored {
		counts[name]++
	}
	var total tally
	for i, outcome := range told {
		n := counts[ref(i)]
		total.stored, total.duplicates = total.stored+n, total.duplicates+max(n-1, 0)
		if outcome == sursa.OutcomeUnknown {
			total.unknown++
		} else if (outcome == sursa.OutcomeApplied) != (n > 0) {
			total.wrong++
		}
	}
	return total
}

func tracked(ctx context.Context, write func(context.Context) error, first ...sursa.CallOption) sursa.Outcome {
	err := sursa.Track(ctx, write, first...)
	if e, ok := errors.AsType[*sursa.CallError](err); ok && e.Retryable {
		err = sursa.Track(ctx, write, sursa.WithReceipt(e.Receipt))
	}
	return sursa.OutcomeOf(err)
}

func settled(ctx context.Context, write func(context.Context) error, lookup sursa.Lookup) sursa.Outcome {
	err := sursa.Settle(ctx, sursa.Track(ctx, write), lookup)
	if e, ok := errors.AsType[*sursa.CallError](err); ok && e.Retryable {
		err = sursa.Settle(ctx, sursa.Track(ctx, write, sursa.WithReceipt(e.Receipt)), lookup)
	}
	return sursa.OutcomeOf(err)
}

func untracked(ctx context.Context, write func(context.Context) error) sursa.Outcome {
	for range 2 {
		if write(ctx) == nil {
			return sursa.OutcomeApplied
		}
	}
	return sursa.OutcomeNotApplied
}

func TestTransportUnderOtherClients(t *testing.T) {
	const writes, neverLetThrough = 200, 20
	for name, r := range map[string]struct {
		counterpart
		keyed bool
	}{
		"stripe-go with its retries off":    {stripeMock(0), true},
		"stripe-go with its retries on":     {stripeMock(2), true},
		"oapi-codegen and NestJS":           {nest(), true},
		"net/http and WorkOS events":        {workOS(auditEvent, 1), true},
		"net/http and WorkOS organisations": {workOS(organisation, 1), false},
	} {
		t.Run(name, func(t *testing.T) {
			ours, control := r.run(t, writes, mixedFaults, true), r.run(t, writes, mixedFaults, false)
			t.Logf("with the Transport %+v, and without it %+v", ours, control)
			if ours.duplicates > 0 || ours.wrong > 0 || r.keyed && ours != (tally{stored: writes - neverLetThrough}) {
				t.Errorf("with the Transport: %+v", ours)
			}
			if control.duplicates+control.wrong == 0 {
				t.Errorf("without it: %+v, so the faults prove nothing", control)
			}
		})
	}
}

func TestUnkeyedRouteIsWrittenOnce(t *testing.T) {
	for _, tries := range []int{1, 3} {
		c := workOS(organisation, tries)
		ours, control := c.run(t, 20, firstReplyLost, true), c.run(t, 20, firstReplyLost, false)
		t.Logf("a client that tries %d times: with the Transport %+v, and without it %+v", tries, ours, control)
		if ours != (tally{stored: 20, unknown: 20}) {
			t.Errorf("with the Transport: %+v, want 20 stored and 20 unknown", ours)
		}
	}
}
