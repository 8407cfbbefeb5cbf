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
	// Skip is how many matching requests pass before the fault fires. Times is
	// how often it then fires. Zero means once, and a negative number means
	// always.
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
	// ReleaseKey, with AfterApply, makes the fake forget the key. That imitates
	// a server that commits a write and then fails, so the retry runs the write
	// again.
	ReleaseKey bool
	// StickKey, with AfterApply, leaves the key "in progress" until it expires.
	// That imitates a server that is interrupted before it has saved its reply.
	StickKey bool
	// Gateway sends Status as a proxy's HTML page, with no code and no request
	// ID. Status may then be 200, to imitate a sign-in page.
	Gateway bool
}

// Inject adds a fault. Each request gets the first fault that matches it and is
// not used up. A fault whose fields contradict each other never fires, and a
// server from [NewServer] then fails the test and says why.
func (f *Fake) Inject(fault Fault) { f.core.Inject(fake.Fault(fault)) }

// SetFaultRate makes a share of the requests, from 0 to 1, fail in a way that
// is safe to retry. The connection may drop before or after the write, the
// reply may be a 502, 503 or 429, or a stream may be cut off. The same seed
// gives the same sequence of faults. Faults from [Fake.Inject] take precedence.
func (f *Fake) SetFaultRate(rate float64, seed uint64) { f.core.SetFaultRate(rate, seed) }
