// Command sursa-fake serves the fake Sursa API of package sursatest on loopback,
// for programs in any language. It keeps everything in memory.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sursa-fake:", err)
		os.Exit(1)
	}
}

// run serves until ctx ends.
func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("sursa-fake", flag.ExitOnError)
	addr := flags.String("addr", "127.0.0.1:8787", "loopback `address` to listen on; port 0 picks a free one")
	faultRate := flags.Float64("fault-rate", 0, "`share` of requests, from 0 to 1, that fail in a way that is safe to retry")
	seed := flags.Uint64("seed", 1, "seed of the sequence of faults")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: see -help", flags.Arg(0))
	}
	if ok := *faultRate >= 0 && *faultRate <= 1; !ok {
		return fmt.Errorf("-fault-rate is %v: give a share from 0 to 1, such as 0.2", *faultRate)
	}
	if host, _, _ := net.SplitHostPort(*addr); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("-addr is %q: give a loopback host and a port, such as 127.0.0.1:8787, since the fake accepts any API key", *addr)
	}

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *addr)
	if err != nil {
		return fmt.Errorf("%w: choose another -addr", err)
	}
	fake := sursatest.New()
	fake.SetFaultRate(*faultRate, *seed)
	server := &http.Server{Handler: fake, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })

	_, _ = fmt.Fprintf(out, "A fake Sursa API is running. Ctrl-C stops it. To point a client at it:\n\n"+
		"  export SURSA_API_KEY=any-key-will-do SURSA_BASE_URL=http://%s\n\n", listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
