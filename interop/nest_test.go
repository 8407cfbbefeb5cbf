package interop_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/interop/orders"
	"github.com/sursa-go/sursa/protocols"
)

func nest() counterpart {
	return counterpart{
		protocol: protocols.IETF(""),
		start: func(t *testing.T) (string, func() []string) {
			addr := startNode(t, "nest/server.js")[0]
			return addr, func() []string { return listAt(t, "http://"+addr+"/orders") }
		},
		connect: func(t *testing.T, url string, via *http.Client) create {
			client, err := orders.NewClientWithResponses(url, orders.WithHTTPClient(via))
			noError(t, err)
			return func(ctx context.Context, write int) error {
				order := orders.Order{Ref: ref(write)}
				if write%10 == 6 { // the handler still runs when the retry comes
					order.WorkMs = int(2 * attemptTimeout.Milliseconds())
				}
				resp, err := client.CreateOrderWithResponse(ctx, order)
				if err == nil && resp.JSON201 == nil {
					return errors.New(resp.Status())
				}
				return err
			}
		},
	}
}

func TestNestMismatchIsUnknown(t *testing.T) {
	addr, stored := nest().start(t)
	transport, err := sursa.NewTransport(protocols.IETF("http://" + addr))
	noError(t, err)
	create := nest().connect(t, "http://"+addr, &http.Client{Transport: transport})
	send := func(write int) error {
		return sursa.Track(t.Context(), func(ctx context.Context) error { return create(ctx, write) }, sursa.WithIdempotencyKey("k"))
	}
	noError(t, errors.Join(send(1), send(1)))
	if err := send(2); !errors.Is(err, sursa.ErrUnprocessable) || sursa.OutcomeOf(err) != sursa.OutcomeUnknown || len(stored()) != 1 {
		t.Errorf("error = %v, with %q stored", err, stored())
	}
}
