package sursariver

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// record is what is known of a job's sends. It is the job's output in River, and a stored format.
type record struct {
	Version int `json:"version"`
	sent

	Sending     bool      `json:"sending,omitempty"`     // a call is under way, or its worker was killed
	AbandonedAt time.Time `json:"abandoned_at,omitzero"` // the end of the last send that may still be running

	Started  bool `json:"started,omitempty"` // a run has had its turn in the sequence
	Applied  bool `json:"applied,omitempty"`
	Reported bool `json:"reported,omitempty"` // OnResult has heard of the success, and the job only waits out Lag
	Ended    bool `json:"ended,omitempty"`    // a worker has ended the job, though River may not have saved that yet

	Overtaken bool   `json:"overtaken,omitempty"` // its sequence has a later job
	ObjectID  string `json:"object_id,omitempty"`

	// River records no error for a snooze. This one is the job's latest for as long as River has ErrorsBefore errors.
	Error        string `json:"error,omitempty"`
	ErrorsBefore int    `json:"errors_before,omitempty"`

	RedrivenAs int64 `json:"redriven_as,omitempty"` // the ID of the job that took this one's place
	Replaces   int64 `json:"replaces,omitempty"`    // the ID of the job whose place this one took
}

// sent is the stored form of the job's receipt.
type sent struct {
	FirstSent time.Time `json:"first_sent"` // zero while no send can have been applied
	KeyScope  string    `json:"key_scope"`
	Keyed     *bool     `json:"keyed,omitempty"` // whether that send had a key; nil if the record does not say
	Key       string    `json:"key,omitempty"`   // set once the job has moved on from Args.Key
	Request   string    `json:"request,omitempty"`
}

const (
	version         = 1
	versionRedriven = 2 // is only read
)

var errForeignOutput = errors.New("the job's output is not the worker's record of its sends, so it may have been sent: do not call river.RecordOutput for it")

func recordOf(job *rivertype.JobRow) (record, error) {
	output := job.Output()
	if output == nil {
		return record{Version: version}, nil
	}
	var r record
	if json.Unmarshal(output, &r) != nil || r.Version != version && (r.Version != versionRedriven || r.RedrivenAs == 0) {
		return record{}, errForeignOutput
	}
	return r, nil
}

func (r record) outcome() sursa.Outcome {
	switch {
	case r.Applied:
		return sursa.OutcomeApplied
	case r.Version == 0 || r.KeyScope != "":
		return sursa.OutcomeUnknown
	default:
		return sursa.OutcomeNotApplied
	}
}

// abandon ends a send that its run never saw to the end, as when the worker was killed.
func (r *record) abandon(job *rivertype.JobRow) {
	if r.Sending {
		r.Sending, r.AbandonedAt = false, cmp.Or(job.FinalizedAt, new(time.Now())).UTC()
	}
}

// lagLeft is how much longer an abandoned send may be running.
func (r record) lagLeft(lag time.Duration) time.Duration {
	return max(time.Until(r.AbandonedAt.Add(lag)), 0)
}

func (s sent) receipt(args Args) sursa.Receipt {
	key := cmp.Or(s.Key, args.Key)
	if s.Keyed != nil && !*s.Keyed {
		key = ""
	}
	return sursa.Receipt{Key: key, FirstSent: s.FirstSent, KeyScope: s.KeyScope, Request: s.Request}
}

// withRecord returns a job's metadata with another record, and without the keys that drop matches.
func withRecord(job *rivertype.JobRow, r record, drop func(key string) bool) []byte {
	metadata := map[string]json.RawMessage{}
	_ = json.Unmarshal(job.Metadata, &metadata) // River stores an object
	maps.DeleteFunc(metadata, func(key string, _ json.RawMessage) bool { return drop != nil && drop(key) })
	metadata[rivertype.MetadataKeyOutput], _ = json.Marshal(r) // neither can fail
	encoded, _ := json.Marshal(metadata)
	return encoded
}

// Status says what has happened to a job's write so far.
type Status struct {
	// Outcome covers all of the job's runs. It is unknown while a send is under way.
	Outcome sursa.Outcome
	// FirstSent is when the write was first sent. It is zero if the write is known not to have happened.
	FirstSent time.Time
	// LastError is the text of the latest failure. It is empty if there was none, or if the job is completed.
	LastError string
	// ObjectID is the same as [Result.ObjectID].
	ObjectID string
	// Overtaken is true if the job ended without success and its sequence has a later job, so that [Redrive]
	// refuses it. A row from [Failed] shows that at once, and any other row once the later job has had its turn.
	Overtaken bool
}

// StatusOf reads the status of a job in any state, from a row of River's JobGet or
// JobList. For a row that is nil or is not of an outbox job, the outcome is unknown.
func StatusOf(job *rivertype.JobRow) Status {
	if job == nil || job.Kind != kind {
		return Status{}
	}
	r, _ := recordOf(job) // a record that cannot be read has an unknown outcome
	s := Status{Outcome: r.outcome(), FirstSent: r.FirstSent, ObjectID: r.ObjectID, Overtaken: r.Overtaken && !r.Applied}
	switch n := len(job.Errors); {
	case job.State == rivertype.JobStateCompleted:
		s.Outcome = sursa.OutcomeApplied // the first release did not note that in its record
	case r.Error != "" && r.ErrorsBefore == n:
		s.LastError = r.Error
	case n > 0:
		s.LastError = strings.TrimPrefix(job.Errors[n-1].Error, "JobCancelError: ")
	}
	return s
}
