package main

import (
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestOnlyTheCommittedTicketGetsACard(t *testing.T) {
	fake, out := sursatest.New(), new(strings.Builder)
	if err := show(t.Context(), fake, out); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	expect.Equal(t, "output", out.String(), `Ticket T-1 is rolled back, and ticket T-2 is committed.
Ticket T-2 has card_000000001. It took 2 requests, since a reply was lost.
The server holds 1 card.
`)
	requests := fake.Requests()
	expect.Equal(t, "the first request ran", requests[0].Applied, true)
	expect.Equal(t, "the second got the saved reply", requests[1].Replayed, true)
}

func TestRiverNeverDeletesAFailedJob(t *testing.T) {
	const forever = time.Duration(-1)
	config := riverConfig(nil)
	expect.Equal(t, "cancelled jobs are kept", config.CancelledJobRetentionPeriod, forever)
	expect.Equal(t, "discarded jobs are kept", config.DiscardedJobRetentionPeriod, forever)
}
