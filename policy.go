package sursa

import (
	"cmp"
	"fmt"
	"time"
)

// RetryPolicy bounds the retries of a call. A zero field keeps the value in
// force, and a negative one is an error. By default a call that keeps failing
// waits about 1, 2, 4 and 8 s between its five attempts.
type RetryPolicy struct {
	// MaxAttempts counts the first attempt too. The default is 5. With 1 the
	// client neither retries nor waits, though net/http may still resend a
	// request, under the same key, when a reused connection turns out dead.
	MaxAttempts int
	// BaseDelay is the first backoff. Each later one is twice as long, and all
	// are jittered by ±20 %. The default is 1 s.
	BaseDelay time.Duration
	// MaxDelay caps the backoff, before jitter. The default is 60 s.
	MaxDelay time.Duration
	// MaxRetryAfter is the longest Retry-After that is waited for. A longer one
	// ends the call at once. The default is 2 min.
	MaxRetryAfter time.Duration
	// MaxInProgressWait is the time, in all, that is spent on a key whose first
	// request still runs. Those tries spend no attempts. The default is 2 min.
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
		return fmt.Errorf("RetryPolicy.%s is negative: make it positive, or zero to keep the value in force", name)
	}
	*field = cmp.Or(value, *field)
	return nil
}
