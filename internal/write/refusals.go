package write

import "errors"

// These are the refusals that a caller can match. Package sursa documents the first two.
var (
	ErrKeyExpired   = errors.New("the idempotency key is too old to send again: check whether the write happened")
	ErrScopeChanged = errors.New("the write may have been sent under another API key or address, so its idempotency key does not protect it here: " +
		"send it with the original ones, or check whether the write happened")
	ErrSecondWrite = errors.New("this Track has already sent a different write: give each write a Track of its own")
)

var (
	errOtherKey   = errors.New("the request carries another idempotency key than the one that this write has: put that key in the request, and under Track take it from KeyFrom")
	errNoKey      = errors.New("the receipt has no key, and this route needs the key of the first send: pass the receipt of this same request")
	errNotRetried = errors.New("the call was not retried, since this API takes no idempotency key on this request")
	errForwarded  = errors.New("the write is not sent again, since it may have been applied at the address that it was redirected to")
)

func errCouldRepeat(method string) error {
	return errors.New("sending again could repeat the write, since this API takes no idempotency key on this " + method + ": check whether the write happened")
}
