package sequences

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
)

const (
	applicationKey = "order-1"
	// maxCalls is more than any write needs, since a call that fails has used up a fault.
	maxCalls = 12
)

// application makes one write in each run. Its clients do no pacing, so no run affects the next.
type application struct {
	setup
	t       *testing.T
	faults  []fault
	network *network
	client  *sursa.Client
	http    *http.Client // with a sursa.Transport
}

func newApplication(t *testing.T, s setup) *application {
	a := &application{setup: s, t: t, faults: catalogue(), network: new(network)}
	a.connect(a.network, sursa.RetryPolicy{MaxAttempts: s.maxAttempts()})
	return a
}

// connect makes the application's clients.
func (a *application) connect(network http.RoundTripper, policy sursa.RetryPolicy) {
	t, s := a.t, a.setup
	opts := []sursa.ClientOption{
		sursa.WithHTTPClient(&http.Client{Transport: network}),
		sursa.WithRetryPolicy(policy),
		sursa.WithoutPacing(),
	}
	sdk, err := sursa.NewTransport(s.protocol(), opts...)
	expect.NoError(t, err)
	a.http = &http.Client{Transport: sdk}
	a.client, err = sursa.NewClient(append(opts, sursa.WithProtocol(s.protocol()), sursa.WithAPIKey("sk_test_sequences"))...)
	expect.NoError(t, err)
}

// run sends the write until it is applied or its error is final. If that leaves it
// unknown, it is sent once more to the honest server, which a receipt must make safe.
// An application that insists or corrects also goes on after a final "not applied".
func (a *application) run(sequence []step) *run {
	r := &run{situation: situation{setup: a.setup}, sequence: sequence, server: server{saved: map[string]reply{}}}
	a.network.run = r
	defer func() { r.serveLate(time.Now().Add(lag)) }()

	var receipt sursa.Receipt
	for range maxCalls {
		c := a.attempt(r, receipt)
		if c.crashed {
			receipt = a.stored(r.stored)
			continue
		}
		if a.recovery == settles {
			c = a.settle(r)
		}
		if r.closed || c.outcome == sursa.OutcomeApplied || c.outcome == sursa.OutcomeNotApplied && !c.retryable && !a.persists() {
			break
		}
		if e, ok := errors.AsType[*sursa.CallError](c.err); ok {
			receipt = a.stored(e.Receipt)
		}
		if c.outcome == sursa.OutcomeNotApplied {
			r.stored = receipt
		}
		// A Transport takes no receipt, so the application must know that a resend is harmless.
		harmless := c.outcome == sursa.OutcomeNotApplied || a.deletes() || a.write == givenKey || receipt.Key != ""
		if a.way == transport && !harmless {
			break
		}
		r.closed = c.outcome == sursa.OutcomeUnknown && !c.retryable
		if a.recovery == corrects && !c.retryable {
			r.revision++
		}
	}
	return r
}

// attempt makes one call, and records it.
func (a *application) attempt(r *run, receipt sursa.Receipt) call {
	ctx := a.t.Context()
	if a.mayCrash() {
		ctx, r.kill = context.WithCancel(ctx)
		defer r.kill()
	}
	// To the SDK, a key that the application puts into a body by itself is a given one.
	r.keyIsGiven = a.write == givenKey || receipt.Key != "" || a.write == bodyKey && !a.tracked()
	r.hasReceipt = receipt != sursa.Receipt{} && a.way != transport
	r.keyIsBare = r.keyIsGiven && !r.hasReceipt
	changed := len(r.sends) > 0 && r.sends[len(r.sends)-1].revision != r.revision
	if changed { // the key is then derived from this very request, so no other can have used it
		r.keyIsGiven = false
	}
	r.saves = nil
	first := len(r.sends)

	c := a.call(ctx, r, receipt)
	c.first, c.end, c.since = first, len(r.sends), r.settled
	c.given, c.saves = receipt, r.saves
	c.changed = changed
	if !r.hasReceipt {
		r.keyInDoubt = r.keyIsBare && !rulesOutEarlierWrite(r.sends[first:], r.setup)
	}
	c.keyInDoubt = r.keyInDoubt
	c.wasDone = r.server.done
	c.crashed = ctx.Err() != nil
	r.calls = append(r.calls, c)
	return c
}

// receiptOf returns the zero receipt if err has none.
func receiptOf(err error) sursa.Receipt {
	if e, ok := errors.AsType[*sursa.CallError](err); ok {
		return e.Receipt
	}
	return sursa.Receipt{}
}

// stored returns the receipt as it comes back from a database.
func (a *application) stored(receipt sursa.Receipt) (loaded sursa.Receipt) {
	data, err := json.Marshal(receipt)
	expect.NoError(a.t, errors.Join(err, json.Unmarshal(data, &loaded)))
	return loaded
}
