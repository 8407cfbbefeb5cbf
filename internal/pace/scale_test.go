package pace

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// watched counts how often a waiting call looks at its context, which it does each time that it wakes.
type watched struct {
	context.Context
	wakes *atomic.Int64
}

func (w watched) Err() error {
	w.wakes.Add(1)
	return w.Context.Err()
}

func send(ctx context.Context, p *Pacer, scope string, r Report) Answer {
	t := Ticket{Key: Key{Name: scope}, MaxWait: time.Hour}
	answer, _, _ := p.Wait(ctx, &t)
	p.Done(&t, r)
	return answer
}

func TestWaitersSleepUntilTheirTurnAndLeaveAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		var wakes, sent, cancelled atomic.Int64
		send(t.Context(), &p, "a", Report{Result: Passed})
		send(t.Context(), &p, "a", Report{Result: Refused, RetryAfter: time.Minute})
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		for i := range 10_000 {
			wg.Go(func() {
				if send(watched{[]context.Context{t.Context(), ctx}[i%2], &wakes}, &p, "a", Report{Result: Passed}) == Send {
					sent.Add(1)
				} else {
					cancelled.Add(1)
				}
			})
		}
		time.Sleep(30 * time.Second)
		cancel()
		synctest.Wait()
		if cancelled.Load() != 5000 || sent.Load() != 0 {
			t.Errorf("%d cancelled and %d sent, want 5000 and 0", cancelled.Load(), sent.Load())
		}
		wg.Wait()
		if sent.Load() != 5000 || wakes.Load() != 15_000 { // once on joining, and once more if cancelled
			t.Errorf("%d sent after %d wakes, want 5000 after 15000", sent.Load(), wakes.Load())
		}
	})
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc) //nolint:gosec // far below the limit
}

func TestAMillionScopesLeaveNoLastingMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		before := liveHeap()
		for i := range 1_000_000 {
			report := Report{Result: Passed}
			if i%100 == 0 {
				report = Report{Result: Refused, RetryAfter: 5 * time.Second}
			}
			send(t.Context(), &p, strconv.Itoa(i), report)
		}
		peak := liveHeap() - before
		time.Sleep(80 * time.Second)
		if left := liveHeap() - before; peak > 32<<20 || left > 256<<10 {
			t.Errorf("%d bytes at first and %d later, want under 32 MiB and 256 KiB", peak, left)
		}
		runtime.KeepAlive(&p)
	})
}

// BenchmarkTurn is the pacer's work for one send, with that many other calls waiting.
func BenchmarkTurn(b *testing.B) {
	for _, waiting := range []int{10, 100, 1000, 10_000} {
		b.Run(strconv.Itoa(waiting), func(b *testing.B) {
			s, age := &scope{}, uint64(0)
			join := func(t *Ticket) {
				age++
				*t = Ticket{age: age, deadline: never, answered: make(chan struct{})}
				s.waiting.add(t)
			}
			for range waiting {
				join(new(Ticket))
			}
			b.ReportAllocs()
			for b.Loop() {
				t := s.waiting.oldest()
				s.leave(t, s.admit(t, 0))
				s.flying.remove(t)
				join(t)
			}
		})
	}
}
