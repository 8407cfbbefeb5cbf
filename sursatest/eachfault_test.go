package sursatest_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// The testing guide quotes this test.
func TestEachFaultLeavesOneCard(t *testing.T) {
	sursatest.EachFault(t, func(t *testing.T, disturb func(http.RoundTripper) http.RoundTripper) {
		synctest.Test(t, func(t *testing.T) {
			server := sursatest.NewServer(t)
			client := server.Client(sursa.WithHTTPClient(&http.Client{Transport: disturb(server.HTTPClient().Transport)}))

			_, err := client.Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "Refunds"})
			if n := len(server.Cards()); err != nil || n != 1 {
				t.Errorf("%d cards and error %v, want 1 and none", n, err)
			}
		})
	})
}

func TestEachFaultDisturbsEachWriteOnce(t *testing.T) {
	var runs []string
	sursatest.EachFault(t, func(t *testing.T, disturb func(http.RoundTripper) http.RoundTripper) {
		server := sursatest.NewServer(t)
		client := server.Client(sursa.WithHTTPClient(&http.Client{Transport: disturb(server.HTTPClient().Transport)}),
			sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1}))
		_, readErr := client.Cards.List(t.Context(), sursa.ListCardsParams{})
		expect.NoError(t, readErr)
		_, first := client.Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "A"})
		_, second := client.Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "B"})
		_, name, _ := strings.Cut(t.Name(), "/")
		runs = append(runs, fmt.Sprint(name, " ", sursa.OutcomeOf(first), ", ", sursa.OutcomeOf(second), ", ", len(server.Cards())))
	})
	expect.Equal(t, "runs", len(runs), 13)
	expect.Equal(t, "the first runs", strings.Join(runs[:8], "\n"), `no_fault applied, applied, 2
write_1:_the_reply_is_lost unknown, applied, 2
write_1:_the_reply_is_cut unknown, applied, 2
write_1:_the_reply_is_replaced_by_a_502 unknown, applied, 2
write_1:_it_never_arrives_and_gets_a_429 not applied, applied, 1
write_1:_it_never_arrives_and_gets_a_503 unknown, applied, 1
write_1:_it_never_arrives_and_gets_a_sign-in_page unknown, applied, 1
write_2:_the_reply_is_lost applied, unknown, 2`)
}

// The failures are those of a child process, which runs this same test with a mistake in it.
func TestEachFaultFindsAMistake(t *testing.T) {
	if mistake := os.Getenv("MISTAKE"); mistake != "" {
		sursatest.EachFault(t, func(t *testing.T, disturb func(http.RoundTripper) http.RoundTripper) {
			if mistake == "no disturb" {
				return
			}
			synctest.Test(t, func(t *testing.T) {
				server, p := sursatest.NewServer(t), sursa.DefaultProtocol()
				p.KeyHeader = "X-A-Header-That-The-Server-Ignores"
				client := server.Client(sursa.WithProtocol(p), sursa.WithHTTPClient(&http.Client{Transport: disturb(server.HTTPClient().Transport)}))
				_, _ = client.Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "Refunds"})
				expect.Equal(t, "cards", len(server.Cards()), 1)
			})
		})
		return
	}
	for _, r := range []struct {
		mistake, subtests, text string
		times                   int
	}{
		{"a false claim", "", "cards = 2, want 1", 3},
		{"a false claim", "/reply_is_cut", "cards = 2, want 1", 1},
		{"no disturb", "", "only 0 writes", 1},
	} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$"+r.subtests) //nolint:gosec // this test's own binary
		cmd.Env = append(cmd.Environ(), "MISTAKE="+r.mistake)
		out, err := cmd.CombinedOutput()
		if err == nil || strings.Count(string(out), r.text) != r.times {
			t.Errorf("with %s%s: error %v, want %q %d times in:\n%s", r.mistake, r.subtests, err, r.text, r.times, out)
		}
	}
}
