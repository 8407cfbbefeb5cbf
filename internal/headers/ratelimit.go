package headers

import (
	"net/http"
	"strings"
	"time"
)

// LimitReset returns how long it is until a rate limit resets, if the reply says that
// nothing remains of it. Otherwise, or if the headers cannot be read, it returns zero.
func LimitReset(h http.Header, now time.Time) (longest time.Duration) {
	// Date is cut to a second, so it serves only where our clock is clearly wrong.
	if sent, err := http.ParseTime(h.Get("Date")); err == nil && now.Sub(sent).Abs() > 2*time.Second {
		now = sent
	}
	consider := func(remaining, reset string) {
		if strings.TrimSpace(remaining) == "0" {
			longest = max(longest, timeUntil(strings.TrimSpace(reset), now))
		}
	}
	for _, prefix := range []string{"X-Ratelimit-", "Ratelimit-"} {
		consider(h.Get(prefix+"Remaining"), h.Get(prefix+"Reset"))
	}
	// The IETF's draft 7 has one limit, as in `limit=9, remaining=0, reset=5`.
	// Later drafts have a list of them, as in `"day"; r=8; t=900, "minute"; r=0; t=5`.
	field := strings.Join(h.Values("Ratelimit"), ",")
	consider(valueOf(field, "remaining"), valueOf(field, "reset"))
	for limit := range strings.SplitSeq(field, ",") {
		consider(valueOf(limit, "r"), valueOf(limit, "t"))
	}
	return longest
}

func valueOf(list, name string) string {
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ';' }) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(item), name+"="); ok {
			return value
		}
	}
	return ""
}

// timeUntil reads seconds from now, a Unix time or a date.
func timeUntil(reset string, now time.Time) time.Duration {
	if date, err := http.ParseTime(reset); err == nil {
		return date.Sub(now)
	}
	const aYear = 365 * 24 * time.Hour // no limit lasts longer, so a larger number is a Unix time
	wait := parseSeconds(reset)
	if wait > aYear {
		return time.Unix(0, int64(wait)).Sub(now)
	}
	return wait
}
