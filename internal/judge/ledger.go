package judge

import (
	"net/http"
	"slices"
)

// Ledger adds up the verdicts on the sends of one write, within a call or over the
// calls of a Track. Doubt never clears, except by a later proof that the write happened.
type Ledger struct {
	request   Request
	state     state
	stop      Stop
	sent      bool
	last      Reply
	confirmed bool // the API has said that it holds the write, which no review can take back
}

type state uint8

const (
	clean     state = iota // no send was applied
	inDoubt                // some send may have been
	applied                // one was, although its call failed
	succeeded              // one was, and its call has its result
)

// Stop says whether a write that has stopped could succeed if it is sent again later.
type Stop uint8

// The kinds of stop.
const (
	ForGood Stop = iota
	ForNow
)

// Open returns the ledger of a request that has not been sent.
func Open(r Request) Ledger { return Ledger{request: r} }

// Doubt notes that the write may have happened in a way that the ledger has not
// seen, such as in an earlier call.
func (l *Ledger) Doubt() {
	if l.request.Effect != Reads {
		l.state = max(l.state, inDoubt)
	}
}

// Add enters the verdict on a send.
func (l *Ledger) Add(v Verdict) {
	l.sent, l.last = true, v.Reply
	l.stop = ForGood
	switch {
	case v.Next == Succeed:
		l.state = succeeded
	case v.Outcome == Applied:
		l.state, l.confirmed = max(l.state, applied), true
	case v.Outcome == Unknown:
		l.Doubt()
	}
	if v.Next.SendsAgain() {
		l.stop = ForNow
	}
}

// Stop notes that the call has ended for a reason that is no send's, such as a deadline.
func (l *Ledger) Stop(s Stop) { l.stop = s }

// Include enters a later call of the same write. A failed repeat does not undo a success.
func (l *Ledger) Include(later Ledger) {
	later.state = max(later.state, l.state)
	later.confirmed = later.confirmed || l.confirmed
	if !later.sent {
		later.sent, later.last = l.sent, l.last
	}
	*l = later
}

// Withdraw takes back what the ledger has shown, because the write that the caller
// means may have gone another way. It must not be sent again.
func (l *Ledger) Withdraw() {
	l.state, l.stop = clean, ForGood
	l.Doubt()
}

// SentElsewhere notes a write to another address, as in a failover. It may have been this one, unless this one was applied here.
func (l *Ledger) SentElsewhere() {
	if l.state < applied {
		l.Withdraw()
	}
}

// RefusedAnother notes that a second write was refused. It may be the one that the caller means.
func (l *Ledger) RefusedAnother() {
	if l.Outcome() == Applied {
		l.Withdraw()
	}
}

// Review enters a second verdict on each send that succeeded. One proof is enough.
func (l *Ledger) Review(verdicts []Verdict) {
	if !l.confirmed && !slices.ContainsFunc(verdicts, func(v Verdict) bool { return v.Outcome == Applied }) {
		l.Withdraw()
	}
}

// NotFound returns the ledger of a write in doubt that a look-up has not found, although it waited
// for as long as the write could take to show. It is told whether the write was retryable, and its last reply.
//
// The key still guards against a wait that was too short, so it is kept unless the server may
// have saved an answer under it, or holds it as in progress.
func NotFound(retryable bool, last Reply) (l Ledger, keepsKey bool) {
	refused := last.FromAPI && last.Status/100 == 4
	mayPass := slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests, statusClientClosed}, last.Status)
	l.sent, l.last = true, last
	if retryable || !refused || mayPass {
		l.stop = ForNow
	}
	return l, !last.Replayed && (!refused || last.Status == http.StatusTooManyRequests)
}

// Outcome says whether the write happened. A read is never applied.
func (l *Ledger) Outcome() Outcome {
	switch {
	case l.state == clean || l.request.Effect == Reads:
		return NotApplied
	case l.state == inDoubt:
		return Unknown
	default:
		return Applied
	}
}

// Writes reports whether the ledger is that of a write.
func (l *Ledger) Writes() bool { return l.request.Effect != Reads }

// Succeeded reports whether a send has given the call its result.
func (l *Ledger) Succeeded() bool { return l.state == succeeded }

// MayHaveHappened reports whether the write happened or is in doubt.
func (l *Ledger) MayHaveHappened() bool { return l.Outcome() != NotApplied }

// Unfinished reports whether the failure could pass, whether or not another send would be safe.
func (l *Ledger) Unfinished() bool { return l.stop == ForNow && l.state < applied }

// Retryable reports whether another send is safe, and could succeed.
func (l *Ledger) Retryable() bool { return l.Unfinished() && l.SafeToResend() }

// SafeToResend reports whether another send could not repeat the write.
func (l *Ledger) SafeToResend() bool { return l.state == clean || l.request.Repeatable() }

// LastReply returns the reply to the last send.
func (l *Ledger) LastReply() Reply { return l.last }
