package sursa_test

import (
	"net/http"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/sursa-go/sursa"
)

// The testing guide quotes this test.
func TestClientReachesAMockThroughItsHTTPClient(t *testing.T) {
	mock := httpmock.NewMockTransport()
	mock.RegisterResponder("GET", "http://sursa.test/v1/cards/c1", httpmock.NewStringResponder(200, `{"id":"c1","title":"Refunds"}`))
	client, err := sursa.NewClient(
		sursa.WithAPIKey("any-key-will-do"),
		sursa.WithBaseURL("http://sursa.test"),
		sursa.WithHTTPClient(&http.Client{Transport: mock}),
	)
	noError(t, err)

	card, err := client.Cards.Get(t.Context(), "c1")
	noError(t, err)
	equal(t, "title", card.Title, "Refunds")
}
