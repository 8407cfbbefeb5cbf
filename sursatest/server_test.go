package sursatest_test

import (
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func TestLostRepliesMakeOneCard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{Path: "/v1/cards/text", AfterApply: true, Times: 3})

		_, err := server.Client().Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "Refunds"})
		if err != nil {
			t.Fatal(err)
		}
		if n := len(server.Cards()); n != 1 {
			t.Errorf("%d cards, want 1", n)
		}
	})
}
