package defaults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	kit "github.com/sursa-go/sursa/internal/testkit"
)

func TestJoinedErrorsAreJudgedTogether(t *testing.T) {
	bothWays(t, "errors", func(t *testing.T, send way) {
		failed := func(status int) error {
			return send(t, sursaRules(), kit.NewScript(t, kit.Failure(status)).Transport, post)
		}
		limited, lost, refused := failed(429), failed(502), failed(400)
		settle := func(err error) error {
			return sursa.Settle(t.Context(), err, sursa.Lookup{Lag: time.Second, Find: func(context.Context) (bool, error) { return false, nil }})
		}
		for name, c := range map[string]struct {
			err       error
			want      sursa.Outcome
			retryable bool
		}{
			"not applied first": {errors.Join(limited, lost), unknown, true},
			"unknown first":     {errors.Join(lost, refused), unknown, false},
			"nested":            {fmt.Errorf("job: %w", errors.Join(limited, fmt.Errorf("%w and %w", refused, lost))), unknown, false},
			"in agreement":      {errors.Join(limited, refused), notApplied, false},
			"one was settled":   {errors.Join(limited, settle(lost)), notApplied, true},
		} {
			expect.Equal(t, name+": outcome", sursa.OutcomeOf(c.err), c.want)
			expect.Equal(t, name+": retryable", sursa.IsRetryable(c.err), c.retryable)
		}
		expect.Equal(t, "receipt of a settled join", receiptOf(t, settle(errors.Join(limited, lost))), sursa.Receipt{})
	})
}

func TestArgumentErrorRefusesTheCall(t *testing.T) {
	bad := sursa.WithArgumentError(errNoID)
	runRows(t, []row{
		{name: "an error", p: sursaRules(), request: post, opt: bad, steps: steps(kit.Created), outcome: notApplied, final: true, is: errNoID},
		{name: "nil", p: sursaRules(), request: post, opt: sursa.WithArgumentError(nil), steps: steps(kit.Created), sends: 1, outcome: applied},
	})
	bothWays(t, "and keeps a receipt's doubt", func(t *testing.T, send way) {
		s := newStore(t)
		receipt := s.inDoubt(t, send, sursaRules(), post)
		err := send(t, sursaRules(), s.Transport, corrected, bad, sursa.WithReceipt(receipt))
		ended(t, err, unknown, s.Script, 1)
		expect.Is(t, err, errNoID, sursa.ErrInvalidArgument)
		expect.Equal(t, "receipt", receiptOf(t, err), receipt)
	})
	kit.Bubble(t, "and runs the hooks", func(t *testing.T) {
		var ends []error
		err := byDo(t, sursaRules(), newStore(t).Transport, post, bad, kit.RecordEnds(&ends))
		expect.Is(t, errors.Join(ends...), err, errNoID)
	})
}

func TestAPIKeyInThePathIsRedacted(t *testing.T) {
	r := request{path: "/bot" + kit.APIKey + "/send"}
	for name, send := range map[string]func(*testing.T, *kit.Script, ...sursa.ClientOption) error{
		"by Do": func(t *testing.T, s *kit.Script, opts ...sursa.ClientOption) error {
			return kit.NewClient(t, s.Transport, append(opts, sursa.WithProtocol(noKeys()))...).Do(t.Context(), "POST", r.path, nil, nil)
		},
		"by Transport": func(t *testing.T, s *kit.Script, opts ...sursa.ClientOption) error {
			return sursa.Track(t.Context(), kit.Posting(kit.Above(t, noKeys(), s.Transport, opts...), kit.BaseURL+r.path, ""))
		},
	} {
		kit.Bubble(t, name, func(t *testing.T) {
			var log bytes.Buffer
			var attempts []sursa.Attempt
			server := kit.NewScript(t, kit.Limited("1"), kit.Limited("1"), kit.Limited("1"), kit.Drop)
			err := send(t, server, kit.DebugLogger(&log), kit.RecordAttempts(&attempts))
			ended(t, err, unknown, server, 4)
			expect.Equal(t, "path sent", server.Requests()[0].URL.Path, r.path)
			expect.Omits(t, fmt.Sprintf("%v %s %s %+v", err, expect.As[*sursa.CallError](t, err).Path, &log, attempts), kit.APIKey)
		})
	}
}

func TestRedirectIsQuotedWithoutItsSecrets(t *testing.T) {
	bothWays(t, "a 302", func(t *testing.T, send way) {
		err := send(t, sursaRules(), kit.NewScript(t, kit.Reply(302, "", "Location", "http://ann:hunter2@files.test/next?sig=s3cret#t0ken")).Transport, post)
		expect.Says(t, err, "files.test/next")
		expect.Omits(t, fmt.Sprint(err), "ann:", "hunter2", "s3cret", "t0ken")
	})
}
