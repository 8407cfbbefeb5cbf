package interop_test

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
)

// attempts is how often a client of patientClient sends a request.
const attempts = 5

// patientClient has a new Transport, which retries quickly but gives a slow machine time to answer.
func patientClient(t *testing.T, p sursa.Protocol) *http.Client {
	transport, err := sursa.NewTransport(p, sursa.WithAttemptTimeout(time.Minute),
		sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: attempts, BaseDelay: 2 * time.Millisecond}))
	noError(t, err)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// plainClient has nothing of the SDK. It reuses no connection, so that net/http resends nothing by itself.
func plainClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
}

// journal holds each write's receipt as JSON. It is all that outlives a restart.
type journal map[int][]byte

// track makes a write, under the receipt of an earlier run if there is one.
func (j journal) track(t *testing.T, create create, write int) error {
	opts := []sursa.CallOption{sursa.WithReceiptHook(func(_ context.Context, r sursa.Receipt) (err error) {
		j[write], err = json.Marshal(r)
		return err
	})}
	if saved, ok := j[write]; ok {
		var receipt sursa.Receipt
		noError(t, json.Unmarshal(saved, &receipt))
		opts = append(opts, sursa.WithReceipt(receipt))
	}
	return sursa.Track(t.Context(), func(ctx context.Context) error { return create(ctx, write) }, opts...)
}

// believed is the outcome for an application that has only an error to go by.
func believed(err error) sursa.Outcome {
	if err != nil {
		return sursa.OutcomeNotApplied
	}
	return sursa.OutcomeApplied
}
