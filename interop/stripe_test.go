package interop_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/stripe/stripe-go/v85"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/sursatest"
)

const stripeKey = "sk_test_interop"

func stripeClient(url string, via *http.Client, retries int64) *stripe.Client {
	return stripe.NewClient(stripeKey, stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL: &url, HTTPClient: via, MaxNetworkRetries: &retries,
		EnableTelemetry: new(false), LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
	})))
}

func chargeParams(description, token string) *stripe.ChargeCreateParams {
	return &stripe.ChargeCreateParams{
		Amount: new(int64(1250)), Currency: new("eur"), Description: &description,
		Source: &stripe.PaymentSourceSourceParams{Token: &token},
	}
}

func stripeMock(retries int64) counterpart {
	return counterpart{
		protocol: protocols.Stripe(),
		ownKeys:  true,
		start: func(t *testing.T) (string, func() []string) {
			addr := startNode(t, "stripe/server.js")[0]
			return addr, func() (refs []string) {
				for charge, err := range stripeClient("http://"+addr, &http.Client{}, 0).V1Charges.List(t.Context(), &stripe.ChargeListParams{}).All(t.Context()) {
					noError(t, err)
					refs = append(refs, charge.Description)
				}
				return refs
			}
		},
		connect: func(_ *testing.T, url string, via *http.Client) create {
			client := stripeClient(url, via, retries)
			return func(ctx context.Context, write int) error {
				_, err := client.V1Charges.Create(ctx, chargeParams(ref(write), "tok_visa"))
				return err
			}
		},
	}
}

// An earlier process may have made the write under that key, for all that the SDK can tell.
func TestThrottledWriteIsUnknownUnderStripeGosOwnKey(t *testing.T) {
	c := stripeMock(0)
	c.ownKeys = false
	expect.Equal(t, "with the Transport", c.run(t, 1, func(int, int) fault { return throttled }, true), tally{unknown: 1})
}

func TestStripeErrorsKeepTheirTypeAndGainAnOutcome(t *testing.T) {
	addr, stored := stripeMock(0).start(t)
	client := newStripeClient(t, "http://"+addr)
	journal := sursatest.NewJournal()
	noError(t, sursa.Track(t.Context(), func(ctx context.Context) error {
		_, err := client.V1Charges.Create(ctx, chargeParams("paid", "tok_visa"))
		return err
	}, sursa.WithIdempotencyKey("paid")))
	check := func(err error, status int, want sursa.Outcome) {
		t.Helper()
		if e, ok := errors.AsType[*stripe.Error](err); !ok || e.HTTPStatusCode != status || sursa.OutcomeOf(err) != want {
			t.Errorf("error = %v, want a %d that is %v", err, status, want)
		}
	}
	check(sursa.Track(t.Context(), func(ctx context.Context) error {
		_, err := client.V1Charges.Create(ctx, chargeParams("a mismatch", "tok_visa"))
		return err
	}, sursa.WithIdempotencyKey("paid")), 400, sursa.OutcomeUnknown)

	_, err := chargeOrder(t.Context(), client, journal, "order-1", chargeParams("declined", "tok_chargeDeclined"))
	check(err, 402, sursa.OutcomeUnknown)

	tooSmall := chargeParams("too small", "tok_visa")
	tooSmall.Amount = new(int64(1))
	_, err = chargeOrder(t.Context(), client, journal, "order-2", tooSmall)
	check(err, 400, sursa.OutcomeNotApplied)

	if got := stored(); len(got) != 2 {
		t.Errorf("stored %q, want the paid charge and the declined one", got)
	}
}
