// Command sync makes a card of each Markdown file under a folder:
//
//	go run ./examples/sync FOLDER
//
// It upserts by relative path, so it is safe to stop with Ctrl-C and to run again.
// It never deletes a card. With no SURSA_API_KEY it syncs to the fake server.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

const concurrency = 8

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sync:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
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
		return errors.New("give one argument, the folder to sync")
	}
	client, err := sursa.NewClient(opts...)
	if err != nil {
		return err
	}
	names, failures, err := findMarkdown(args[0])
	if err != nil {
		return err
	}

	var mu sync.Mutex
	var wg sync.WaitGroup
	slots, started, synced := make(chan struct{}, concurrency), 0, 0
	for _, name := range names {
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		started++
		wg.Go(func() {
			defer func() { <-slots }()
			err := syncFile(ctx, client, args[0], name)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures[name] = err
			} else if synced++; synced%(len(names)/100+1) == 0 {
				fmt.Fprintf(os.Stderr, "\r%d of %d", synced, len(names))
			}
		})
	}
	wg.Wait()

	fmt.Fprint(os.Stderr, "\r")
	fmt.Printf("%d of %d files synced, %d failed, %d not started.\n", synced, len(names), len(failures), len(names)-started)
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		outcome := sursa.OutcomeNotApplied // of a file that could not be read
		if e, ok := errors.AsType[*sursa.CallError](failures[name]); ok {
			outcome = e.Outcome
		}
		fmt.Printf("%q: %v: %v\n", name, outcome, failures[name])
	}
	if len(failures) > 0 || synced < len(names) {
		return errors.New("not every file was synced; it is safe to run this again")
	}
	return nil
}

func syncFile(ctx context.Context, client *sursa.Client, root, name string) error {
	card, err := readCard(filepath.Join(root, name))
	if err != nil {
		return err
	}
	_, err = client.Cards.UpsertByExternalID(ctx, name, card)
	return err
}
