package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestExampleRuns(t *testing.T) {
	for name, env := range map[string][]string{"on SQLite": {"DATABASE_URL="}, "on DATABASE_URL, if it is set": nil} {
		cmd := exec.CommandContext(t.Context(), "go", "run", ".")
		cmd.Env = append(cmd.Environ(), env...)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
		for _, want := range []string{
			"globex: 0 of 2 articles have a card",
			"acme: 49 of 49 articles have a card",
			"refunds: version 1 is overtaken",
			"refunds: version 2 is redriven",
			"acme holds 49 cards, and globex holds 2 cards",
		} {
			if !strings.Contains(string(out), want) {
				t.Errorf("%s: the output lacks %q:\n%s", name, want, out)
			}
		}
	}
}
