package journaltest

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

const lag = 20 * time.Second

func finds(found bool) sursa.Lookup {
	return sursa.Lookup{Lag: lag, Find: func(context.Context) (bool, error) { return found, nil }}
}

// settling checks what Settle records.
func settling(s suite) {
	s.both("found", func(w world) {
		w = w.unkeyed()
		expect.NoError(w, sursa.Settle(w.ctx, w.meets(lostReply()), finds(true)))
		w.lists()
		noReply := w.try()
		w.ends(noReply, applied, false)
		expect.NoError(w, sursa.Settle(w.ctx, noReply, finds(true)))
		w.ends(sursa.Settle(w.ctx, noReply, finds(false)), applied, false)
		w.ends(w.try(), applied, false)
		w.served(1, 1)
	})
	s.both("not found", func(w world) {
		w = w.unkeyed()
		err := w.meets(lostRequest())
		w.took(lag, func() { w.ends(sursa.Settle(w.ctx, err, finds(false)), notApplied, true) })
		w.lists()
		w.succeeds()
		w.served(2, 1)
	})
	s.both("a wrong not found repeats no keyed write", func(w world) {
		w.ends(sursa.Settle(w.ctx, w.meets(lostReply()), finds(false)), notApplied, true)
		w.succeeds()
		w.served(2, 1)
	})
	s.both("a look-up that proves nothing records nothing", func(w world) {
		err := w.meets(lostReply())
		w.ends(sursa.Settle(w.ctx, err, sursa.Lookup{Find: finds(false).Find}), unknown, true)
		w.ends(sursa.Settle(w.ctx, err, sursa.Lookup{Lag: lag, Find: func(context.Context) (bool, error) { return false, io.EOF }}), unknown, true, io.EOF)
		w.link.fail(failsAt("swap", 1))
		w.ends(sursa.Settle(w.ctx, err, finds(false)), unknown, true, errStore)
		w.lists(w.name)
	})
	s.both("it waits for a live call", func(w world) {
		err := w.meets(lostRequest())
		w.server.Inject(lostRequest())
		end := w.slow(15 * time.Second).start(testkit.MaxAttempts(1))
		w.took(15*time.Second+lag, func() { w.ends(sursa.Settle(w.ctx, err, finds(false)), notApplied, true) })
		w.ends(end(), unknown, true)
	})
	for _, idle := range []time.Duration{0, lease + lag/2, time.Hour} {
		s.both(fmt.Sprint("Lag counts from the end of the last lease/", idle), func(w world) {
			err := w.meets(lostRequest())
			w.server.Inject(lostRequest())
			w.crash()
			time.Sleep(idle)
			w.took(max(lease+lag-idle, 0), func() { w.ends(sursa.Settle(w.ctx, err, finds(false)), notApplied, true) })
		})
	}
	s.by("a write that bypassed the Transport had no lease, and gets its whole Lag", func(w world) {
		_ = w.meets(limited())
		time.Sleep(time.Hour)
		err := sursa.Track(w.ctx, func(context.Context) error { return io.EOF }, w.once())
		w.took(lag, func() {
			expect.Equal(w, "outcome", sursa.OutcomeOf(sursa.Settle(w.ctx, err, finds(false))), notApplied)
		})
	}, tracked)
	s.both("an entry that changed during the look-up stays in doubt", func(w world) {
		err := w.meets(lostRequest())
		time.Sleep(lag)
		w.ends(sursa.Settle(w.ctx, err, sursa.Lookup{Lag: lag, Find: func(context.Context) (bool, error) {
			_ = w.meets(lostReply())
			return false, nil
		}}), unknown, true)
		w.lists(w.name)
	})
	s.both("an old error does not free a write that was applied since", func(w world) {
		err := w.meets(lostRequest())
		w.succeeds()
		w.ends(sursa.Settle(w.ctx, err, finds(false)), applied, false)
		w.succeeds()
		w.served(2, 1)
	})
	s.both("it does not speak for a different request", func(w world) {
		old := w.meets(lostRequest())
		changed := w.changed().try()
		expect.Equal(w, "error", sursa.Settle(w.ctx, changed, finds(true)), changed)
		_, _ = w.resolve(notApplied), w.changed().meets(lostReply())
		for _, found := range []bool{false, true} {
			_ = sursa.Settle(w.ctx, old, finds(found))
			w.lists(w.name)
		}
	})
	s.both("a key with an answer saved under it is dropped", func(w world) {
		w, script := w.scripted(testkit.Failure(500, "Idempotency-Replayed", "true"), testkit.Created)
		w.ends(sursa.Settle(w.ctx, w.try(), finds(false)), notApplied, true)
		w.succeeds()
		expect.Equal(w, "keys", testkit.KeysOf(script), 2)
	})
	s.both("it proves nothing while the store is down", func(w world) {
		err := w.meets(lostRequest())
		w.link.fail(down)
		w.ends(sursa.Settle(w.ctx, err, finds(false)), unknown, true, errStore)
	})
}
