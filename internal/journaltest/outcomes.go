package journaltest

import (
	"context"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// outcomes checks what a call reports when it, or the store, fails.
func outcomes(s suite) {
	s.both("a key of the request or of the entry casts no doubt", func(w world) {
		w.server.Inject(limited())
		step := testkit.Posting(testkit.Through(w.T, w.via), testkit.BaseURL+path, "{}")
		w.ends(sursa.Track(w.ctx, step, w.once(), testkit.MaxAttempts(1)), notApplied, true)
		w.ends(w.meets(limited()), notApplied, true)
	})
	for outcome, first := range map[sursa.Outcome]func(world){
		notApplied: func(world) {},
		unknown:    func(w world) { _ = w.meets(lostReply()) },
		applied:    func(w world) { w.succeeds() },
	} {
		s.both("a call that sends nothing has the name's outcome/"+outcome.String(), func(w world) {
			first(w)
			before, requests := w.stored(), len(w.server.Requests())
			w.ends(sursa.Track(w.ctx, func(context.Context) error { return sursa.ErrNotSent }, w.once()), outcome, false)
			w.ends(w.try(sursa.WithAttemptTimeout(-1)), outcome, false, sursa.ErrInvalidArgument)
			expect.Equal(w, "entry", w.stored(), before)
			expect.Equal(w, "requests", len(w.server.Requests()), requests)
		})
	}
	for name, r := range map[string]struct {
		fault func() fault
		takes time.Duration
	}{
		"is down":                    {func() fault { return down }, 0},
		"cannot write":               {func() fault { return failsAt("swap", 1) }, 0},
		"loses the commit's answer":  {func() fault { return failsAt("swapped", 1) }, 0},
		"does not answer within 5 s": {func() fault { return hung }, 5 * time.Second},
	} {
		s.both("nothing is sent or lost if the store "+name, func(w world) {
			w = w.unkeyed()
			w.link.fail(r.fault())
			w.took(r.takes, func() {
				err := w.try()
				w.ends(err, unknown, true)
				expect.IsNot(w, err, context.DeadlineExceeded)
			})
			w.served(0, 0)
			expect.Equal(w, "entry", w.stored(), "")
			w.took(0, func() { w.restarted().succeeds() })
		})
	}
	s.both("a store that panics does not hang the call", func(w world) {
		w.link.fail(func(context.Context, string) error { panic("no table") })
		err := w.try()
		w.ends(err, unknown, true)
		expect.Says(w, err, "no table")
		w.served(0, 0)
	})
	s.by("a fault of the store leaves no doubt once the function has got past it", func(w world) {
		w = w.unkeyed()
		w.link.fail(failsAt("load", 1))
		w.server.Inject(limited())
		w.ends(sursa.Track(w.ctx, testkit.InSequence(w.step, w.step), w.once(), testkit.MaxAttempts(1)), notApplied, true)
		w.succeeds()
	}, tracked)
	s.both("a context that has ended cannot read the entry", func(w world) {
		ctx, cancel := context.WithCancel(w.ctx)
		cancel()
		w.ends(w.in(ctx).try(), unknown, true, context.Canceled)
		w.served(0, 0)
	})
	s.both("one that ends after the name was taken leaves the entry as it was", func(w world) {
		_ = w.meets(limited())
		before := w.stored()
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		w.link.fail(func(_ context.Context, point string) error {
			if point == "swapped" {
				cancel()
			}
			return nil
		})
		expect.Equal(w, "retryable", sursa.IsRetryable(w.in(ctx).changed().try()), true)
		expect.Equal(w, "entry", w.stored(), before)
		w.served(1, 0)
	})
	s.both("the result is stored although the context has ended", func(w world) {
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		_ = w.unkeyed().in(ctx).try(sursa.WithAttemptHook(func(context.Context, sursa.Attempt) { cancel() }))
		w.took(0, func() { w.unkeyed().succeeds() })
		w.served(1, 1)
	})
	s.both("a refusal that cannot be stored is still reported", func(w world) {
		w.ends(w.around(func() { w.link.fail(down) }, nil).meets(limited()), notApplied, true)
		time.Sleep(lease)
		w.lists(w.name)
	})
	for _, point := range []string{"swap", "swapped"} {
		s.both("a success survives one failure at "+point, func(w world) {
			w.link.fail(failsAt(point, 2))
			expect.Equal(w, "ID", w.unkeyed().succeeds(), w.unkeyed().succeeds())
			w.served(1, 1)
		})
	}
	s.both("a panic lets the name go, in doubt", func(w world) {
		func() {
			defer func() { expect.Equal(w, "panic", recover(), "below") }()
			_ = w.around(nil, func() { panic("below") }).try()
		}()
		w.lists(w.name)
	})
}
