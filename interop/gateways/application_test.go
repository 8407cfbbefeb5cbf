//go:build gateways

package gateways_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
)

const (
	attemptsPerCall = 2
	callsPerWrite   = 3
	retryDelay      = 20 * time.Millisecond
)

// way is how the application sends its writes.
type way string

const (
	byDo        way = "Client.Do"
	byTrack     way = "Track"
	byPlainHTTP way = "plain net/http"
)

// lane is one way in over one version of HTTP.
type lane struct {
	way     way
	version version
}

func lanes(p program) (all []lane) {
	for _, by := range []way{byDo, byTrack, byPlainHTTP} {
		for _, v := range p.versions() {
			all = append(all, lane{by, v})
		}
	}
	return all
}

// application makes one write at a time, on connections of its own.
type application struct {
	lane
	url     string
	wire    *wire
	client  *sursa.Client
	tracked *sursa.Transport
}

func newApplication(t *testing.T, gw *gateway, l lane) *application {
	a := &application{lane: l, url: gw.url, wire: newWire(t, gw.roots, l.version)}
	keyed, err := protocols.Routes("POST /" + string(keyedRoute) + "/{id}")
	expect.NoError(t, err)
	// The draft makes a PUT and a DELETE Repeatable. Atomic is the harder test, since it lets more replies prove "not applied".
	protocol := protocols.IETF(gw.url)
	protocol.Keyed, protocol.Atomic, protocol.Mark = keyed, true, mark
	below := sursa.WithHTTPClient(&http.Client{Transport: a.wire})
	policy := sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: attemptsPerCall, BaseDelay: retryDelay})
	a.client, err = sursa.NewClient(sursa.WithProtocol(protocol), sursa.WithAPIKey("unused"), below, policy)
	expect.NoError(t, err)
	a.tracked, err = sursa.NewTransport(protocol, below, policy)
	expect.NoError(t, err)
	return a
}

// perform makes one write, and returns what the application believes in the end.
func (a *application) perform(ctx context.Context, k kind, f fault) result {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var sends atomic.Int32
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sends.Add(1) }})
	r := result{write: write{id: rand.Text(), kind: k, fault: f}, lane: a.lane}
	if a.way == byPlainHTTP {
		r.told, r.err = a.repeatAfterAnyFailure(ctx, r.write)
	} else {
		r.told, r.err = a.resendByReceipt(ctx, r.write)
	}
	r.sends = int(sends.Load())
	r.signs = a.wire.seen()
	return r
}

// resendByReceipt is what the docs tell an application to do.
func (a *application) resendByReceipt(ctx context.Context, w write) (sursa.Outcome, error) {
	var receipt sursa.Receipt
	var err error
	for range callsPerWrite {
		err = a.call(ctx, w, sursa.WithReceipt(receipt))
		failed, ok := errors.AsType[*sursa.CallError](err)
		if !ok || !failed.Retryable {
			break
		}
		receipt = failed.Receipt
		time.Sleep(retryDelay)
	}
	return sursa.OutcomeOf(err), err
}

func (a *application) call(ctx context.Context, w write, receipt sursa.CallOption) error {
	if a.way == byTrack {
		return sursa.Track(ctx, func(ctx context.Context) error { return a.send(ctx, a.tracked, w) }, receipt)
	}
	var in, out any
	if w.kind.body != "" {
		in = json.RawMessage(w.kind.body)
	}
	if w.kind.needsValue() {
		out = new(struct{ ID string })
	}
	return a.client.Do(ctx, w.kind.method, w.path(), in, out, receipt)
}

// repeatAfterAnyFailure is the control. It takes an error or a status other than 2xx to mean that nothing happened.
func (a *application) repeatAfterAnyFailure(ctx context.Context, w write) (sursa.Outcome, error) {
	var err error
	for range callsPerWrite * attemptsPerCall {
		if err = a.send(ctx, a.wire, w); err == nil {
			return sursa.OutcomeApplied, nil
		}
		time.Sleep(retryDelay)
	}
	return sursa.OutcomeNotApplied, err
}

// send is a client that knows nothing of the SDK.
func (a *application) send(ctx context.Context, via http.RoundTripper, w write) error {
	req, err := http.NewRequestWithContext(ctx, w.kind.method, a.url+w.path(), strings.NewReader(w.kind.body))
	if err != nil {
		return err
	}
	if a.way == byPlainHTTP && w.kind.route == keyedRoute {
		req.Header.Set("Idempotency-Key", w.id) // a control with no key, or a new one each time, would be too easy to beat
	}
	resp, err := (&http.Client{Transport: via}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("status %d", resp.StatusCode)
	case w.kind.needsValue():
		return json.Unmarshal(body, new(struct{ ID string }))
	default:
		return nil
	}
}
