package journaltest

import (
	"context"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

// keys checks which key a name's write is sent under.
func keys(s suite) {
	s.both("the key changes only with the request", func(w world) {
		_, _ = w.meets(limited()), w.meets(limited())
		w.changed().succeeds()
		expect.Equal(w, "the same request's key", w.keyOf(1), w.keyOf(0))
		expect.Different(w, "a changed request's key", w.keyOf(2), w.keyOf(0))
	})
	s.both("a replayed refusal leads to the successor, which is stored first", func(w world) {
		w.server.SetCardLimit(0)
		w.ends(w.try(), notApplied, false)
		w.server.SetCardLimit(-1)
		successor, dying := sursa.DeriveIdempotencyKey("successor", w.keyOf(0)), w.restarted()
		dying.around(func() {
			if len(w.server.Requests()) == 2 {
				dying.link.fail(down)
			}
		}, nil).succeeds(testkit.MaxAttempts(1))
		w.succeeds()
		expect.Equal(w, "keys", [3]string{w.keyOf(1), w.keyOf(2), w.keyOf(3)}, [3]string{w.keyOf(0), successor, successor})
		w.served(4, 1)
	})
	s.both("a successor that cannot be stored is not sent", func(w world) {
		w.server.SetCardLimit(0)
		_ = w.try()
		w.link.fail(failsAt("swap", 2))
		w.ends(w.try(), notApplied, true, errStore)
		w.served(2, 0)
	})
	s.both("the successor after ActionRetryNewKey is stored first", func(w world) {
		w.protocol.Classify = func(e *sursa.APIError) sursa.Action {
			return map[int]sursa.Action{409: sursa.ActionRetryNewKey}[e.StatusCode]
		}
		w.server.Inject(sursatest.Fault{Status: 409})
		w.server.Inject(lostReply())
		w.ends(w.try(testkit.MaxAttempts(2)), unknown, true)
		w.succeeds()
		expect.Different(w, "the second key", w.keyOf(1), w.keyOf(0))
		w.served(3, 1)
	})

	// marked puts the value of KeyFrom in the card, and returns it.
	marked := func(w world) (key string, err error) {
		err = sursa.Track(w.ctx, func(ctx context.Context) error {
			key = sursa.KeyFrom(ctx)
			w.title = key
			return w.step(ctx)
		}, w.once(), testkit.MaxAttempts(1))
		return key, err
	}
	for name, api := range map[string]func(world) world{"keyed": world.same, "unkeyed": world.unkeyed} {
		s.by("KeyFrom gives the entry's key/"+name, func(w world) {
			w = api(w)
			w.server.Inject(limited())
			w.server.Inject(lostReply())
			first, _ := marked(w)
			second, _ := marked(w)
			expect.Equal(w, "listed key", w.listed()[0].Receipt.Key, first)
			third, err := marked(w.restarted())
			expect.IsNot(w, err, sursa.ErrRequestChanged)
			expect.Equal(w, "keys", [2]string{second, third}, [2]string{first, first})
			expect.Equal(w, "cards", len(w.server.Cards()), 1)
		}, tracked)
	}
	s.by("KeyFrom is new after a refusal that spent it", func(w world) {
		w.server.Inject(sursatest.Fault{Status: 422})
		first, err := marked(w)
		w.ends(err, notApplied, false)
		second, err := marked(w)
		expect.NoError(w, err)
		expect.Different(w, "key", second, first)
		expect.Equal(w, "the key that was sent", w.keyOf(1), second)
	}, tracked)
	s.by("nothing is sent if KeyFrom could not read the entry", func(w world) {
		w.server.Inject(lostReply())
		_, _ = marked(w)
		expect.NoError(w, w.resolve(notApplied)) // wrongly, so only the key prevents a second card
		w.link.fail(failsAt("load", 1))
		w.ends(testkit.ErrOf(marked(w)), unknown, true, errStore)
		expect.NoError(w, testkit.ErrOf(marked(w)))
		w.served(2, 1)
	}, tracked)
}
