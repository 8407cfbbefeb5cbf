package judge

// Request is what the judge needs to know about a call. It is the same for all of its sends.
type Request struct {
	Effect Effect
	Key    Key
	// KeyInBody is true if the request carries its key itself, so that the SDK cannot change it.
	KeyInBody bool
	// HasCodes is true if the protocol can read a code from the API's errors.
	HasCodes bool
	// Atomic is true if the API saves nothing of a request that it refuses with a 4xx.
	Atomic bool
	// Protected is true if a second send is harmless even if the first was applied. Package write decides that.
	Protected bool
}

// Effect is what a request does to the server if it runs.
type Effect uint8

// The effects.
const (
	Changes  Effect = iota // as a POST or PATCH does, once more each time that it runs
	Replaces               // as a PUT does
	Deletes
	Reads
)

// Key says where a request's idempotency key came from.
type Key uint8

// The kinds of key.
const (
	NoKey    Key = iota
	FreshKey     // the SDK made it for this write, so no other request can have used it
	GivenKey     // the caller gave it
)

// Send is the facts of one send. Its zero value is a request that got no reply.
type Send struct {
	Request
	Reach Reach
	Fault Fault
	// InDoubt is true if an earlier send of the write may have been applied.
	InDoubt bool
	// Resent is true if net/http sent the request again by itself. The reply then speaks for the last send only.
	Resent bool

	// These describe the reply, if one came.
	Status     int
	Body       BodyKind
	HasCode    bool
	Replayed   bool
	Marked     bool   // it has the header that the API puts on every reply
	AsksToWait bool   // it has a Retry-After
	Asked      Action // by the protocol's Classify
}

// Reach is how far a send got.
type Reach uint8

// The reaches.
const (
	Unanswered Reach = iota // it may have left, and no reply came
	NeverLeft               // it is certain that no server read it
	Answered                // the headers of a reply came
)

// Fault says what ended a send that got no whole reply.
type Fault uint8

// The faults.
const (
	InNetwork Fault = iota // or the attempt's time ran out
	InSetUp                // such as a bad certificate, which a retry would meet again
	InCaller               // the caller's own request, body or code failed
	Cancelled              // the caller's context ended
)

// BodyKind is what a reader found in a reply's body.
type BodyKind uint8

// The kinds of body.
const (
	Other         BodyKind = iota // it is whole, and is none of the kinds below
	Usable                        // it has what the call needs, which may be nothing
	Cut                           // it broke off
	TooLarge                      // it is over the limit
	Page                          // it is an HTML page, or a 200 to a write that lacks the API's mark
	Garbled                       // it is not JSON, and the call needs JSON
	Empty                         // it is empty by its status, and the call needs a value
	Document                      // it is whole JSON that the call cannot use
	ErrorDocument                 // likewise, and it has an "error" or "errors" at its top level
	Broken                        // it is a stream with an event that cannot be used
	Failure                       // the protocol says that it is one, although the status is 2xx
)

// Action is converted from sursa.Action, which documents it.
type Action int

// The actions.
const (
	ActionDefault Action = iota
	ActionFail
	ActionFailUnknown
	ActionRetry
	ActionWait
	ActionRetryNewKey
	ActionApplied
	ActionReject
	ActionThrottle
)
