package interop_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/idempotency"
	"github.com/rs/zerolog"
)

// The Fiber and Express servers have POST /orders, which takes X-Work-Ms to answer, and GET
// /executed, which lists the ref of every order that its handler ran.

type order struct {
	Ref     int    `json:"ref"`
	Padding string `json:"padding,omitempty"` // so that a cut can fall in the body
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startFiber(t *testing.T) (addr string) {
	var mu sync.Mutex
	var executed []int
	app := fiber.New(fiber.Config{DisableStartupMessage: true})
	app.Post("/orders", idempotency.New(), func(c *fiber.Ctx) error {
		var o order
		if err := c.BodyParser(&o); err != nil {
			return err
		}
		mu.Lock()
		executed = append(executed, o.Ref)
		mu.Unlock()
		work, _ := strconv.Atoi(c.Get("X-Work-Ms"))
		time.Sleep(time.Duration(work) * time.Millisecond)
		return c.Status(fiber.StatusCreated).JSON(order{o.Ref, strings.Repeat("x", 2000)})
	})
	app.Get("/executed", func(c *fiber.Ctx) error {
		mu.Lock()
		defer mu.Unlock()
		return c.JSON(executed)
	})

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	noError(t, err)
	go func() { _ = app.Listener(listener) }()
	t.Cleanup(func() { _ = app.ShutdownWithTimeout(time.Second) })
	return listener.Addr().String()
}

func startExpress(t *testing.T) (addr string) { return startNode(t, "express/server.js")[0] }

// startNode runs a script until the test ends, and returns the addresses on the first line that it prints.
func startNode(t *testing.T, script string) (addrs []string) {
	cmd := exec.CommandContext(t.Context(), "node", script) //nolint:gosec // the scripts are this module's
	cmd.Stderr = os.Stderr
	_, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	noError(t, errors.Join(inErr, outErr, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	noError(t, err)
	return strings.Fields(line)
}

// listAt gets a JSON list of strings.
func listAt(t *testing.T, url string) (list []string) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	noError(t, err)
	resp, err := http.DefaultClient.Do(req)
	noError(t, err)
	defer resp.Body.Close()
	noError(t, json.NewDecoder(resp.Body).Decode(&list))
	return list
}

// startToxiproxy puts a proxy before upstream, with a toxic on its replies if one is given.
func startToxiproxy(t *testing.T, upstream, toxic string) (addr string) {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "interop", "127.0.0.1:0", upstream)
	if toxic != "" {
		_, err := proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
		noError(t, err)
	}
	noError(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	return proxy.Listen
}
