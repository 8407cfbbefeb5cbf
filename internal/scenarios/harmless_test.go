package scenarios_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/testkit"
)

// TestPacingDoesNoHarm runs seeded loads with pacing and without. The SDK's jitter
// is not seeded, so the margins are wide, and two loads in forty may miss them.
func TestPacingDoesNoHarm(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7)) //nolint:gosec // seeded on purpose
	var harmed []string
	var paced, unpaced int
	for range 40 {
		l := randomLoad(random)
		with, without := l.run(t), l.run(t, sursa.WithoutPacing())
		paced, unpaced = paced+with.requests, unpaced+without.requests
		slower := with.took > without.took*3/2+5*time.Second && with.ok < without.ok+l.calls/50
		if slower || with.ok < without.ok*9/10-l.calls/50 || with.unknown > without.unknown+l.calls/20 {
			harmed = append(harmed, fmt.Sprintf("%+v: %+v, and without pacing %+v", l, with, without))
		}
	}
	if len(harmed) > 2 {
		t.Errorf("pacing did harm:\n%s", strings.Join(harmed, "\n"))
	}
	testkit.AtMost(t, "requests with pacing", paced, unpaced*9/10)
}

type load struct {
	trouble           string
	rate              int // that the server allows, each second
	calls, goroutines int
	latency, deadline time.Duration
}

func randomLoad(r *rand.Rand) load {
	l := load{
		trouble: []string{"window", "bucket", "long window", "stray refusals", "outage"}[r.IntN(5)],
		rate:    20 + r.IntN(40), goroutines: 8 << r.IntN(4),
		latency: time.Duration(10+r.IntN(200)) * time.Millisecond, deadline: []time.Duration{8 * time.Second, time.Hour}[r.IntN(2)],
	}
	l.calls = 15 * l.rate
	return l
}

func (l load) answers() testkit.Answers {
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // seeded on purpose
	var fullAt time.Duration              // of the bucket
	used := map[time.Duration]int{}
	return map[string]testkit.Answers{
		"window": perSecond(l.rate, testkit.Limited("1")),
		"outage": until(8*time.Second, testkit.Always(testkit.Failure(503))),
		"bucket": func(_ *http.Request, at time.Duration) http.HandlerFunc {
			if fullAt > at+time.Second/2 {
				return testkit.Failure(429)
			}
			fullAt = max(fullAt, at) + time.Second/time.Duration(l.rate)
			return nil
		},
		"long window": func(_ *http.Request, at time.Duration) http.HandlerFunc {
			if used[at/(4*time.Second)]++; used[at/(4*time.Second)] > 4*l.rate {
				return testkit.Limited(fmt.Sprint(4 - int(at/time.Second%4)))
			}
			return nil
		},
		"stray refusals": func(*http.Request, time.Duration) http.HandlerFunc {
			return map[bool]http.HandlerFunc{true: testkit.Limited("1")}[random.IntN(10) == 0]
		},
	}[l.trouble]
}

type loadResult struct {
	ok, unknown, requests int
	took                  time.Duration
}

func (l load) run(t *testing.T, opts ...sursa.ClientOption) (r loadResult) {
	synctest.Test(t, func(t *testing.T) {
		u := testkit.NewUpstream(l.latency, l.answers())
		client := testkit.NewClient(t, u, opts...)
		errs := testkit.InParallel(l.calls, l.goroutines, func(int) error {
			ctx, cancel := context.WithTimeout(t.Context(), l.deadline)
			defer cancel()
			return client.Do(ctx, "POST", "/v1/x", nil, nil)
		})
		r = loadResult{ok: l.calls - len(errs), requests: u.Total(), took: u.Now()}
		for _, err := range errs {
			if sursa.OutcomeOf(err) == testkit.Unknown {
				r.unknown++
			}
		}
	})
	return r
}
