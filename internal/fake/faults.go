package fake

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/sursa-go/sursa"
)

// Fault is converted from sursatest.Fault, which documents it.
type Fault struct {
	Method, Path   string
	Skip, Times    int
	AfterApply     bool
	Status         int
	Code           sursa.Code
	RetryAfter     time.Duration
	CutAfterEvents int
	Hold           time.Duration
	ReleaseKey     bool
	StickKey       bool
	Gateway        bool
}

// fault is one in force for a request. The zero value is none.
type fault struct {
	Fault
	active bool
}

// failsFirst reports whether the request fails without being run.
func (f fault) failsFirst() bool {
	return f.active && !f.AfterApply && f.CutAfterEvents == 0 && (f.Status != 0 || f.Hold == 0)
}

func (f fault) reply() Reply {
	if f.Status == 0 {
		return Reply{}
	}
	if f.Gateway {
		page := fmt.Appendf(nil, "<html><body><h1>%d %s</h1><p>This page is from a gateway.</p></body></html>", f.Status, http.StatusText(f.Status))
		return Reply{Status: f.Status, Body: page, Header: http.Header{"Content-Type": {"text/html"}, "X-Request-Id": nil}, RetryAfter: f.RetryAfter}
	}
	reply := Fail(f.Status, cmp.Or(f.Code, "fake.injected"), "injected fault: "+http.StatusText(f.Status))
	reply.RetryAfter = f.RetryAfter
	return reply
}

// check finds a fault that would do something other than what its author meant.
func (f Fault) check() error {
	switch {
	case f.Gateway && (f.Status < 200 || f.Status > 599 || f.Status == http.StatusNoContent || f.Code != ""):
		return errors.New("a Gateway's page needs a Status from 200 to 599, other than 204, and has no Code")
	case !f.Gateway && f.Status != 0 && (f.Status < 300 || f.Status > 599):
		return errors.New("its Status is neither 0 nor from 300 to 599")
	case f.Status == 0 && (f.Code != "" || f.RetryAfter != 0):
		return errors.New("its Code and RetryAfter need a Status")
	case (f.ReleaseKey || f.StickKey) && (!f.AfterApply || f.ReleaseKey == f.StickKey):
		return errors.New("its ReleaseKey or StickKey needs AfterApply, and excludes the other")
	case f.CutAfterEvents != 0 && f.Status != 0:
		return errors.New("it has both a Status and CutAfterEvents")
	case f.Skip < 0 || f.Hold < 0 || f.RetryAfter < 0 || f.CutAfterEvents < 0:
		return errors.New("its Skip, Hold, RetryAfter or CutAfterEvents is negative")
	}
	return nil
}

type injected struct {
	Fault
	skipped, fired int
}

type faults struct {
	injected []*injected
	rate     float64
	random   *rand.Rand
}

// next returns the fault for a request: the first that matches it and is not used up.
func (fs *faults) next(r *Request, streams bool) fault {
	for _, f := range fs.injected {
		switch {
		case f.Method != "" && f.Method != r.Method, f.Path != "" && f.Path != r.Path, f.check() != nil:
		case f.CutAfterEvents > 0 && !streams:
		case f.Times >= 0 && f.fired >= max(f.Times, 1):
		case f.skipped < f.Skip:
			f.skipped++
		default:
			f.fired++
			return fault{f.Fault, true}
		}
	}
	if fs.rate > 0 && fs.random.Float64() < fs.rate {
		menu := []Fault{
			{},
			{AfterApply: true},
			{AfterApply: true, Status: http.StatusBadGateway},
			{Status: http.StatusServiceUnavailable},
			{Status: http.StatusTooManyRequests, RetryAfter: time.Second},
		}
		if streams {
			menu = append(menu, Fault{CutAfterEvents: 2})
		}
		return fault{menu[fs.random.IntN(len(menu))], true}
	}
	return fault{}
}

// SetFaultRate gives that share of the requests that meet no injected fault a random one.
func (c *Core) SetFaultRate(rate float64, seed uint64) {
	c.Locked(func() {
		c.faults.rate, c.faults.random = rate, rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // it must be repeatable
	})
}

// Inject adds a fault after those already there.
func (c *Core) Inject(f Fault) {
	c.Locked(func() { c.faults.injected = append(c.faults.injected, &injected{Fault: f}) })
}

// Unfired describes each injected fault that never fired.
func (c *Core) Unfired() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, f := range c.faults.injected {
		if f.fired == 0 {
			why := cmp.Or(f.check(), errors.New("no request reached it; check its Method, Path and Skip"))
			errs = append(errs, fmt.Errorf("fault %+v never fired: %w", f.Fault, why))
		}
	}
	for _, tenant := range c.adopted {
		errs = append(errs, tenant.Unfired())
	}
	return errors.Join(errs...)
}
