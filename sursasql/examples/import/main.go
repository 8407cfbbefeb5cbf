// Command import shows an import that is killed midway and run again, and makes no card twice.
// The part to copy is import.go.
//
// The job is a real process with a real SQLite file, and is really killed. The server is a fake
// Sursa on loopback. The 30 hours between the runs pass only on that fake's clock, so that it
// forgets its idempotency keys. The second run therefore waits 10 seconds for the leases of the first.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

// journalVariable is set when this program starts itself as the job.
const journalVariable = "IMPORT_EXAMPLE_JOURNAL"

func main() {
	var err error
	if path := os.Getenv(journalVariable); path != "" {
		err = runJob(context.Background(), path)
	} else {
		err = show(context.Background(), sursatest.New(), os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func show(ctx context.Context, fake *sursatest.Fake, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "import")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	firstRun, kill := context.WithCancel(ctx)
	defer kill()
	server := httptest.NewServer(stallMidway(fake, kill))
	defer server.Close()
	job := func(ctx context.Context, apiKey string) error {
		cmd := exec.CommandContext(ctx, self)
		cmd.Env = append(cmd.Environ(), journalVariable+"="+filepath.Join(dir, "sursa.db"), "SURSA_BASE_URL="+server.URL, "SURSA_API_KEY="+apiKey)
		cmd.Stdout, cmd.Stderr = out, out
		return cmd.Run()
	}

	err = job(firstRun, "the-old-key")
	if firstRun.Err() == nil {
		return errors.Join(errors.New("the job ended before it could be killed"), err)
	}
	_, _ = fmt.Fprintf(out, "\nThe job has ended (%v). The server holds %d cards.\n", err, len(fake.Cards()))

	fake.Advance(30 * time.Hour)
	_, _ = fmt.Fprintln(out, "The server's clock moves on 30 hours, and the job runs again under a new API key.")
	_, _ = fmt.Fprintln(out, "Only that clock has moved, so the job first waits 10 s for the leases of the killed one.")
	if err := job(ctx, "the-new-key"); err != nil {
		return err
	}

	titles := map[string]bool{}
	for _, card := range fake.Cards() {
		titles[card.Title] = true
	}
	_, _ = fmt.Fprintf(out, "The server holds %d cards. Duplicates: %d.\n", len(fake.Cards()), len(fake.Cards())-len(titles))
	_, _ = fmt.Fprintln(out, "The unknown writes were on their way at the kill. Settle or Journal.Resolve decides them.")
	return nil
}

// stallMidway answers 100 requests, and then leaves one from each of the job's 8 workers
// unanswered. It saves half of those, and calls kill when it has them all.
func stallMidway(fake http.Handler, kill func()) http.Handler {
	const answered, workers = 100, 8
	var arrived, stalled atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := arrived.Add(1)
		if n <= answered || n > answered+workers {
			fake.ServeHTTP(w, r)
			return
		}
		if n%2 == 0 {
			fake.ServeHTTP(httptest.NewRecorder(), r)
		}
		_, _ = io.Copy(io.Discard, r.Body) // or net/http would not notice that the job has gone
		if stalled.Add(1) == workers {
			kill()
		}
		<-r.Context().Done()
	})
}
