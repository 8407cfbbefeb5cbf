package judge

import "net/http"

// Verdict is what one send came to.
type Verdict struct {
	Outcome Outcome // of this send alone
	Next    Step
	Server  Signal
	Reply   Reply
	// Misleads is true for a refusal that another client would take to mean that
	// the write did not happen, although an earlier send may have made it.
	Misleads bool
	// RefusesKey is true for a refusal which shows that no write was ever made under the key.
	RefusesKey bool
}

// Outcome is converted to sursa.Outcome, which documents it.
type Outcome int

// The outcomes.
const (
	Unknown Outcome = iota
	NotApplied
	Applied
)

// Step is what a call does after a send.
type Step uint8

// The steps. The last three are allowed, and are taken only while the retry policy lasts.
const (
	Fail Step = iota
	Succeed
	Retry
	Wait // ask again about a key that is in progress
	RetryNewKey
)

// SendsAgain reports whether the step is another send.
func (s Step) SendsAgain() bool { return s >= Retry }

// Signal is what a send shows about the server. It is converted to pace.Result, which documents it.
type Signal int

// The signals, in the order of pace's.
const (
	Abandoned Signal = iota
	Passed
	Failed
	Refused
)

// Reply is what is remembered of a send's reply. It is zero if no whole reply came.
type Reply struct {
	Status   int
	Replayed bool
	FromAPI  bool
	Lacks    Lack
}

// Lack is what kept a reply from proving an outcome.
type Lack uint8

// The lacks.
const (
	LacksNothing  Lack = iota // that a user could supply
	LacksAtomic               // the protocol does not say that such a 4xx saves nothing
	LacksMark                 // nothing shows that this 2xx is the API's
	LacksFirstRun             // it may answer a proxy's resend
)

// SpentKey reports whether the reply is a refusal that the server may have saved
// under the key, so that only a new key could get another answer.
func (r Reply) SpentKey() bool {
	switch r.Status {
	case http.StatusUnauthorized, http.StatusTooManyRequests:
		return false
	case http.StatusPaymentRequired, http.StatusForbidden: // these often come before the key is looked at
		return r.Replayed
	default:
		return r.isRefusal()
	}
}

// MayHoldKey reports whether the server may have saved the reply under the key, or holds the key as in progress.
func (r Reply) MayHoldKey() bool {
	return r.Replayed || r.isRefusal() && r.Status != http.StatusTooManyRequests
}

func (r Reply) isRefusal() bool { return r.FromAPI && r.Status/100 == 4 }
