//go:build gateways

package gateways_test

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"text/template"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
)

// program is the name of a gateway's Debian package and of its template.
type program string

const (
	nginx   program = "nginx"
	haproxy program = "haproxy"
	caddy   program = "caddy"
	squid   program = "squid"
	varnish program = "varnish"
)

func (p program) command() string {
	if p == varnish {
		return "varnishd"
	}
	return string(p)
}

// speaksTLS is true of the gateways that offer HTTP/2, since that is how clients get it in practice.
// Squid has no HTTP/2, and Varnish has no TLS.
func (p program) speaksTLS() bool { return p != squid && p != varnish }

func (p program) versions() []version {
	if p.speaksTLS() {
		return []version{http1, http2}
	}
	return []version{http1}
}

// setting is a departure from a gateway's defaults, which its template knows by this text.
type setting string

const (
	missingPage    setting = "missing 504 page"
	twoUpstreams   setting = "two upstreams"
	nonIdempotent  setting = "non_idempotent"
	retryOn        setting = "retry-on"
	unmatchedRoute setting = "unmatched route"
	replyLimit     setting = "reply_body_max_size"
)

// backendTimeout replaces each gateway's own, which is a minute or more, or none at all.
const backendTimeout = 500 * time.Millisecond

// config is what the templates are given.
type config struct {
	Dir, Certificate  string
	Port, BackendPort int
	Resolver          net.IP
	Root              bool
	Setting           setting
	Timeout           time.Duration
	Generation        int // goes to the backend in a header, which shows that a reload took effect
}

const configFile = "gateway.conf"

func (c config) file() string { return filepath.Join(c.Dir, configFile) }

func (c config) address() string { return fmt.Sprint("127.0.0.1:", c.Port) }

// gateway is a running reverse proxy.
type gateway struct {
	*process
	program program
	config  config
	url     string
	roots   *x509.CertPool
}

func startGateway(t *testing.T, p program, s setting, backendPort int) *gateway {
	g := &gateway{program: p}
	g.config = config{Dir: t.TempDir(), BackendPort: backendPort, Port: reservePort(t), Root: os.Geteuid() == 0, Setting: s, Timeout: backendTimeout}
	g.url = "http://" + g.config.address()
	if p.speaksTLS() {
		g.config.Certificate = filepath.Join(g.config.Dir, "gateway.pem")
		g.roots = writeCertificate(t, g.config.Certificate)
		g.url = "https://" + g.config.address()
	}
	if p == squid {
		g.config.Resolver = startResolver(t, g.config.Port)
	}
	expect.NoError(t, g.writeConfig())
	g.process = startProcess(t, p, g.config.Dir, g.arguments())

	probe := newWire(t, g.roots, http1)
	defer probe.CloseIdleConnections()
	if !eventually(patience, func() bool { return g.hasExited() || probe.reaches(t.Context(), g.url) }) || g.hasExited() {
		t.Fatalf("%s did not start", p)
	}
	return g
}

func (g *gateway) arguments() []string {
	return map[program][]string{
		nginx:   {"-e", "stderr", "-p", g.config.Dir, "-c", g.config.file()},
		haproxy: {"-W", "-db", "-f", g.config.file()},
		caddy:   {"run", "--watch", "--adapter", "caddyfile", "--config", g.config.file()},
		squid:   {"-N", "-d", "1", "-n", fmt.Sprint("gateway", g.config.Port), "-f", g.config.file()}, // -n names its shared memory
		varnish: {"-F", "-j", "none", "-T", "none", "-n", filepath.Join(g.config.Dir, "state"), "-a", g.config.address(), "-f", g.config.file()},
	}[g.program]
}

// reload asks for a graceful reload, and does not wait for it. Caddy takes no signal for that and its admin endpoint is off,
// so it watches the file, which it looks at once a second.
func (g *gateway) reload(t *testing.T, generation int) {
	g.config.Generation = generation
	err := g.writeConfig()
	if signal, ok := map[program]syscall.Signal{nginx: syscall.SIGHUP, haproxy: syscall.SIGUSR2}[g.program]; ok && err == nil {
		err = g.cmd.Process.Signal(signal)
	}
	if err != nil {
		t.Errorf("reloading %s: %v", g.program, err)
	}
}

// writeConfig replaces the file in one step, so that the gateway never reads half of it.
func (g *gateway) writeConfig() error {
	source, err := template.ParseFiles(filepath.Join("testdata", string(g.program)+".conf.tmpl"))
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := source.Execute(&text, g.config); err != nil {
		return err
	}
	draft := g.config.file() + ".new"
	if err := os.WriteFile(draft, text.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, g.config.file())
}
