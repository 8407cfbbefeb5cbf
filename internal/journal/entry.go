package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sursa-go/sursa/internal/write"
)

// Entry is what a journal knows of the write that has one name. Its JSON is a stored format.
type Entry struct {
	Format    int    `json:"version"`
	State     State  `json:"state"`
	Operation string `json:"operation,omitempty"`

	Key       string    `json:"key,omitempty"`   // it has one even if the route takes none, for KeyFrom
	Keyed     bool      `json:"keyed,omitempty"` // the write was sent under it
	Spent     bool      `json:"spent,omitempty"` // the server may have saved a refusal under it
	Scope     string    `json:"key_scope,omitempty"`
	FirstSent time.Time `json:"first_sent,omitzero"`

	Request string `json:"request,omitempty"` // the fingerprint, without what differs from run to run
	Exact   string `json:"exact,omitempty"`   // the fingerprint with that

	Holder string `json:"holder,omitempty"` // the ID of the call that last took the name, until it lets go
	Reply  *Reply `json:"reply,omitempty"`
}

// format is the version of an entry's JSON.
const format = 1

// State is an entry's outcome.
type State string

// The states. A name with no entry is NotApplied.
const (
	NotApplied State = "not_applied"
	InDoubt    State = "in_doubt"
	Applied    State = "applied"
)

// Record returns the entry as package write knows it.
func (e Entry) Record() write.Record {
	r := write.Record{
		Key: e.Key, Origin: write.Stored, Scope: e.Scope, Request: e.Request, FirstSent: e.FirstSent,
		Kept: true, Spent: e.Spent, Answered: e.IsAnswered(),
	}
	if e.State != NotApplied {
		r.Ledger.Doubt()
		if !e.Keyed { // a key that was never sent protects nothing
			r.Key = ""
		}
	}
	return r
}

// IsAnswered reports whether the write must never be sent again.
func (e Entry) IsAnswered() bool { return e.State == Applied || e.Reply != nil }

// IsForAnother reports whether the entry belongs to a different request that may have been applied.
func (e Entry) IsForAnother(request string) bool {
	return e.State != NotApplied && e.Request != "" && request != "" && e.Request != request
}

// Freed returns the entry of a write that has turned out not to have happened.
func (e Entry) Freed() Entry {
	e.State, e.FirstSent, e.Reply, e.Holder = NotApplied, time.Time{}, nil, ""
	return e
}

func (e Entry) encode() []byte {
	e.Format = format
	data, _ := json.Marshal(e) // it holds nothing that can fail
	return data
}

func decode(data []byte) (e Entry, err error) {
	switch err := json.Unmarshal(data, &e); {
	case e.Format > format:
		return Entry{}, fmt.Errorf("the entry has version %d, which a later release of this SDK wrote: upgrade this program", e.Format)
	case err != nil || e.Format != format || e.State != NotApplied && e.State != InDoubt && e.State != Applied:
		return Entry{}, errors.New("the entry is damaged: restore it, or delete its row once you know whether the write happened")
	}
	return e, nil
}
