//go:build unix

package soak_test

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
)

// postgres is a server that belongs to one test. Other packages share the one at DATABASE_URL, which must stay up.
type postgres struct {
	t              *testing.T
	bin, dir, port string
	owner          *syscall.Credential // nil unless the test runs as root, which the server refuses
}

func startPostgres(t *testing.T) *postgres {
	p := &postgres{t: t, bin: os.Getenv("POSTGRES_BIN")}
	if p.bin == "" {
		t.Skip("set POSTGRES_BIN to the folder that has initdb, or use .ci/with-postgres")
	}
	var err error
	p.dir, err = os.MkdirTemp("/tmp", "sursa-soak.") //nolint:usetesting // another user cannot reach t.TempDir
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, os.RemoveAll(p.dir)) })
	if os.Geteuid() == 0 {
		p.giveTo("nobody")
	}
	expect.NoError(t, p.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"))

	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	_, p.port, err = net.SplitHostPort(free.Addr().String())
	expect.NoError(t, errors.Join(err, free.Close()))
	t.Cleanup(func() { _ = p.crash() }) // it is already down if the test failed during a restart
	p.start()
	return p
}

func (p *postgres) giveTo(name string) {
	owner, err := user.Lookup(name)
	expect.NoError(p.t, err)
	uid, uidErr := strconv.Atoi(owner.Uid)
	gid, gidErr := strconv.Atoi(owner.Gid)
	expect.NoError(p.t, errors.Join(uidErr, gidErr))
	expect.NoError(p.t, os.Chown(p.dir, uid, gid))
	p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)} //nolint:gosec // the system's own numbers
}

func (p *postgres) url() string {
	return "postgres://postgres@127.0.0.1:" + p.port + "/postgres?sslmode=disable"
}

// start tries for a while, since an outgoing connection may have been given the port meanwhile.
func (p *postgres) start() {
	expect.NoError(p.t, poll(p.t.Context(), func() error {
		return p.run("pg_ctl", "-w", "-l", "log", "-o", "-h 127.0.0.1 -p "+p.port+" -k "+p.dir+" -c fsync=off", "start")
	}))
}

// crash stops the server with no checkpoint, so that its next start is a recovery.
func (p *postgres) crash() error { return p.run("pg_ctl", "-w", "-m", "immediate", "stop") }

func (p *postgres) run(program string, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience) // a clean-up outlives the test's context
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(p.bin, program), append([]string{"-D", "db"}, args...)...) //nolint:gosec // the caller names the folder
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	if out, err := cmd.CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(out)))
	}
	return nil
}
