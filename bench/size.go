package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// hello is built, and never run.
const hello = `package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sursa-go/sursa/bench/peer"
	client "github.com/sursa-go/sursa/bench/peer/%s"
)

func main() { fmt.Println(client.New(peer.Config{URL: os.Args[1]})(context.Background(), "hello")) }
`

// size builds a stripped program that makes one call with each client.
func size(ctx context.Context) (table, error) {
	dir, err := os.MkdirTemp("", "hello")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "hello")

	rows := table{{"Client", "Size"}}
	var baseline float64
	for i, c := range contenders() {
		if c.pkg == "" {
			continue
		}
		if err := os.WriteFile(source, fmt.Appendf(nil, hello, c.pkg), 0o600); err != nil {
			return nil, err
		}
		build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, source) //nolint:gosec // the paths are our own
		if out, err := build.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%w: %s", err, out)
		}
		info, err := os.Stat(binary)
		if err != nil {
			return nil, err
		}
		megabytes := float64(info.Size()) / 1e6
		if i == 0 {
			baseline = megabytes
		}
		rows = append(rows, []string{c.name, fmt.Sprintf("%.3f (%.1f MB)", megabytes/baseline, megabytes)})
	}
	return rows, nil
}
