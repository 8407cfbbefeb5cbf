package main

import (
	"os"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestCardsFollowTheArticles(t *testing.T) {
	fake, out := sursatest.New(), new(strings.Builder)
	if err := show(t.Context(), fake, out); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, want := range []string{
		`3 synced, 0 pending. Cards: ["Opening hours" "Refunds within 14 days" "Summer sale"]`,
		"0 synced, 1 pending. Cards: []\n  Blocked: ",
		"402",
		`2 synced, 0 pending. Cards: ["Opening hours" "Refunds within 30 days"]`,
		`1 synced, 0 pending. Cards: ["Shipping"]`,
		"acme holds 2 cards, and globex holds 1.",
	} {
		expect.Contains(t, out.String(), want)
	}
	// There are three articles, an edit and a delete, and one request is repeated after its reply was lost.
	expect.Equal(t, "requests of acme", len(fake.Tenant(apiKey("acme")).Requests()), 6)
}

func TestThePartToCopyHasAtMost25Lines(t *testing.T) {
	source, err := os.ReadFile("articles.go")
	if lines := strings.Count(string(source), "\n"); err != nil || lines > 25 {
		t.Errorf("%d lines, and error %v", lines, err)
	}
}
