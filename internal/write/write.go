// Package write is the one place that decides whether a write may be sent, and under
// which key. A [Record] is all that is known of one write. The package does no I/O and
// has no clock.
//
// [Record.Admit] is asked before a call's first send, and [Record.Retry] before each
// later one. What a send came to is for package judge to say.
package write

import (
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/netstring"
)

// Record is what is known of one write. Its zero value is a write that has no key yet, and was never sent.
type Record struct {
	Key       string // the key that a receipt names
	Origin    Origin
	Scope     string    // in which the server keeps the key
	FirstSent time.Time // it counts only if the write may have happened
	Ledger    judge.Ledger

	// Sending is the key of the next send. It is empty if the request takes no key, and
	// differs from Key after ActionRetryNewKey.
	Sending string
	// Forwarded is true if the write was redirected to an address where the SDK cannot see it.
	Forwarded bool

	admitted bool // an earlier request of this process has been through Admit
	lifetime time.Duration
}

// Origin says where a key came from.
type Origin uint8

// The origins.
const (
	Random    Origin = iota // the SDK made it for this write
	Given                   // the caller gave it, or the request came with it
	FromStore               // it is a receipt's
)

// Request is what decides whether a request may be sent for a record.
type Request struct {
	Method string
	Kind   judge.Request // apart from its Key and Protected, which Admit decides
	// Keyed is true if the server honours a key on this request.
	Keyed bool
	// OwnKey is the key that the request came with. If Fixed is true, the SDK cannot replace it.
	OwnKey string
	Fixed  bool
	// OwnKeyIsRandom is true if the SDK made OwnKey.
	OwnKeyIsRandom bool
	// Scope is where the server keeps the request's key. PlainScope is what that would be without Route.Account.
	Scope, PlainScope string
	Lifetime          time.Duration // of a key, or zero if that is not known
	NewKey            func() string
}

// Admit returns the record under which a request is sent, or an error if it may not be.
// Even then the record says what is known of the write.
func (r Record) Admit(req Request) (Record, error) {
	inDoubt := r.Ledger.MayHaveHappened()
	if !inDoubt {
		r.Key, r.Origin = r.keyFor(req)
		r.Scope, r.FirstSent = req.Scope, time.Time{}
	}
	r.Sending, r.admitted, r.lifetime = "", true, req.Lifetime
	if req.Keyed {
		r.Sending = r.Key
	}
	r.Ledger = judge.Open(r.kind(req))
	if inDoubt {
		r.Ledger.Doubt()
	}

	var refusal error
	switch {
	case req.Fixed && req.OwnKey != r.Key:
		refusal = cause.Invalid(errOtherKey)
	case req.Keyed && r.Key == "":
		refusal = cause.Invalid(errNoKey)
	case !r.Ledger.SafeToResend():
		refusal = cause.Invalid(errCouldRepeat(req.Method))
	}
	if r.Sending != "" && !r.isInScope(req) {
		refusal = cause.Join(refusal, ErrScopeChanged)
	}
	return r, refusal
}

// keyFor chooses the key of a write that is known not to have happened.
func (r Record) keyFor(req Request) (string, Origin) {
	// The record's key comes first, since many SDKs put a new one on each request.
	// A receipt's gives way to one that the SDK cannot replace.
	givesWay := r.Key == "" || req.Fixed && r.Origin == FromStore && !r.admitted
	switch {
	case !req.Keyed:
		return "", Random
	case req.OwnKey != "" && givesWay && req.OwnKeyIsRandom:
		return req.OwnKey, Random
	case req.OwnKey != "" && givesWay:
		return req.OwnKey, Given
	case r.Key == "":
		return req.NewKey(), Random
	}
	return r.Key, r.Origin
}

// kind tells the judge what the key does for the request.
func (r Record) kind(req Request) judge.Request {
	kind := req.Kind
	switch {
	case r.Sending == "":
	case r.Origin == Random:
		kind.Key = judge.FreshKey
	default:
		kind.Key = judge.GivenKey
	}
	kind.Protected = kind.Key != judge.NoKey || kind.Effect != judge.Changes
	return kind
}

// isInScope reports whether the server would know the record's key for this request. Receipts were once
// made without Route.Account, so the credential's own scope still serves for a key in a header.
func (r Record) isInScope(req Request) bool {
	return r.Scope == req.Scope || !req.Fixed && r.Scope == req.PlainScope
}

// Retry readies the record for the send that a step asks for, or says why there may be none.
func (r *Record) Retry(step judge.Step) error {
	if !r.Ledger.SafeToResend() {
		return errNotRetried
	}
	if step == judge.RetryNewKey {
		r.Sending = netstring.Hash("successor", r.Sending)
	}
	return nil
}

// Expired reports whether the server may have run the write and be about to forget its
// key. The last 24th of the lifetime is a margin for clock skew.
func (r *Record) Expired(now func() time.Time) bool {
	if r.Sending == "" || r.lifetime == 0 || !r.Ledger.MayHaveHappened() {
		return false
	}
	// Round(0) selects the wall clock. The monotonic one stops while a machine sleeps.
	return now().Sub(r.FirstSent.Round(0)) >= r.lifetime-r.lifetime/24
}

// Add enters the verdict on a send that began at the given time.
func (r *Record) Add(v judge.Verdict, sent time.Time) {
	r.Ledger.Add(v)
	if r.FirstSent.IsZero() || sent.Before(r.FirstSent) {
		r.FirstSent = sent.UTC()
	}
}

// Join says whether a further request may be made for a write that already has one. It must
// be the same request, or follow that one's redirect.
func (r *Record) Join(isSame bool) error {
	switch {
	case r.Forwarded:
		return cause.Invalid(errForwarded)
	case !isSame:
		return cause.Invalid(ErrSecondWrite)
	}
	return nil
}

// WentElsewhere notes that the write may have been sent without the SDK. It then did not
// carry a key that the caller gave, which therefore protects nothing.
func (r *Record) WentElsewhere() {
	if r.Origin == Given {
		r.Key = ""
	}
	r.Ledger.Withdraw()
}

// NotFound notes that a look-up has not found the write, although it waited for as long as the
// write could take to show. The key still guards against a wait that was too short, so it is
// kept unless the server may have saved an answer under it.
func (r *Record) NotFound(retryable bool) {
	if r.Ledger.LastReply().MayHoldKey() {
		r.Key = ""
	}
	r.Ledger.NotFound(retryable)
}
