package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sursa-go/sursa/bench/peer"
)

// trial is what one client did about one fault.
type trial struct {
	id   string
	err  error
	took time.Duration
	keys []string // of each POST
	gets int
}

func recovered(t trial) bool {
	return t.err == nil && t.id == cardID && t.keys[0] != "" && len(slices.Compact(t.keys)) == 1
}

func stoppedAtOnce(t trial) bool {
	return t.err != nil && len(t.keys) == 1 && t.gets == 0 && t.took < time.Second
}

type fault struct {
	name     string
	times    int // how many requests meet it
	answer   http.HandlerFunc
	survived func(trial) bool
}

func catalogue() []fault {
	const always = 1000
	lose := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	half := func(then http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			serveCard(w, cardJSON("")[:20])
			_ = http.NewResponseController(w).Flush()
			then(w, r)
		}
	}
	return []fault{
		{"A lost reply", 1, lose, recovered},
		{"A cut body", 1, half(lose), recovered},
		{"A stalled body", 1, half(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), recovered},
		{`"In progress", twice`, 2, refuse(http.StatusConflict, "api.idempotency_in_progress", "1"), recovered},
		{"`Retry-After: 2` is waited for", 1, refuse(http.StatusTooManyRequests, "rate_limited", "2"),
			func(t trial) bool { return recovered(t) && t.took >= 2*time.Second }},
		{"An HTML 503", 1, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = io.WriteString(w, "<html>Try later</html>")
		}, recovered},
		{"A sign-in page with status 200", 1, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<html>Sign in</html>")
		}, recovered},
		{"A mismatch is not retried", always, refuse(http.StatusConflict, "api.idempotency_mismatch", ""), stoppedAtOnce},
		{"`Retry-After: 3600` fails at once", always, refuse(http.StatusTooManyRequests, "quota", "3600"), stoppedAtOnce},
		{"Every reply lost: the error gives the key", always, lose,
			func(t trial) bool { return t.err != nil && strings.Contains(t.err.Error(), t.keys[0]) }},
		{"A 302 is no success", always, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }, stoppedAtOnce},
	}
}

func refuse(status int, code, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set(mark, requestID)
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"error":{"code":%q,"message":"refused"}}`, code)
	}
}

func try(ctx context.Context, c contender, f fault) trial {
	var t trial
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		mu.Lock()
		if r.Method == http.MethodPost {
			t.keys = append(t.keys, r.Header.Get("Idempotency-Key"))
		} else {
			t.gets++
		}
		faulty := r.Method == http.MethodPost && len(t.keys) <= f.times
		mu.Unlock()
		if faulty {
			f.answer(w, r)
		} else {
			serveCard(w, cardJSON(""))
		}
	}))
	ctx, cancel := context.WithTimeout(ctx, 25*time.Second)
	defer cancel()
	start := time.Now()
	id, err := c.new(peer.Config{URL: server.URL, Timeout: 5 * time.Second})(ctx, "text")
	took := time.Since(start)
	server.Close()
	t.id, t.err, t.took = id, err, took
	return t
}

// verdict is a cell of the table.
func (f fault) verdict(t trial) string {
	switch {
	case len(t.keys) == 0:
		return fmt.Sprint("not sent: ", t.err)
	case f.survived(t):
		return "yes"
	case t.err == nil && (t.id != cardID || t.gets > 0):
		return "false success"
	default:
		return "no"
	}
}

// faults shows which faults each client survives, on loopback.
func faults(ctx context.Context) (table, error) {
	list, field := catalogue(), contenders()
	cells := make([][]string, len(field))
	var wg sync.WaitGroup
	for i, c := range field {
		cells[i] = make([]string, len(list))
		for j, f := range list {
			wg.Go(func() { cells[i][j] = f.verdict(try(ctx, c, f)) })
		}
	}
	wg.Wait()

	rows := table{{"Client"}}
	for _, f := range list {
		rows[0] = append(rows[0], f.name)
	}
	rows[0] = append(rows[0], "A dead pool: an unkeyed POST runs once", "Handled")
	for i, c := range field {
		// One at a time, since closing any test server empties net/http's default pool.
		last, err := deadPool(ctx, c)
		if err != nil {
			return nil, err
		}
		row := slices.Concat([]string{c.name}, cells[i], []string{last})
		handled := len(slices.DeleteFunc(slices.Clone(row), func(cell string) bool { return cell != "yes" }))
		rows = append(rows, append(row, fmt.Sprint(handled)))
	}
	return rows, nil
}
