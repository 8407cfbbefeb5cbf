package pace

import "time"

// credit is how far a scope believes the reset that a refusal announces. Such headers are often
// wrong, or are about another limit, so one is waited for only once nothing has passed for a second.
//
// Finding that out costs a second's worth of refused requests. So if the last reset was
// believed, the scope spends that second in a pause, and then sends one request at a time.
// A reset that stands that check vouches for the next one, which is believed at once.
type credit uint8

const (
	doubted   credit = iota
	believed         // nothing passes, and the scope waits for the reset
	trusted          // the last reset was believed, so the next is checked
	checking         // that one has been announced
	confirmed        // it is believed, since the check was refused too
	vouched          // sends pass again after that
)

func (c credit) waits() bool { return c == believed || c == confirmed }

// checkPause is just over a second, which makes it a hold.
const checkPause = time.Second + time.Millisecond

// announced notes a refusal's reset, and returns how long the scope should pause for it.
func (h *health) announced(reset, now time.Duration) time.Duration {
	lasted := h.failures > 0 && now-h.first >= time.Second
	switch {
	case h.resets.waits():
		return reset
	case lasted && h.resets == checking:
		h.resets = confirmed
	case lasted, h.resets == vouched:
		h.resets = believed
	case h.resets != doubted && reset > checkPause:
		h.resets = checking
		return checkPause
	default:
		return 0
	}
	h.failures = 0 // they were no outage, whose skipped retries would spend the attempts of the waiting calls
	return reset
}

// passed notes the success of a send that left after the last pause began.
func (c *credit) passed() {
	switch *c {
	case checking:
		*c = doubted
	case believed:
		*c = trusted
	case confirmed:
		*c = vouched
	default:
	}
}

// nextInLine is the oldest waiting call. A check will probably be refused, so it falls to a call that has spent no attempt.
func (s *scope) nextInLine() *Ticket {
	if s.health.resets == checking {
		if fresh := s.waiting.those(func(t *Ticket) bool { return !t.Skippable }); len(fresh) > 0 {
			return fresh[0]
		}
	}
	return s.waiting.oldest()
}
