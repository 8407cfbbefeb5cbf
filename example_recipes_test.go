package sursa_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/sursatest"
)

// withToken is a transport that goes below the SDK, and adds a token to each attempt.
type withToken struct {
	token func() (string, error)
	next  http.RoundTripper
}

func (w withToken) RoundTrip(req *http.Request) (*http.Response, error) {
	token, err := w.token()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", sursa.ErrNotSent, err), req.Body.Close())
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token)
	return w.next.RoundTrip(req)
}

func ExampleErrNotSent() {
	client, _, stop := exampleClient()
	defer stop()
	revoked := func() (string, error) { return "", errors.New("invalid_grant") }
	client, err := client.With(sursa.WithHTTPClient(&http.Client{Transport: withToken{revoked, sursa.NewPooledTransport()}}))
	check(err)

	_, err = client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{Title: "Refunds"})
	fmt.Println(err)
	// Output: sursa: Cards.CreateText: the request was not sent: invalid_grant; 1 attempt, outcome not applied
}

func ExampleRawBody() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Handle("POST /v1/forms", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { fmt.Println(r.FormValue("title")) }))

	values := url.Values{"title": {"Refunds & returns"}}
	form := sursa.RawBody{ContentType: "application/x-www-form-urlencoded", Data: []byte(values.Encode())}
	check(client.Do(context.Background(), "POST", "/v1/forms", form, nil))
	// Output: Refunds & returns
}

func ExampleKeyFrom() {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(os.Stdout, r.Body) }))
	defer server.Close()

	type payment struct {
		Key   string `json:"idempotency_key"`
		Cents int    `json:"cents"`
	}
	p := protocols.NoKeys(server.URL)
	p.Describe = func(_ *http.Request, body []byte) sursa.Route {
		var sent payment
		_ = json.Unmarshal(body, &sent) // a request with no key gets the zero Route
		return sursa.Route{Key: sent.Key}
	}
	transport, err := sursa.NewTransport(p)
	check(err)
	client := &http.Client{Transport: transport}

	err = sursa.Track(context.Background(), func(ctx context.Context) error {
		body, _ := json.Marshal(payment{Key: sursa.KeyFrom(ctx), Cents: 1250})
		req, err := http.NewRequestWithContext(ctx, "POST", server.URL+"/payments", bytes.NewReader(body))
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}, sursa.WithIdempotencyKey("invoice-1042"))
	fmt.Println(":", sursa.OutcomeOf(err))
	// Output: {"idempotency_key":"invoice-1042","cents":1250}: applied
}

func ExampleWithReceiptHook() {
	client, fake, stop := exampleClient()
	defer stop()
	var stored sursa.Receipt // a real program keeps it in its database
	save := func(_ context.Context, r sursa.Receipt) error {
		stored = r
		return nil
	}

	for range 2 { // as if the first run had crashed before it could note its success
		_, err := client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{Title: "Refunds"},
			sursa.WithReceipt(stored), sursa.WithReceiptHook(save))
		check(err)
	}
	fmt.Println("cards:", len(fake.Cards()))
	// Output: cards: 1
}

func ExampleSettle() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{Path: "/v1/cards/text", AfterApply: true, Status: 502, Times: -1})
	ctx := context.Background()

	_, err := client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "Refunds", BodyMarkdown: "ticket-1042"})
	fmt.Println(sursa.OutcomeOf(err))
	err = sursa.Settle(ctx, err, sursa.Lookup{Lag: time.Minute, Find: func(ctx context.Context) (bool, error) {
		results, err := client.Search.Query(ctx, sursa.SearchRequest{Query: "ticket-1042"})
		return err == nil && len(results.Items) > 0, err
	}})
	fmt.Println(sursa.OutcomeOf(err))
	// Output:
	// unknown
	// applied
}
