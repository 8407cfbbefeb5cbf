package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"

	"github.com/sursa-go/sursa/sursariver"
)

// redriveFailed queues the failed jobs again. Call it once their cause, such as a full plan, is fixed.
// Upserts and deletes are safe to repeat, so it need not ask whether a job's outcome is unknown.
func (s *store) redriveFailed(ctx context.Context, report *log.Logger) error {
	for job, err := range sursariver.Failed(ctx, s.queue) {
		if err != nil {
			return err
		}
		var args sursariver.Args
		if err := json.Unmarshal(job.EncodedArgs, &args); err != nil {
			return err
		}
		if sursariver.StatusOf(job).Overtaken {
			report.Printf("%s: version %s is overtaken by a later write, and is not redriven", args.Sequence, args.Ref)
			continue
		}
		if gone, err := s.alreadyGone(ctx, args); err != nil {
			return err
		} else if gone {
			continue
		}
		if _, err := sursariver.Redrive(ctx, s.queue, job.ID); err != nil {
			return err
		}
		report.Printf("%s: version %s is redriven", args.Sequence, args.Ref)
	}
	return nil
}

// alreadyGone reports whether a job is a delete that failed only because its card no longer exists.
func (s *store) alreadyGone(ctx context.Context, args sursariver.Args) (gone bool, err error) {
	if args.Method == http.MethodDelete {
		err = s.db.QueryRowContext(ctx, `SELECT card_id = '' FROM articles WHERE id = $1`, args.Sequence).Scan(&gone)
	}
	return gone, err
}
