package judge

import "net/http"

// action is what Classify asked for, as far as the facts allow it.
func (s Send) action() Action {
	switch s.Asked {
	case ActionDefault, ActionFail, ActionRetry, ActionWait, ActionReject, ActionThrottle:
		return s.Asked
	case ActionApplied:
		if s.Key != NoKey && s.fromAPI() {
			return s.Asked
		}
	case ActionRetryNewKey:
		switch {
		case s.Key == NoKey || !s.fromAPI(): // under a new key, a write that a gateway passed on would run again
			return ActionRetry
		case s.KeyInBody:
			return ActionFail
		}
		return s.Asked
	}
	return ActionFailUnknown
}

// next is the step that the send allows. Package write can still forbid another send.
func (s Send) next(outcome Outcome) Step {
	switch {
	case s.succeeded():
		return Succeed
	case outcome == Applied, s.Fault == InSetUp, s.Fault == InCaller, s.Body == TooLarge:
		return Fail
	case !s.isWhole(), s.Status/100 == 2 && (s.Body == Page || s.Body == Garbled):
		return Retry
	}
	switch action := s.action(); {
	case action == ActionRetryNewKey:
		return RetryNewKey
	case outcome == Unknown && s.mayAnswerAResend():
		return Fail
	case s.Replayed && (action != ActionWait || s.Status/100 == 5): // a saved answer cannot change
		return Fail
	case action == ActionWait:
		return Wait
	case action == ActionRetry, action == ActionThrottle, action == ActionDefault && (s.Status == http.StatusTooManyRequests || s.serverFailed()):
		return Retry
	}
	return Fail
}

// serverFailed reports a 5xx, or a gateway that asks for the request again.
func (s Send) serverFailed() bool {
	asksAgain := s.Status == http.StatusRequestTimeout || s.Status == http.StatusMisdirectedRequest || s.Status == http.StatusTooEarly
	return s.Status/100 == 5 || asksAgain && !s.HasCode && !s.Replayed
}

// signal is what the pacer is told.
func (s Send) signal(next Step) Signal {
	switch {
	case s.Fault == InCaller, s.Fault == Cancelled:
		return Abandoned
	case s.Reach == Answered && next != Retry:
		return Passed
	case !s.isWhole():
		return Failed
	case s.Asked == ActionThrottle, s.Status == http.StatusTooManyRequests, s.Status == http.StatusServiceUnavailable && s.AsksToWait:
		return Refused
	case s.Status/100 == 2, s.serverFailed():
		return Failed
	}
	return Passed
}
