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

func key(key string, origin write.Origin) fact {
	return func(s *situation) { s.record.Key, s.record.Origin = key, origin }
}
func own(key string) fact        { return func(s *situation) { s.request.OwnKey = key } }
func scope(scope string) fact    { return func(s *situation) { s.record.Scope = scope } }
func age(d time.Duration) fact   { return func(s *situation) { s.age = d } }
func after(v judge.Verdict) fact { return func(s *situation) { s.sends = append(s.sends, v) } }

func receipt(s *situation)   { key("k", write.FromStore)(s) }
func inDoubt(s *situation)   { s.record.Ledger.Doubt() }
func unkeyed(s *situation)   { s.request.Keyed = false }
func put(s *situation)       { s.request.Kind.Effect = judge.Replaces }
func fixed(s *situation)     { s.request.Fixed = true }
func forwarded(s *situation) { s.record.Forwarded = true }
func second(s *situation)    { s.other = true }

// decide returns the key of the next send, or the refusal.
func (s situation) decide() (string, error) {
	now := time.Now()
	s.record.FirstSent = now.Add(-s.age)
	if err := s.record.Join(!s.other); err != nil {
		return "", err
	}
	record, err := s.record.Admit(s.request)
	for _, v := range s.sends {
		record.Add(v, now.Add(-s.age))
		err = cmp.Or(err, record.Retry(v.Next))
	}
	if record.Expired(func() time.Time { return now }) {
		err = cmp.Or(err, write.ErrKeyExpired)
	}
	return record.Sending, err
}

func TestSending(t *testing.T) {
	lost := after(judge.Verdict{Next: judge.Retry})
	limited := after(judge.Verdict{Outcome: judge.NotApplied, Next: judge.Retry})
	busy := after(judge.Verdict{Outcome: judge.NotApplied, Next: judge.RetryNewKey})
	for _, r := range []struct {
		name    string
		facts   []fact
		key     string
		refusal string
	}{
		// The key of a write that has not happened.
		{"a first send", nil, "random", ""},
		{"a given key", []fact{key("k", write.Given)}, "k", ""},
		{"the request's own key", []fact{own("own")}, "own", ""},
		{"a receipt's key comes before that", []fact{receipt, own("own")}, "k", ""},
		{"unless the SDK cannot replace it", []fact{receipt, own("own"), fixed}, "own", ""},
		{"a given key never gives way", []fact{key("k", write.Given), own("own"), fixed}, "", "carries another"},
		{"a route that takes no key", []fact{receipt, unkeyed}, "", ""},
		{"a changed scope does not matter yet", []fact{receipt, scope("other")}, "k", ""},

		// A write in doubt.
		{"under its key", []fact{receipt, inDoubt}, "k", ""},
		{"with no key in its receipt", []fact{inDoubt}, "", "has no key"},
		{"with another key in its body", []fact{receipt, inDoubt, own("own"), fixed}, "", "carries another"},
		{"an unkeyed POST", []fact{inDoubt, unkeyed}, "", "could repeat"},
		{"an unkeyed PUT", []fact{inDoubt, unkeyed, put}, "", ""},
		{"under another scope", []fact{receipt, inDoubt, scope("other")}, "", "another API key"},
		{"under the scope without an account", []fact{receipt, inDoubt, scope("plain")}, "k", ""},
		{"which is not that of a key in the body", []fact{receipt, inDoubt, scope("plain"), own("k"), fixed}, "", "another API key"},
		{"just before its key expires", []fact{receipt, inDoubt, age(23*time.Hour - 1)}, "k", ""},
		{"when it does", []fact{receipt, inDoubt, age(23 * time.Hour)}, "", "too old"},

		// A retry.
		{"keeps the key", []fact{lost}, "random", ""},
		{"needs one after a lost reply", []fact{unkeyed, lost}, "", "not retried"},
		{"but not after a refusal", []fact{unkeyed, limited}, "", ""},
		{"is never too late after a refusal", []fact{limited, age(99 * time.Hour)}, "random", ""},
		{"takes the successor after a saved conflict", []fact{busy}, netstring.Hash("successor", "random"), ""},

		// A further request for one write.
		{"must be the same", []fact{second}, "", "different write"},
		{"cannot follow one that went elsewhere", []fact{forwarded}, "", "redirected"},
	} {
		s := situation{record: write.Record{Scope: "scope"}, request: write.Request{
			Method: "POST", Keyed: true, Scope: "scope", PlainScope: "plain", Lifetime: 24 * time.Hour, NewKey: func() string { return "random" },
		}}
		for _, f := range r.facts {
			f(&s)
		}
		key, err := s.decide()
		if (err == nil) != (r.refusal == "") || !strings.Contains(fmt.Sprint(err), r.refusal) {
			t.Errorf("%s: refusal = %v, want %q", r.name, err, r.refusal)
		} else if err == nil {
			expect.Equal(t, r.name+": key", key, r.key)
		}
	}
}
