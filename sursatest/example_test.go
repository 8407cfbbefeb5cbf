package sursatest_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func ExampleEachFault() {
	// This is a function such as TestCreateSurvivesEachFault, in a file of your own.
	_ = func(t *testing.T) {
		sursatest.EachFault(t, func(t *testing.T, disturb func(http.RoundTripper) http.RoundTripper) {
			server := sursatest.NewServer(t)
			client := server.Client(sursa.WithHTTPClient(&http.Client{Transport: disturb(server.HTTPClient().Transport)}))

			_, err := client.Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "Refunds"})
			if n := len(server.Cards()); err != nil || n != 1 {
				t.Errorf("%d cards and error %v, want 1 and none", n, err)
			}
		})
	}
}

func ExampleFake_Tenant() {
	fake := sursatest.New()
	fake.Tenant("key-of-acme").AddCards(sursa.Card{Title: "Refunds"})
	fmt.Println(len(fake.Tenant("key-of-acme").Cards()), len(fake.Tenant("key-of-globex").Cards()))
	// Output: 1 0
}
