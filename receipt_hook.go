package sursa

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// WithReceiptHook lets a write survive a crash. It calls save once for a call or
// a [Track], before the first send of a write that is not yet in doubt. The
// receipt is the one that a crash would leave, so it has a FirstSent. Store it,
// and after a restart pass it to [WithReceipt] in place of any key.
//
// If save fails, nothing is sent, and the call's error wraps save's. If the call
// ends as not applied, replace the stored receipt with the error's, or the write
// stays in doubt. You can give several hooks, which run in order.
func WithReceiptHook(save func(context.Context, Receipt) error) CallOption {
	return callOption(func(c *callConfig) error {
		if save == nil {
			return errors.New("the receipt hook is nil: pass a function to WithReceiptHook, or leave the option out")
		}
		c.receiptHooks = append(c.receiptHooks, save)
		return nil
	})
}

// saving is what came of the receipt hooks. The calls of a Track share one.
type saving struct {
	at  time.Time // zero until they are called
	err error
}

// saveReceipt calls the receipt hooks if that is due, and returns an error if nothing may be sent.
func (c *call) saveReceipt(ctx context.Context) error {
	hooks := c.req.config.receiptHooks
	if len(hooks) == 0 || !c.req.writes() || c.ledger.MayHaveHappened() || ctx.Err() != nil {
		return nil //nolint:nilerr // a context that has ended stops the call before its first attempt
	}
	saved := new(saving)
	if c.req.track != nil {
		saved = &c.req.track.saved
	}
	if saved.at.IsZero() {
		saved.at, saved.err = time.Now(), errPanicked // unless the hooks return
		receipt := c.req.receipt
		receipt.FirstSent = saved.at.UTC()
		var err error
		for i := 0; i < len(hooks) && err == nil; i++ {
			err = hooks[i](ctx, receipt)
		}
		saved.err = err
	}
	if saved.err != nil {
		return fmt.Errorf("nothing was sent, since the receipt could not be saved: %w", saved.err)
	}
	c.firstSent = saved.at
	return nil
}
