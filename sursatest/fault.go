package sursatest

import (
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
)

// Fault makes requests go wrong.
//
//	Fault{}                              // the connection drops before the write
//	Fault{AfterApply: true}              // the write is saved and its reply is lost
//	Fault{Status: 503, Times: 3}         // three 503s, and nothing runs
//	Fault{AfterApply: true, Status: 502} // the write is saved and a gateway answers
//	Fault{Gateway: true, Status: 200}    // a sign-in page, and nothing runs
//	Fault{Hold: time.Minute}             // the write is slow, and its key "in progress"
type Fault struct {
	// Method and Path select requests. Empty matches any. Path is escaped and
	// has no query.
	Method, Path string
	// Skip lets that many matching requests pass first. The fault then fires
	// Times times: once if that is zero, and for ever if it is negative.
	Skip, Times int

	// AfterApply handles the request and saves its reply before failing.
	AfterApply bool
	// Status is the error to answer with, from 300 to 599. It is never saved
	// under the key. If it is zero, the connection is dropped instead.
	Status int
	// Code is the error's code. The default is "fake.injected".
	Code sursa.Code
	// RetryAfter is sent with Status, rounded up to seconds.
	RetryAfter time.Duration

	// CutAfterEvents drops the connection of a chat after that many events, and
	// at the latest before its last. It matches no other request.
	CutAfterEvents int
	// Hold makes the request take this long, even if the client goes away. With
	// neither Status nor AfterApply, it then succeeds.
	Hold time.Duration
	// ReleaseKey, with AfterApply, forgets the key, as a server does that commits
	// a write and then fails. The retry then runs the write again.
	ReleaseKey bool
	// StickKey, with AfterApply, leaves the key "in progress" until it expires, as
	// a server does that is interrupted before it has saved its reply.
	StickKey bool
	// Gateway sends Status as a proxy's HTML page, with no code and no request ID.
	// Status may then be 200, as that of a sign-in page is.
	Gateway bool
}

// Inject adds a fault. A request meets the first one that matches it and is not
// used up. A fault whose fields contradict each other never fires, and
// [NewServer] reports why.
func (f *Fake) Inject(fault Fault) { f.core.Inject(fake.Fault(fault)) }

// SetFaultRate makes a share of requests, from 0 to 1, fail in a way that is safe
// to retry: dropped before or after the write, a 502 after it, a 503, a 429 or a
// cut stream. One seed gives one sequence of faults. Injected faults come first.
func (f *Fake) SetFaultRate(rate float64, seed uint64) { f.core.SetFaultRate(rate, seed) }
