package judge

import (
	"net/http"
	"slices"
)

// Ledger adds up the verdicts on the sends of one write, within a call or over
// several. Doubt never clears, except by a later proof that the write happened.
type Ledger struct {
	request   Request
	state     state
	couldPass bool // what ended the write might not happen again
	sent      bool
	last      Reply
	confirmed bool // the API has said that it holds the write, which nothing can take back
}

type state uint8

const (
	clean     state = iota // no send was applied
	inDoubt                // some send may have been
	applied                // one was, although its call failed
	succeeded              // one was, and its call has its result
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

// Confirm notes that the write is known to have happened, as a journal's entry shows.
func (l *Ledger) Confirm() { l.state, l.confirmed = max(l.state, applied), true }

// Add enters the verdict on a send.
func (l *Ledger) Add(v Verdict) {
	l.sent, l.last, l.couldPass = true, v.Reply, v.Next.SendsAgain()
	switch {
	case v.Next == Succeed:
		l.state = succeeded
	case v.Outcome == Applied:
		l.Confirm()
	case v.Outcome == Unknown:
		l.Doubt()
	}
}

// Stop notes that the call has ended for a reason that is no send's, such as a deadline.
func (l *Ledger) Stop(couldPass bool) { l.couldPass = couldPass }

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
	l.state, l.couldPass = clean, false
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

// Unproven notes that no reply which passed for a success has turned out to prove the write.
func (l *Ledger) Unproven() {
	if !l.confirmed {
		l.Withdraw()
	}
}

// NotFound clears the doubt about a write that a look-up has not found, although it waited for
// as long as the write could take to show. It is told whether the write was retryable.
func (l *Ledger) NotFound(retryable bool) {
	mayPass := slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests, statusClientClosed}, l.last.Status)
	*l = Ledger{sent: true, last: l.last, couldPass: retryable || !l.last.isRefusal() || mayPass}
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

// Request returns what the ledger was opened with.
func (l *Ledger) Request() Request { return l.request }

// Writes reports whether the ledger is that of a write.
func (l *Ledger) Writes() bool { return l.request.Effect != Reads }

// Succeeded reports whether a send has given the call its result.
func (l *Ledger) Succeeded() bool { return l.state == succeeded }

// MayHaveHappened reports whether the write happened or is in doubt.
func (l *Ledger) MayHaveHappened() bool { return l.Outcome() != NotApplied }

// Unfinished reports whether the failure could pass, whether or not another send would be safe.
func (l *Ledger) Unfinished() bool { return l.couldPass && l.state < applied }

// Retryable reports whether another send is safe, and could succeed.
func (l *Ledger) Retryable() bool { return l.Unfinished() && l.SafeToResend() }

// SafeToResend reports whether another send could not repeat the write.
func (l *Ledger) SafeToResend() bool { return l.state == clean || l.request.Protected }

// LastReply returns the reply to the last send.
func (l *Ledger) LastReply() Reply { return l.last }
