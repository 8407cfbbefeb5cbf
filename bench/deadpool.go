package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/bench/peer"
)

// deadPool fills a client's pool, and then sends one POST on a route that ignores
// keys. Each pooled connection still delivers a request, but dies before the reply.
func deadPool(ctx context.Context, c contender) (string, error) {
	const poolSize = 8
	ctx, cancel := context.WithTimeout(ctx, 25*time.Second)
	defer cancel()

	var pooled sync.Map // by the connection's remote address
	var requests atomic.Int32
	full := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		n := requests.Add(1)
		if _, dead := pooled.LoadOrStore(r.RemoteAddr, true); dead {
			panic(http.ErrAbortHandler)
		}
		if n == poolSize {
			close(full)
		}
		select { // holding the first requests makes each open a connection
		case <-full:
			serveCard(w, cardJSON(""))
		case <-ctx.Done():
		}
	}))
	defer server.Close()

	create := c.new(peer.Config{URL: server.URL, Timeout: 5 * time.Second, Unkeyed: true})
	if _, err := drive(ctx, create, "text", poolSize, poolSize); err != nil {
		return "", fmt.Errorf("%s could not fill its pool: %w", c.name, err)
	}
	_, err := create(ctx, "text")
	switch runs := requests.Load() - poolSize; {
	case runs > 1:
		return fmt.Sprint(runs, " runs"), nil
	case err == nil:
		return "", fmt.Errorf("%s did not use a pooled connection", c.name)
	default:
		return "yes", nil
	}
}
