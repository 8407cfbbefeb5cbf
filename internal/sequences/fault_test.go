package sequences

import "fmt"

// proof is what one send shows about itself.
type proof string

const (
	nothing    proof = "proves nothing"
	notApplied proof = "proves not applied"
	applied    proof = "proves applied"
)

// sequel is what the SDK should do after a send.
type sequel string

const (
	final     sequel = "final"
	again     sequel = "retryable"                     // unless that could repeat the write
	followed  sequel = "followed"                      // by the http.Client above a Transport
	successor sequel = "followed by the successor key" // at once, and at the cost of no attempt
)

// verdict is what a fault says of itself. It is written from the documented rules, and never asked of the SDK.
type verdict struct {
	proof  proof
	sequel sequel
}

// situation is all that a verdict may depend on.
type situation struct {
	setup
	keyIsGiven bool // by the application or by its receipt, so another request may have used it
	keyIsBare  bool // the application gave it and no receipt, so an earlier process may have made the write
	hasReceipt bool
	justSaved  bool // the receipt hook has been called, and nothing has been sent since
}

// A rule gives a fault's verdict.
type rule func(situation) verdict

func is(p proof, s sequel) rule { return func(situation) verdict { return verdict{p, s} } }

// breakage is what goes wrong on the network.
type breakage int

const (
	intact breakage = iota
	notSent
	neverConnected
	goAway
	refusedStream
	lost
	cut
	slow      // the body comes a while after the headers
	crash     // the application dies, and never learns what came of the send
	saveFails // the receipt hook fails, so this stands for a send that must not be made
)

// scope says which set-ups a fault comes in. It keeps those that are extended, insist or correct from repeating the work of the basic ones.
type scope string

const (
	everywhere   scope = "everywhere" // which is the default, except for a variant
	basicOnly    scope = "basic"
	extendedOnly scope = "extended"
)

// fault is one thing that can happen to a send.
type fault struct {
	name     string
	rule     rule
	breakage breakage
	reply    reply
	saved    bool             // the API saves the reply under the key, so it comes only under a key that has none yet
	ran      bool             // it comes only once the request has run, whatever it seems to prove
	mayLag   bool             // the request may also run late
	only     func(setup) bool // nil if the fault can come in every set-up
	scope    scope
	variant  bool // another fault has the same verdict, and this one reaches it by another rule
}

// weight is how much of a sequence's length a fault takes. If a variant took one,
// most of the time would go to sequences that differ in no verdict.
func (f *fault) weight(all bool) int {
	if f.variant && !all {
		return 2
	}
	return 1
}

// timing says when the server gets a request that meets a fault.
type timing string

const (
	before timing = "before" // the fault comes first, and the request never runs
	after  timing = "after"  // the request runs, and the fault takes the place of its reply
	late   timing = "late"   // the request runs once the application has given up or finished, or at the last moment that Settle waits for
)

// step is one place in a sequence.
type step struct {
	fault  *fault
	timing timing
}

func (s step) String() string { return fmt.Sprintf("%s/%s", s.fault.name, s.timing) }

func (f *fault) comesIn(s setup) bool {
	if f.scope == basicOnly && (s.isExtended() || s.persists()) || f.scope == extendedOnly && !s.isExtended() {
		return false
	}
	return f.only == nil || f.only(s)
}

// steps returns each way in which the fault can truthfully come. A fault that
// proves nothing comes with every timing, and a proof only where it is true, unless it is a lie.
func (f *fault) steps(at situation, key keyState) []step {
	if !f.comesIn(at.setup) || f.saved && key != unused || f.breakage == saveFails && !at.justSaved {
		return nil
	}
	switch proof := f.rule(at).proof; {
	case (proof == applied || f.ran) && key == refused:
		return nil
	case proof == applied, f.ran:
		return []step{{f, after}}
	case proof != nothing, f.breakage == goAway:
		return []step{{f, before}}
	case f.mayLag:
		return []step{{f, before}, {f, after}, {f, late}}
	default:
		return []step{{f, before}, {f, after}}
	}
}
