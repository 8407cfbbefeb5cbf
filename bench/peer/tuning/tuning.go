// Package tuning is the part of an experienced user's set-up that is the same for
// every library. Each peer's tuned.go connects it to that library's own hooks.
package tuning

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/sursa-go/sursa/bench/peer"
)

// MaxWait is the longest Retry-After that is worth waiting for.
const MaxWait = 2 * time.Minute

// Retries is enough to get through a burst, and is zero where a retry could repeat the write.
func Retries(cfg peer.Config) int {
	if cfg.Unkeyed {
		return 0
	}
	return 10
}

// HTTPClient has a large pool and a timeout for each attempt, and follows no redirect.
func HTTPClient(cfg peer.Config) *http.Client {
	if cfg.Transport == nil {
		cfg.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	}
	return &http.Client{
		Transport: cfg.Transport, Timeout: cfg.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// ReadBody reads a reply within its attempt, so that a cut one can be retried. The body can then be read again.
func ReadBody(resp *http.Response) ([]byte, error) {
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

// Retryable reports whether a complete reply should be retried.
func Retryable(status int, h http.Header, body []byte) bool {
	switch {
	case status == http.StatusConflict:
		return bytes.Contains(body, []byte("api.idempotency_in_progress"))
	case status/100 == 2:
		return bytes.HasPrefix(body, []byte("<")) // a sign-in page
	default:
		return (status == http.StatusTooManyRequests || status/100 == 5) && RetryAfter(h) <= MaxWait
	}
}

// RetryAfter is the wait that a reply asks for, or zero.
func RetryAfter(h http.Header) time.Duration {
	seconds, _ := strconv.Atoi(h.Get("Retry-After"))
	return time.Duration(seconds) * time.Second
}

// WithKey adds the idempotency key to an error, so that the write can be sent again later.
func WithKey(key string, err error) error {
	if err != nil {
		return fmt.Errorf("idempotency key %q: %w", key, err)
	}
	return nil
}
