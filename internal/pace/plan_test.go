package pace

import (
	"math"
	"testing"
	"time"
)

func second(sent, refused int) round { return round{sent: sent, refused: refused, length: time.Second} }

func TestNextPlan(t *testing.T) {
	held := round{sent: 4, refused: 3, length: time.Minute, held: true}
	for name, r := range map[string]struct {
		plan plan
		last round
		want float64
	}{
		"no refusals":                   {plan{}, second(100, 0), 0},
		"too few to tell":               {plan{}, second(10, 2), 0},
		"nothing passed":                {plan{}, second(50, 50), 0},
		"a limit appears":               {plan{}, second(164, 64), 100},
		"a hold appears":                {plan{}, held, 30}, // what passed in the round before
		"the normal share":              {plan{normal: 0.3}, second(100, 33), 0},
		"the limit is passed":           {plan{rate: 110}, second(110, 10), 98},
		"a cut is at most half":         {plan{rate: 100}, second(100, 90), 50},
		"a cut allows for the normal":   {plan{rate: 200, normal: 0.4}, second(200, 120), 100},
		"a hold halves the rate":        {plan{rate: 100}, held, 50},
		"a clean round grows":           {plan{rate: 100, step: 0.04}, second(100, 0), 104},
		"a low rate grows visibly":      {plan{rate: 4, step: 0.01}, second(4, 0), 4.25},
		"far above the demand":          {plan{rate: 100}, second(30, 0), 0},
		"slowing down did not help":     {plan{rate: 50, anchor: 100}, second(50, 25), 200},
		"slowing down may yet help":     {plan{rate: 80, anchor: 100}, second(80, 8), 70.56},
		"nothing passes even when slow": {plan{rate: 10}, second(10, 10), 15},
	} {
		if got := r.plan.next(second(30, 0), r.last).rate; math.Abs(got-r.want) > 1e-9 {
			t.Errorf("%s: rate %v, want %v", name, got, r.want)
		}
	}
}

func TestBurstIsNotTakenForTheRate(t *testing.T) {
	withNewCall := func(r round) round { r.newCallPassed = true; return r }
	for name, r := range map[string]struct {
		before, last round
		rate, anchor float64
	}{
		"as much passes at half the rate": {second(20, 18), second(10, 8), 5, 2},
		"half as much passes":             {second(20, 16), second(10, 8), 160, 0},
		"chance could explain it":         {second(20, 14), second(10, 5), 80, 0},
		"a new call in large rounds":      {second(20, 18), withNewCall(second(10, 8)), 5, 2},
		"only retries in small rounds":    {second(8, 7), second(4, 3), 2, 1},
		"a new call in a small round":     {second(8, 7), withNewCall(second(4, 3)), 160, 0},
		"or in the one before":            {withNewCall(second(8, 7)), second(4, 3), 160, 0},
	} {
		if got := (plan{rate: 10, anchor: 40}).next(r.before, r.last); got.rate != r.rate || got.anchor != r.anchor {
			t.Errorf("%s: got %+v, want rate %v and anchor %v", name, got, r.rate, r.anchor)
		}
	}
}

// run drives a plan for a minute against a server that passes so many of each round's sends, and returns its totals.
func run(demand int, passes func(sent int) int) (sent, passed int) {
	var p plan
	for range 60 {
		r := round{sent: demand, length: time.Second}
		if p.rate > 0 {
			r.sent = min(demand, int(math.Ceil(p.rate)))
		}
		r.refused = r.sent - passes(r.sent)
		p, sent, passed = p.next(round{}, r), sent+r.sent, passed+r.passed()
	}
	return sent, passed
}

func TestPlanSettlesAtALimit(t *testing.T) {
	for _, limit := range []int{20, 100, 5000} {
		sent, passed := run(2*limit, func(sent int) int { return min(sent, limit) })
		if passed < 58*limit || sent > passed*110/100 {
			t.Errorf("at a limit of %d, sent %d and passed %d", limit, sent, passed)
		}
	}
}

func TestPlanDoesNotSpiralUnderRefusalsAtAnyRate(t *testing.T) {
	for _, percent := range []int{3, 10, 30, 70} {
		if sent, _ := run(1000, func(sent int) int { return sent * (100 - percent) / 100 }); sent < 54_000 {
			t.Errorf("with %d %% refused, sent %d of 60,000", percent, sent)
		}
	}
}

func TestLateRefusalsCountInTheirOwnRound(t *testing.T) {
	var c controller
	for range 20 {
		c.sent(0)
	}
	c.sent(time.Second)
	for range 10 {
		c.refused(0, false)
	}
	if got := c.gap(); got != 100*time.Millisecond {
		t.Errorf("gap = %v, want 100ms", got)
	}
}

func TestNewCallThatPassesCountsInItsOwnRound(t *testing.T) {
	var c controller
	early, late := c.sent(0), c.sent(time.Second)
	c.passed(early, false)
	c.passed(late, true)
	if !c.last.newCallPassed || c.current.newCallPassed {
		t.Errorf("rounds = %+v and %+v, want a new call only in the first", c.last, c.current)
	}
}

func TestHealth(t *testing.T) {
	const took = 20 * time.Millisecond
	after := func(failures int, over time.Duration) *health {
		var h health
		for i := range failures {
			h.failed(over*time.Duration(i)/time.Duration(failures-1), took)
		}
		return &h
	}
	recovered, paused := after(32, time.Second), after(32, time.Second)
	recovered.passed(1)
	paused.hold(2*time.Second, 32)
	for name, r := range map[string]struct{ got, want bool }{
		"a long run":          {after(32, time.Second).down(time.Second, took), true},
		"too few":             {after(31, time.Second).down(time.Second, 0), false},
		"one burst":           {after(999, took).down(time.Second, 0), false},
		"a send may yet pass": {after(32, time.Second).down(time.Second, 3*took), false},
		"after a pass":        {recovered.down(time.Second, 0), false},
		"during a hold":       {paused.down(time.Second, 0), true},
		"just after a hold":   {paused.down(2*time.Second, 0), false},
	} {
		if r.got != r.want {
			t.Errorf("%s: down = %t, want %t", name, r.got, r.want)
		}
	}
}
