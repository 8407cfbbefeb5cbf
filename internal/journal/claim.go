package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
)

const (
	// leaseTime is how long a name stays held after its row was last written, by the store's clock.
	leaseTime  = 10 * time.Second
	renewEvery = 2 * time.Second
)

// ErrLost means that a call's lease has lapsed, so that another may have taken its name.
var ErrLost = errors.New("the call has lost its hold on the name in the journal, since it could not renew it in time")

// Claim is a call's hold on a name. It renews its lease until it is released.
type Claim struct {
	name   Name
	id     string
	before Seen
	since  atomic.Pointer[time.Time] // when the latest renewal began; nil once the name is lost

	mu       sync.Mutex // held during each use of the store
	entry    Entry
	version  int64
	renewal  *time.Timer
	released bool
}

// Take stores an entry as held by a new Claim. It returns nil and no error if the entry that was seen has changed.
func (n Name) Take(ctx context.Context, seen Seen, e Entry) (*Claim, error) {
	c := &Claim{name: n, id: rand.Text(), before: seen}
	c.since.Store(new(time.Now()))
	e.Holder = c.id
	version, swapped, err := n.swap(ctx, seen.row.Version, e)
	c.entry, c.version = e, version
	if err != nil {
		// The commit may have gone through with only its answer lost, and would leave a needless doubt.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = c.Undo(ctx)
		return nil, err
	}
	if !swapped {
		return nil, nil
	}
	background := context.WithoutCancel(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewal = time.AfterFunc(renewEvery, func() { c.renew(background) })
	return c, nil
}

func (c *Claim) renew(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.released && !errors.Is(c.store(ctx, c.entry), ErrLost) {
		c.renewal.Reset(renewEvery)
	}
}

// Check returns ErrLost once the lease has lapsed, even if it was renewed afterwards.
func (c *Claim) Check() error {
	// The monotonic clock stops while a machine sleeps, and the wall clock can be set back.
	if since := c.since.Load(); since == nil || max(time.Since(*since), time.Since(since.Round(0))) >= leaseTime {
		return ErrLost
	}
	return nil
}

// Update stores a changed entry, and keeps the name.
func (c *Claim) Update(ctx context.Context, e Entry) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.Holder = c.id
	return c.store(ctx, e)
}

// Release stores the entry and lets the name go. It returns ErrLost if someone else has changed the entry.
func (c *Claim) Release(ctx context.Context, e Entry) error {
	e.Holder = ""
	return c.end(func() error { return c.store(ctx, e) })
}

// Undo lets the name go, and puts back the entry that it had.
func (c *Claim) Undo(ctx context.Context) error {
	return c.end(func() error {
		return c.whileHeld(ctx, func() (bool, error) {
			row := c.before.row
			if row.Account, row.Name = c.name.Account, c.name.Name; c.before.Exists() {
				before := c.before.Entry
				before.Holder = ""
				row.Version, row.Data = newVersion(), before.encode()
			}
			return c.name.swapRow(ctx, c.version, row)
		})
	})
}

func (c *Claim) end(store func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released = true; c.renewal != nil {
		c.renewal.Stop()
	}
	err := store()
	if err != nil && !errors.Is(err, ErrLost) {
		return cause.Join(err, c.Check())
	}
	return err
}

// store writes the entry, which also renews the lease.
func (c *Claim) store(ctx context.Context, e Entry) error {
	start, wasLive := time.Now(), c.Check() == nil
	return c.whileHeld(ctx, func() (bool, error) {
		version, swapped, err := c.name.swap(ctx, c.version, e)
		if swapped && err == nil {
			c.entry, c.version = e, version
			if wasLive {
				c.since.Store(&start)
			}
		}
		return swapped, err
	})
}

// whileHeld makes a swap from the claim's version. That is out of date after a commit whose
// own answer was lost, and the holder's ID in the entry tells this from a rival's change.
func (c *Claim) whileHeld(ctx context.Context, swap func() (bool, error)) error {
	for range 2 {
		if swapped, err := swap(); swapped || err != nil {
			return err
		}
		seen, err := c.name.Load(ctx)
		if err != nil {
			return err
		}
		if seen.Holder != c.id {
			break
		}
		c.version = seen.row.Version
	}
	c.since.Store(nil)
	return ErrLost
}
