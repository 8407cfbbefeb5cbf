package sequences

import (
	"context"
	"errors"
	"fmt"

	"github.com/sursa-go/sursa"
)

var errDiskFull = errors.New("the disk is full")

// save is one call of the receipt hook.
type save struct {
	receipt sursa.Receipt
	sends   int // how many the run had made by then
	failed  bool
}

// save is the application's receipt hook.
func (a *application) save(_ context.Context, receipt sursa.Receipt) error {
	r := a.network.run
	failed := r.nextBreakage() == saveFails
	r.saves = append(r.saves, save{receipt, len(r.sends), failed})
	r.justSaved = true
	if failed {
		r.meet(receipt.Key)
		return errDiskFull
	}
	r.stored = receipt
	return nil
}

// checkHook checks when the hook was called, and what came of its error. A crash shows whether its receipt is enough.
func checkHook(r *run, c call) string {
	var want []int // how many sends come before each call of the hook
	if r.mayCrash() && c.given.FirstSent.IsZero() {
		want = append(want, c.first)
	}
	for i := c.first; i < c.end; i++ {
		if r.mayCrash() && (r.sends[i].verdict.sequel == successor || r.sends[i].movesReceipt) {
			want = append(want, i+1)
		}
	}
	if len(c.saves) != len(want) {
		return fmt.Sprintf("wrong hook: it was called %d times, and not %d", len(c.saves), len(want))
	}
	for i, s := range c.saves {
		switch {
		case s.sends != want[i]:
			return "wrong hook: it was called after a send"
		case s.receipt.FirstSent.IsZero():
			return "wrong hook: its receipt has no FirstSent"
		case s.sends < c.end && s.receipt.Key != r.sends[s.sends].key:
			return "wrong hook: its receipt has another key than the send"
		case s.failed && c.end > s.sends+1:
			return "wrong hook: it failed, and the write was sent all the same"
		case s.failed && !errors.Is(c.err, errDiskFull):
			return "wrong hook: the error does not wrap the hook's"
		}
	}
	return ""
}
