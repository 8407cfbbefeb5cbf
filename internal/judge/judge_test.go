package judge_test

import (
	"fmt"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
	j "github.com/sursa-go/sursa/internal/judge"
)

// A fact changes the usual send, which is a POST under a fresh key to an atomic API whose errors have codes.
type fact func(*j.Send)

func send(facts ...fact) j.Send {
	s := j.Send{Request: j.Request{Key: j.FreshKey, HasCodes: true, Atomic: true, Protected: true}}
	for _, f := range facts {
		f(&s)
	}
	return s
}

func status(code int) fact   { return func(s *j.Send) { s.Reach, s.Status = j.Answered, code } }
func body(b j.BodyKind) fact { return func(s *j.Send) { s.Body = b } }
func key(k j.Key) fact       { return func(s *j.Send) { s.Key = k } }
func asked(a j.Action) fact  { return func(s *j.Send) { s.Asked = a } }
func fault(f j.Fault) fact   { return func(s *j.Send) { s.Fault = f } }
func effect(e j.Effect) fact { return func(s *j.Send) { s.Effect = e } }

func code(s *j.Send)      { s.HasCode = true }
func replayed(s *j.Send)  { s.Replayed = true }
func noCodes(s *j.Send)   { s.HasCodes = false }
func notAtomic(s *j.Send) { s.Atomic = false }
func marked(s *j.Send)    { s.Marked = true }
func neverLeft(s *j.Send) { s.Reach = j.NeverLeft }
func inDoubt(s *j.Send)   { s.InDoubt = true }
func resent(s *j.Send)    { s.Resent = true }
func keyInBody(s *j.Send) { s.KeyInBody = true }
func pause(s *j.Send)     { s.AsksToWait = true }

func unkeyedDelete(s *j.Send) { s.Effect, s.Key = j.Deletes, j.NoKey }
func unkeyedPut(s *j.Send)    { s.Effect, s.Key = j.Replaces, j.NoKey }

func TestVerdicts(t *testing.T) {
	for _, r := range []struct {
		name    string
		send    j.Send
		outcome j.Outcome
		next    j.Step
		server  j.Signal
	}{
		// It never left.
		{"no connection", send(neverLeft), j.NotApplied, j.Retry, j.Failed},
		{"a bad certificate", send(neverLeft, fault(j.InSetUp)), j.NotApplied, j.Fail, j.Failed},
		{"ErrNotSent", send(neverLeft, fault(j.InCaller)), j.NotApplied, j.Fail, j.Abandoned},
		{"no reply", send(), j.Unknown, j.Retry, j.Failed},
		{"cancelled", send(fault(j.Cancelled)), j.Unknown, j.Retry, j.Abandoned},

		// A 301, 307 or 308.
		{"301", send(status(301)), j.NotApplied, j.Fail, j.Passed},
		{"307", send(status(307)), j.NotApplied, j.Fail, j.Passed},
		{"308", send(status(308)), j.NotApplied, j.Fail, j.Passed},
		{"302", send(status(302)), j.Unknown, j.Fail, j.Passed},
		{"304 to a write", send(status(304)), j.Unknown, j.Fail, j.Passed},

		// A 4xx that comes before any work, whoever sent it. TestOnlyTheseStatusesComeBeforeAnyWork has the list.
		{"401", send(status(401), notAtomic), j.NotApplied, j.Fail, j.Passed},
		{"421", send(status(421), notAtomic), j.NotApplied, j.Retry, j.Failed},
		{"429", send(status(429), notAtomic), j.NotApplied, j.Retry, j.Refused},
		{"429 that is replayed", send(status(429), replayed), j.NotApplied, j.Fail, j.Passed},
		{"401 to net/http's resend", send(status(401), resent), j.Unknown, j.Fail, j.Passed},

		// Any other 4xx of an atomic API, with a code or as a replay.
		{"404 with a code", send(status(404), code), j.NotApplied, j.Fail, j.Passed},
		{"404 that is replayed", send(status(404), replayed), j.NotApplied, j.Fail, j.Passed},
		{"404 where none has a code", send(status(404), noCodes), j.Unknown, j.Fail, j.Passed},
		{"400 where the API is not atomic", send(status(400), code, notAtomic), j.Unknown, j.Fail, j.Passed},
		{"a replay there", send(status(400), replayed, notAtomic), j.Unknown, j.Fail, j.Passed},
		{"408 with a code", send(status(408), code), j.NotApplied, j.Fail, j.Passed},
		{"499", send(status(499), code), j.Unknown, j.Fail, j.Passed},
		{"in progress", send(status(409), code, asked(j.ActionWait)), j.Unknown, j.Wait, j.Passed},
		{"mismatch", send(status(400), code, asked(j.ActionFailUnknown)), j.Unknown, j.Fail, j.Passed},
		{"an action that does not exist", send(status(400), code, asked(99)), j.Unknown, j.Fail, j.Passed},
		{"keyed 409 with no opinion", send(status(409), code), j.Unknown, j.Fail, j.Passed},
		{"keyed 409 that is final", send(status(409), code, asked(j.ActionFail)), j.NotApplied, j.Fail, j.Passed},
		{"unkeyed 409", send(status(409), code, key(j.NoKey)), j.NotApplied, j.Fail, j.Passed},
		{"422 under a given key", send(status(422), code, key(j.GivenKey)), j.Unknown, j.Fail, j.Passed},
		{"422 under a fresh key", send(status(422), code), j.NotApplied, j.Fail, j.Passed},
		{"400 that is cut", send(status(400), code, body(j.Cut)), j.Unknown, j.Retry, j.Failed},
		{"400 to net/http's resend", send(status(400), code, resent), j.Unknown, j.Fail, j.Passed},

		// Any other 4xx of a gateway proves nothing.
		{"a gateway's 403", send(status(403)), j.Unknown, j.Fail, j.Passed},
		{"a gateway's 404", send(status(404)), j.Unknown, j.Fail, j.Passed},
		{"a 404 page where none has a code", send(status(404), noCodes, body(j.Page)), j.Unknown, j.Fail, j.Passed},
		{"a gateway's 405", send(status(405)), j.Unknown, j.Fail, j.Passed},
		{"a 408 where none has a code", send(status(408), noCodes), j.Unknown, j.Retry, j.Failed},
		{"a gateway's keyed 409", send(status(409), asked(j.ActionFail)), j.Unknown, j.Fail, j.Passed},
		{"a gateway's 422 under a given key", send(status(422), key(j.GivenKey), asked(j.ActionFail)), j.Unknown, j.Fail, j.Passed},
		{"a gateway's 460", send(status(460)), j.Unknown, j.Fail, j.Passed},

		// A 5xx proves nothing.
		{"500", send(status(500), code), j.Unknown, j.Retry, j.Failed},
		{"503 with Retry-After", send(status(503), pause), j.Unknown, j.Retry, j.Refused},
		{"500 that is replayed", send(status(500), replayed, asked(j.ActionRetry)), j.Unknown, j.Fail, j.Passed},

		// A 2xx that has the value.
		{"a value", send(status(201), body(j.Usable)), j.Applied, j.Succeed, j.Passed},
		{"304 to a read", send(status(304), body(j.Usable), effect(j.Reads)), j.Applied, j.Succeed, j.Passed},
		{"a page", send(status(200), body(j.Page)), j.Unknown, j.Retry, j.Failed},
		{"not JSON", send(status(200), body(j.Garbled)), j.Unknown, j.Retry, j.Failed},
		{"too large", send(status(200), body(j.TooLarge)), j.Unknown, j.Fail, j.Passed},

		// A 2xx that lacks the value: a 201 or 204.
		{"204", send(status(204), body(j.Empty)), j.Applied, j.Fail, j.Passed},
		{"201 of other JSON", send(status(201), body(j.Document)), j.Applied, j.Fail, j.Passed},
		{"201 that is not JSON", send(status(201), body(j.Garbled)), j.Applied, j.Fail, j.Passed},
		{"201 of something else", send(status(201), body(j.Other)), j.Applied, j.Fail, j.Passed},
		{"201 that is cut", send(status(201), body(j.Cut)), j.Unknown, j.Retry, j.Failed},
		{"201 that is a page", send(status(201), body(j.Page)), j.Unknown, j.Retry, j.Failed},
		{"201 with a code", send(status(201), body(j.Document), code), j.Unknown, j.Fail, j.Passed},
		{"201 with errors", send(status(201), body(j.ErrorDocument)), j.Unknown, j.Fail, j.Passed},

		// Or one with the mark, which is an empty 202 or whole JSON.
		{"an empty 202", send(status(202), body(j.Empty), marked), j.Applied, j.Fail, j.Passed},
		{"that with no mark", send(status(202), body(j.Empty)), j.Unknown, j.Fail, j.Passed},
		{"other JSON", send(status(200), body(j.Document), marked), j.Applied, j.Fail, j.Passed},
		{"other JSON with no mark", send(status(200), body(j.Document)), j.Unknown, j.Fail, j.Passed},
		{"JSON with a code", send(status(200), body(j.Document), marked, code), j.Unknown, j.Fail, j.Passed},
		{"JSON with errors", send(status(200), body(j.ErrorDocument), marked), j.Unknown, j.Fail, j.Passed},
		{"207", send(status(207), body(j.Document), marked), j.Unknown, j.Fail, j.Passed},

		// What an unkeyed PUT or DELETE gets if a proxy sends it twice.
		{"404 to a DELETE", send(status(404), code, unkeyedDelete), j.Unknown, j.Fail, j.Passed},
		{"that when in doubt", send(status(404), code, unkeyedDelete, inDoubt), j.Unknown, j.Fail, j.Passed},
		{"410 to a DELETE", send(status(410), code, unkeyedDelete), j.Unknown, j.Fail, j.Passed},
		{"412 to a DELETE", send(status(412), code, unkeyedDelete), j.Unknown, j.Fail, j.Passed},
		{"409 to a PUT", send(status(409), code, unkeyedPut), j.Unknown, j.Fail, j.Passed},
		{"that is final", send(status(409), code, unkeyedPut, asked(j.ActionRetry)), j.Unknown, j.Fail, j.Passed},
		{"unless it is rejected", send(status(409), code, unkeyedPut, asked(j.ActionReject)), j.NotApplied, j.Fail, j.Passed},
		{"or throttled", send(status(404), code, unkeyedDelete, asked(j.ActionThrottle)), j.NotApplied, j.Retry, j.Refused},
		{"404 to a PUT", send(status(404), code, unkeyedPut), j.NotApplied, j.Fail, j.Passed},
		{"404 to a DELETE with a key", send(status(404), code, effect(j.Deletes)), j.NotApplied, j.Fail, j.Passed},

		// What the protocol says.
		{"a failure in a 200", send(status(200), body(j.Failure)), j.Unknown, j.Fail, j.Passed},
		{"already created", send(status(409), code, asked(j.ActionApplied)), j.Applied, j.Fail, j.Passed},
		{"that from a gateway", send(status(409), asked(j.ActionApplied)), j.Unknown, j.Fail, j.Passed},
		{"that with no key", send(status(409), code, key(j.NoKey), asked(j.ActionApplied)), j.Unknown, j.Fail, j.Passed},
		{"rejected", send(status(500), asked(j.ActionReject)), j.NotApplied, j.Fail, j.Passed},
		{"rejected at net/http's resend", send(status(500), asked(j.ActionReject), resent), j.Unknown, j.Fail, j.Passed},
		{"throttled", send(status(200), body(j.Failure), asked(j.ActionThrottle)), j.NotApplied, j.Retry, j.Refused},

		// The key moves only on the API's reply, and only in the header.
		{"a saved conflict", send(status(409), code, asked(j.ActionRetryNewKey)), j.NotApplied, j.RetryNewKey, j.Passed},
		{"that where the API is not atomic", send(status(409), code, notAtomic, asked(j.ActionRetryNewKey)), j.NotApplied, j.RetryNewKey, j.Passed},
		{"that where none has a code", send(status(409), noCodes, asked(j.ActionRetryNewKey)), j.NotApplied, j.RetryNewKey, j.Passed},
		{"that from a gateway", send(status(409), asked(j.ActionRetryNewKey)), j.Unknown, j.Retry, j.Passed},
		{"that with no key", send(status(409), code, key(j.NoKey), asked(j.ActionRetryNewKey)), j.NotApplied, j.Retry, j.Passed},
		{"that with the key in the body", send(status(409), code, keyInBody, asked(j.ActionRetryNewKey)), j.NotApplied, j.Fail, j.Passed},
	} {
		v := j.Judge(r.send)
		expect.Equal(t, r.name+": outcome", v.Outcome, r.outcome)
		expect.Equal(t, r.name+": next step", v.Next, r.next)
		expect.Equal(t, r.name+": signal", v.Server, r.server)
	}
}

func TestOnlyTheseStatusesComeBeforeAnyWork(t *testing.T) {
	var proofs []int
	for n := 400; n < 600; n++ {
		if j.Judge(send(status(n), code, notAtomic)).Outcome == j.NotApplied {
			proofs = append(proofs, n)
		}
	}
	expect.Equal(t, "statuses", fmt.Sprint(proofs), "[401 407 411 413 414 415 421 425 426 428 429 431]")
}

func TestRefusalSpeaksForItsKeyOnlyIfTheKeyWasLookedUp(t *testing.T) {
	for name, r := range map[string]struct {
		send j.Send
		want bool
	}{
		"an atomic refusal": {send(status(400), code), true},
		"a replayed 403":    {send(status(403), replayed), true},
		"a replayed 307":    {send(status(307), replayed), false},
		"403":               {send(status(403), code), false},
		"404":               {send(status(404), code), false},
		"429":               {send(status(429), code), false},
		"a throttle":        {send(status(400), code, asked(j.ActionThrottle)), false},
		"no connection":     {send(neverLeft), false},
		"no proof":          {send(status(400), replayed, notAtomic), false},
	} {
		expect.Equal(t, name, j.Judge(r.send).RefusesKey, r.want)
	}
}

func TestUnknownReplySaysWhatWouldHaveHelped(t *testing.T) {
	for name, r := range map[string]struct {
		send j.Send
		want j.Lack
	}{
		"400 where the API is not atomic": {send(status(400), code, notAtomic), j.LacksAtomic},
		"400 where none has a code":       {send(status(400), noCodes), j.LacksAtomic},
		"a page there":                    {send(status(400), noCodes, body(j.Page)), j.LacksNothing},
		"a gateway's 400":                 {send(status(400)), j.LacksNothing},
		"499":                             {send(status(499), code, notAtomic), j.LacksNothing},
		"404 to a DELETE":                 {send(status(404), code, unkeyedDelete), j.LacksFirstRun},
		"other JSON with no mark":         {send(status(200), body(j.Document)), j.LacksMark},
		"500":                             {send(status(500), code), j.LacksNothing},
	} {
		expect.Equal(t, name, j.Judge(r.send).Reply.Lacks, r.want)
	}
}

func TestRefusalMisleadsIfAnEarlierSendMayHaveMadeTheWrite(t *testing.T) {
	for name, r := range map[string]struct {
		send j.Send
		want bool
	}{
		"in doubt":          {send(status(401), inDoubt), true},
		"net/http's resend": {send(status(401), resent), true},
		"a first send":      {send(status(401)), false},
		"a replay":          {send(status(400), replayed, inDoubt), false},
		"a read":            {send(status(401), effect(j.Reads), inDoubt), false},
		"already created":   {send(status(409), code, asked(j.ActionApplied), inDoubt), false},
	} {
		expect.Equal(t, name, j.Judge(r.send).Misleads, r.want)
	}
}

func TestDoubtClearsOnlyByALaterProofOfTheWrite(t *testing.T) {
	lost, limited, success := send(), send(status(429)), send(status(201), body(j.Usable))
	for name, r := range map[string]struct {
		request   j.Request
		sends     []j.Send
		outcome   j.Outcome
		retryable bool
	}{
		"nothing":              {lost.Request, nil, j.NotApplied, false},
		"refused":              {j.Request{}, []j.Send{limited, limited}, j.NotApplied, true},
		"lost, then refused":   {lost.Request, []j.Send{lost, limited}, j.Unknown, true},
		"lost, with no key":    {j.Request{}, []j.Send{lost}, j.Unknown, false},
		"lost, then a success": {lost.Request, []j.Send{lost, success}, j.Applied, false},
		"a success, then lost": {lost.Request, []j.Send{success, lost}, j.Applied, false},
		"a read that is lost":  {j.Request{Effect: j.Reads, Protected: true}, []j.Send{lost}, j.NotApplied, true},
	} {
		call, track := j.Open(r.request), j.Open(r.request)
		for _, s := range r.sends {
			call.Add(j.Judge(s))
			alone := j.Open(r.request)
			alone.Add(j.Judge(s))
			track.Include(alone)
		}
		expect.Equal(t, name+": outcome", call.Outcome(), r.outcome)
		expect.Equal(t, name+": retryable", call.Retryable(), r.retryable)
		expect.Equal(t, name+": the ledger of several calls", track, call)
	}
}

func TestWhatALedgerLearnsOutsideASend(t *testing.T) {
	limited, success, proof := send(status(429)), send(status(200), body(j.Usable)), send(status(201), body(j.Document))
	for name, r := range map[string]struct {
		send      j.Send
		learn     func(*j.Ledger)
		outcome   j.Outcome
		retryable bool
	}{
		"a journal says applied":       {limited, (*j.Ledger).Confirm, j.Applied, false},
		"a stop for good":              {limited, func(l *j.Ledger) { l.Stop(false) }, j.NotApplied, false},
		"a call that sent nothing":     {send(), func(l *j.Ledger) { l.Include(j.Ledger{}) }, j.Unknown, false},
		"refused, then sent elsewhere": {limited, (*j.Ledger).SentElsewhere, j.Unknown, false},
		"made, then sent elsewhere":    {success, (*j.Ledger).SentElsewhere, j.Applied, false},
		"refused, then a second write": {limited, (*j.Ledger).RefusedAnother, j.NotApplied, true},
		"made, then a second write":    {success, (*j.Ledger).RefusedAnother, j.Unknown, false},
		"a 200 that proved nothing":    {success, (*j.Ledger).Unproven, j.Unknown, false},
		"that after a proof":           {proof, (*j.Ledger).Unproven, j.Applied, false},
		"not found":                    {send(), func(l *j.Ledger) { l.NotFound(false) }, j.NotApplied, true},
	} {
		ledger, verdict := j.Open(r.send.Request), j.Judge(r.send)
		ledger.Add(verdict)
		r.learn(&ledger)
		expect.Equal(t, name+": outcome", ledger.Outcome(), r.outcome)
		expect.Equal(t, name+": retryable", ledger.Retryable(), r.retryable)
		expect.Equal(t, name+": last reply", ledger.LastReply(), verdict.Reply)
	}
}

func TestWhatAReplyLeavesUnderItsKey(t *testing.T) {
	for name, r := range map[string]struct {
		send           j.Send
		spent, mayHold bool
	}{
		"400":             {send(status(400), code), true, true},
		"a gateway's 400": {send(status(400)), false, false},
		"401":             {send(status(401), code), false, true},
		"429":             {send(status(429), code), false, false},
		"402":             {send(status(402), code), false, true},
		"a replayed 402":  {send(status(402), code, replayed), true, true},
		"500":             {send(status(500), code), false, false},
		"a replayed 500":  {send(status(500), code, replayed), false, true},
	} {
		reply := j.Judge(r.send).Reply
		expect.Equal(t, name, [2]bool{reply.SpentKey(), reply.MayHoldKey()}, [2]bool{r.spent, r.mayHold})
	}
}

func TestOnlyASendThatTheAPIHasNotAnsweredMayBeRunning(t *testing.T) {
	for _, r := range []struct {
		name string
		send j.Send
		want bool
	}{
		{"no connection", send(neverLeft), false},
		{"no reply", send(), true},
		{"cancelled", send(fault(j.Cancelled)), true},
		{"a success", send(status(201), body(j.Usable)), false},
		{"a success that is cut", send(status(201), body(j.Cut)), false},
		{"a success of net/http's resend", send(status(201), body(j.Usable), resent), true},
		{"a gateway's 404", send(status(404)), false},
		{"a gateway's 408", send(status(408)), true},
		{"408 with a code", send(status(408), code), false},
		{"429", send(status(429)), false},
		{"a gateway's 499", send(status(499)), true},
		{"500 with a code", send(status(500), code), false},
		{"500 that is replayed", send(status(500), replayed), false},
		{"502 with a code", send(status(502), code), true},
		{"a gateway's 503", send(status(503)), true},
		{"503 with a code", send(status(503), code), false},
		{"504 with a code", send(status(504), code), true},
		{"a gateway's 524", send(status(524)), true},
	} {
		expect.Equal(t, r.name, r.send.MayBeRunning(), r.want)
	}
}
