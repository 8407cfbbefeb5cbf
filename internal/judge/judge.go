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
		v.Outcome = NotApplied
	}
	v.Next = s.next()
	v.Server = s.signal(v.Next)
	if s.isWhole() {
		v.Reply = Reply{Status: s.Status, Replayed: s.Replayed, FromAPI: s.fromAPI()}
	}
	v.Misleads = s.Effect != Reads && s.Status/100 == 4 && !s.Replayed && s.followsDoubt() && v.Outcome != Applied
	return v
}

// fromAPI reports whether the reply is the API's own, and not a gateway's.
func (s Send) fromAPI() bool {
	if s.HasCode || s.Replayed {
		return true
	}
	// Where no error has a code, only what is typical of a gateway can be ruled out.
	return !s.HasCodes && s.Body != Page && s.Body != TooLarge && s.Status != http.StatusRequestTimeout
}

func (s Send) isWhole() bool { return s.Reach == Answered && s.Body != Cut }

// followsDoubt reports whether a send before the one that was answered may have been applied.
func (s Send) followsDoubt() bool { return s.InDoubt || s.Resent }

// succeeded reports whether the write happened, and the call has its result.
func (s Send) succeeded() bool {
	switch {
	case !s.isWhole():
		return false
	case s.Status/100 == 2, s.Status == http.StatusNotModified && s.Effect == Reads:
		return s.Body == Usable
	default: // the object is gone, after a DELETE that may have worked
		gone := s.Status == http.StatusNotFound && s.fromAPI() && s.Body != TooLarge && !s.saysNothingWasDone()
		return gone && s.Effect == Deletes && s.Key == NoKey && s.followsDoubt()
	}
}

func (s Send) provesApplied() bool {
	switch {
	case s.succeeded(), s.isWhole() && s.action() == ActionApplied:
		return true
	case !s.isWhole() || s.Status/100 != 2 || s.HasCode:
		return false
	default: // the API accepted the write, although the call cannot use its reply
		return s.Body == Document || s.Body == Empty && s.Status == http.StatusNoContent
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
	case s.saysNothingWasDone():
		return true
	case s.Status/100 == 3: // but not 302 or 303, which are how a server says "done, now look here"
		return s.Status == http.StatusMovedPermanently || s.Status == http.StatusTemporaryRedirect || s.Status == http.StatusPermanentRedirect
	case s.Status/100 != 4:
		return false
	case s.fromAPI():
		return s.Status != statusClientClosed && (!s.mayBeAboutTheKey() || s.action() != ActionDefault)
	default:
		return s.isFromTheDoor() && !s.mayBeAboutTheKey()
	}
}

func (s Send) saysNothingWasDone() bool { return s.Asked == ActionReject || s.Asked == ActionThrottle }

// statusClientClosed says that someone gave up on a request that was already running.
const statusClientClosed = 499

// mayBeAboutTheKey reports a status that the IETF's draft gives to "in progress" or to
// "mismatch". A fresh key cannot meet a mismatch.
func (s Send) mayBeAboutTheKey() bool {
	return s.Status == http.StatusConflict && s.Key != NoKey || s.Status == http.StatusUnprocessableEntity && s.Key == GivenKey
}

// isFromTheDoor reports whether a gateway gives this 4xx only before it passes a request on.
func (s Send) isFromTheDoor() bool {
	switch s.Status {
	case http.StatusNotFound, http.StatusMethodNotAllowed: // nginx gives these for a 504 whose error page it cannot serve
		return false
	case http.StatusRequestTimeout:
		return false
	default:
		return http.StatusText(s.Status) != ""
	}
}
