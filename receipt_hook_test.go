package sursa_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
)

func savingTo(saved *[]sursa.Receipt, err error) sursa.CallOption {
	return sursa.WithReceiptHook(func(_ context.Context, r sursa.Receipt) error {
		*saved = append(*saved, r)
		return err
	})
}

func TestReceiptHook(t *testing.T) {
	p := sursa.DefaultProtocol()
	bothWays(t, "gets what a crash would leave", func(t *testing.T, send post) {
		s := newScript(t, drop)
		var saved []sursa.Receipt
		slow := sursa.WithReceiptHook(func(context.Context, sursa.Receipt) error {
			equal(t, "requests before the hook", len(s.requests()), 0)
			time.Sleep(second)
			return nil
		})
		err := send(t, p, s.transport, savingTo(&saved, nil), slow)
		equal(t, "receipts", fmt.Sprint(saved), fmt.Sprint([]sursa.Receipt{receiptOf(t, err)}))
		equal(t, "key", saved[0].Key, s.requests()[0].key())

		err = send(t, p, replying(401, ""), sursa.WithReceipt(saved[0]), savingTo(&saved, nil))
		equal(t, "outcome after the restart, and receipts", fmt.Sprint(sursa.OutcomeOf(err), len(saved)), "unknown 1")
	})
	bothWays(t, "keeps an unkeyed write from being sent after a crash", func(t *testing.T, send post) {
		var saved []sursa.Receipt
		s := newScript(t, created)
		noError(t, send(t, unkeyed(), s.transport, savingTo(&saved, nil)))
		err := send(t, unkeyed(), s.transport, sursa.WithReceipt(saved[0]))
		equal(t, "outcome and requests", fmt.Sprint(sursa.OutcomeOf(err), len(s.requests())), "unknown 1")
	})
	bothWays(t, "fails", func(t *testing.T, send post) {
		s := newScript(t, created)
		err := send(t, p, s.transport, savingTo(new([]sursa.Receipt), io.ErrShortWrite))
		is(t, err, io.ErrShortWrite)
		equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), receiptOf(t, err).FirstSent.IsZero(), len(s.requests())), "not applied true 0")
	})
	bothWays(t, "is not called for a read or a refused call", func(t *testing.T, send post) {
		var saved []sursa.Receipt
		noError(t, send(t, p, replying(200, ""), savingTo(&saved, nil), sursa.WithReadOnly()))
		is(t, send(t, p, replying(200, ""), savingTo(&saved, nil), sursa.WithHeader("Host", "a")), sursa.ErrInvalidArgument)
		is(t, send(t, p, replying(200, ""), sursa.WithReceiptHook(nil)), sursa.ErrInvalidArgument)
		equal(t, "receipts", len(saved), 0)
	})
}

func TestReceiptHookIsCalledOnceForATrack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for saveErr, requests := range map[error]int{nil: 3, io.ErrShortWrite: 0} {
			var saved []sursa.Receipt
			s := newScript(t, failure(429))
			err := sursa.Track(t.Context(), retrying(3, posting(through(t, s.transport, maxAttempts(1)), things, "a")), savingTo(&saved, saveErr))
			equal(t, "result", fmt.Sprint(sursa.OutcomeOf(err), len(saved), len(s.requests())), fmt.Sprint(notApplied, 1, requests))
		}
	})
}
