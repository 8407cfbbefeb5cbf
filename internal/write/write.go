// Package write is the one place that decides whether a write may be sent, and under
// which key. A [Record] is all that is known of one write. The package does no I/O and
// has no clock.
//
// [Record.Admit] is asked before a call's first send, and [Record.Next] before each
// later one. What a send came to is for package judge to say.
//
// Two rules explain the rest. A write in doubt is sent again only under a live key, or if
// the protocol says that it is repeatable. And a key changes only when the request does, or
// when the server replays a refusal under it, so a false "not applied" repeats nothing.
package write

import (
	"crypto/sha256"
	"time"

	"github.com/google/uuid"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/netstring"
)

// Record is what is known of one write. Its zero value is a write that has no key yet, and was never sent.
type Record struct {
	Key       string // the key that a receipt names
	Origin    Origin
	Scope     string    // in which the server keeps the key
	Request   string    // its fingerprint; a record without one is taken to be for any request
	FirstSent time.Time // it counts only if the write may have happened
	Ledger    judge.Ledger

	// Kept is true if the record was stored, so that it tells of every earlier send.
	Kept bool
	// Answered is true if the write was applied or has a stored reply, so that it is never sent again.
	Answered bool
	// Spent is true if the server may have saved a refusal under the key. Only a request
	// with the same bytes gets that back, and HadTheseBytes says whether this one has them.
	Spent, HadTheseBytes bool
	// Forwarded is true if the write was redirected to an address where the SDK cannot see it.
	Forwarded bool
	// Sending is the key of the next send. It is empty if the request takes no key, and
	// differs from Key after ActionRetryNewKey.
	Sending string

	expiresAfter time.Duration // zero if the write does not depend on a live key
	keyIsRefused bool          // a reply has shown that no write was made under the key
	keyIsTold    bool          // the request may hold the key anywhere, so it cannot change
	isNew        bool          // no earlier process can have left it in doubt
}

// Origin says where a key came from.
type Origin uint8

// The origins.
const (
	Made   Origin = iota // by the SDK, for this request alone
	Given                // by the caller
	Own                  // the request came with it
	Stored               // it is a receipt's
)

// Request is what decides whether a request may be sent for a record.
type Request struct {
	Kind        judge.Request // apart from its Key and Protected, which Admit decides
	Fingerprint string        // empty if it is not known, or not needed
	Redirected  bool          // it follows the redirect of the record's request
	Repeatable  bool

	// Keyed is true if the server honours a key on this request.
	Keyed    bool
	Lifetime time.Duration
	NewKey   func() string
	// OwnKey is the key that the request came with. If Fixed is true, the SDK cannot replace it.
	OwnKey       string
	Fixed        bool
	OwnKeyIsMade bool // by the SDK
	// Told is the key that a journal has given the caller to put in the request, if it has.
	Told string
	// Scope is where the server keeps the request's key. PlainScope is what that would be without Route.Account.
	Scope, PlainScope string
}

// Admit returns the record under which a request is sent, or an error if it may not be.
// Even then the record says what is known of the write.
func (r Record) Admit(req Request) (Record, error) {
	inDoubt := r.Ledger.MayHaveHappened()
	var refusal error
	switch {
	case r.Answered && !r.differsFrom(req):
		refusal = ErrAnswered
	case r.Answered:
		refusal = ErrRequestChanged
	case inDoubt:
		refusal = r.checkResend(req)
	case r.Origin == Given && !req.Keyed && !req.Repeatable:
		refusal = cause.Invalid(errKeyWouldBeDropped)
	default:
		r.renew(req)
	}

	r.Sending, r.expiresAfter, r.keyIsTold = "", 0, req.Told != ""
	if req.Keyed {
		if r.Key == "" && refusal == nil {
			r.Key, r.Origin = req.NewKey(), Made
		}
		r.Sending = r.Key
	}
	if req.Keyed && !req.Repeatable {
		r.expiresAfter = req.Lifetime - req.Lifetime/24 // the rest is a margin for clock skew
	}
	r.Ledger = judge.Open(r.kind(req))
	if inDoubt {
		r.Ledger.Doubt()
	}
	if refusal == nil && req.Fixed && req.OwnKey != r.Key {
		refusal = cause.Invalid(errOtherKey)
	}
	return r, refusal
}

// checkResend returns every reason why a write in doubt may not be sent again.
func (r *Record) checkResend(req Request) error {
	var changed, unprotected error
	if r.differsFrom(req) {
		changed = ErrRequestChanged
	}
	switch {
	case req.Keyed && r.Key != "" && !r.isInScope(req) && (!req.Repeatable || changed != nil):
		unprotected = ErrScopeChanged
	case req.Told != "" && r.Key != "" && req.Told != r.Key && changed == nil:
		return cause.Temporary(errKeyHasMoved)
	case req.Fixed && req.OwnKey != r.Key:
		unprotected = cause.Invalid(errOtherKey)
	case req.Repeatable:
	case !req.Keyed:
		unprotected = cause.Invalid(withRemedy(errCouldRepeat, req.Kind))
	case r.Key == "":
		unprotected = cause.Invalid(errNoKey)
	}
	return cause.Join(changed, unprotected)
}

func (r *Record) differsFrom(req Request) bool {
	return !req.Redirected && r.Request != "" && req.Fingerprint != "" && r.Request != req.Fingerprint
}

// isInScope reports whether the server would know the record's key for this request. An earlier release made
// receipts that have neither a fingerprint nor an account, and for those the credential's own scope serves.
func (r *Record) isInScope(req Request) bool {
	return r.Scope == req.Scope || r.Request == "" && !req.Fixed && r.Scope == req.PlainScope
}

// renew makes the record of a write that has not happened into that of this request.
func (r *Record) renew(req Request) {
	// The record's key comes before the request's own, since many SDKs put a new one on each request.
	// A receipt's gives way to one that the SDK cannot replace.
	takesOwnKey := req.OwnKey != "" && (r.Key == "" || req.Fixed && r.Origin == Stored)
	switch {
	case !req.Keyed && r.Origin == Given: // it is not sent, but still says that an earlier process may have made the write
		r.Key = ""
	case !req.Keyed:
		r.Key, r.Origin = "", Made
	case req.Told != "" && (!req.Fixed || req.OwnKey == req.Told):
		r.Key, r.Origin = req.Told, Made
	case takesOwnKey && req.OwnKeyIsMade:
		r.Key, r.Origin = req.OwnKey, Made
	case takesOwnKey:
		r.Key, r.Origin = req.OwnKey, Own
	case r.Key != "" && !req.Fixed && r.differsFrom(req):
		r.Key, r.Origin = keyForChange(r.Key, req.Fingerprint), Made
	case r.Spent && (!r.HadTheseBytes || req.Kind.KeyInBody): // the server could not replay its refusal, or no successor could follow
		r.Key = ""
	case r.HadTheseBytes && !req.Fixed:
		r.Origin = Made
	}
	if req.Fingerprint != "" && !req.Redirected {
		r.Request = req.Fingerprint
	}
	r.Scope, r.FirstSent, r.isNew, r.Spent = req.Scope, time.Time{}, true, false
}

// keyForChange is the same for every holder of a receipt, in every release. It has the form
// of a random UUID, since some APIs take no other.
func keyForChange(key, fingerprint string) string {
	return uuid.NewHash(sha256.New(), uuid.Nil, []byte(netstring.Hash("changed-request", key, fingerprint)), 4).String()
}

// kind tells the judge what the key does for the request.
func (r *Record) kind(req Request) judge.Request {
	kind := req.Kind
	switch {
	case r.Sending == "":
	case r.Origin == Made:
		kind.Key = judge.FreshKey
	default:
		kind.Key = judge.GivenKey
	}
	kind.Protected = kind.Key != judge.NoKey || req.Repeatable
	return kind
}

// LacksRequest reports whether the record should still be given its request's fingerprint.
// A call that starts from no receipt works that out only if it fails.
func (r *Record) LacksRequest() bool { return r.isNew && r.Request == "" }

// Add enters the verdict on a send that began at the given time.
func (r *Record) Add(v judge.Verdict, sent time.Time) {
	r.Ledger.Add(v)
	r.keyIsRefused = r.keyIsRefused || v.RefusesKey
	if r.FirstSent.IsZero() || sent.Before(r.FirstSent) {
		r.FirstSent = sent.UTC()
	}
}

// Next returns the step that follows a verdict, and readies the key for it. The error
// says why there may be no send, although the judge would allow one.
func (r *Record) Next(v judge.Verdict) (judge.Step, error) {
	switch {
	case v.Next == judge.Fail && r.hasSpentKey(v):
		r.Sending = successor(r.Sending)
		r.Key, r.FirstSent = r.Sending, time.Time{}
		return judge.RetryNewKey, nil
	case v.Next.SendsAgain() && !r.Ledger.SafeToResend():
		return judge.Fail, withRemedy(errNotRetried, r.Ledger.Request())
	case v.Next == judge.RetryNewKey:
		r.Sending = successor(r.Sending)
		r.keyIsRefused = r.keyIsRefused && !v.Reply.Replayed // whoever got this answer first may have gone on
		if v.Reply.Replayed && !r.Ledger.MayHaveHappened() {
			// Nothing says how old that answer is. Once the server forgets it, the old key would no longer lead to this one.
			r.Key = r.Sending
		}
	}
	return v.Next, nil
}

// hasSpentKey reports whether the server has replayed an earlier call's refusal, which only another key can get past.
func (r *Record) hasSpentKey(v judge.Verdict) bool {
	canChange := r.Kept && r.Sending != "" && !r.Ledger.Request().KeyInBody && !r.keyIsTold
	return canChange && v.RefusesKey && v.Reply.Replayed && !r.Ledger.MayHaveHappened()
}

func successor(key string) string { return netstring.Hash("successor", key) }

// Expired reports whether the server may have run the write and be about to forget its key.
func (r *Record) Expired(now func() time.Time) bool {
	// Round(0) selects the wall clock. The monotonic one stops while a machine sleeps.
	return r.expiresAfter > 0 && r.Ledger.MayHaveHappened() && now().Sub(r.FirstSent.Round(0)) >= r.expiresAfter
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

// HasBareKey reports whether the caller gave the key and no receipt, so that an earlier process may have used it.
func (r *Record) HasBareKey() bool { return !r.Kept && (r.Origin == Given || r.Origin == Own) }

// DoubtBareKey notes that an earlier process may have made the write, unless a reply has ruled that out. It
// reports whether that is the only doubt. It is for the end of a call, since it must change no retry.
func (r *Record) DoubtBareKey() bool {
	if !r.HasBareKey() || r.keyIsRefused || r.Ledger.MayHaveHappened() {
		return false
	}
	r.Ledger.Doubt()
	return true
}

// WentElsewhere notes that the write may have been sent without the SDK. It then did not
// carry a key that the caller gave, which therefore protects nothing.
func (r *Record) WentElsewhere() {
	if r.Origin == Given {
		r.Key = ""
	}
	r.Ledger.Withdraw()
}

// LoseTrack notes that the journal which keeps the write cannot be reached, or has given its name to
// another call. The outcome is unknown, and the journal makes it safe to try again.
func (r *Record) LoseTrack() {
	r.Ledger = judge.Open(judge.Request{Protected: true})
	r.Ledger.Doubt()
	r.Ledger.Stop(true)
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
