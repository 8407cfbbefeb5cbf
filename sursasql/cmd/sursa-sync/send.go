package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sursa-go/sursa/sursasql"
)

const (
	pollInterval = 50 * time.Millisecond
	patience     = 5 * time.Second        // before it says why nothing moves
	grace        = 500 * time.Millisecond // for replies on their way, since a send that is cut short holds up the file's next edit
)

// send runs the mirror until nothing is left that is worth waiting for.
func (j *job) send(ctx context.Context) error {
	if len(j.changes) == 0 {
		return nil
	}
	err := j.runMirror(ctx)
	if err == nil && isFullPlan(j.report.blocked) && slices.Contains(slices.Collect(maps.Values(j.changes)), remove) {
		return j.runMirror(ctx) // the removals may have made room
	}
	return err
}

func (j *job) runMirror(ctx context.Context) error {
	j.started.Store(false)
	group, ctx := errgroup.WithContext(ctx)
	running, stop := context.WithCancel(ctx)
	group.Go(func() error { return j.mirror.Run(running) })
	group.Go(func() error {
		defer stop()
		return j.watch(ctx)
	})
	return group.Wait()
}

func (j *job) watch(ctx context.Context) error {
	left, moved := len(j.changes), time.Now()
	for {
		start := time.Now()
		b, err := j.backlog(ctx)
		if err != nil {
			return err
		}
		if b.isOver() {
			if j.report.blocked = b.blocked; b.hopeful > 0 {
				return sleep(ctx, grace)
			}
			return nil
		}
		if b.left != left {
			left, moved = b.left, time.Now()
		}
		line := fmt.Sprintf("Sent %d of %d changes", len(j.changes)-left, len(j.changes))
		if time.Since(moved) < patience {
			j.progress.show(line)
		} else {
			j.progress.showDelay(line, b.delay())
		}
		// A large account takes a while to read, and a long wait needs no close watch.
		if err := sleep(ctx, max(pollInterval, 5*time.Since(start), min(time.Since(moved)/20, time.Second))); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// backlog is this run's changes that are still pending.
type backlog struct {
	left        int
	hopeful     int // those that have not failed, except on a rate limit
	hopefulOld  int // those of them that need no room in the plan
	rateLimited bool
	blocked     string
}

func (j *job) backlog(ctx context.Context) (b backlog, err error) {
	started := j.started.Load() // until then, a failure is an earlier run's
	if started {
		status, err := j.mirror.Status(ctx, j.account)
		if err != nil {
			return b, err
		}
		if b.rateLimited = isRateLimit(status.Blocked); !b.rateLimited {
			b.blocked = status.Blocked
		}
	}
	for record, err := range j.mirror.Records(ctx, j.account) {
		if err != nil {
			return b, err
		}
		change, ours := j.changes[record.ExternalID]
		if !ours || record.State != sursasql.StatePending {
			continue
		}
		b.left++
		b.rateLimited = b.rateLimited || started && isRateLimit(record.Reason)
		if !started || record.Reason == "" || isRateLimit(record.Reason) {
			if b.hopeful++; change != create {
				b.hopefulOld++
			}
		}
	}
	return b, nil
}

func (b backlog) isOver() bool {
	switch {
	case b.blocked == "":
		return b.hopeful == 0
	case isFullPlan(b.blocked):
		return b.hopefulOld == 0
	default:
		return true
	}
}

func (b backlog) delay() string {
	if b.rateLimited {
		return "waiting out the API's rate limit"
	}
	return "an interrupted or slow send can take 2 minutes"
}

func isRateLimit(reason string) bool { return strings.HasPrefix(reason, "429") }
func isFullPlan(reason string) bool  { return strings.HasPrefix(reason, "402") }
