package interop_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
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

func chargeOrder(ctx context.Context, client *stripe.Client, orderID string, params *stripe.ChargeCreateParams) (*stripe.Charge, error) {
	var charge *stripe.Charge
	err := sursa.Track(ctx, func(ctx context.Context) (err error) {
		charge, err = client.V1Charges.Create(ctx, params)
		return err
	}, sursa.WithIdempotencyKey(sursa.DeriveIdempotencyKey("charge-order", orderID)))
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
