package sursariver

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// record is what is known of a job's sends. It is the job's output in River, and a
// stored format. A worker that does not know the optional fields ignores them.
type record struct {
	Version   int       `json:"version"`
	FirstSent time.Time `json:"first_sent"` // zero while no send can have been applied
	KeyScope  string    `json:"key_scope"`

	Started bool `json:"started,omitempty"` // a run has had its turn in the sequence
	Applied bool `json:"applied,omitempty"`
	Ended   bool `json:"ended,omitempty"` // a worker has ended the job, though River may not have saved that yet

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
	case r.Version == 0 || r.KeyScope != "":
		return sursa.OutcomeUnknown
	default:
		return sursa.OutcomeNotApplied
	}
}

const databaseTimeout = 10 * time.Second

// detach returns a context for bookkeeping that must be done even during a shutdown.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), databaseTimeout)
}

// locked runs f on a job's row, in a transaction that keeps River and other callers from changing it.
func locked[TTx any](ctx context.Context, queue *river.Client[TTx], id int64, f func(TTx, *rivertype.JobRow) error) error {
	driver := queue.Driver()
	if !driver.PoolIsSet() {
		return errors.New("the River client has no database pool")
	}
	transaction, err := driver.GetExecutor().Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = transaction.Rollback(context.WithoutCancel(ctx)) }() // does nothing after a commit
	tx := driver.UnwrapTx(transaction)
	// An update of nothing takes the lock. River would take an output from the context of a running job.
	job, err := queue.JobUpdateTx(withoutValues{ctx}, tx, id, nil)
	if err == nil {
		err = f(tx, job)
	}
	if err != nil {
		return err
	}
	return transaction.Commit(ctx)
}

type withoutValues struct{ context.Context }

func (withoutValues) Value(any) any { return nil }
