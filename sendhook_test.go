package sursa_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

var errLockLost = errors.New("the lock is lost")

// allowing is a send hook that lets that many attempts go.
func allowing(sends int) sursa.CallOption {
	return sursa.WithSendHook(func(context.Context) error {
		if sends--; sends < 0 {
			return errLockLost
		}
		return nil
	})
}

func TestSendHookStopsACall(t *testing.T) {
	for _, c := range []struct {
		name    string
		steps   testkit.Steps
		outcome sursa.Outcome
	}{
		{"before any send", nil, sursa.OutcomeNotApplied},
		{"after a refusal", testkit.Steps{testkit.Failure(429)}, sursa.OutcomeNotApplied},
		{"after a send in doubt", testkit.Steps{testkit.Failure(502)}, sursa.OutcomeUnknown},
	} {
		testkit.BothWays(t, c.name, func(t *testing.T, send testkit.Post) {
			script := testkit.NewScript(t, append(c.steps, testkit.Created)...)
			err := send(t, sursa.DefaultProtocol(), script.Transport, allowing(len(c.steps)))
			expect.Is(t, err, errLockLost)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), c.outcome)
			expect.Equal(t, "retryable", sursa.IsRetryable(err), true)
			expect.Equal(t, "requests", len(script.Requests()), len(c.steps))
		})
	}
}

func TestSendHookMakesNoUnsafeResendRetryable(t *testing.T) {
	testkit.BothWays(t, "no key", func(t *testing.T, send testkit.Post) {
		script := testkit.NewScript(t, testkit.Failure(502), testkit.Created)
		err := send(t, testkit.Unkeyed(), script.Transport, allowing(1))
		expect.Equal(t, "outcome, retryable and requests", fmt.Sprint(sursa.OutcomeOf(err), sursa.IsRetryable(err), len(script.Requests())), "unknown false 1")
	})
}

func TestSendHookRunsAfterEachWait(t *testing.T) {
	testkit.BothWays(t, "Retry-After", func(t *testing.T, send testkit.Post) {
		script, start := testkit.NewScript(t, testkit.Limited("5"), testkit.Created), time.Now()
		var asked []time.Duration
		expect.NoError(t, send(t, sursa.DefaultProtocol(), script.Transport, sursa.WithSendHook(func(context.Context) error {
			asked = append(asked, time.Since(start))
			return nil
		})))
		expect.Equal(t, "times of the checks", fmt.Sprint(asked), fmt.Sprint([]time.Duration{0, script.Gaps()[0]}))
	})
}

func TestSendHookLeavesAJournalsWriteToALaterCall(t *testing.T) {
	for sends, outcome := range []sursa.Outcome{sursa.OutcomeNotApplied, sursa.OutcomeUnknown} {
		testkit.Bubble(t, outcome.String(), func(t *testing.T) {
			server, journal := sursatest.NewServer(t), sursatest.NewJournal()
			server.Inject(sursatest.Fault{AfterApply: true})
			err := testkit.Creates(journal.Once("acme", "ticket"), allowing(sends))(t, server.Client())
			expect.Is(t, err, errLockLost)
			expect.Equal(t, "outcome", sursa.OutcomeOf(err), outcome)
			expect.Equal(t, "retryable", sursa.IsRetryable(err), true)
			expect.Equal(t, "requests", len(server.Requests()), sends)

			expect.NoError(t, testkit.Creates(journal.Once("acme", "ticket"))(t, server.Client()))
			expect.Equal(t, "writes", testkit.Executed(server), 1)
		})
	}
}

func TestNilSendHookIsRefused(t *testing.T) {
	server := sursatest.NewServer(t)
	expect.Is(t, testkit.Creates(sursa.WithSendHook(nil))(t, server.Client()), sursa.ErrInvalidArgument)
	expect.Equal(t, "requests", len(server.Requests()), 0)
}

func TestAttemptSaysWhetherItMayBeRunning(t *testing.T) {
	for name, c := range map[string]struct {
		first http.HandlerFunc
		want  bool
	}{
		"no reply":        {testkit.Drop, true},
		"a timeout":       {testkit.Stall, true},
		"a gateway's 503": {testkit.Reply(503, "<html>"), true},
		"a 504":           {testkit.Failure(504), true},
		"the API's 500":   {testkit.Failure(500), false},
		"a 429":           {testkit.Failure(429), false},
	} {
		testkit.BothWays(t, name, func(t *testing.T, send testkit.Post) {
			var attempts []sursa.Attempt
			expect.NoError(t, send(t, sursa.DefaultProtocol(), testkit.NewScript(t, c.first, testkit.Created).Transport, testkit.RecordAttempts(&attempts)))
			expect.Equal(t, "the two attempts", fmt.Sprint(attempts[0].MayBeRunning, attempts[1].MayBeRunning), fmt.Sprint(c.want, false))
		})
	}
}
