package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sursa-go/sursa/sursatest"
)

// TestMain lets the tests run this binary as the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_SYNC") != "" {
		main()
		return
	}
	m.Run()
}

func write(t *testing.T, root, name, content string) {
	path := filepath.Join(root, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// syncTo runs the command, and sends it Ctrl-C at the server's nth request unless n is 0.
func syncTo(t *testing.T, fake *sursatest.Fake, root string, n int32) (out string, exitCode int) {
	var requests atomic.Int32
	process := make(chan *os.Process, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == n {
			_ = (<-process).Signal(os.Interrupt)
		}
		fake.ServeHTTP(w, r)
	}))
	defer server.Close()

	var stdout strings.Builder
	cmd := exec.CommandContext(t.Context(), os.Args[0], root) //nolint:gosec // this very program
	cmd.Env, cmd.Stdout = append(cmd.Environ(), "RUN_AS_SYNC=1", "SURSA_API_KEY=k", "SURSA_BASE_URL="+server.URL), &stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	process <- cmd.Process
	_ = cmd.Wait()
	return stdout.String(), cmd.ProcessState.ExitCode()
}

func TestInterruptedSyncFinishesOnTheNextRun(t *testing.T) {
	const files = 10_000
	root, fake := t.TempDir(), sursatest.New()
	for i := range files {
		write(t, root, fmt.Sprintf("part %d/note-%d.md", i%100, i/100), fmt.Sprintf("# Note %d\n", i))
	}

	out, code := syncTo(t, fake, root, 2000)
	if n := len(fake.Cards()); code != 1 || n == 0 || n == files || !strings.Contains(out, "not started") {
		t.Fatalf("the interrupted run exited with %d and left %d cards:\n%s", code, n, out)
	}
	out, code = syncTo(t, fake, root, 0)
	cards := fake.Cards()
	if code != 0 || len(cards) != files {
		t.Fatalf("the second run exited with %d and left %d cards:\n%s", code, len(cards), out)
	}
	if _, code = syncTo(t, fake, root, 0); code != 0 || !reflect.DeepEqual(fake.Cards(), cards) {
		t.Errorf("the third run exited with %d, or changed a card", code)
	}
}

func TestBadFilesAreNamedAndTheRestGoOn(t *testing.T) {
	root, fake := t.TempDir(), sursatest.New()
	for name, content := range map[string]string{
		"a/50% #1?.md": "# Café\n\ntext\n", "windows.MD": "\uFEFF# Café\r\n\r\ntext\r\n", "empty.markdown": "",
		"latin1.md": "caf\xe9", "utf16.md": "#\x00 \x00a\x00", "huge.md": strings.Repeat("x", maxFileSize+1),
		".git/hidden.md": "x", "._resource.md": "\xff", "other.txt": "x",
	} {
		write(t, root, name, content)
	}
	write(t, root, "refused.md", "x")
	fake.Inject(sursatest.Fault{Path: "/v1/cards-by-external-id/refused.md", Status: 302})
	if err := os.Symlink("nowhere", filepath.Join(root, "broken.md")); err != nil {
		t.Fatal(err)
	}

	out, code := syncTo(t, fake, root, 0)
	for _, want := range []string{
		"3 of 8 files synced, 5 failed", `"latin1.md": not applied: not UTF-8`, `"utf16.md": not applied: not UTF-8`,
		`"broken.md": not applied: `, "limit of 4 MiB", `"refused.md": unknown: `,
	} {
		if code != 1 || !strings.Contains(out, want) {
			t.Errorf("exit code %d, and no %q in:\n%s", code, want, out)
		}
	}
	got := map[string]string{}
	for _, card := range fake.Cards() {
		got[card.ExternalID] = card.Title + "|" + card.BodyMarkdown
	}
	want := map[string]string{"a/50% #1?.md": "Café|# Café\n\ntext\n", "windows.MD": "Café|# Café\n\ntext\n", "empty.markdown": "empty|"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("cards = %q", got)
	}
	for _, notAFolder := range []string{"missing", "other.txt"} {
		if _, code := syncTo(t, fake, filepath.Join(root, notAFolder), 0); code != 1 {
			t.Errorf("syncing %s exited with %d", notAFolder, code)
		}
	}
}
