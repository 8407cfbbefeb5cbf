// Command sursa-sync keeps a Sursa card for each Markdown file under a folder.
//
//	SURSA_API_KEY=... sursa-sync [-prefix TEXT] [-delete] [-state FILE] FOLDER
//
// It calls $SURSA_BASE_URL if that is set. It sends only what has changed since the last
// run, and it is safe to stop with Ctrl-C: the next run on that folder does the rest.
//
// # Files
//
// It reads .md and .markdown files of up to 4 MiB, in UTF-8, and ignores hidden names and
// node_modules. Links, blank files and files that it cannot read are skipped and named,
// and keep their cards.
//
// A card's external ID is the prefix and the file's path, in Unicode's NFC form. Its title
// is the document's first line if that is a heading, after any front matter. Otherwise it
// is the title in the YAML or TOML front matter, as it is written, or else the file's name.
//
// Only -delete removes a card. It removes those that were last written from this folder
// with this prefix, and whose files are gone. It removes none if the folder has no Markdown.
// A removal that a run has queued is finished by the next, with or without -delete.
//
// # State
//
// What was sent is kept in a SQLite file, which holds a [sursasql.Mirror]. Runs that share
// the file take turns. A new API key takes over the state only if it sees the cards, and
// otherwise starts afresh. Without its state the command sends every file again and counts
// it as created. That makes no duplicates, but -delete no longer knows the earlier files.
//
// # Exit status
//
// It waits out a rate limit. It stops when every remaining file has failed, or when the
// account is held up by anything else, such as a revoked API key. The exit status is 0 if
// every file is in sync, 2 if the arguments are wrong, and otherwise 1.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/mattn/go-isatty"

	"github.com/sursa-go/sursa"
)

const (
	exitOK = iota
	exitFailed
	exitUsage
)

const usage = `sursa-sync keeps a Sursa card for each Markdown file under a folder.

Usage:
  SURSA_API_KEY=... sursa-sync [flags] FOLDER

It sends only what has changed. Ctrl-C loses nothing: run it again to finish.
Set SURSA_BASE_URL to call another address, such as that of sursa-fake.

It reads .md and .markdown files of up to 4 MiB, in UTF-8, and ignores hidden
names and node_modules. Links, blank files and files that cannot be read are
skipped and named, and keep their cards. A card's title is the heading on the
first line, or else the title in the front matter, or else the file's name.

The exit status is 0 if every file is in sync, 2 if the arguments are wrong,
and otherwise 1.

Flags:
`

// options is what the command line asks for.
type options struct {
	folder, prefix, state string
	delete                bool
}

// command is the program's surroundings.
type command struct {
	stdout, stderr io.Writer
	isTerminal     bool // of stderr
	transport      http.RoundTripper
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the program at once
	c := command{stdout: os.Stdout, stderr: os.Stderr, isTerminal: isatty.IsTerminal(os.Stderr.Fd()), transport: newTransport()}
	os.Exit(c.run(ctx, os.Args[1:]))
}

// run returns the exit status. Only the report goes to stdout.
func (c command) run(ctx context.Context, args []string) int {
	opts, err := c.parse(args)
	if errors.Is(err, flag.ErrHelp) {
		return exitOK
	} else if err != nil {
		return exitUsage
	}

	progress := &progress{out: c.stderr, isTerminal: c.isTerminal}
	r, err := c.sync(ctx, opts, progress)
	progress.clear()
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted: nothing is lost, so run it again to finish")
	}
	if err != nil {
		_, _ = fmt.Fprintln(c.stderr, "sursa-sync:", err)
	}
	if r != nil {
		_, _ = io.WriteString(c.stdout, r.String())
	}
	if err != nil || !r.isClean() {
		return exitFailed
	}
	return exitOK
}

// parse prints what is wrong with the arguments, if anything is.
func (c command) parse(args []string) (opts options, err error) {
	flags := flag.NewFlagSet("sursa-sync", flag.ContinueOnError)
	flags.SetOutput(c.stderr)
	flags.Usage = func() {
		_, _ = io.WriteString(c.stderr, usage)
		flags.PrintDefaults()
	}
	flags.StringVar(&opts.prefix, "prefix", "", "`text` to put before each card's ID, which is otherwise the file's path\n"+
		"within the folder. Give each folder its own, such as \"handbook/\", or\nfiles with the same path overwrite each other's cards")
	flags.BoolVar(&opts.delete, "delete", false, "remove the cards whose files are gone, if they were last written from\n"+
		"this folder with this prefix. It removes none if it finds no Markdown")
	flags.StringVar(&opts.state, "state", "", "the SQLite `file` that remembers what was sent. Give a new one to send\n"+
		"everything again (default: sursa-sync/state.db in your cache folder)")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if opts.folder = flags.Arg(0); flags.NArg() != 1 || opts.folder == "" {
		err = errors.New("give the folder to sync as the one argument, after any flags (see -h)")
		_, _ = fmt.Fprintln(c.stderr, "sursa-sync:", err)
	}
	return opts, err
}

// sync makes one run. It returns a report once it has begun to read files, even with an error.
func (c command) sync(ctx context.Context, opts options, progress *progress) (*report, error) {
	if os.Getenv("SURSA_API_KEY") == "" {
		return nil, errors.New("there is no API key: set SURSA_API_KEY")
	}
	gate := &gate{next: c.transport}
	client, err := sursa.NewClient(sursa.WithHTTPClient(&http.Client{Transport: gate}))
	if err != nil {
		return nil, err
	}
	folder, err := openFolder(opts.folder, opts.prefix)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.root.Close() }() // which was only read
	state, err := openState(ctx, opts.state, progress)
	if err != nil {
		return nil, err
	}
	defer state.close()

	j, err := newJob(ctx, state, folder, client, progress)
	if err != nil {
		return nil, err
	}
	if err = j.queue(ctx, opts.delete); err == nil {
		gate.open = j.read
		err = j.send(ctx)
	}
	// Even after Ctrl-C, the state and the report must say what was done.
	return j.report, errors.Join(err, j.finish(context.WithoutCancel(ctx)))
}
