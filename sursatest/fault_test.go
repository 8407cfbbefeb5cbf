package sursatest_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// story is the log in short: a status for each request, with "x" if it was executed and "r" if replayed.
func story(server *sursatest.Server) string {
	var parts []string
	for _, r := range server.Requests() {
		parts = append(parts, fmt.Sprint(r.Status)+map[bool]string{true: "x"}[r.Executed]+map[bool]string{true: "r"}[r.Replayed])
	}
	return strings.Join(parts, " ")
}

func TestFaults(t *testing.T) {
	for want, fault := range map[string]sursatest.Fault{
		"0 201x":              {},
		"0x 201r":             {AfterApply: true},
		"502x 502r 201r":      {AfterApply: true, Status: 502, Times: 2},
		"500x 201x":           {AfterApply: true, Status: 500, ReleaseKey: true},
		"503 503 503 503 503": {Status: 503, Times: -1},
		"409 201x":            {Status: 409, Code: sursa.CodeIdempotencyInProgress, RetryAfter: time.Millisecond},
		"201x":                {Hold: time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := sursatest.NewServer(t)
			server.Inject(fault)
			_, _ = create(t, server.Client(), "A")
			expect.Equal(t, "story", story(server), want)
			expect.Equal(t, "cards", len(server.Cards()), strings.Count(want, "x"))
		})
	}
}

func TestFaultSelectsItsRequests(t *testing.T) {
	server := sursatest.NewServer(t)
	server.Inject(sursatest.Fault{Method: "GET", Path: "/v1/cards/a", Skip: 1, Status: 410})
	for _, request := range []string{"DELETE a", "GET b", "GET a", "GET a", "GET a"} {
		method, id, _ := strings.Cut(request, " ")
		_ = server.Client().Do(t.Context(), method, "/v1/cards/"+id, nil, nil)
	}
	expect.Equal(t, "story", story(server), "404x 404x 404x 410 404x")
}

// The limit of the promise, and the guard against it.
func TestExternalIDGuardsAgainstACommitThatAnswers500(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{AfterApply: true, Status: 500, ReleaseKey: true})
		_, err := server.Client().Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "A", ExternalID: "e"})
		is(t, err, sursa.ErrConflict)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
		expect.Equal(t, "cards", len(server.Cards()), 1)
	})
}

type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Errorf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

func TestFaultThatNeverFiredFailsTheTest(t *testing.T) {
	for want, fault := range map[string]sursatest.Fault{
		"no request reached it": {Path: "/v1/mistyped"},
		"Status is neither":     {Status: 42},
		"need a Status":         {RetryAfter: time.Second},
	} {
		r := &recorder{}
		t.Run(want, func(t *testing.T) {
			r.TB = t
			server := sursatest.NewServer(r)
			server.Inject(fault)
			must(create(t, server.Client(), "A"))
		})
		expect.Contains(t, r.failure, want)
	}
}

func TestHeldRequestDoesNotOutliveTheTest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		t.Cleanup(func() { expect.Equal(t, "time taken", time.Since(start), 30*time.Second) })
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{Hold: 1000 * time.Hour})
		_, err := create(t, server.Client(once()), "A")
		is(t, err, sursa.ErrAttemptTimeout)
	})
}

func TestFaultRateIsRepeatableAndSafeToRetry(t *testing.T) {
	run := func(seed uint64) (log string) {
		synctest.Test(t, func(t *testing.T) {
			server := sursatest.NewServer(t)
			server.SetFaultRate(0.3, seed)
			client := server.Client(sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 20}))
			for range 100 {
				must(client.Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "A"}))
			}
			expect.Equal(t, "cards", len(server.Cards()), 100)
			log = story(server)
		})
		return log
	}
	expect.Equal(t, "same seed", run(1), run(1))
	expect.Different(t, "runs", run(1), run(2))
}
