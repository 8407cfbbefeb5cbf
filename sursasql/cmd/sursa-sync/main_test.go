package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// TestMain lets a test run this binary as the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_SURSA_SYNC") != "" {
		main()
	}
	m.Run()
}

func TestOnlyWhatHasChangedIsSent(t *testing.T) {
	withRig(t, files{"a.md": "a", "b.md": "b", "sub/c.md": "c"}, func(t *testing.T, r *rig) {
		first := r.sync()
		expect.Equal(t, "output", first.stderr+first.stdout, "3 created, 0 changed, 0 removed, 0 unchanged, 0 skipped, 0 refused.\n")
		expect.Equal(t, "requests", r.sync().expect(t, exitOK, "3 unchanged").requests, 0)

		r.write(files{"a.md": "edited", "b.md": "b", "d.md": "d"})
		expect.Equal(t, "requests", r.sync().expect(t, exitOK, "1 created, 1 changed, 2 unchanged").requests, 2)
		expectBodies(t, r.Fake, files{"a.md": "edited", "b.md": "b", "sub/c.md": "c", "d.md": "d"})
	})
}

func TestMissingAPIKeyIsAnError(t *testing.T) {
	withRig(t, files{"a.md": "a"}, func(t *testing.T, r *rig) {
		r.apiKey = ""
		res := r.sync().expect(t, exitFailed, "")
		expect.Contains(t, res.stderr, "set SURSA_API_KEY")
		expect.Equal(t, "requests", res.requests, 0)
	})
}

func TestWrongArgumentsSayWhatToDo(t *testing.T) {
	withRig(t, files{"a.md": "a"}, func(t *testing.T, r *rig) {
		expect.Contains(t, r.run("-h").expect(t, exitOK, "").stderr, "sursa-sync [flags] FOLDER")
		expect.Contains(t, r.run("-nope", r.folder).expect(t, exitUsage, "").stderr, "-prefix text")
		for _, args := range [][]string{{}, {""}, {r.folder, "-delete"}} {
			expect.Contains(t, r.run(args...).expect(t, exitUsage, "").stderr, "one argument, after any flags")
		}
		for _, name := range []string{"missing", "a.md"} {
			res := r.run("-state", r.state, filepath.Join(r.folder, name))
			expect.Contains(t, res.expect(t, exitFailed, "").stderr, "cannot be opened as a folder")
		}
		expect.Equal(t, "requests", len(r.Requests()), 0)
	})
}

func TestTerminalGetsAProgressLine(t *testing.T) {
	withRig(t, numbered(3), func(t *testing.T, r *rig) {
		r.isTerminal = true
		r.Inject(sursatest.Fault{Hold: time.Second})
		res := r.sync().expect(t, exitOK, "3 created")
		const last = "Sent 2 of 3 changes"
		expect.Contains(t, res.stderr, "\r"+last+"\r\r"+strings.Repeat(" ", len(last))+"\r")
	})
}

// This is a real process, with a real signal and the default state.
func TestCtrlCLosesNothing(t *testing.T) {
	const total, interruptAt = 300, 100
	folder, home, fake := t.TempDir(), t.TempDir(), sursatest.New()
	writeFiles(t, folder, numbered(total))
	var requests atomic.Int32
	process, exited := make(chan *os.Process, 3), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := requests.Add(1)
		if n == interruptAt {
			_ = (<-process).Signal(os.Interrupt)
		}
		if n >= interruptAt {
			<-exited
		}
		fake.ServeHTTP(w, r)
	}))
	defer server.Close()
	sync := func() result {
		var stdout, stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), os.Args[0], folder) //nolint:gosec // this very program
		cmd.Env = append(cmd.Environ(), "RUN_AS_SURSA_SYNC=1", "SURSA_API_KEY=k", "SURSA_BASE_URL="+server.URL, "HOME="+home, "XDG_CACHE_HOME=")
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		expect.NoError(t, cmd.Start())
		process <- cmd.Process
		_ = cmd.Wait()
		return result{status: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
	}

	res := sync()
	close(exited)
	expect.Equal(t, "exit status", res.status, exitFailed)
	expect.Contains(t, res.stderr, "interrupted")
	expect.Contains(t, res.stdout, "left for the next run")

	expect.Equal(t, "exit status", sync().status, exitOK)
	expectBodies(t, fake, numbered(total))
	expect.Between(t, "requests", requests.Load(), total, total+32)
	sync().expect(t, exitOK, "300 unchanged")

	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	cache, err := os.UserCacheDir()
	expect.NoError(t, err)
	_, err = os.Stat(filepath.Join(cache, "sursa-sync", "state.db"))
	expect.NoError(t, err)
}
