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
		if err != nil || !strings.Contains(string(out), "Shipping: not applied") || !strings.Contains(string(out), "got 4 requests and holds 2 cards") {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}
