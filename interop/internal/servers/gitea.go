//go:build unix

package servers

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
)

// Gitea is a running Gitea, which keeps its data in SQLite. It has one user and no repository.
type Gitea struct {
	Addr  string // host and port
	User  string // an administrator
	Token string // the user's, with every scope
}

// giteaConfig switches off all that would reach another host, or listen on another port.
const giteaConfig = `
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
DOMAIN = 127.0.0.1
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[mirror]
ENABLED = false
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
`

// nobody is the ID of the user and the group that own nothing.
const nobody = 65534

// StartGitea runs a new Gitea until the test ends. It needs git on the PATH.
func StartGitea(t *testing.T) Gitea {
	port := freePorts(t, 1)[0]
	g := Gitea{Addr: fmt.Sprint("127.0.0.1:", port), User: "tester"}
	gitea := installGitea(t, fmt.Sprintf(giteaConfig, port))
	serve(t, gitea("web"), "http://"+g.Addr+"/api/v1/version")

	output, err := gitea("admin", "user", "create", "--admin", "--username", g.User, "--password", rand.Text(),
		"--email", "tester@example.invalid", "--must-change-password=false", "--access-token").CombinedOutput()
	if g.Token = regexp.MustCompile(`\b[0-9a-f]{40}\b`).FindString(string(output)); err != nil || g.Token == "" {
		t.Fatalf("Gitea made no user with a token: %v\n%s", err, output)
	}
	return g
}

// installGitea gives Gitea a home, and returns the way to run its commands there.
//
// Gitea refuses to run as root, and another user may be unable to reach the
// checkout or root's TMPDIR. So the home is in /tmp, and has a copy of the program.
func installGitea(t *testing.T, config string) func(args ...string) *exec.Cmd {
	home, err := os.MkdirTemp("/tmp", "sursa-gitea-")
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, os.RemoveAll(home)) })
	program, ini := filepath.Join(home, "gitea"), filepath.Join(home, "app.ini")
	// A file that this process had open for writing could be "busy" when it is run.
	expect.NoError(t, exec.CommandContext(t.Context(), "cp", installed(t, "gitea"), program).Run()) //nolint:gosec // whoever runs the test chooses the program
	expect.NoError(t, os.WriteFile(ini, []byte(config), 0o600))

	var attributes syscall.SysProcAttr
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		for _, name := range []string{home, program, ini} {
			expect.NoError(t, os.Chown(name, nobody, nobody))
		}
	}
	return func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, append([]string{"--work-path", home, "--config", ini}, args...)...) //nolint:gosec // the copy above
		cmd.Dir, cmd.SysProcAttr = home, &attributes
		cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
		return cmd
	}
}
