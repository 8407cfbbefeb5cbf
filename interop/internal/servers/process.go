//go:build unix

// Package servers runs real Consul and Gitea on loopback for the length of a test.
// `make interop` installs them.
package servers

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
)

// installed finds a program where the Makefile puts it, unless the variable of its name in upper case gives a path.
func installed(t *testing.T, name string) string {
	goMod, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	expect.NoError(t, err)
	variable, cache := strings.ToUpper(name), filepath.Join(filepath.Dir(string(goMod)), "..", ".cache")
	program, err := exec.LookPath(cmp.Or(os.Getenv(variable), filepath.Join(cache, name, "bin", name)))
	if err != nil {
		t.Fatalf("%s is not installed: run make interop, or set %s to its absolute path: %v", name, variable, err)
	}
	return program
}

// freePorts returns different ports that the system chose, for a server that cannot be given port 0.
func freePorts(t *testing.T, n int) (ports []int) {
	for range n {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		expect.NoError(t, err)
		defer func() { expect.NoError(t, listener.Close()) }()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// serve starts cmd, which must have the test's context, and waits until readyURL answers 200.
func serve(t *testing.T, cmd *exec.Cmd, readyURL string) {
	var output strings.Builder // read only once the process has ended
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	expect.NoError(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it is killed when the test ends, which counts as a failure
		close(exited)
	}()
	t.Cleanup(func() { <-exited })

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for !answers(ctx, readyURL) {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			_ = cmd.Process.Kill() // it may have just ended
			<-exited
			t.Fatalf("%s did not become ready:\n%s", cmd.Path, &output)
		case <-exited:
			t.Fatalf("%s ended before it was ready:\n%s", cmd.Path, &output)
		}
	}
}

func answers(ctx context.Context, url string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
