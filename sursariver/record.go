package sursariver

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// record is what is known of a job's sends. It is the job's output in River, and a
// stored format. A worker that does not know the optional fields ignores them.
type record struct {
	Version   int       `json:"version"`
	FirstSent time.Time `json:"first_sent"` // zero while no send can have been applied
	KeyScope  string    `json:"key_scope"`
	Keyed     *bool     `json:"keyed,omitempty"` // whether that send had the key; nil if the record does not say

	Started bool `json:"started,omitempty"` // a run has had its turn in the sequence
	Applied bool `json:"applied,omitempty"`
	Ended   bool `json:"ended,omitempty"` // a worker has ended the job, though River may not have saved that yet

	Overtaken bool   `json:"overtaken,omitempty"` // a later job of its sequence has had its turn
	ObjectID  string `json:"object_id,omitempty"`

	// River records no error for a snooze. This one is the job's latest for as long as River has ErrorsBefore errors.
	Error        string `json:"error,omitempty"`
	ErrorsBefore int    `json:"errors_before,omitempty"`

	RedrivenAs int64 `json:"redriven_as,omitempty"` // the ID of the job that took this one's place
}

const (
	versionSendable = 1
	versionRedriven = 2 // which the first release's worker refuses to send
)

var errForeignOutput = errors.New("the job's output is not the worker's record of its sends, so it may have been sent: do not call river.RecordOutput for it")

func recordOf(job *rivertype.JobRow) (record, error) {
	output := job.Output()
	if output == nil {
		return record{Version: versionSendable}, nil
	}
	var r record
	if json.Unmarshal(output, &r) != nil || r.Version != versionSendable && (r.Version != versionRedriven || r.RedrivenAs == 0) {
		return record{}, errForeignOutput
	}
	return r, nil
}

func (r record) outcome() sursa.Outcome {
	switch {
	case r.Applied:
		return sursa.OutcomeApplied
	case r.Version == 0 || r.wasSent():
		return sursa.OutcomeUnknown
	default:
		return sursa.OutcomeNotApplied
	}
}

func (r record) wasSent() bool { return r.KeyScope != "" }

// hasKey reports whether the job may have been applied under its idempotency key.
func (r record) hasKey() bool { return r.Keyed != nil && *r.Keyed }

func (r record) isOvertaken() bool { return r.Overtaken && !r.Applied }

func (r record) receipt(key string) sursa.Receipt {
	if r.Keyed != nil && !*r.Keyed {
		key = ""
	}
	return sursa.Receipt{Key: key, FirstSent: r.FirstSent, KeyScope: r.KeyScope}
}

func metadataOf(job *rivertype.JobRow) map[string]json.RawMessage {
	metadata := map[string]json.RawMessage{}
	_ = json.Unmarshal(job.Metadata, &metadata) // River stores an object
	return metadata
}

func withRecord(metadata map[string]json.RawMessage, r record) []byte {
	metadata[rivertype.MetadataKeyOutput], _ = json.Marshal(r) // neither can fail
	encoded, _ := json.Marshal(metadata)
	return encoded
}
