package headers

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// RetryAfter returns the wait that a reply asks for, or zero if the value is
// absent, past or unreadable. It is a number of seconds, which may have a
// fraction, or a date. A date is measured from the reply's own Date if there is
// one, since the server's clock and ours may disagree, and otherwise from now.
func RetryAfter(h http.Header, now time.Time) time.Duration {
	value := strings.TrimSpace(h.Get("Retry-After"))
	date, err := http.ParseTime(value)
	if err != nil {
		return parseSeconds(value)
	}
	if sent, err := http.ParseTime(h.Get("Date")); err == nil {
		now = sent
	}
	return max(date.Sub(now), 0)
}

// parseSeconds reads a decimal number with no sign, and returns zero for anything else.
func parseSeconds(value string) time.Duration {
	if strings.Trim(value, "0123456789.") != "" {
		return 0
	}
	seconds, _ := strconv.ParseFloat(value, 64) // zero if malformed, and infinite if out of range
	if seconds >= float64(math.MaxInt64/time.Second) {
		return math.MaxInt64
	}
	whole, fraction := math.Modf(seconds)
	return time.Duration(whole)*time.Second + time.Duration(math.Round(fraction*1e9))
}
