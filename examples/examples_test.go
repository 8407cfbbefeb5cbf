// Package examples_test runs each example as a user would.
package examples_test

import (
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/sursatest"
)

// run runs an example with no API key or address but those in env.
func run(t *testing.T, name string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "run", "./"+name) //nolint:gosec // the names are this file's
	cmd.Env = append(append(cmd.Environ(), "SURSA_API_KEY=", "SURSA_BASE_URL="), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestExamplesNeedNoSetUp(t *testing.T) {
	for name, lines := range map[string][]string{
		"quickstart":      {"201 Created, replayed", "429 Too Many Requests, will retry", "body.title", "got 5 requests and holds 2 cards"},
		"chat":            {"Refunds reach your card within 14 days of our receiving the parcel.\nSource: Refund policy", "took 2 attempts"},
		"webhooks":        {"Replayed: true. Has its secret: true", "active=false"},
		"surfais":         {"prompt_writes_busy: ", "Prompts: 1. Rotations: 1."},
		"custom-protocol": {"Payment number 1 took 2 attempts. Replayed: true", "422 key-reused", "outcome unknown"},
		"transport":       {"the client alone: 2", "with the Transport: 1 (outcome: applied)"},
		"service":         {"acme: 201 Created. Cards: 1.", "globex: 202 Accepted. Cards: 2.", "Unknown: [globex note/note-1]", "globex: 201 Created. Cards: 2.\nUnknown: []"},
		"settle":          {"A-1 was sent, and is unknown.\nOrder A-1 is placed. Times stored: 1.", "A-2 is not applied, so it is sent again.", "A-2 is placed. Times stored: 1."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out := run(t, name)
			for _, line := range lines {
				if !strings.Contains(out, line) {
					t.Errorf("no %q in:\n%s", line, out)
				}
			}
		})
	}
}

func TestQuickstartWithAKeyMakesOneCall(t *testing.T) {
	fake := sursatest.New()
	server := httptest.NewServer(fake)
	defer server.Close()
	out := run(t, "quickstart", "SURSA_API_KEY=k", "SURSA_BASE_URL="+server.URL)
	if len(fake.Requests()) != 1 || len(fake.Cards()) != 1 {
		t.Errorf("%d requests and %d cards, want one of each:\n%s", len(fake.Requests()), len(fake.Cards()), out)
	}
}
