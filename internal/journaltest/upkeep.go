package journaltest

import (
	"strconv"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// upkeep checks Unknown, Resolve and Prune.
func upkeep(s suite) {
	s.both("Unknown lists the oldest first", func(w world) {
		start := time.Now()
		for _, name := range []string{"c", "a", "b"} {
			_ = w.named(name).meets(lostRequest())
			time.Sleep(time.Second)
		}
		_, _ = w.named("c").meets(lostRequest()), w.named("refused").meets(limited())
		w.named("made").succeeds()
		w.lists("c", "a", "b")
		entry := w.listed()[0]
		expect.AllFieldsSet(w, entry)
		expect.Equal(w, "account and key", entry.Account+entry.Receipt.Key, account+w.keyOf(0))
		expect.Equal(w, "first sent", entry.Receipt.FirstSent.Sub(start), 0)
		for range w.journal.Unknown(w.ctx) {
			break
		}
	})
	s.by("Unknown's loop may resolve a long list of writes of the same age", func(w world) {
		const writes = 210
		w.via = testkit.Replying(502, "")
		testkit.InParallel(writes, 30, func(i int) error { return w.named(strconv.Itoa(i)).try(testkit.MaxAttempts(1)) })
		seen := map[string]int{}
		for entry, err := range w.journal.Unknown(w.ctx) {
			expect.NoError(w, err)
			if seen[entry.Name]++; len(seen)%10 == 0 {
				expect.NoError(w, w.named(entry.Name).resolve(applied))
			}
			expect.Equal(w, "times listed", seen[entry.Name], 1)
		}
		expect.Equal(w, "listed before and after", [2]int{len(seen), len(w.listed())}, [2]int{writes, writes - writes/10})
	}, typed)
	s.by("each reports a store that is down", func(w world) {
		w.link.fail(down)
		var listed error
		for _, listed = range w.journal.Unknown(w.ctx) {
			expect.Is(w, listed, errStore)
		}
		for _, err := range []error{listed, w.resolve(applied), testkit.ErrOf(w.journal.Prune(w.ctx, time.Now()))} {
			expect.Is(w, err, errStore)
		}
	}, typed)

	s.both("Resolve keeps the key", func(w world) {
		_ = w.meets(lostReply())
		expect.NoError(w, w.resolve(notApplied))
		w.lists()
		w.succeeds()
		expect.Equal(w, "key", w.keyOf(1), w.keyOf(0))
		w.served(2, 1)
	})
	s.both("Resolve refuses what could repeat a write", func(w world) {
		expect.Is(w, w.resolve(applied), sursa.ErrInvalidArgument)
		expect.Is(w, w.resolve(notApplied), sursa.ErrInvalidArgument)
		_ = w.meets(lostReply())
		expect.Is(w, w.resolve(unknown), sursa.ErrInvalidArgument)
		id := w.succeeds()
		expect.Is(w, w.resolve(notApplied), sursa.ErrInvalidArgument)
		expect.NoError(w, w.resolve(applied))
		expect.Equal(w, "ID", w.succeeds(), id)
		w.served(2, 1)
	})

	s.both("Prune forgets only what ended before its time", func(w world) {
		prunes := func(before time.Time, want int) {
			w.Helper()
			pruned, err := w.journal.Prune(w.ctx, before)
			expect.NoError(w, err)
			expect.Equal(w, "pruned", pruned, want)
		}
		w.succeeds()
		_, _, _ = w.named("refused").meets(limited()), w.named("doubted").meets(lostRequest()), w.named("late").meets(lostRequest())
		time.Sleep(time.Hour)
		w.named("late").succeeds()
		prunes(time.Time{}, 0)
		prunes(time.Now(), 2)
		w.named("late").succeeds()
		w.served(5, 2)
		w.succeeds()
		w.served(6, 3)
		prunes(time.Now().AddDate(1000, 0, 0), 2)
		w.lists("doubted")
	})
}
