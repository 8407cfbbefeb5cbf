package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/retryable"
)

// limited admits 100 requests in each second, and answers the rest with 429.
type limited struct {
	mu             sync.Mutex
	requests, used int
	resets         time.Time
}

func (l *limited) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	l.mu.Lock()
	if now := time.Now(); !now.Before(l.resets) {
		l.used, l.resets = 0, now.Add(time.Second)
	}
	l.requests++
	l.used++
	admitted := l.used <= 100
	l.mu.Unlock()
	if admitted {
		serveCard(w, cardJSON(""))
	} else {
		refuse(http.StatusTooManyRequests, "rate_limited", "1")(w, r)
	}
}

// load is a bulk job against a rate limit, on loopback.
func load(ctx context.Context) (table, error) { //nolint:unparam // every section has this signature
	rows := table{{"Client", "600 calls from 64 goroutines: failed", "requests a call", "time", "1,000 at once: failed", "requests a call", "time"}}
	for _, c := range append(contenders(), contender{name: "go-retryablehttp, `RetryMax: 20`", new: retryable.NewPatient}) {
		row := []string{c.name}
		for _, job := range []struct{ calls, goroutines int }{{600, 64}, {1000, 1000}} {
			limit := &limited{}
			server := httptest.NewServer(limit)
			start := time.Now()
			failed, _ := drive(ctx, c.new(peer.Config{URL: server.URL, Timeout: timeout}), markdown(200), job.calls, job.goroutines)
			took := time.Since(start)
			server.Close()
			row = append(row, fmt.Sprint(failed), fmt.Sprintf("%.2f", float64(limit.requests)/float64(job.calls)), fmt.Sprintf("%.1f s", took.Seconds()))
		}
		rows = append(rows, row)
	}
	return rows, nil
}
