// Package judge is the one place that decides whether a write happened. [Judge]
// turns the facts of one send into a verdict, and a [Ledger] adds verdicts up.
// The package does no I/O and has no clock.
package judge

import "net/http"

// Judge gives the verdict on a send.
func Judge(s Send) Verdict {
	v := Verdict{Outcome: s.outcome(), Next: s.next()}
	v.Server = s.signal(v.Next)
	if s.Reach == Answered {
		v.Reply = Reply{Status: s.Status, Replayed: s.Replayed}
	}
	v.Misleads = s.Effect != Reads && s.Status/100 == 4 && !s.Replayed && (s.InDoubt || s.Resent) && v.Outcome != Applied
	return v
}

func (s Send) outcome() Outcome {
	switch {
	case s.succeeded():
		return Applied
	case s.Reach == NeverLeft:
		return NotApplied
	case s.Reach != Answered || s.Body == Cut:
		return Unknown
	case s.Status/100 == 2:
		if !s.HasCode && (s.Disowned && s.Body != Page || s.Body == Empty || s.Body == Document) {
			return Applied
		}
	case !s.Resent && s.refused():
		return NotApplied
	}
	return Unknown
}

func (s Send) succeeded() bool {
	if s.Reach != Answered || s.Body == Cut || s.Body == TooLarge {
		return false
	}
	gone := s.Status == http.StatusNotFound && s.Effect == Deletes && s.Key == NoKey && (s.HasCode || !s.HasCodes)
	return s.Status/100 == 2 && s.Body == Usable || gone && (s.InDoubt || s.Resent)
}

func (s Send) refused() bool {
	if s.Asked == ActionFailUnknown || s.Asked == ActionWait || s.Asked < ActionDefault || s.Asked > ActionRetryNewKey {
		return false
	}
	switch s.Status {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	case http.StatusRequestTimeout:
		return s.HasCode
	case http.StatusConflict:
		return s.Key == NoKey || s.Asked != ActionDefault && (s.HasCode || s.Replayed)
	case http.StatusUnprocessableEntity:
		return s.Key != GivenKey || s.Asked != ActionDefault
	default:
		return s.Status/100 == 4
	}
}

func (s Send) next() Step {
	switch {
	case s.succeeded():
		return Succeed
	case s.Fault == InSetUp, s.Fault == InCaller, s.Body == TooLarge, s.Disowned:
		return Fail
	case s.Reach != Answered, s.Body == Cut:
		return Retry
	case s.Status/100 == 2:
		if s.Body == Page || s.Body == Garbled {
			return Retry
		}
		return Fail
	case s.Asked == ActionRetryNewKey && s.Key != NoKey:
		return RetryNewKey
	case s.Replayed && s.Status/100 == 5:
		return Fail
	case s.Asked == ActionWait:
		return Wait
	case s.Asked == ActionRetry, s.Asked == ActionRetryNewKey, s.Asked == ActionDefault && (s.Status == http.StatusTooManyRequests || s.serverFailed()):
		return Retry
	}
	return Fail
}

func (s Send) serverFailed() bool {
	gatewayAsks := s.Status == http.StatusRequestTimeout || s.Status == http.StatusMisdirectedRequest || s.Status == http.StatusTooEarly
	return s.Status/100 == 5 || gatewayAsks && !s.HasCode && !s.Replayed
}

func (s Send) signal(next Step) Signal {
	switch {
	case s.Fault == InCaller, s.Fault == Cancelled:
		return Abandoned
	case s.Reach == Answered && next != Retry:
		return Passed
	case s.Reach != Answered, s.Body == Cut, s.Status/100 == 2:
		return Failed
	case s.Status == http.StatusTooManyRequests, s.Status == http.StatusServiceUnavailable && s.AsksToWait:
		return Refused
	case s.serverFailed():
		return Failed
	}
	return Passed
}
