package sursa

import (
	"cmp"
	"fmt"
	"time"
)

// RetryPolicy limits the retries of a call. A field that is zero leaves the
// current setting unchanged, and a negative one is an error. By default, a call
// that keeps failing waits about 1, 2, 4 and 8 s between its five attempts.
type RetryPolicy struct {
	// MaxAttempts is the number of attempts, including the first. The default
	// is 5. With 1, the client neither retries nor waits. Even then, net/http
	// may send a write once more if a reused connection turns out to be dead
	// and the write is safe to repeat.
	MaxAttempts int
	// BaseDelay is the wait before the first retry. Each later wait is twice as
	// long, and each varies at random by up to 20 %. The default is 1 s.
	BaseDelay time.Duration
	// MaxDelay is the longest of those waits, before the random variation. The
	// default is 60 s.
	MaxDelay time.Duration
	// MaxRetryAfter is the longest Retry-After that a call waits for. If the
	// server asks for more, the call fails at once. The default is 2 minutes.
	MaxRetryAfter time.Duration
	// MaxInProgressWait is the total time that a call waits while the server
	// says that an earlier request with its key is still in progress. Those
	// requests do not count against MaxAttempts. The default is 2 minutes.
	MaxInProgressWait time.Duration
}

func defaultPolicy() RetryPolicy {
	return RetryPolicy{
		MaxAttempts:       5,
		BaseDelay:         time.Second,
		MaxDelay:          time.Minute,
		MaxRetryAfter:     2 * time.Minute,
		MaxInProgressWait: 2 * time.Minute,
	}
}

func (p *RetryPolicy) override(with RetryPolicy) error {
	return cmp.Or(
		overrideField("MaxAttempts", &p.MaxAttempts, with.MaxAttempts),
		overrideField("BaseDelay", &p.BaseDelay, with.BaseDelay),
		overrideField("MaxDelay", &p.MaxDelay, with.MaxDelay),
		overrideField("MaxRetryAfter", &p.MaxRetryAfter, with.MaxRetryAfter),
		overrideField("MaxInProgressWait", &p.MaxInProgressWait, with.MaxInProgressWait),
	)
}

func overrideField[T int | time.Duration](name string, field *T, value T) error {
	if value < 0 {
		return fmt.Errorf("RetryPolicy.%s is negative: make it positive, or zero to keep the current setting", name)
	}
	*field = cmp.Or(value, *field)
	return nil
}
