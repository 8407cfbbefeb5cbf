package sursariver

import (
	"strings"
	"time"

	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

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
	// Overtaken is true if the job ended without success, and a later job of its
	// sequence has had its turn. [Redrive] could then undo that job. It never clears.
	Overtaken bool
}

// StatusOf reads the status of a job in any state, from a row of River's JobGet or
// JobList. For a row that is nil or is not of an outbox job, the outcome is unknown.
func StatusOf(job *rivertype.JobRow) Status {
	if job == nil || job.Kind != kind {
		return Status{}
	}
	r, _ := recordOf(job) // a record that cannot be read has an unknown outcome
	s := Status{Outcome: r.outcome(), FirstSent: r.FirstSent, ObjectID: r.ObjectID, Overtaken: r.isOvertaken()}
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
