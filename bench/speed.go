package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/bench/peer"
)

const (
	rounds  = 21
	timeout = 30 * time.Second
)

// drive makes the calls from that many goroutines. It returns how many failed, and one of their errors.
func drive(ctx context.Context, create peer.Create, text string, calls, goroutines int) (failed int, sample error) {
	var next atomic.Int64
	var mu sync.Mutex
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for next.Add(1) <= int64(calls) {
				if id, err := create(ctx, text); err != nil || id != cardID {
					mu.Lock()
					failed, sample = failed+1, fmt.Errorf("got card %q and error %w", id, err)
					mu.Unlock()
				}
			}
		})
	}
	wg.Wait()
	return failed, sample
}

// result is the cost of one call. Ratios are to the first client.
type result struct{ micros, ratio, allocs float64 }

// race runs the clients in turn, round after round, and takes the median of each
// figure. A ratio compares within one round, so a machine's drift cancels out.
func race(ctx context.Context, clients []peer.Create, text string, calls, goroutines int) ([]result, error) {
	samples := make([][]result, len(clients))
	for round := range rounds {
		for i, create := range clients {
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			start := time.Now()
			if _, err := drive(ctx, create, text, calls, goroutines); err != nil {
				return nil, err
			}
			micros := float64(time.Since(start).Microseconds()) / float64(calls)
			runtime.ReadMemStats(&after)
			samples[i] = append(samples[i], result{micros: micros, allocs: float64(after.Mallocs-before.Mallocs) / float64(calls)})
			samples[i][round].ratio = micros / samples[0][round].micros
		}
	}
	results := make([]result, len(clients))
	for i, s := range samples {
		results[i] = result{
			median(s, func(r result) float64 { return r.micros }),
			median(s, func(r result) float64 { return r.ratio }),
			median(s, func(r result) float64 { return r.allocs }),
		}
	}
	return results, nil
}

func median[T any](samples []T, figure func(T) float64) float64 {
	var values []float64
	for _, s := range samples {
		values = append(values, figure(s))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// inMemory is a transport that reads each request and answers with one card.
type inMemory []byte

func (card inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	_, _ = io.Copy(io.Discard, r.Body)
	return &http.Response{
		StatusCode: http.StatusCreated, Request: r,
		Header:        http.Header{"Content-Type": {"application/json"}, mark: {requestID}},
		ContentLength: int64(len(card)), Body: io.NopCloser(bytes.NewReader(card)),
	}, r.Body.Close()
}

// overhead is the cost of a successful call with no network. The text goes both ways.
func overhead(ctx context.Context) (table, error) {
	rows := table{{"Client"}}
	for _, c := range contenders() {
		rows = append(rows, []string{c.name})
	}
	for _, body := range []struct {
		name, text string
		calls      int
	}{{"200 B", markdown(200), 5000}, {"64 KiB", markdown(64 << 10), 80}, {"64 KiB in Japanese", japanese(64 << 10), 80}} {
		text := body.text
		var clients []peer.Create
		for _, c := range contenders() {
			clients = append(clients, c.new(peer.Config{URL: "https://api.test", Transport: inMemory(cardJSON(text)), Timeout: timeout}))
		}
		results, err := race(ctx, clients, text, body.calls, 1)
		if err != nil {
			return nil, err
		}
		rows[0] = append(rows[0], body.name+": time", "allocations")
		for i, r := range results {
			rows[i+1] = append(rows[i+1], fmt.Sprintf("%.2f (%.1f µs)", r.ratio, r.micros), fmt.Sprintf("%.0f", r.allocs))
		}
	}
	return rows, nil
}

func serveCard(w http.ResponseWriter, card []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set(mark, requestID)
	_, _ = w.Write(card)
}

// concurrency is 64 goroutines on loopback, each client with its own transport.
func concurrency(ctx context.Context) (table, error) {
	text := markdown(200)
	card := cardJSON(text)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		serveCard(w, card)
	}))
	defer server.Close()

	field := contenders()
	var clients []peer.Create
	for _, c := range field {
		clients = append(clients, c.new(peer.Config{URL: server.URL, Timeout: timeout}))
	}
	results, err := race(ctx, clients, text, 2000, 64)
	rows := table{{"Client", "Time", "Allocations, with the server's"}}
	for i, r := range results {
		rows = append(rows, []string{field[i].name, fmt.Sprintf("%.2f (%.0f µs)", r.ratio, r.micros), fmt.Sprintf("%.0f", r.allocs)})
	}
	return rows, err
}
