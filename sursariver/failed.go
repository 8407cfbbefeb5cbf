package sursariver

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// Failed iterates over the outbox jobs that need attention, in the order of their
// IDs. Those are the jobs that are cancelled or discarded, are not known to be
// applied, and have not been redriven. It reads a page at a time, and you can
// call [Redrive] inside the loop. An error ends the loop.
//
// For these rows, [StatusOf] also reports Overtaken if the job's sequence had
// any later job when the page was read, even one that was still queued.
func Failed[TTx any](ctx context.Context, c *river.Client[TTx]) iter.Seq2[*rivertype.JobRow, error] {
	return func(yield func(*rivertype.JobRow, error) bool) {
		if ctx == nil || c == nil {
			yield(nil, invalid("Failed needs a context and a River client"))
			return
		}
		for after, more := int64(0), true; more; {
			page, err := failedPage(ctx, c, after)
			if err != nil {
				yield(nil, fmt.Errorf("sursariver: the failed jobs cannot be listed: %w", err))
				return
			}
			for _, job := range page {
				after = job.ID
				if r, _ := recordOf(job); r.outcome() != sursa.OutcomeApplied && r.RedrivenAs == 0 && !yield(job, nil) {
					return
				}
			}
			more = len(page) == pageSize
		}
	}
}

const pageSize = 200

func failedPage[TTx any](ctx context.Context, c *river.Client[TTx], after int64) ([]*rivertype.JobRow, error) {
	found, err := c.JobList(ctx, river.NewJobListParams().Kinds(kind).First(pageSize).Where(isFailed+" AND id > @after", river.NamedArgs{"after": after}))
	if err != nil {
		return nil, err
	}
	unmarked := slices.DeleteFunc(slices.Clone(found.Jobs), func(job *rivertype.JobRow) bool {
		r, err := recordOf(job)
		return err != nil || r.Overtaken || r.RedrivenAs != 0 || placeOf(job).Sequence == ""
	})
	latest, err := latestOfSequences(ctx, c, unmarked)
	for _, job := range unmarked {
		if latest[placeOf(job)] > job.ID {
			r, _ := recordOf(job)
			r.Overtaken = true // in this copy of the row only
			job.Metadata = withRecord(metadataOf(job), r)
		}
	}
	return found.Jobs, err
}

// place names a job's sequence.
type place struct{ Account, Sequence string }

func placeOf(job *rivertype.JobRow) (p place) {
	_ = json.Unmarshal(job.EncodedArgs, &p) // a job that cannot be read is in no sequence
	return p
}

// latestOfSequences finds the last job of each job's sequence. No index holds
// completed jobs, so it asks about a whole page in one pass over the table.
func latestOfSequences[TTx any](ctx context.Context, c *river.Client[TTx], jobs []*rivertype.JobRow) (map[place]int64, error) {
	latest := map[place]int64{}
	if len(jobs) == 0 {
		return latest, nil
	}
	args, names := river.NamedArgs{"first": jobs[0].ID}, make([]string, len(jobs))
	for i, job := range jobs {
		name := fmt.Sprintf("name%03d", i) // no name may be the start of another
		args[name], names[i] = placeOf(job).Sequence, "@"+name
	}
	isLatest := fmt.Sprintf(`id IN (SELECT max(id) FROM %s WHERE kind = '%s' AND id > @first AND args ->> 'sequence' IN (%s)
		GROUP BY args ->> 'sequence', args ->> 'account')`, jobTable(c), kind, strings.Join(names, ", "))
	// Many accounts may use one name for a sequence, so the answer may take several pages too.
	for query := river.NewJobListParams().First(5*pageSize).Where(isLatest, args); ; {
		found, err := c.JobList(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, job := range found.Jobs {
			latest[placeOf(job)] = job.ID
		}
		if len(found.Jobs) < 5*pageSize {
			return latest, nil
		}
		query = query.After(found.LastCursor)
	}
}
