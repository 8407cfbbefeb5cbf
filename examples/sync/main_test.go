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

	"golang.org/x/text/unicode/norm"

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
func syncTo(t *testing.T, fake *sursatest.Fake, root string, n int32, flags ...string) (out string, exitCode int) {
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
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(flags, root)...) //nolint:gosec // this very program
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
	got := cardsOf(fake)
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

func cardsOf(fake *sursatest.Fake) map[string]string {
	cards := map[string]string{}
	for _, card := range fake.Cards() {
		cards[card.ExternalID] = card.Title + "|" + card.BodyMarkdown
	}
	return cards
}

func TestFailureCommonToAllFilesIsSaidOnce(t *testing.T) {
	root := t.TempDir()
	for i := range 500 {
		write(t, root, fmt.Sprint(i, ".md"), "x")
	}
	for status, stops := range map[int]bool{401: true, 402: true, 403: true, 404: true, 301: true, 422: false} {
		fake := sursatest.New()
		fake.Inject(sursatest.Fault{Status: status, Times: -1})
		out, code := syncTo(t, fake, root, 0)
		requests, mentions := len(fake.Requests()), strings.Count(out, "fake.injected")
		if code != 1 || stops && (requests > 2*concurrency || mentions != 1) || !stops && mentions != 500 {
			t.Errorf("on %d: exit code %d after %d requests, and %d mentions", status, code, requests, mentions)
		}
	}
}

func TestPrefixKeepsFoldersApart(t *testing.T) {
	fake := sursatest.New()
	for _, folder := range []string{"a/", "b/"} {
		root := t.TempDir()
		write(t, root, "README.md", folder)
		syncTo(t, fake, root, 0, "-prefix", folder)
	}
	if got, want := cardsOf(fake), map[string]string{"a/README.md": "README|a/", "b/README.md": "README|b/"}; !reflect.DeepEqual(got, want) {
		t.Errorf("cards = %q, want %q", got, want)
	}
}

func TestFolderGivesTheSameCardsFromAnySystem(t *testing.T) {
	files := map[string]string{"café/Ђйё.md": "text\n", "한글 が.md": "---\ntags: [a]\n---\n# Refunds\n"}
	want := map[string]string{"café/Ђйё.md": "Ђйё|text\n", "한글 が.md": "Refunds|" + files["한글 が.md"]}
	windows, macOS, fake := t.TempDir(), t.TempDir(), sursatest.New()
	for name, text := range files {
		write(t, windows, name, "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"))
		write(t, macOS, norm.NFD.String(name), text)
	}
	write(t, windows, "Thumbs.db", "\x00")
	write(t, macOS, "__MACOSX/._a.md", "\x00")
	for _, root := range []string{macOS, windows} {
		if out, code := syncTo(t, fake, root, 0); code != 0 || !reflect.DeepEqual(cardsOf(fake), want) {
			t.Errorf("exit code %d and cards %+q:\n%s", code, cardsOf(fake), out)
		}
	}

	write(t, windows, norm.NFD.String("한글 が.md"), "its twin")
	if entries, _ := os.ReadDir(windows); len(entries) == 4 { // some file systems take the two names for one
		if out, code := syncTo(t, fake, windows, 0); code != 1 || !strings.Contains(out, "rename one") {
			t.Errorf("with two names that look the same, exit code %d:\n%s", code, out)
		}
	}
}

func TestTitle(t *testing.T) {
	for text, want := range map[string]string{
		"\n# Refunds\ntext":                            "Refunds",
		"# Refunds in C# ##":                           "Refunds in C#",
		"Refunds\n=======\n":                           "Refunds",
		"---\n# a comment\ntitle: A\n---\n\n# Refunds": "Refunds",
		"---\ntitle: \"Refunds: how\"\n---\ntext":      "Refunds: how",
		"+++\ntitle = 'Refunds'\n+++\n":                "Refunds",
		"---\n---\n# Refunds":                          "Refunds",
		"---\n# never closed":                          "",
		"text\n```sh\n# a comment\n```":                "",
		"## Details":                                   "",
	} {
		if got := titleOf(text); got != want {
			t.Errorf("title of %q = %q, want %q", text, got, want)
		}
	}
}
