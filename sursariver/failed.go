package sursariver

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
)

// Failed iterates over the outbox jobs that need attention, in the order of their
// IDs. Those are the jobs that are cancelled or discarded, are not known to be
// applied, and have not been redriven. It reads a page at a time, and you can
// call [Redrive] inside the loop. An error ends the loop.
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

// failedPage returns the next failed jobs. Those that are overtaken have the mark, in this copy of the row at least.
func failedPage[TTx any](ctx context.Context, c *river.Client[TTx], after int64) ([]*rivertype.JobRow, error) {
	query := river.NewJobListParams().Kinds(kind).First(pageSize)
	page, err := jobsOf(c.JobList(ctx, query.Where(isFailed+" AND id > @after", river.NamedArgs{"after": after})))
	if len(page) == 0 {
		return nil, err
	}
	// No index holds completed jobs, so this asks about the whole page in one pass over the table.
	overtaken, err := jobsOf(c.JobList(ctx, query.Where(fmt.Sprintf(`id > @after AND id <= @last AND %[1]s AND id IN (
		SELECT id FROM (SELECT id, max(id) OVER (PARTITION BY args ->> 'sequence', args ->> 'account') AS latest FROM %[2]s
			WHERE kind = '%[3]s' AND id > @after AND args ->> 'sequence' IN (SELECT args ->> 'sequence' FROM %[2]s WHERE id > @after AND id <= @last AND %[1]s)
		) AS jobs WHERE id < latest)`, isFailed, jobTable(c), kind), river.NamedArgs{"after": after, "last": page[len(page)-1].ID})))
	for _, job := range page {
		if r, err := recordOf(job); err == nil && slices.ContainsFunc(overtaken, func(o *rivertype.JobRow) bool { return o.ID == job.ID }) {
			r.Overtaken = true
			job.Metadata = withRecord(job, r, nil)
		}
	}
	return page, err
}
