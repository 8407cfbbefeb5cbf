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
	"github.com/sursa-go/sursa/bench/peer/aws"
	"github.com/sursa-go/sursa/bench/peer/ours"
)

// strained is a server that admits 100 requests in each second, and answers the rest with 429.
type strained struct {
	work             time.Duration // of a request that is admitted
	downFrom, downTo time.Duration // it answers 503 in between
	start            time.Time

	mu             sync.Mutex
	requests, used int
	second         time.Duration
}

func (s *strained) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	s.mu.Lock()
	now := time.Since(s.start)
	if now/time.Second != s.second {
		s.used, s.second = 0, now/time.Second
	}
	s.requests++
	s.used++
	used := s.used
	s.mu.Unlock()
	switch {
	case s.downFrom <= now && now < s.downTo:
		refuse(http.StatusServiceUnavailable, "unavailable", "")(w, r)
	case used > 100:
		refuse(http.StatusTooManyRequests, "rate_limited", "1")(w, r)
	default:
		time.Sleep(s.work)
		serveCard(w, cardJSON(""))
	}
}

// traffic is a load and the server that it meets.
type traffic struct {
	calls      int
	goroutines int           // each makes its next call when its last one ends; or else
	every      time.Duration // a call begins this often
	deadline   time.Duration

	work, downFrom, downTo time.Duration
}

// run returns a row of the table. A call that its deadline cut off may have left its outcome in doubt.
func (t traffic) run(ctx context.Context, c contender) []string {
	s := &strained{work: t.work, downFrom: t.downFrom, downTo: t.downTo, start: time.Now()}
	server := httptest.NewServer(s)
	create := c.new(peer.Config{URL: server.URL, Timeout: timeout})
	var begun, cutOff atomic.Int64
	failed, _ := drive(ctx, func(ctx context.Context, text string) (string, error) {
		time.Sleep(time.Until(s.start.Add(time.Duration(begun.Add(1)) * t.every)))
		ctx, cancel := context.WithTimeout(ctx, t.deadline)
		defer cancel()
		id, err := create(ctx, text)
		if err != nil && ctx.Err() != nil {
			cutOff.Add(1)
		}
		return id, err
	}, markdown(200), t.calls, t.goroutines)
	took := time.Since(s.start)
	server.Close()
	return []string{
		c.name, fmt.Sprint(failed), fmt.Sprint(cutOff.Load()),
		fmt.Sprintf("%.2f", float64(s.requests)/float64(t.calls)), fmt.Sprintf("%.1f s", took.Seconds()),
	}
}

// compare runs the traffic on loopback with each client, a few at a time since they mostly wait.
func (t traffic) compare(ctx context.Context) (table, error) {
	field := append(contenders(),
		contender{name: "this SDK, `MaxAttempts: 11`", new: ours.NewTuned},
		contender{name: "this SDK, `WithoutPacing`", new: ours.NewUnpaced},
		contender{name: "AWS standard retryer", new: aws.NewStandard},
		contender{name: "AWS adaptive retryer", new: aws.NewAdaptive},
	)
	rows := make(table, 1+len(field))
	rows[0] = []string{"Client", "Failed", "Of those, at the deadline", "Requests a call", "Time"}
	var wg sync.WaitGroup
	slots := make(chan struct{}, 4)
	for i, c := range field {
		slots <- struct{}{}
		wg.Go(func() {
			rows[i+1] = t.run(ctx, c)
			<-slots
		})
	}
	wg.Wait()
	return rows, nil
}

func bulk() traffic { return traffic{calls: 2000, goroutines: 64, deadline: 2 * time.Minute} }

func burst() traffic { return traffic{calls: 1000, goroutines: 1000, deadline: 2 * time.Minute} }

func overload() traffic {
	return traffic{calls: 2000, goroutines: 2000, every: 5 * time.Millisecond, deadline: 5 * time.Second, work: time.Second}
}

func outage() traffic {
	return traffic{
		calls: 1500, goroutines: 1500, every: 20 * time.Millisecond, deadline: 2 * time.Minute,
		downFrom: 2 * time.Second, downTo: 25 * time.Second,
	}
}
