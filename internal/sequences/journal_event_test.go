package sequences

import (
	"fmt"
	"slices"
)

// place is a kind of point, which is a moment at which a process deals with the world outside it.
type place string

const (
	atStart place = "start"
	atLoad  place = "load"
	atSwap  place = "swap"
	atSend  place = "send"
	atFind  place = "find"
)

// The mishaps are the faults that are not the network's or the server's.
const (
	dies       = "crash"       // nothing more of the process reaches the store or the server
	storeFails = "store-fails" // if it comes after a swap, only the answer is lost
	overlaps   = "rival"       // a second caller makes the same call, while the first is live
	freezes    = "freeze"      // likewise, once the first has stood still for as long as its lease
	daysLater  = "days-later"  // the server has forgotten its keys
)

func mishaps() []string { return []string{dies, storeFails, overlaps, freezes, daysLater} }

// replyNames has one fault of the catalogue for each thing that an entry can come to hold.
func replyNames() []string {
	return []string{
		"lost", "api-400", "never-connected", "not-sent", "api-429", "saved-400", "saved-conflict",
		"replayed-500", "false-400", "card-200", "json-200", "204",
	}
}

// journalReplies returns the faults that a send can meet in a set-up.
func journalReplies(s setup) (faults []fault) {
	for _, f := range catalogue() {
		// Only a key that stays the same guards against a lie.
		isUnguarded := f.name == "false-400" && (!s.keyInHeader() || s.recovery == rerunsAndSettles)
		if slices.Contains(replyNames(), f.name) && !isUnguarded && (s.keyed() || !f.saved) {
			f.only, f.scope = nil, everywhere
			faults = append(faults, f)
		}
	}
	return faults
}

// event is a fault at one point of a run. It has either a mishap or a fault.
type event struct {
	point  int // counted from one
	place  place
	mishap string
	step
}

func (e event) name() string {
	if e.fault != nil {
		return e.fault.name
	}
	return e.mishap
}

func (e event) String() string {
	return fmt.Sprintf("%d:%s:%s/%s", e.point, e.place, e.name(), e.timing)
}

func (e event) is(mishap string, t timing) bool { return e.mishap == mishap && e.timing == t }

// weight is one for the events that most often leave a doubt or a race. The others count as variants do.
func (e event) weight(all bool) int {
	switch {
	case all, e.name() == "lost", e.name() == "api-400", e.name() == "saved-400", e.mishap == daysLater:
		return 1
	case e.place == atSend && (e.is(dies, after) || e.mishap == freezes):
		return 1
	case e.place == atSwap && (e.is(dies, after) || e.is(overlaps, before)):
		return 1
	}
	return 2
}

// mishapsAt returns the mishaps that can come at a place. Some may pause the process, if canPause is true.
func (j *job) mishapsAt(at place, canPause bool) (events []event) {
	add := func(mishap string, timings ...timing) {
		for _, t := range timings {
			events = append(events, event{mishap: mishap, step: step{timing: t}})
		}
	}
	switch at {
	case atStart:
		if j.keyed() && len(j.sends) > 0 && !slices.ContainsFunc(j.sends, send.lies) {
			add(daysLater, before)
		}
		return events
	case atLoad:
		add(storeFails, before)
	case atSwap:
		add(storeFails, before, after)
	case atSend:
		add(dies, late)
	case atFind:
	}
	add(dies, before, after)
	if !canPause {
		return events
	}
	add(overlaps, before, after)
	add(freezes, after)
	// The promise does not cover a process that is frozen just before a send for longer than Lag.
	if at != atSend || j.recovery != rerunsAndSettles {
		add(freezes, before)
	}
	return events
}
