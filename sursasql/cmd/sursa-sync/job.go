package main

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql"
)

// change is what a run must do to a card.
type change int

const (
	create change = iota
	edit
	remove
)

// job is one run on one folder: queue, then send, then finish. It holds IDs, and no content.
type job struct {
	state    *state
	folder   *folder
	mirror   *sursasql.Mirror
	account  string
	progress *progress
	report   *report

	owners  map[string]owner  // by ID
	read    map[string]bool   // the IDs of the files that this run gave to the mirror
	changes map[string]change // by ID
	started atomic.Bool       // the mirror has cleared the failures of earlier runs
}

func newJob(ctx context.Context, s *state, f *folder, client *sursa.Client, progress *progress) (j *job, err error) {
	j = &job{state: s, folder: f, progress: progress, report: newReport(), read: map[string]bool{}, changes: map[string]change{}}
	if j.account, err = findAccount(ctx, s, client, progress); err != nil {
		return nil, err
	}
	if j.owners, err = s.owners(ctx, j.account); err != nil {
		return nil, err
	}
	j.mirror, err = sursasql.NewMirror(ctx, s.db.DB, sursasql.MirrorConfig{
		ClientFor: func(_ context.Context, account string) (*sursa.Client, error) {
			if j.started.Store(true); account != j.account {
				return nil, errors.New("its API key is not that of this run")
			}
			return client, nil
		},
	})
	return j, err
}

// records returns the account's records, by ID.
func (j *job) records(ctx context.Context) (map[string]sursasql.Record, error) {
	records := map[string]sursasql.Record{}
	for record, err := range j.mirror.Records(ctx, j.account) {
		if err != nil {
			return nil, err
		}
		records[record.ExternalID] = record
	}
	return records, nil
}

// finish fills in the report, and stores which cards this folder now owns.
func (j *job) finish(ctx context.Context) error {
	records, err := j.records(ctx)
	if err != nil {
		return err
	}
	j.count(records)
	return j.state.db.InTx(ctx, func(tx *sql.Tx) (err error) {
		for id, o := range j.owners {
			if record, exists := records[id]; !exists {
				err = dropOwner(ctx, tx, j.account, id)
			} else if j.read[id] && record.State == sursasql.StateSynced && o.source != j.folder.source {
				err = setOwner(ctx, tx, j.account, id, owner{source: j.folder.source})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *job) count(records map[string]sursasql.Record) {
	r := j.report
	r.skipped = j.folder.skipped
	for id, change := range j.changes {
		switch record := records[id]; record.State {
		case sursasql.StateRefused:
			r.refused[j.folder.nameOf(id)] = record.Reason
		case sursasql.StatePending:
			if !j.started.Load() {
				record.Reason = "" // which is an earlier run's
			}
			r.left[j.folder.nameOf(id)] = record.Reason
		default: // synced, or gone
			r.done[change]++
		}
	}
}
