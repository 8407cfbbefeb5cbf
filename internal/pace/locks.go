package pace

import "time"

// sureOvertakes is how often a new call must overtake a refused one to rule out chance.
const sureOvertakes = 6

// locks tells refusals that belong to their calls, such as those of a locked object, from those of a rate limit.
// A limit treats all sends alike. So if new calls keep passing and no refused call does, the cause is not a limit.
//
// Such refusals must not lower the rate. The oldest call goes first, so the lower the rate, the more of it
// goes to the calls that are refused. That looks like a still lower limit, until almost nothing is sent.
type locks struct {
	refusedAgain bool          // the latest reply refused a call that had been refused before
	overtakes    int           // how often a new call passed next, since a refused call last passed
	until        time.Duration // refusals are put down to locks until then
}

func (l *locks) passed(wasRefused bool, now time.Duration) {
	switch {
	case wasRefused:
		*l = locks{}
	case l.refusedAgain:
		l.refusedAgain = false
		if l.overtakes++; l.overtakes >= sureOvertakes {
			l.until = now + staleAfter
		}
	}
}

// refused notes a refusal, and reports whether locks explain it.
func (l *locks) refused(wasRefused bool, now time.Duration) bool {
	l.refusedAgain = wasRefused
	return now < l.until
}
