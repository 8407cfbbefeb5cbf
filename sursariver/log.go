package sursariver

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivershared/baseservice"
	"github.com/riverqueue/river/rivertype"
)

// Hooks implements [river.JobArgsWithHooks]. Its hook logs each job that a worker ends without
// success, at Error and by River's logger, since River deletes such a job after a day or a week.
func (Args) Hooks() []rivertype.Hook { return []rivertype.Hook{new(failureLog)} }

type failureLog struct {
	river.HookDefaults
	baseservice.BaseService // River gives a worker its logger in no other way
}

func (l *failureLog) WorkEnd(ctx context.Context, job *rivertype.JobRow, err error) error {
	isCancelled := errors.As(err, new(*river.JobCancelError)) || errors.Is(context.Cause(ctx), river.ErrJobCancelledRemotely)
	if err != nil && (isCancelled || job.Attempt >= job.MaxAttempts && !errors.As(err, new(*river.JobSnoozeError))) {
		var args struct{ Ref, Account string }
		_ = json.Unmarshal(job.EncodedArgs, &args) // the job's ID is enough
		l.Logger.ErrorContext(ctx, "sursariver: a job has ended without success", "job_id", job.ID, "ref", args.Ref, "account", args.Account, "error", err.Error())
	}
	return err
}
