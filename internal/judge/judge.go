// Package judge is the one place that decides whether a write happened. [Judge]
// turns the facts of one send into a verdict, and a [Ledger] adds verdicts up.
// The package does no I/O and has no clock.
//
// An outcome is unknown unless something proves another. This file lists the
// proofs, so a send is unknown when none of them fits it.
package judge

import "net/http"

// Judge gives the verdict on a send.
func Judge(s Send) Verdict {
	var v Verdict
	switch {
	case s.provesApplied():
		v.Outcome = Applied
	case s.provesNotApplied():
		v.Outcome, v.RefusesKey = NotApplied, s.refusesKey()
	}
	v.Next = s.next(v.Outcome)
	v.Server = s.signal(v.Next)
	if s.isWhole() {
		v.Reply = Reply{Status: s.Status, Replayed: s.Replayed, FromAPI: s.fromAPI()}
	}
	if v.Outcome == Unknown && s.isWhole() {
		v.Reply.Lacks = s.lacks()
	}
	v.Misleads = s.Effect != Reads && s.Status/100 == 4 && !s.Replayed && (s.InDoubt || s.Resent) && v.Outcome != Applied
	return v
}

func (s Send) isWhole() bool { return s.Reach == Answered && s.Body != Cut }

// succeeded reports whether the write happened, and the call has its result.
func (s Send) succeeded() bool {
	return s.isWhole() && s.Body == Usable && (s.Status/100 == 2 || s.Status == http.StatusNotModified && s.Effect == Reads)
}

func (s Send) provesApplied() bool {
	switch {
	case s.succeeded(), s.isWhole() && s.action() == ActionApplied:
		return true
	case !s.isWhole() || s.Status/100 != 2 || s.HasCode:
		return false
	// In the other cases the API accepted the write, although the call cannot use its reply.
	case ProvesWrite(s.Status):
		return s.Body == Empty || s.Body == Document || s.Body == Garbled || s.Body == Other
	case !s.Marked || s.Status == http.StatusMultiStatus:
		return false
	default:
		return s.Body == Document || s.Body == Empty && s.Status == http.StatusAccepted
	}
}

// MayBeRunning reports whether a send ended before the API had answered it, so that it may take effect later.
func (s Send) MayBeRunning() bool {
	switch {
	case s.Reach != Answered:
		return s.Reach == Unanswered
	case s.Resent, s.Status == http.StatusBadGateway, s.Status == http.StatusGatewayTimeout:
		return true
	default:
		return (s.Status >= statusClientClosed || s.Status == http.StatusRequestTimeout) && !s.HasCode && !s.Replayed
	}
}

// ProvesWrite reports whether the status of a 2xx shows that the write happened, whatever the caller
// makes of its body. Many APIs refuse inside a 200, so that status shows nothing by itself.
func ProvesWrite(status int) bool {
	return status == http.StatusCreated || status == http.StatusNoContent
}

func (s Send) provesNotApplied() bool {
	switch {
	case s.Reach == NeverLeft:
		return true
	case !s.isWhole() || s.Resent || s.action() == ActionWait || s.action() == ActionFailUnknown:
		return false
	case s.Asked == ActionReject, s.Asked == ActionThrottle:
		return true
	case s.mayAnswerAResend():
		return false
	case s.Asked == ActionRetryNewKey && s.fromAPI():
		return true
	case s.Status/100 == 3: // but not 302 or 303, which are how a server says "done, now look here"
		return s.Status == http.StatusMovedPermanently || s.Status == http.StatusTemporaryRedirect || s.Status == http.StatusPermanentRedirect
	default:
		return s.comesBeforeWork() || s.isAtomicRefusal()
	}
}

// comesBeforeWork reports a status that anyone gives only before a request is acted on.
// A 403 is not one, since a firewall may give it after reading the reply.
func (s Send) comesBeforeWork() bool {
	switch s.Status {
	case http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusLengthRequired, http.StatusRequestEntityTooLarge,
		http.StatusRequestURITooLong, http.StatusUnsupportedMediaType, http.StatusMisdirectedRequest, http.StatusTooEarly,
		http.StatusUpgradeRequired, http.StatusPreconditionRequired, http.StatusTooManyRequests, http.StatusRequestHeaderFieldsTooLarge:
		return true
	}
	return false
}

// isAtomicRefusal reports a 4xx that is surely from an API which saves nothing of what it refuses.
func (s Send) isAtomicRefusal() bool {
	return s.Atomic && s.Status/100 == 4 && (s.HasCode || s.Replayed) && s.Status != statusClientClosed &&
		(!s.mayBeAboutTheKey() || s.action() != ActionDefault)
}

// statusClientClosed says that someone gave up on a request that was already running.
const statusClientClosed = 499

// mayBeAboutTheKey reports a status that the IETF's draft gives to "in progress" or to
// "mismatch". A fresh key cannot meet a mismatch.
func (s Send) mayBeAboutTheKey() bool {
	return s.Status == http.StatusConflict && s.Key != NoKey || s.Status == http.StatusUnprocessableEntity && s.Key == GivenKey
}

// mayAnswerAResend reports what a PUT or DELETE gets on its second run. Proxies send those again by themselves.
func (s Send) mayAnswerAResend() bool {
	isGone := s.Status == http.StatusNotFound || s.Status == http.StatusGone
	conflicts := s.Status == http.StatusConflict || s.Status == http.StatusPreconditionFailed
	return s.Key == NoKey && (s.Effect == Deletes && (isGone || conflicts) || s.Effect == Replaces && conflicts)
}

// refusesKey reports a refusal that the server gave after it had looked the key up, and found no write under it.
func (s Send) refusesKey() bool {
	if s.Replayed {
		return s.Status/100 == 4
	}
	mayComeFirst := s.comesBeforeWork() || s.Status == http.StatusForbidden || s.Status == http.StatusNotFound || s.Asked == ActionThrottle
	return s.isAtomicRefusal() && !mayComeFirst
}

// fromAPI reports whether a protocol's word on the reply can be taken, since it is not a gateway's.
func (s Send) fromAPI() bool {
	if s.HasCode || s.Replayed {
		return true
	}
	// Where no error has a code, only what is typical of a gateway can be ruled out.
	return !s.HasCodes && s.Body != Page && s.Body != TooLarge && s.Status != http.StatusRequestTimeout
}

// lacks says what kept a reply from proving anything, if the user can do something about it.
func (s Send) lacks() Lack {
	stated := s
	stated.Atomic, stated.HasCode, stated.Marked = true, s.Status/100 == 4 || s.HasCode, true
	switch {
	case s.mayAnswerAResend():
		return LacksFirstRun
	case s.Status/100 == 4 && s.Body != Page && (!s.Atomic || !s.HasCodes) && stated.provesNotApplied():
		return LacksAtomic
	case s.Status/100 == 2 && stated.provesApplied():
		return LacksMark
	}
	return LacksNothing
}
