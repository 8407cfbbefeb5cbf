//go:build unix

package interop_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// patience is how long a worker may live, so that a test which goes wrong ends.
const patience = 2 * time.Minute

// child is a worker, which is this test binary run again.
type child struct {
	t       *testing.T
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
	reports []report
}

// spawn starts a worker, which then waits for its plan.
func spawn(t *testing.T) *child {
	program, err := os.Executable()
	noError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	cmd := exec.CommandContext(ctx, program) //nolint:gosec // the test binary
	cmd.Env, cmd.Stderr = append(os.Environ(), workerVariable+"=1", "GORACE=atexit_sleep_ms=0"), os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // only a test that failed has not yet waited
	})
	noError(t, errors.Join(inErr, outErr, cmd.Start()))
	return &child{t: t, cmd: cmd, in: in, out: json.NewDecoder(out)}
}

func (p *child) begin(plan plan) *child {
	noError(p.t, json.NewEncoder(p.in).Encode(plan))
	return p
}

// awaitStop reads the output until one more job has stopped, and reports false if it ends first.
func (p *child) awaitStop() bool {
	for r := (report{}); p.out.Decode(&r) == nil; p.reports = append(p.reports, r) {
		if r.Name == "" {
			return true
		}
	}
	return false
}

func (p *child) kill() []report {
	noError(p.t, p.cmd.Process.Kill())
	p.awaitStop()
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() > 0 {
		p.t.Errorf("the worker had failed by itself: %v", err)
	}
	return p.reports
}

// freeze returns once the process has stopped.
func (p *child) freeze() {
	noError(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(p.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	noError(p.t, err)
}

// finish thaws the process, lets its jobs go on, and returns all that it reported.
func (p *child) finish() []report {
	noError(p.t, errors.Join(p.in.Close(), p.cmd.Process.Signal(syscall.SIGCONT)))
	p.awaitStop()
	noError(p.t, p.cmd.Wait())
	return p.reports
}
