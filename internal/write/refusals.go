package write

import (
	"errors"
	"fmt"

	"github.com/sursa-go/sursa/internal/judge"
)

// These are the refusals that a caller can match. Package sursa documents the first three.
var (
	ErrKeyExpired   = errors.New("the idempotency key is too old to send again: check whether the write happened")
	ErrScopeChanged = errors.New("the write may have been sent under another API key or address, so its idempotency key does not protect it here: " +
		"send it with the original ones, or check whether the write happened")
	ErrRequestChanged = errors.New("the receipt or name belongs to a different request, which may have been applied: " +
		"send that request unchanged, or check whether it happened before you make a new write")
	ErrAnswered    = errors.New("the write already has its answer")
	ErrSecondWrite = errors.New("this Track has already sent a different write: give each write a Track of its own")
)

var (
	errOtherKey          = errors.New("the request carries another idempotency key than the one that this write has: put that key in the request, and under Track take it from KeyFrom")
	errNoKey             = errors.New("the receipt has no key, and this route needs the key of the first send: pass the receipt of this same request")
	errKeyWouldBeDropped = errors.New("this API takes no idempotency key on this request, so WithIdempotencyKey would not keep it from being made twice: use a Journal instead")
	errCouldRepeat       = errors.New("sending again could repeat the write, since this API takes no idempotency key on this request: check whether the write happened")
	errNotRetried        = errors.New("the call was not retried, since this API takes no idempotency key on this request")
	errKeyHasMoved       = errors.New("nothing was sent, since the journal's entry has another key than KeyFrom gave: make the call again")
	errForwarded         = errors.New("the write is not sent again, since it may have been applied at the address that it was redirected to")
)

// withRemedy adds advice for a PUT or DELETE, which many APIs can safely repeat.
func withRemedy(reason error, kind judge.Request) error {
	if kind.Effect == judge.Changes {
		return reason
	}
	return fmt.Errorf("%w (if sending it twice does no more than sending it once, say so in Protocol.Repeatable)", reason)
}
