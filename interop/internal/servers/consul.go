//go:build unix

package servers

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"testing"
)

// Consul is a running Consul, which keeps its data in memory.
type Consul struct {
	Addr  string // host and port
	Token string // it may do anything
}

const consulConfig = `
node_name = "interop"
bind_addr = "127.0.0.1"
client_addr = "127.0.0.1"
log_level = "warn"
disable_update_check = true
connect { enabled = false }
ports { http = %d, server = %d, serf_lan = %d, serf_wan = -1, dns = -1, grpc = -1 }
acl { enabled = true, default_policy = "deny", tokens { master = %q } }
`

// StartConsul runs a new Consul until the test ends.
func StartConsul(t *testing.T) Consul {
	ports := freePorts(t, 3)
	c := Consul{Addr: fmt.Sprint("127.0.0.1:", ports[0]), Token: rand.Text()}
	config := fmt.Sprintf(consulConfig, ports[0], ports[1], ports[2], c.Token)
	cmd := exec.CommandContext(t.Context(), installed(t, "consul"), "agent", "-dev", "-hcl", config) //nolint:gosec // whoever runs the test chooses the program
	cmd.Env = []string{"HOME=" + t.TempDir(), "CHECKPOINT_DISABLE=1"}
	// Its access control starts last, some time after it has elected itself.
	serve(t, cmd, "http://"+c.Addr+"/v1/acl/token/self?token="+c.Token)
	return c
}
