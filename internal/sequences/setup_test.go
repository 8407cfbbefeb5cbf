package sequences

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/sursa-go/sursa"
)

// way is how the application reaches the SDK.
type way string

const (
	typed         way = "typed"
	do            way = "do"
	transport     way = "transport"      // with no Track, so the application sees statuses and errors
	track         way = "track"          // its function fails unless it gets the reply that it wants
	trackRetrying way = "track-retrying" // likewise, and its client retries by itself
)

// write is the kind of request that the application makes.
type write string

const (
	freshKey      write = "fresh-key"
	givenKey      write = "given-key"
	unkeyedPost   write = "unkeyed-post"
	unkeyedDelete write = "unkeyed-delete"
)

// dialect says whether the protocol has a DecodeError.
type dialect string

const (
	withCodes dialect = "codes"
	noCodes   dialect = "no-codes"
)

// setup is all that is fixed before a run, apart from its faults.
type setup struct {
	way     way
	write   write
	dialect dialect
}

func setups() (list []setup) {
	for _, way := range []way{typed, do, transport, track, trackRetrying} {
		for _, write := range []write{freshKey, givenKey, unkeyedPost, unkeyedDelete} {
			for _, dialect := range []dialect{withCodes, noCodes} {
				list = append(list, setup{way, write, dialect})
			}
		}
	}
	return list
}

func (s setup) String() string { return fmt.Sprintf("%s,%s,%s", s.way, s.write, s.dialect) }

func (s setup) keyed() bool    { return s.write == freshKey || s.write == givenKey }
func (s setup) deletes() bool  { return s.write == unkeyedDelete }
func (s setup) posts() bool    { return !s.deletes() }
func (s setup) hasCodes() bool { return s.dialect == withCodes }
func (s setup) byClient() bool { return s.way == typed || s.way == do }
func (s setup) tracked() bool  { return s.way == track || s.way == trackRetrying }

// maxAttempts is small, so that a short sequence spans several calls.
func (s setup) maxAttempts() int {
	if s.way == trackRetrying {
		return 1 // the client above makes the second attempt
	}
	return 2
}

const (
	address      = "https://api.invalid"
	keyHeader    = "Idempotency-Key"
	replayHeader = "Idempotency-Replayed"
	// actionHeader holds what Classify is to say of a reply, so that a fault is described in one place.
	actionHeader = "Test-Action"
)

func (s setup) protocol() sursa.Protocol {
	p := sursa.Protocol{
		BaseURL:      address,
		PathPrefix:   "/v1",
		KeyHeader:    keyHeader,
		ReplayHeader: replayHeader,
		Keyed:        func(string, string) bool { return s.keyed() },
		Classify:     func(e *sursa.APIError) sursa.Action { return actionIn(e.Header) },
	}
	if s.hasCodes() {
		p.DecodeError = decodeError
	}
	return p
}

func actionIn(h http.Header) sursa.Action {
	action, _ := strconv.Atoi(h.Get(actionHeader)) // with no header it is zero, which is ActionDefault
	return sursa.Action(action)
}

// decodeError reads the code from a field that is not named "error", so that a body can have either without the other.
func decodeError(e *sursa.APIError) {
	var body struct{ Code sursa.Code }
	_ = json.Unmarshal(e.Body, &body) // a gateway's body is no JSON, and has no code
	e.Code = body.Code
}
