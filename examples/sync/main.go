// Command sync makes a card of each Markdown file under a folder:
//
//	go run ./examples/sync [-prefix TEXT] FOLDER
//
// It upserts by relative path, so it is safe to stop with Ctrl-C and to run again.
// It never deletes a card. With no SURSA_API_KEY it syncs to the fake server.
//
// It reads .md and .markdown files of up to 4 MiB, in UTF-8. It skips hidden names,
// node_modules and links to folders. If the files fail for a common reason, such as
// a revoked API key, it stops early and says why once.
//
// A card's ID is the file's path in Unicode's NFC form, so give each folder its own
// -prefix. Its title is the document's first line if that is a heading, after any
// front matter. Otherwise it is the front matter's title, or the file's name.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

const concurrency = 8

func main() {
	prefix := flag.String("prefix", "", "`text` to put before each card's ID, which is otherwise the file's path within the folder.\n"+
		`Give each folder its own, such as "handbook/", or files with the same path overwrite each other's cards`)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, flag.Args(), *prefix)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sync:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, prefix string) error {
	var opts []sursa.ClientOption
	if os.Getenv("SURSA_API_KEY") == "" {
		fmt.Println("SURSA_API_KEY is not set, so this syncs to a fake server.")
		server := httptest.NewServer(sursatest.New())
		defer server.Close()
		opts = append(opts, sursa.WithAPIKey("any-key-will-do"), sursa.WithBaseURL(server.URL))
		if len(args) == 0 {
			args = []string{"."}
		}
	}
	if len(args) != 1 {
		return errors.New("give the folder to sync as the one argument, after any flags (see -h)")
	}
	client, err := sursa.NewClient(opts...)
	if err != nil {
		return err
	}
	names, failures, err := findMarkdown(args[0])
	if err != nil {
		return err
	}

	r := report{total: len(names), failures: failures}
	var wg sync.WaitGroup
	slots := make(chan struct{}, concurrency)
	for _, name := range names {
		if slots <- struct{}{}; ctx.Err() != nil || !r.start() {
			break
		}
		wg.Go(func() {
			defer func() { <-slots }()
			card, err := readCard(filepath.Join(args[0], name))
			if err == nil {
				_, err = client.Cards.UpsertByExternalID(ctx, cardID(prefix, name), card)
			}
			r.finish(name, err)
		})
	}
	wg.Wait()
	return r.print()
}
