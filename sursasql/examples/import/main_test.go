package main

import (
	"os"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/sursatest"
)

// TestMain lets the test's own binary be the job, so that nothing more is compiled.
func TestMain(m *testing.M) {
	if os.Getenv(journalVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestKilledImportMakesNoCardTwice(t *testing.T) {
	fake, out := sursatest.New(), new(strings.Builder)
	if err := show(t.Context(), fake, out); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	titles := map[string]bool{}
	for _, card := range fake.Cards() {
		titles[card.Title] = true
	}
	// Of 200 records, 2 are refused, and 4 of the 8 that were on their way were never saved.
	if cards := len(fake.Cards()); cards != 194 || len(titles) != 194 {
		t.Errorf("%d cards with %d titles, want 194 of each", cards, len(titles))
	}
	for _, want := range []string{"\r100 of 200", "holds 104 cards", "Created: 190. Refused: 2. Unknown: 8 [", "Duplicates: 0."} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}

func TestThePartToCopyHasAtMost40Lines(t *testing.T) {
	source, err := os.ReadFile("import.go")
	if lines := strings.Count(string(source), "\n"); err != nil || lines > 40 {
		t.Errorf("%d lines, and error %v", lines, err)
	}
}
