//go:build gateways

package gateways_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
)

// process is a program that runs in the foreground until it is stopped or the test ends.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func startProcess(t *testing.T, name program, dir string, args []string) *process {
	cmd := exec.Command(find(t, name), args...) //nolint:gosec,noctx // The test chooses the command, and stop also ends its workers.
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.Dir = dir
	// Caddy keeps its state in dir, and Varnish runs a C compiler. Nothing else is passed on, since a proxy variable could lead a request elsewhere.
	cmd.Env = []string{"HOME=" + dir, "XDG_DATA_HOME=" + dir, "XDG_CONFIG_HOME=" + dir, "PATH=/usr/bin:/bin"}
	// The signal ends the program even if the test is killed before it can clean up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if name == squid && os.Geteuid() == 0 {
		runAsNobody(t, cmd)
	}
	expect.NoError(t, cmd.Start())

	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // a program that is told to stop may well report a failure
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.stop()
		if t.Failed() {
			t.Logf("the end of %s's output:\n%s", name, output.Bytes()[max(0, output.Len()-1000):])
		}
	})
	return p
}

// runAsNobody is for a program that would give up root by itself, which cancels the signal that ends it with the test.
func runAsNobody(t *testing.T, cmd *exec.Cmd) {
	const nobody = 65534
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	for _, path := range []string{filepath.Dir(cmd.Dir), cmd.Dir, filepath.Join(cmd.Dir, configFile)} {
		expect.NoError(t, os.Chown(path, nobody, nobody))
	}
}

// find also looks in /usr/sbin, which is not on an ordinary user's PATH in Debian.
func find(t *testing.T, name program) string {
	for _, candidate := range []string{name.command(), "/usr/sbin/" + name.command()} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed: run apt-get install nginx haproxy caddy squid varnish", name)
	return ""
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop returns when the program and its workers have ended. It may be called again.
func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it fails only if the program has already ended
	if !eventually(3*time.Second, p.hasExited) {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // its own group, since workers outlive a master that is killed
		<-p.exited
	}
}

// reservePort returns a port that the system chose. The socket stays bound but does not listen. On Linux that keeps the system
// from giving the port to anyone else, and still lets the gateway bind it, which it does with SO_REUSEADDR.
func reservePort(t *testing.T) int {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, syscall.Close(socket)) })
	expect.NoError(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	expect.NoError(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(socket)
	expect.NoError(t, err)
	return address.(*syscall.SockaddrInet4).Port
}
