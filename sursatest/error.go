package sursatest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
)

// Error returns an error for your own mocks. It is what a write returns if
// every attempt gets a reply with this status and code. A real client makes it,
// so its outcome, its receipt and what it matches are all realistic. Error does
// not wait between the attempts. An empty code gives a reply with no code and
// no request ID, like one from a gateway.
func Error(status int, code sursa.Code) error {
	const requestID = "req_000001"
	body := fake.Encode(errorBody(&fake.Error{Code: code, Message: http.StatusText(status)}, "", requestID))
	header := http.Header{}
	if code != "" {
		header.Set("X-Request-Id", requestID)
	}
	const instant = time.Nanosecond
	client, err := sursa.NewClient(
		sursa.WithAPIKey(fake.APIKey), sursa.WithBaseURL(address), sursa.WithoutPacing(),
		sursa.WithHTTPClient(&http.Client{Transport: fixedReply{status, header, body}}),
		sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: instant, MaxDelay: instant, MaxInProgressWait: instant}),
	)
	if err == nil {
		_, err = client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{})
	}
	return err
}

type fixedReply struct {
	status int
	header http.Header
	body   []byte
}

func (f fixedReply) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: f.status, Header: f.header.Clone(), Body: io.NopCloser(bytes.NewReader(f.body))}, r.Body.Close()
}
