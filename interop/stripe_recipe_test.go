package interop_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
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

func chargeOrder(ctx context.Context, client *stripe.Client, order *storedOrder) (charge *stripe.Charge, err error) {
	if order.receipt.Key == "" { // the SDK cannot know that a key of stripe-go's is new
		order.receipt = sursa.Receipt{Key: sursa.NewIdempotencyKey()}
	}
	err = sursa.Track(ctx, func(ctx context.Context) (err error) {
		charge, err = client.V1Charges.Create(ctx, order.params)
		return err
	}, sursa.WithReceipt(order.receipt), sursa.WithReceiptHook(order.saveReceipt))
	if e, ok := errors.AsType[*sursa.CallError](err); ok && e.Outcome == sursa.OutcomeNotApplied {
		err = errors.Join(err, order.saveReceipt(context.WithoutCancel(ctx), e.Receipt)) // or the doubt would stay
	}
	return charge, err
}

// storedOrder stands for a row of the application's database.
type storedOrder struct {
	params  *stripe.ChargeCreateParams
	receipt sursa.Receipt
}

func (o *storedOrder) saveReceipt(_ context.Context, r sursa.Receipt) error {
	data, err := json.Marshal(r)
	o.receipt = sursa.Receipt{}
	return errors.Join(err, json.Unmarshal(data, &o.receipt))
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
	_, err := chargeOrder(t.Context(), client, &storedOrder{params: chargeParams("refused", "tok_visa")})
	expect.Equal(t, "outcome in v1", sursa.OutcomeOf(err), sursa.OutcomeNotApplied)
	err = sursa.Track(t.Context(), func(ctx context.Context) error {
		_, err := client.V2CoreEventDestinations.Create(ctx, &stripe.V2CoreEventDestinationCreateParams{Name: new("a")})
		return err
	})
	expect.Equal(t, "status in v2", expect.As[*sursa.APIError](t, err).StatusCode, http.StatusBadRequest)
	expect.Equal(t, "outcome in v2", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
}

func TestStripeRecipeSurvivesACrashBetweenTwoRuns(t *testing.T) {
	addr, stored := stripeMock(0).start(t)
	live, onDisk := &storedOrder{params: chargeParams("paid", "tok_visa")}, make(chan storedOrder, 1)
	var refusing atomic.Bool
	mock := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusing.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mock.ServeHTTP(w, r)
	}))
	defer proxy.Close()

	// The first run makes the charge. A crash leaves only what was saved before it was sent.
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GetConn: func(string) { onDisk <- *live }})
	first, err := chargeOrder(ctx, newStripeClient(t, proxy.URL), live)
	noError(t, err)
	restarted := <-onDisk

	refusing.Store(true)
	_, err = chargeOrder(t.Context(), newStripeClient(t, proxy.URL), &restarted)
	expect.Equal(t, "outcome of a rerun that is refused", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
	other := &storedOrder{params: live.params}
	for range 2 {
		_, err = chargeOrder(t.Context(), newStripeClient(t, proxy.URL), other)
		expect.Equal(t, "outcome of another order that is refused", sursa.OutcomeOf(err), sursa.OutcomeNotApplied)
	}

	refusing.Store(false)
	again, err := chargeOrder(t.Context(), newStripeClient(t, proxy.URL), &restarted)
	noError(t, err)
	expect.Equal(t, "charge", again.ID, first.ID)
	expect.Equal(t, "charges", len(stored()), 1)
}
