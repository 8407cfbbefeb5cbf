package sursa_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/sursa-go/sursa"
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
