package write_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/netstring"
	"github.com/sursa-go/sursa/internal/write"
)

// situation is a record, a request for it, and what has happened since the request was admitted.
type situation struct {
	record  write.Record
	request write.Request
	age     time.Duration // of the first send
	sends   []judge.Verdict
	other   bool // the request is not the one that the record's write began with
}

// A fact changes the usual situation, which is the first POST of a write on a keyed route.
type fact func(*situation)

func own(key string) fact        { return func(s *situation) { s.request.OwnKey = key } }
func scope(scope string) fact    { return func(s *situation) { s.record.Scope = scope } }
func age(d time.Duration) fact   { return func(s *situation) { s.age = d } }
func after(v judge.Verdict) fact { return func(s *situation) { s.sends = append(s.sends, v) } }

func receipt(s *situation) {
	s.record.Key, s.record.Origin, s.record.Request, s.record.Kept = "k", write.Stored, "request", true
}
func given(s *situation)      { s.record.Key, s.record.Origin = "k", write.Given }
func released(s *situation)   { s.record.Request = "" } // as an earlier release stored it
func changed(s *situation)    { s.request.Fingerprint = "changed" }
func redirected(s *situation) { s.request.Redirected = true }
func repeatable(s *situation) { s.request.Repeatable = true }
func ownIsMade(s *situation)  { s.request.OwnKeyIsMade = true }
func inDoubt(s *situation)    { s.record.Ledger.Doubt() }
func unkeyed(s *situation)    { s.request.Keyed = false }
func put(s *situation)        { s.request.Kind.Effect = judge.Replaces }
func fixed(s *situation)      { s.request.Fixed, s.request.Kind.KeyInBody = true, true }
func forwarded(s *situation)  { s.record.Forwarded = true }
func second(s *situation)     { s.other = true }
func answered(s *situation)   { s.record.Answered = true }
func spent(s *situation)      { s.record.Spent = true }
func sameBytes(s *situation)  { s.record.HadTheseBytes = true }
func keyInBody(s *situation)  { s.request.Kind.KeyInBody = true }

// told is a key that KeyFrom has given out.
func told(key string) fact { return func(s *situation) { s.request.Told = key } }

// decide returns the record after the sends, and the refusal if there may be no other.
func decide(facts ...fact) (write.Record, error) {
	s := situation{record: write.Record{Scope: "scope"}, request: write.Request{
		Fingerprint: "request", Keyed: true, Scope: "scope", PlainScope: "plain", Lifetime: 24 * time.Hour, NewKey: func() string { return "random" },
	}}
	for _, f := range facts {
		f(&s)
	}
	now := time.Now()
	s.record.FirstSent = now.Add(-s.age)
	if err := s.record.Join(!s.other); err != nil {
		return s.record, err
	}
	record, err := s.record.Admit(s.request)
	for _, v := range s.sends {
		record.Add(v, now.Add(-s.age))
		_, refusal := record.Next(v)
		err = cmp.Or(err, refusal)
	}
	if record.Expired(func() time.Time { return now }) {
		err = cmp.Or(err, write.ErrKeyExpired)
	}
	return record, err
}

func lost(s *situation)    { after(judge.Verdict{Next: judge.Retry})(s) }
func limited(s *situation) { after(judge.Verdict{Outcome: judge.NotApplied, Next: judge.Retry})(s) }
func refused(s *situation) { after(judge.Verdict{Outcome: judge.NotApplied, RefusesKey: true})(s) }
func busy(s *situation) {
	after(judge.Verdict{Outcome: judge.NotApplied, Next: judge.RetryNewKey, RefusesKey: true})(s)
}

// replayed makes the last reply a replay.
func replayed(s *situation) { s.sends[len(s.sends)-1].Reply.Replayed = true }

func successor(key string) string { return netstring.Hash("successor", key) }

// Every holder of a receipt must derive this key, in every release. Never change it.
const keyOfChanged = "46afd711-5100-42fe-bdab-9fdff5fa58b6"

func TestSending(t *testing.T) {
	for _, r := range []struct {
		name    string
		facts   []fact
		key     string
		refusal string
	}{
		// The key of a write that has not happened.
		{"a first send", nil, "random", ""},
		{"a given key", []fact{given}, "k", ""},
		{"the request's own key", []fact{own("own")}, "own", ""},
		{"a receipt's key comes before that", []fact{receipt, own("own")}, "k", ""},
		{"unless the SDK cannot replace it", []fact{receipt, own("own"), fixed}, "own", ""},
		{"a given key never gives way", []fact{given, own("own"), fixed}, "", "carries another"},
		{"a route that takes no key", []fact{receipt, unkeyed}, "", ""},
		{"a given key would be dropped there", []fact{given, unkeyed}, "", "use a Journal"},
		{"which is harmless if the write is repeatable", []fact{given, unkeyed, repeatable}, "", ""},
		{"a changed scope does not matter yet", []fact{receipt, scope("other")}, "k", ""},

		// The key changes when the request does.
		{"a changed request", []fact{receipt, changed}, keyOfChanged, ""},
		{"a receipt with no fingerprint is for any request", []fact{receipt, released, changed}, "k", ""},
		{"a redirect is the same request", []fact{receipt, changed, redirected}, "k", ""},
		{"a key in the body stays", []fact{receipt, changed, own("k"), fixed}, "k", ""},

		// Or when the server replays a refusal under it.
		{"a replayed refusal", []fact{receipt, refused, replayed}, successor("k"), ""},
		{"and another", []fact{receipt, refused, replayed, refused, replayed}, successor(successor("k")), ""},
		{"not a first refusal", []fact{receipt, refused}, "k", ""},
		{"not without a receipt", []fact{given, refused, replayed}, "k", ""},
		{"not while a send is in doubt", []fact{receipt, lost, refused, replayed}, "k", ""},
		{"not if the key is in the body", []fact{receipt, own("k"), fixed, refused, replayed}, "k", ""},
		{"not if the route takes none", []fact{receipt, unkeyed, refused, replayed}, "", ""},

		// A write in doubt needs a live key.
		{"under its key", []fact{receipt, inDoubt}, "k", ""},
		{"with no key in its receipt", []fact{inDoubt}, "", "has no key"},
		{"with another key in its body", []fact{receipt, inDoubt, own("own"), fixed}, "", "carries another"},
		{"an unkeyed POST", []fact{inDoubt, unkeyed}, "", "could repeat"},
		{"an unkeyed PUT", []fact{inDoubt, unkeyed, put}, "", "Protocol.Repeatable"},
		{"under another scope", []fact{receipt, inDoubt, scope("other")}, "", "another API key"},
		{"under the scope without an account", []fact{receipt, inDoubt, scope("plain")}, "", "another API key"},
		{"unless an earlier release stored that", []fact{receipt, released, inDoubt, scope("plain")}, "k", ""},
		{"which is not that of a key in the body", []fact{receipt, released, inDoubt, scope("plain"), own("k"), fixed}, "", "another API key"},
		{"just before its key expires", []fact{receipt, inDoubt, age(23*time.Hour - 1)}, "k", ""},
		{"when it does", []fact{receipt, inDoubt, age(23 * time.Hour)}, "", "too old"},

		// Unless it is repeatable.
		{"with no key", []fact{inDoubt, unkeyed, repeatable}, "", ""},
		{"with none in its receipt", []fact{inDoubt, repeatable}, "random", ""},
		{"with an old one", []fact{receipt, inDoubt, repeatable, age(99 * time.Hour)}, "k", ""},
		{"with one of another scope", []fact{receipt, inDoubt, repeatable, scope("other")}, "k", ""},

		// Either way it must be the same request.
		{"a changed request in doubt", []fact{receipt, inDoubt, changed}, "", "different request"},
		{"a changed request that is repeatable", []fact{receipt, inDoubt, changed, unkeyed, repeatable}, "", "different request"},
		{"a changed address is a changed scope too", []fact{receipt, inDoubt, changed, repeatable, scope("other")}, "", "another API key"},
		{"a receipt in doubt with no fingerprint", []fact{receipt, released, inDoubt, changed}, "k", ""},

		// A journal's entry is a receipt that knows more.
		{"an answered write is never sent again", []fact{receipt, inDoubt, answered, repeatable}, "", "has its answer"},
		{"under any scope", []fact{receipt, inDoubt, answered, scope("other")}, "", "has its answer"},
		{"its answer is not that of a changed request", []fact{receipt, inDoubt, answered, changed}, "", "different request"},
		{"a spent key stays while its refusal can be replayed", []fact{receipt, spent, sameBytes}, "k", ""},
		{"not with a new boundary", []fact{receipt, spent}, "random", ""},
		{"nor in the body, where no successor can follow", []fact{receipt, spent, sameBytes, keyInBody}, "random", ""},
		{"but always while the write is in doubt", []fact{receipt, inDoubt, spent}, "k", ""},
		{"a new boundary alone keeps the key", []fact{receipt}, "k", ""},
		{"a told key stays even for a changed request", []fact{receipt, told("k"), changed}, "k", ""},
		{"and after a replayed refusal", []fact{receipt, told("k"), refused, replayed}, "k", ""},
		{"it gives way to another in the body", []fact{receipt, told("k"), own("own"), fixed}, "own", ""},
		{"in doubt it must be the entry's", []fact{receipt, inDoubt, told("k")}, "k", ""},
		{"or nothing is sent", []fact{receipt, inDoubt, told("other")}, "", "another key than KeyFrom"},

		// A retry.
		{"keeps the key", []fact{lost}, "random", ""},
		{"needs one after a lost reply", []fact{unkeyed, lost}, "", "not retried"},
		{"even for a PUT", []fact{unkeyed, put, lost}, "", "Protocol.Repeatable"},
		{"but not if it is repeatable", []fact{unkeyed, repeatable, lost}, "", ""},
		{"nor after a refusal", []fact{unkeyed, limited}, "", ""},
		{"is too late once the key has expired", []fact{lost, age(23 * time.Hour)}, "", "too old"},
		{"is never too late after a refusal", []fact{limited, age(99 * time.Hour)}, "random", ""},
		{"takes the successor after a saved conflict", []fact{busy}, successor("random"), ""},

		// A further request for one write.
		{"must be the same", []fact{second}, "", "different write"},
		{"cannot follow one that went elsewhere", []fact{forwarded}, "", "redirected"},
	} {
		record, err := decide(r.facts...)
		if (err == nil) != (r.refusal == "") || !strings.Contains(fmt.Sprint(err), r.refusal) {
			t.Errorf("%s: refusal = %v, want %q", r.name, err, r.refusal)
		} else if err == nil {
			expect.Equal(t, r.name+": key", record.Sending, r.key)
		}
	}
}

func TestWhatAReceiptKeeps(t *testing.T) {
	for name, r := range map[string]struct {
		facts        []fact
		key, request string
	}{
		"a refusal":          {[]fact{refused}, "random", "request"},
		"a changed request":  {[]fact{receipt, changed}, keyOfChanged, "changed"},
		"that when in doubt": {[]fact{receipt, inDoubt, changed}, "k", "request"},
		"a replayed refusal": {[]fact{receipt, refused, replayed}, successor("k"), "request"},
		"a saved conflict":   {[]fact{receipt, busy}, "k", "request"},
	} {
		record, _ := decide(r.facts...)
		expect.Equal(t, name, record.Key+" "+record.Request, r.key+" "+r.request)
	}
}

func TestBareKeyLeavesDoubtUnlessTheServerRefusedIt(t *testing.T) {
	for name, r := range map[string]struct {
		facts []fact
		want  judge.Outcome
	}{
		"a given key":             {[]fact{given, limited}, judge.Unknown},
		"the request's own":       {[]fact{own("own"), limited}, judge.Unknown},
		"that if the SDK made it": {[]fact{own("own"), ownIsMade, limited}, judge.NotApplied},
		"a random key":            {[]fact{limited}, judge.NotApplied},
		"a receipt":               {[]fact{receipt, limited}, judge.NotApplied},
		"a refusal of the key":    {[]fact{given, limited, refused}, judge.NotApplied},
		"a saved conflict":        {[]fact{given, busy, limited}, judge.NotApplied},
		"one that another process may have got past": {[]fact{given, busy, replayed, limited}, judge.Unknown},
	} {
		record, err := decide(r.facts...)
		expect.NoError(t, err)
		expect.Equal(t, name+": doubted", record.DoubtBareKey(), r.want == judge.Unknown)
		expect.Equal(t, name+": outcome", record.Ledger.Outcome(), r.want)
	}
}

func TestWhatIsLearntOutsideACall(t *testing.T) {
	answer := func(status int) fact { return after(judge.Verdict{Reply: judge.Reply{Status: status, FromAPI: true}}) }
	notFound := func(r *write.Record) { r.NotFound(false) }
	for name, r := range map[string]struct {
		facts     []fact
		learn     func(*write.Record)
		key       string
		outcome   judge.Outcome
		retryable bool
	}{
		"it went elsewhere":               {[]fact{receipt}, (*write.Record).WentElsewhere, "k", judge.Unknown, false},
		"without the caller's key":        {[]fact{given}, (*write.Record).WentElsewhere, "", judge.Unknown, false},
		"the journal is out of reach":     {[]fact{unkeyed, refused}, (*write.Record).LoseTrack, "", judge.Unknown, true},
		"not found":                       {[]fact{lost}, notFound, "random", judge.NotApplied, true},
		"not found, after a saved 500":    {[]fact{answer(500), replayed}, notFound, "", judge.NotApplied, true},
		"not found, after a refusal":      {[]fact{answer(402)}, notFound, "", judge.NotApplied, false},
		"not found, after an in progress": {[]fact{answer(409)}, notFound, "", judge.NotApplied, true},
		"not found, after a rate limit":   {[]fact{lost, answer(429)}, notFound, "random", judge.NotApplied, true},
	} {
		record, err := decide(r.facts...)
		expect.NoError(t, err)
		r.learn(&record)
		expect.Equal(t, name, fmt.Sprint(record.Key, record.Ledger.Outcome(), record.Ledger.Retryable()), fmt.Sprint(r.key, r.outcome, r.retryable))
	}
}

func TestOnlyANewWriteWaitsForItsFingerprint(t *testing.T) {
	unhashed := func(s *situation) { s.request.Fingerprint = "" }
	for name, r := range map[string]struct {
		facts []fact
		want  bool
	}{
		"a new write":                  {[]fact{unhashed}, true},
		"one that has it":              {nil, false},
		"an earlier release's receipt": {[]fact{receipt, released, inDoubt, unhashed}, false},
	} {
		record, _ := decide(r.facts...)
		expect.Equal(t, name, record.LacksRequest(), r.want)
	}
}
