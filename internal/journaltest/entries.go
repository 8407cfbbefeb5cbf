package journaltest

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/surfais"
)

// entries checks what a call does with each state of its name's entry.
func entries(s suite) {
	s.both("a new name is stored in doubt before it is sent", func(w world) {
		other := w.restarted()
		w.around(func() { expect.Different(w, "row", w.stored(), ""); w.link.fail(down) }, nil).succeeds()
		time.Sleep(lease)
		other.lists(w.name)
		w.served(1, 1)
	})
	s.by("applied gives the stored reply for ever, under any API key", func(w world) {
		var first, again sursa.Response
		id := w.succeeds(sursa.WithResponseInto(&first))
		time.Sleep(1000 * time.Hour)
		expect.Equal(w, "ID", w.restarted().rotated().succeeds(sursa.WithResponseInto(&again)), id)
		expect.Equal(w, "replayed", [2]bool{first.Replayed, again.Replayed}, [2]bool{false, true})
		expect.Equal(w, "request ID", again.RequestID, first.RequestID)
		w.served(1, 1)
		w.lists()
	}, typed, byDo, tracked)
	s.by("Surfais", func(w world) {
		w, script := w.scripted(testkit.Reply(201, `{"data":{"id":"p1"}}`))
		client, err := surfais.NewClient(sursa.WithAPIKey(w.apiKey), sursa.WithBaseURL(testkit.BaseURL), sursa.WithHTTPClient(&http.Client{Transport: w.via}))
		expect.NoError(w, err)
		for range 2 {
			prompt, err := client.Prompts.Create(w.ctx, "org", surfais.CreatePromptRequest{}, w.once())
			expect.NoError(w, err)
			expect.Equal(w, "ID", prompt.ID, "p1")
		}
		expect.Equal(w, "requests", len(script.Requests()), 1)
	}, typed)
	s.both("each account and name is a write of its own", func(w world) {
		w.succeeds()
		w.named("Ticket").succeeds()
		expect.NoError(w, sursa.Track(w.ctx, w.step, w.journal.Once("other", w.name)))
		w.served(3, 3)
	})

	refuse := func(w world) { w.ends(w.meets(limited()), notApplied, true) }
	apply := func(w world) { w.succeeds() }
	doubt := func(w world) { expect.Equal(w, "outcome", sursa.OutcomeOf(w.meets(lostReply())), unknown) }
	lose := func(w world) { w.ends(w.meets(lostRequest()), unknown, true) }
	found := func(w world) { doubt(w); expect.NoError(w, w.resolve(applied)) }
	later := func(w world) world { time.Sleep(23 * time.Hour); return w }
	for _, r := range []struct {
		name            string
		api             func(world) world
		first           func(world)
		then            func(world) world
		succeeds        bool
		outcome         sursa.Outcome
		matches         []error
		requests, cards int
	}{
		{"not applied", world.unkeyed, refuse, world.same, true, applied, nil, 2, 1},
		{"not applied, and changed", world.same, refuse, world.changed, true, applied, nil, 2, 1},
		{"not applied, under a new API key", world.same, refuse, world.rotated, true, applied, nil, 2, 1},
		{"applied, with no key", world.unkeyed, apply, later, true, applied, nil, 1, 1},
		{"applied, and changed", world.same, apply, world.changed, false, unknown, []error{sursa.ErrRequestChanged}, 1, 1},
		{"applied, with no reply", world.same, found, world.same, false, applied, nil, 1, 1},
		{"applied, with no reply, and changed", world.same, found, world.changed, false, unknown, []error{sursa.ErrRequestChanged}, 1, 1},
		{"in doubt under a live key", world.same, doubt, world.same, true, applied, nil, 2, 1},
		{"in doubt after a crash", world.same, world.crash, world.same, true, applied, nil, 2, 1},
		{"in doubt under an old key", world.same, doubt, later, false, unknown, []error{sursa.ErrKeyExpired}, 1, 1},
		{"in doubt under a new API key", world.same, doubt, world.rotated, false, unknown, []error{sursa.ErrKeyScopeChanged}, 1, 1},
		{"in doubt with no key", world.unkeyed, doubt, world.same, false, unknown, nil, 1, 1},
		{"in doubt with no key after a crash", world.unkeyed, world.crash, world.same, false, unknown, nil, 1, 1},
		{"in doubt under a key that was never sent", world.same, func(w world) { doubt(w.unkeyed()) }, world.same, false, unknown, nil, 1, 1},
		{"in doubt and repeatable", world.repeatable, lose, func(w world) world { return later(w).rotated() }, true, applied, nil, 2, 1},
		{"in doubt, and changed", world.same, doubt, world.changed, false, unknown, []error{sursa.ErrRequestChanged}, 1, 1},
		{"in doubt and repeatable, and changed", world.repeatable, lose, world.changed, false, unknown, []error{sursa.ErrRequestChanged}, 1, 0},
	} {
		s.both(r.name, func(w world) {
			w = r.api(w)
			r.first(w)
			before := w.stored()
			if err := r.then(w.restarted()).try(); r.succeeds {
				expect.NoError(w, err)
				w.lists()
			} else {
				w.ends(err, r.outcome, false, r.matches...)
				expect.Equal(w, "entry", w.stored(), before)
			}
			w.served(r.requests, r.cards)
		})
	}
	s.both("a resend does not make its key younger", func(w world) {
		doubt(w)
		time.Sleep(22 * time.Hour)
		w.ends(w.meets(limited()), unknown, true)
		time.Sleep(time.Hour)
		w.ends(w.try(), unknown, false, sursa.ErrKeyExpired)
		w.served(2, 1)
	})

	s.both("held: a call goes on as soon as the name is free", func(w world) {
		w = w.unkeyed()
		first := w.slow(25 * time.Second).start()
		w.took(25*time.Second, func() { w.restarted().succeeds() })
		expect.NoError(w, first())
		w.served(1, 1)
	})
	s.both("held: a different request waits too", func(w world) {
		w.server.Inject(limited())
		first := w.slow(5 * time.Second).start(testkit.MaxAttempts(1))
		w.took(5*time.Second, func() { w.changed().succeeds() })
		w.ends(first(), notApplied, true)
		w.served(2, 1)
	})
	for name, limit := range map[string]sursa.CallOption{
		"MaxInProgressWait": sursa.WithRetryPolicy(sursa.RetryPolicy{MaxInProgressWait: 3 * time.Second}),
		"its timeout":       sursa.WithCallTimeout(3 * time.Second),
	} {
		s.both("held: the wait ends with "+name, func(w world) {
			first := w.unkeyed().slow(20 * time.Second).start()
			w.took(3*time.Second, func() { w.ends(w.unkeyed().try(limit), unknown, true) })
			expect.NoError(w, first())
			w.served(1, 1)
		})
	}
	s.both("rivals make one write", func(w world) {
		errs := testkit.InParallel(16, 16, func(int) error { return w.restarted().unkeyed().try() })
		expect.NoError(w, errors.Join(errs...))
		w.served(1, 1)
	})
	s.both("a rival that takes the name between the read and the swap wins", func(w world) {
		w = w.unkeyed()
		var rival string
		w.link.fail(func(_ context.Context, point string) error {
			if point == "swap" && rival == "" {
				rival = w.restarted().succeeds()
			}
			return nil
		})
		id := w.succeeds()
		expect.Equal(w, "ID", id, rival)
		w.served(1, 1)
	})
	for data, advice := range map[string]string{`{"version":99}`: "upgrade", `{"version":1}`: "damaged", `{`: "damaged"} {
		s.both("an entry that cannot be read is left alone/"+data, func(w world) {
			_, err := w.store.Swap(w.ctx, 0, sursa.JournalRow{Account: account, Name: w.name, Version: 1, Time: time.Now(), Data: []byte(data)})
			expect.NoError(w, err)
			err = w.try()
			w.ends(err, unknown, true)
			expect.Says(w, err, advice)
			expect.Equal(w, "entry", w.stored(), data)
			w.served(0, 0)
		})
	}
}
