package journaltest

import (
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// leases checks how long a name is held, and what a call may do once it has lost it.
func leases(s suite) {
	s.both("a dead call holds its name for 10 s", func(w world) {
		w.crash()
		w.lists()
		w.took(lease, func() { w.succeeds() })
		w.served(2, 1)
	})
	for name, fault := range map[string]func() fault{
		"":                                     func() fault { return nil },
		" although a renewal fails":            func() fault { return failsAt("swap", 2) },
		" although a renewal's answer is lost": func() fault { return failsAt("swapped", 2) },
	} {
		s.both("a live call keeps its name"+name, func(w world) {
			w.link.fail(fault())
			w.server.Inject(limited())
			end := w.slow(25 * time.Second).start(testkit.MaxAttempts(1))
			time.Sleep(24 * time.Second)
			w.lists()
			expect.Says(w, w.resolve(applied), "holds")
			w.ends(end(), notApplied, true)
		})
	}
	s.both("no send starts once the lease has lapsed", func(w world) {
		w.server.Inject(lostRequest())
		w.ends(w.frozen().try(), unknown, true)
		w.served(1, 0)
		w.succeeds()
	})
	s.both("a call that has lost its name does not say not applied", func(w world) {
		end := w.frozen().start(testkit.MaxAttempts(1))
		w.ends(w.meets(lostReply()), unknown, true)
		w.server.Inject(limited())
		w.ends(end(), unknown, true)
		w.lists(w.name)
	})
	for name, r := range map[string]struct {
		rival    func(world)
		recorded bool
	}{
		"nobody came":                  {func(world) {}, true},
		"the name was freed":           {func(w world) { expect.NoError(w, w.resolve(notApplied)) }, true},
		"the same request is in doubt": {func(w world) { _ = w.meets(lostRequest()) }, true},
		"another request was refused":  {func(w world) { _, _ = w.resolve(notApplied), w.changed().meets(limited()) }, true},
		"another request is in doubt":  {func(w world) { _, _ = w.resolve(notApplied), w.changed().meets(lostRequest()) }, false},
	} {
		s.both("a late proof of the write when "+name, func(w world) {
			end := w.frozen().start()
			time.Sleep(lease + time.Second)
			r.rival(w)
			expect.NoError(w, end())
			requests := len(w.server.Requests())
			if r.recorded {
				w.succeeds()
			} else {
				w.ends(w.try(), unknown, false, sursa.ErrRequestChanged)
				w.lists(w.name)
			}
			w.served(requests, 1)
		})
	}
}
