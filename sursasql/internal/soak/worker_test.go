//go:build unix

package soak_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
)

const (
	workerVariable = "SURSA_SOAK_WORKER" // holds a worker's settings
	workerHeader   = "X-Worker"          // holds its process ID
)

func TestMain(m *testing.M) {
	if text := os.Getenv(workerVariable); text == "" {
		m.Run()
	} else if err := work(text); err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		os.Exit(1)
	}
}

type settings struct {
	Database, Server string
	Keys             string // a folder, with each account's API key in a file of its name
	Lag              time.Duration
}

// work is the whole of a worker process. It prints a line when it is ready, and runs until its input ends.
func work(text string) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	var s settings
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return err
	}
	db, err := testdb.Connect(s.Database)
	if err != nil {
		return err
	}
	mirror, err := sursasql.NewMirror(ctx, db, sursasql.MirrorConfig{
		ClientFor: s.clientFor, Lag: s.Lag, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
	if err != nil {
		return err
	}
	fmt.Println()
	if err := mirror.Run(ctx); err != nil || ctx.Err() == nil {
		return errors.Join(errors.New("the mirror stopped"), err)
	}
	return db.Close()
}

func (s settings) clientFor(_ context.Context, account string) (*sursa.Client, error) {
	key, err := os.ReadFile(filepath.Join(s.Keys, account)) //nolint:gosec // the test's own folder
	if err != nil {
		return nil, err
	}
	return sursa.NewClient(
		sursa.WithBaseURL(s.Server), sursa.WithAPIKey(string(key)), sursa.WithHeader(workerHeader, strconv.Itoa(os.Getpid())),
		sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 3, BaseDelay: 10 * time.Millisecond}),
	)
}

// worker is this test binary, run again.
type worker struct {
	t     *testing.T
	cmd   *exec.Cmd
	in    io.Closer
	ended atomic.Bool
}

// spawn returns once the worker is ready.
func spawn(t *testing.T, s settings, log *os.File) *worker {
	program, err := os.Executable()
	expect.NoError(t, err)
	text, err := json.Marshal(s)
	expect.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*patience)
	cmd := exec.CommandContext(ctx, program) //nolint:gosec // the test binary
	cmd.Env, cmd.Stderr = append(os.Environ(), workerVariable+"="+string(text), "GORACE=atexit_sleep_ms=0 halt_on_error=1"), log
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // only a test that failed has not yet waited
	})
	expect.NoError(t, errors.Join(inErr, outErr, cmd.Start()))
	_, err = out.Read(make([]byte, 1))
	expect.NoError(t, err)
	w := &worker{t: t, cmd: cmd, in: in}
	go func() {
		_, _ = io.Copy(io.Discard, out)
		w.ended.Store(true)
	}()
	return w
}

func (w *worker) id() string { return strconv.Itoa(w.cmd.Process.Pid) }

func (w *worker) kill() {
	expect.NoError(w.t, w.cmd.Process.Kill())
	if err := w.cmd.Wait(); w.cmd.ProcessState.Exited() {
		w.t.Errorf("the worker had ended by itself: %v", err)
	}
}

// freeze returns once the process has stopped.
func (w *worker) freeze() {
	expect.NoError(w.t, w.cmd.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(w.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	expect.NoError(w.t, err)
}

func (w *worker) thaw() { expect.NoError(w.t, w.cmd.Process.Signal(syscall.SIGCONT)) }

func (w *worker) shutDown() { expect.NoError(w.t, errors.Join(w.in.Close(), w.cmd.Wait())) }
