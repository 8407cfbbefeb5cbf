package sequences

import (
	"fmt"
	"net/http"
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
	bodyKey       write = "body-key" // from KeyFrom under Track, and of the application's own making by Do
	unkeyedPut    write = "unkeyed-put"
	creatingPut   write = "creating-put" // it has no key, and is not Repeatable
	keyedDelete   write = "keyed-delete"
)

// dialect says what the protocol states, and how much of a reply it can read.
type dialect string

const (
	withCodes dialect = "codes"      // it has a DecodeError and a Mark, and is Atomic
	extended  dialect = "extended"   // it also has a Failed, and its Classify uses every action
	noCodes   dialect = "no-codes"   // it is Atomic, and has neither a DecodeError nor a Mark
	notAtomic dialect = "not-atomic" // it has only a DecodeError, and the API may save half of what it refuses
)

// recovery is what the application does about a write that has failed.
type recovery string

const (
	resends  recovery = "resends"  // by the receipt of the error
	restarts recovery = "restarts" // it may also crash, and then has only the receipt that it stored
	settles  recovery = "settles"  // it may crash too, and it looks the write up before it sends again
	insists  recovery = "insists"  // it may crash too, and it sends even a refused request again by its receipt
	corrects recovery = "corrects" // likewise, but it changes the request after any final error

	reruns           recovery = "journal"         // it keeps nothing, and makes the same call under its name in a journal
	rerunsAndSettles recovery = "journal-settles" // likewise, and it looks an unknown write up
)

// setup is all that is fixed before a run, apart from its faults.
type setup struct {
	way      way
	write    write
	dialect  dialect
	recovery recovery
}

// setups leaves out the mixtures that reach no further rule, since each set-up costs thousands of runs.
func setups() (list []setup) {
	add := func(way way, dialect dialect, recovery recovery, writes ...write) {
		for _, write := range writes {
			list = append(list, setup{way, write, dialect, recovery})
		}
	}
	for _, way := range []way{do, transport, track, trackRetrying} {
		add(way, withCodes, resends, freshKey, givenKey, unkeyedPost, unkeyedDelete)
		add(way, notAtomic, resends, creatingPut)
	}
	for _, way := range []way{do, track} {
		add(way, withCodes, resends, creatingPut)
		add(way, withCodes, insists, freshKey)
		add(way, extended, resends, unkeyedPut, keyedDelete)
		add(way, extended, restarts, givenKey, bodyKey, unkeyedDelete)
		add(way, extended, settles, freshKey, bodyKey, unkeyedPost)
	}
	add(typed, withCodes, resends, freshKey, unkeyedPost, unkeyedDelete)
	add(typed, notAtomic, resends, unkeyedPost)
	add(typed, withCodes, corrects, freshKey)
	add(do, noCodes, resends, givenKey, unkeyedPost, unkeyedDelete)
	add(do, notAtomic, insists, freshKey)
	add(do, withCodes, corrects, unkeyedPost)
	add(track, noCodes, resends, unkeyedPost)
	add(track, withCodes, corrects, givenKey)
	add(trackRetrying, extended, restarts, bodyKey)
	return list
}

func (s setup) String() string {
	return fmt.Sprintf("%s,%s,%s,%s", s.way, s.write, s.dialect, s.recovery)
}

func (s setup) keyed() bool { return s.keyInHeader() || s.write == bodyKey }
func (s setup) keyInHeader() bool {
	return s.write == freshKey || s.write == givenKey || s.write == keyedDelete
}
func (s setup) deletes() bool    { return s.write == unkeyedDelete || s.write == keyedDelete }
func (s setup) wantsCard() bool  { return !s.deletes() }
func (s setup) hasCodes() bool   { return s.dialect != noCodes }
func (s setup) isAtomic() bool   { return s.dialect != notAtomic }
func (s setup) hasMark() bool    { return s.dialect == withCodes || s.dialect == extended }
func (s setup) repeatable() bool { return s.deletes() || s.write == unkeyedPut }
func (s setup) persists() bool   { return s.recovery == insists || s.recovery == corrects }
func (s setup) isExtended() bool { return s.dialect == extended }
func (s setup) mayCrash() bool   { return s.recovery != resends }
func (s setup) byClient() bool   { return s.way == typed || s.way == do }
func (s setup) tracked() bool    { return s.way == track || s.way == trackRetrying }

func (s setup) method() string {
	switch {
	case s.deletes():
		return http.MethodDelete
	case s.write == unkeyedPut, s.write == creatingPut:
		return http.MethodPut
	default:
		return http.MethodPost
	}
}

// maxAttempts is small, so that a short sequence spans several calls.
func (s setup) maxAttempts() int {
	if s.way == trackRetrying {
		return 1 // the client above makes the second attempt
	}
	return 2
}
