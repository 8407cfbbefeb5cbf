package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestFailureCommonToAllFilesIsSaidOnce(t *testing.T) {
	for _, status := range []int{301, 401, 402, 403, 404, 500} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			withRig(t, numbered(60), func(t *testing.T, r *rig) {
				r.Inject(sursatest.Fault{Status: status, Times: -1})
				res := r.sync().expect(t, exitFailed, "60 left for the next run")
				expect.Contains(t, res.stdout, fmt.Sprint("would fail in the same way: ", status, " fake.injected"))
				expect.Equal(t, "mentions", strings.Count(res.stderr+res.stdout, "fake.injected"), 1)

				tried := map[string]bool{}
				for _, request := range r.Requests() {
					tried[request.Path] = true
				}
				expect.Between(t, "files tried", len(tried), 1, 32)
			})
		})
	}
}

func TestServerThatIsDownIsSaidOnce(t *testing.T) {
	for _, n := range []int{3, 15, 40} {
		withRig(t, numbered(n), func(t *testing.T, r *rig) {
			up := r.transport
			r.transport = roundTripFunc(func(*http.Request) (*http.Response, error) {
				return nil, &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connection refused")}
			})
			res := r.sync().expect(t, exitFailed, fmt.Sprint(n, " left for the next run"))
			expect.Equal(t, "mentions in "+res.stdout, strings.Count(res.stdout, "connection refused"), 1)

			r.transport = up // and the last run's failures must not stop this one
			r.sync().expect(t, exitOK, fmt.Sprint(n, " created"))
		})
	}
}

func TestItStopsOnceEveryRemainingFileHasFailed(t *testing.T) {
	withRig(t, files{"bad.md": "a", "slow.md": "b", "good.md": "c"}, func(t *testing.T, r *rig) {
		r.Inject(sursatest.Fault{Path: upsertPath("bad.md"), Status: 403, Times: -1})
		r.Inject(sursatest.Fault{Path: upsertPath("slow.md"), Hold: 10 * time.Second})
		res := r.sync().expect(t, exitFailed, "2 created, 1 left for the next run")
		expect.Contains(t, res.stdout, "Failed: 403 fake.injected")
		expect.Contains(t, res.stdout, "\n  \"bad.md\"\n")
		expect.Between(t, "time", res.took, 10*time.Second, 11*time.Second)
	})
}

func TestRefusedFileIsNamedAndKeepsItsCard(t *testing.T) {
	withRig(t, numbered(40), func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "40 created")
		for name := range numbered(40) {
			r.write(files{name: "edited"})
		}
		r.Inject(sursatest.Fault{Status: 422, Times: 40})
		res := r.sync("-delete").expect(t, exitFailed, "40 refused")
		expect.Equal(t, "causes", strings.Count(res.stdout, "Refused: 422 fake.injected"), 1)
		expect.Equal(t, "names", strings.Count(res.stdout, `  "note-`), 40)
		expectBodies(t, r.Fake, numbered(40))

		r.sync().expect(t, exitOK, "40 changed")
	})
}

func TestRateLimitIsWaitedOut(t *testing.T) {
	withRig(t, numbered(3), func(t *testing.T, r *rig) {
		r.SetRateLimit(0)
		time.AfterFunc(3*time.Minute, func() { r.SetRateLimit(-1) })
		res := r.sync().expect(t, exitOK, "3 created")
		expect.Equal(t, "notes in "+res.stderr, strings.Count(res.stderr, "waiting out the API's rate limit"), 1)
	})
}

func TestFullPlanLetsEditsAndRemovalsFinish(t *testing.T) {
	withRig(t, files{"a.md": "a", "b.md": "b"}, func(t *testing.T, r *rig) {
		r.SetCardLimit(2)
		r.sync().expect(t, exitOK, "2 created")
		r.write(numbered(40))
		r.write(files{"a.md": "edited"})
		r.remove("b.md")
		r.Inject(sursatest.Fault{Path: upsertPath("a.md"), Hold: 3 * time.Second})
		r.Inject(sursatest.Fault{Method: http.MethodDelete, Hold: 5 * time.Second})

		res := r.sync("-delete").expect(t, exitFailed, "1 created, 1 changed, 1 removed, 39 left for the next run")
		expect.Equal(t, "causes", strings.Count(res.stdout, "402 fake.card_limit"), 1)

		r.SetCardLimit(-1)
		r.sync().expect(t, exitOK, "39 created, 2 unchanged")
	})
}

func TestEditAfterAnInterruptedSendWaitsAndSaysWhy(t *testing.T) {
	withRig(t, files{"a.md": "old"}, func(t *testing.T, r *rig) {
		r.Inject(sursatest.Fault{Hold: time.Minute})
		r.ctrlCAfter = time.Second
		r.sync().expect(t, exitFailed, "1 left for the next run")

		r.write(files{"a.md": "new"})
		expect.Contains(t, r.sync().expect(t, exitOK, "1 created").stderr, "Sent 0 of 1 changes: an interrupted")
		time.Sleep(time.Minute)
		expectBodies(t, r.Fake, files{"a.md": "new"})
	})
}
