//go:build gateways

package gateways_test

// fault is what goes wrong with the requests of one write. It travels in their query.
type fault string

const (
	healthy         fault = "none"
	unreached       fault = "unreached" // the gateway answers by itself
	refuses         fault = "refuses"
	diesBefore      fault = "dies-before"
	diesAfter       fault = "dies-after"
	keepsDying      fault = "keeps-dying"
	hangs           fault = "hangs"
	keepsHanging    fault = "keeps-hanging"
	diesThenRefuses fault = "dies-then-refuses" // as when a token expires between two sends
	repliesAtLength fault = "replies-at-length"
	streamsAtLength fault = "streams-at-length" // with no Content-Length, so a gateway learns the size too late to replace the reply
)

// step is what the backend does with one request.
type step int

const (
	answer step = iota
	refuse
	dieBeforeRunning
	runAndDie
	runAndHang
	runAndReplyAtLength
	runAndStreamAtLength
)

// step gives the step for the nth request of a write, from 1. A lasting fault outlives one call's attempts,
// so that the application has to use the receipt.
func (f fault) step(n int) step {
	switch first, lasting := n == 1, n <= attemptsPerCall+1; {
	case f == refuses, f == diesThenRefuses && !first:
		return refuse
	case f == diesBefore && first:
		return dieBeforeRunning
	case f == diesAfter && first, f == diesThenRefuses, f == keepsDying && lasting:
		return runAndDie
	case f == hangs && first, f == keepsHanging && lasting:
		return runAndHang
	case f == repliesAtLength:
		return runAndReplyAtLength
	case f == streamsAtLength:
		return runAndStreamAtLength
	default:
		return answer
	}
}
