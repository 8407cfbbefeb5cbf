package interop_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/sursatest"
)

// stripeBackends and chargeOrder are the code in docs/transport.md.
func stripeBackends(address string) (*stripe.Backends, error) {
	v1, v2 := protocols.Stripe(), protocols.Stripe()
	v2.PathPrefix, v2.KeyMethods, v2.KeyLifetime = "/v2", []string{"POST", "DELETE"}, 30*24*time.Hour
	v2.Atomic = false // a v2 request that fails may keep part of its work
	client := &http.Client{Transport: sursa.NewPooledTransport()}
	for _, p := range []sursa.Protocol{v1, v2} { // each passes the other's requests on
		transport, err := sursa.NewTransport(p, sursa.WithBaseURL(address), sursa.WithHTTPClient(client), sursa.WithAttemptTimeout(80*time.Second))
		if err != nil {
			return nil, err
		}
		client = &http.Client{Transport: transport}
	}
	backends := stripe.NewBackendsWithConfig(&stripe.BackendConfig{}) // uploads have another host, and keep their defaults
	backends.API = stripe.GetBackendWithConfig(stripe.APIBackend, &stripe.BackendConfig{URL: &address, HTTPClient: client, MaxNetworkRetries: new(int64(0))})
	return backends, nil
}

func chargeOrder(ctx context.Context, client *stripe.Client, journal *sursa.Journal, order string, params *stripe.ChargeCreateParams) (charge *stripe.Charge, err error) {
	err = sursa.Track(ctx, func(ctx context.Context) (err error) {
		charge, err = client.V1Charges.Create(ctx, params)
		return err
	}, journal.Once("acme", order+"/charge"))
	return charge, err
}

func newStripeClient(t *testing.T, address string) *stripe.Client {
	backends, err := stripeBackends(address)
	noError(t, err)
	return stripe.NewClient(stripeKey, stripe.WithBackends(backends))
}

func TestStripeRecipeLeavesTheOtherHostsAlone(t *testing.T) {
	backends, err := stripeBackends("http://127.0.0.1:1")
	noError(t, err)
	for url, backend := range map[string]stripe.Backend{stripe.UploadsURL: backends.Uploads, stripe.ConnectURL: backends.Connect, stripe.MeterEventsURL: backends.MeterEvents} {
		b := backend.(*stripe.BackendImplementation)
		expect.Equal(t, "address", b.URL, url)
		expect.Equal(t, "retries", b.MaxNetworkRetries, stripe.DefaultMaxNetworkRetries)
		expect.Equal(t, "timeout", b.HTTPClient.Timeout, 80*time.Second)
	}
}

func TestStripeRecipeRetriesAV2CallUnderItsKey(t *testing.T) {
	keys := make(chan string, 10)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get("Idempotency-Key")
		if requests.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Request-Id", "req_1")
		_, _ = io.WriteString(w, `{"id":"ed_1"}`)
	}))
	defer server.Close()
	client := newStripeClient(t, server.URL)
	noError(t, sursa.Track(t.Context(), func(ctx context.Context) error {
		_, err := client.V2CoreEventDestinations.Create(ctx, &stripe.V2CoreEventDestinationCreateParams{Name: new("a")})
		return err
	}, sursa.WithIdempotencyKey("k")))
	expect.Equal(t, "keys", <-keys+<-keys, "kk")
}

func TestStripeRecipeTrustsOnlyAV1RefusalToHaveSavedNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Request-Id", "req_1")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error":{"type":"invalid_request_error","code":"invalid_fields","message":"no"}}`)
	}))
	defer server.Close()
	client := newStripeClient(t, server.URL)
	_, err := chargeOrder(t.Context(), client, sursatest.NewJournal(), "order-1", chargeParams("refused", "tok_visa"))
	expect.Equal(t, "outcome in v1", sursa.OutcomeOf(err), sursa.OutcomeNotApplied)
	err = sursa.Track(t.Context(), func(ctx context.Context) error {
		_, err := client.V2CoreEventDestinations.Create(ctx, &stripe.V2CoreEventDestinationCreateParams{Name: new("a")})
		return err
	})
	expect.Equal(t, "status in v2", expect.As[*sursa.APIError](t, err).StatusCode, http.StatusBadRequest)
	expect.Equal(t, "outcome in v2", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
}

// inFrontOfStripe starts the mock behind a handler, and returns the handler's URL.
func inFrontOfStripe(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, mock http.Handler)) (address string, stored func() []string) {
	addr, stored := stripeMock(0).start(t)
	mock := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, mock) }))
	t.Cleanup(proxy.Close)
	return proxy.URL, stored
}

func TestStripeRecipeKeepsADoubtUntilARerunEndsIt(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var refusing atomic.Bool
	address, stored := inFrontOfStripe(t, func(w http.ResponseWriter, r *http.Request, mock http.Handler) {
		switch {
		case ctx.Err() == nil: // the first run makes the charge, and ends before the reply
			mock.ServeHTTP(httptest.NewRecorder(), r)
			giveUp()
			panic(http.ErrAbortHandler)
		case refusing.Load():
			w.WriteHeader(http.StatusUnauthorized)
		default:
			mock.ServeHTTP(w, r)
		}
	})
	journal := sursatest.NewJournal()
	run := func(ctx context.Context, order string) sursa.Outcome {
		_, err := chargeOrder(ctx, newStripeClient(t, address), journal, order, chargeParams(order, "tok_visa"))
		return sursa.OutcomeOf(err)
	}
	expect.Equal(t, "outcome of the first run", run(ctx, "order-1"), sursa.OutcomeUnknown)

	refusing.Store(true)
	expect.Equal(t, "outcome of a rerun that is refused", run(t.Context(), "order-1"), sursa.OutcomeUnknown)
	for range 2 {
		expect.Equal(t, "outcome of another order that is refused", run(t.Context(), "order-2"), sursa.OutcomeNotApplied)
	}

	refusing.Store(false)
	expect.Equal(t, "outcome of the last run", run(t.Context(), "order-1"), sursa.OutcomeApplied)
	expect.Equal(t, "charges", len(stored()), 1)
}

func TestStripeRecipeChargesOnceForOverlappingDeliveries(t *testing.T) {
	var requests atomic.Int32
	arrived, release := make(chan struct{}), make(chan struct{})
	address, stored := inFrontOfStripe(t, func(w http.ResponseWriter, r *http.Request, mock http.Handler) {
		if requests.Add(1) == 1 {
			close(arrived)
			<-release
		}
		mock.ServeHTTP(w, r)
	})
	file := newSQLite(t)
	var deliveries sync.WaitGroup
	var charges [2]*stripe.Charge
	var errs [2]error
	deliver := func(i int) { // as a consumer that shares only the database
		client, journal := newStripeClient(t, address), openJournal(t, file)
		deliveries.Go(func() {
			charges[i], errs[i] = chargeOrder(t.Context(), client, journal, "order-1", chargeParams("paid", "tok_visa"))
		})
	}
	deliver(0)
	select {
	case <-arrived:
	case <-time.After(time.Minute):
		t.Error("the first delivery sent nothing")
	}
	deliver(1)
	time.AfterFunc(500*time.Millisecond, func() { close(release) }) // time enough for the second to send, if it would
	deliveries.Wait()

	noError(t, errors.Join(errs[:]...))
	expect.Equal(t, "charge of the second delivery", charges[1].ID, charges[0].ID)
	expect.Equal(t, "requests", requests.Load(), 1)
	expect.Equal(t, "charges", len(stored()), 1)
}
