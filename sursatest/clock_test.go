package sursatest_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func TestReceiptPastTheKeysLifetimeIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{AfterApply: true, Times: 5}) // every reply is lost
		cards, card := server.Client().Cards, sursa.CreateTextCardRequest{Title: "Refunds"}
		_, err := cards.CreateText(t.Context(), card)
		failed, ok := errors.AsType[*sursa.CallError](err)
		if !ok {
			t.Fatalf("error %v, want a CallError", err)
		}

		time.Sleep(30 * time.Hour) // it takes no time, and moves both the client's clock and the fake's

		_, err = cards.CreateText(t.Context(), card, sursa.WithReceipt(failed.Receipt))
		if n := len(server.Cards()); !errors.Is(err, sursa.ErrKeyExpired) || n != 1 {
			t.Errorf("%d cards and error %v, want 1 and ErrKeyExpired", n, err)
		}
	})
}
