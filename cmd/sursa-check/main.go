// Command sursa-check finds out which of the SDK's assumptions about Sursa hold.
//
//	SURSA_API_KEY=... sursa-check [-write]
//
// It calls $SURSA_BASE_URL if that is set. It prints a line for each assumption,
// which starts with "ok", "FAIL" or "skip". The output has no API key, no
// webhook secret and none of your content, so you can paste it into a report.
//
// Without -write it only reads. With -write it also chats, and makes cards and
// webhooks named "sursa-check-…", which it removes even after Ctrl-C.
//
// The exit status is 1 if a check fails or the run is cut short, and 2 if the
// checks cannot start.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/sursa-go/sursa"
)

const (
	exitOK = iota
	exitFailed
	exitCannotStart
)

func main() {
	// A closed pipe, as in "sursa-check | head", must not end the program before its cleanup.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status := run(ctx, os.Args[1:], os.Getenv("SURSA_API_KEY"), os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run returns the exit status. Only the lines of the checks go to stdout.
func run(ctx context.Context, args []string, apiKey string, stdout, stderr io.Writer, opts ...sursa.ClientOption) int {
	flags := flag.NewFlagSet("sursa-check", flag.ContinueOnError)
	flags.SetOutput(stderr)
	write := flags.Bool("write", false, "also chat, and create, change and remove cards and webhooks named sursa-check-…")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return exitOK
	} else if err != nil {
		return exitCannotStart
	}

	out := &printer{stdout: stdout, stderr: stderr}
	out.hide(apiKey)
	if flags.NArg() > 0 {
		out.note("There is an unexpected argument: see -help.")
		return exitCannotStart
	}
	if apiKey == "" {
		out.note("There is no API key: set SURSA_API_KEY.")
		return exitCannotStart
	}
	c, err := newChecker(apiKey, *write, out, opts)
	if err == nil {
		err = c.probe(ctx)
	}
	if err != nil {
		out.note(fmt.Sprintf("Nothing was checked: %v.", err))
		return exitCannotStart
	}
	return c.runAll(ctx)
}
