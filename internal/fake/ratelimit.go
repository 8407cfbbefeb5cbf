package fake

import "time"

// rateLimit counts requests in fixed windows of a second. The zero value admits all.
type rateLimit struct {
	on              bool
	perSecond, used int
	resets          time.Time
}

func (l *rateLimit) admits(now time.Time) bool {
	if !now.Before(l.resets) {
		l.used, l.resets = 0, now.Add(time.Second)
	}
	l.used++
	return !l.on || l.used <= l.perSecond
}

// SetRateLimit sets the limit, or lifts it if perSecond is negative.
func (c *Core) SetRateLimit(perSecond int) {
	c.Locked(func() { c.limit = rateLimit{on: perSecond >= 0, perSecond: perSecond} })
}
