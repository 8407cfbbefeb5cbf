package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// files is the content of a folder by name, or of cards by external ID.
type files = map[string]string

// rig runs the command against a server in memory, with one folder and one state unless a test changes them.
type rig struct {
	*sursatest.Server
	t             *testing.T
	folder, state string
	apiKey        string
	transport     http.RoundTripper
	isTerminal    bool
	ctrlCAfter    time.Duration
}

type result struct {
	status         int
	stdout, stderr string
	requests       int
	took           time.Duration // by the bubble's clock
}

func withRig(t *testing.T, content files, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Server: sursatest.NewServer(t), t: t, folder: t.TempDir(), state: filepath.Join(t.TempDir(), "state.db"), apiKey: "first-key"}
		r.transport = r.HTTPClient().Transport
		r.write(content)
		test(t, r)
	})
}

func (r *rig) write(content files) { writeFiles(r.t, r.folder, content) }

func writeFiles(t *testing.T, folder string, content files) {
	for name, text := range content {
		path := filepath.Join(folder, name)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

func (r *rig) remove(names ...string) {
	for _, name := range names {
		expect.NoError(r.t, os.RemoveAll(filepath.Join(r.folder, name)))
	}
}

func (r *rig) link(name, target string) {
	r.remove(name)
	expect.NoError(r.t, os.Symlink(target, filepath.Join(r.folder, name)))
}

func numbered(n int) files {
	content := files{}
	for i := range n {
		content[fmt.Sprintf("note-%03d.md", i)] = fmt.Sprintln("Note", i)
	}
	return content
}

func (r *rig) sync(flags ...string) result {
	return r.run(append(flags, "-state", r.state, r.folder)...)
}

func (r *rig) run(args ...string) result {
	r.t.Setenv("SURSA_API_KEY", r.apiKey)
	r.t.Setenv("SURSA_BASE_URL", r.URL)
	limit := 10 * time.Minute
	if r.ctrlCAfter > 0 {
		limit, r.ctrlCAfter = r.ctrlCAfter, 0
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	defer time.AfterFunc(limit, cancel).Stop()

	var stdout, stderr strings.Builder
	before, start := len(r.Requests()), time.Now()
	status := command{&stdout, &stderr, r.isTerminal, r.transport}.run(ctx, args)
	return result{status, stdout.String(), stderr.String(), len(r.Requests()) - before, time.Since(start)}
}

// expect checks the exit status and the last line, of which counts is the part that is not zero.
func (res result) expect(t *testing.T, status int, counts string) result {
	t.Helper()
	lines := strings.Split(strings.TrimSuffix(res.stdout, ".\n"), "\n")
	var got []string
	for count := range strings.SplitSeq(lines[len(lines)-1], ", ") {
		if !strings.HasPrefix(count, "0 ") {
			got = append(got, count)
		}
	}
	if res.status != status || strings.Join(got, ", ") != counts {
		t.Errorf("exit status %d, want %d with %q:\n%s%s", res.status, status, counts, res.stderr, res.stdout)
	}
	return res
}

func expectBodies(t *testing.T, fake *sursatest.Fake, want files) {
	t.Helper()
	got := files{}
	for _, card := range fake.Cards() {
		got[card.ExternalID] = card.BodyMarkdown
	}
	if !maps.Equal(got, want) {
		t.Errorf("cards = %+q, want %+q", got, want)
	}
}

func upsertPath(id string) string { return "/v1/cards-by-external-id/" + id }

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
