package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql"
)

// A transaction takes this many files, since each commit waits for the disk.
const filesPerCommit = 200

// queue tells the mirror what each card should be, and notes what that changes.
func (j *job) queue(ctx context.Context, deleteVanished bool) error {
	j.progress.show("Looking for Markdown files")
	if err := j.folder.list(ctx); err != nil {
		return err
	}
	err := j.inChunks(ctx, j.folder.files, j.put)
	if err == nil && deleteVanished {
		// An empty folder is more often a wrong path or a missing mount than a wish to remove everything.
		if j.report.foundNothing = len(j.read) == 0; !j.report.foundNothing {
			err = j.inChunks(ctx, slices.Sorted(maps.Keys(j.owners)), j.deleteIfVanished)
		}
	}
	return errors.Join(err, j.findChanges(context.WithoutCancel(ctx)))
}

func (j *job) inChunks(ctx context.Context, items []string, f func(context.Context, *sql.Tx, string) error) error {
	for chunk := range slices.Chunk(items, filesPerCommit) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		j.progress.show(fmt.Sprintf("Read %d of %d files", len(j.read), len(j.folder.files)))
		// Ctrl-C lets a chunk commit, so that the job's maps agree with the tables.
		ctx := context.WithoutCancel(ctx)
		err := j.state.db.InTx(ctx, func(tx *sql.Tx) error {
			for _, item := range chunk {
				if err := f(ctx, tx, item); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("the state cannot be written: %w", err)
		}
	}
	return nil
}

func (j *job) put(ctx context.Context, tx *sql.Tx, name string) error {
	card, unreadable := j.folder.card(name)
	if unreadable != nil {
		j.folder.skipped[name] = unreadable
		return nil //nolint:nilerr // the report names the file, and the others go on
	}
	id := j.folder.id(name)
	if err := j.mirror.Put(ctx, tx, j.account, id, card); errors.Is(err, sursa.ErrInvalidArgument) {
		j.folder.skipped[name] = fmt.Errorf("its path, with the prefix, cannot be a card's ID: %w", err)
		return nil
	} else if err != nil {
		return err
	}
	j.read[id] = true
	if o, owned := j.owners[id]; owned && !o.removing {
		return nil // another folder's card changes hands in finish, once it is written
	}
	j.owners[id] = owner{source: j.folder.source}
	return setOwner(ctx, tx, j.account, id, j.owners[id])
}

func (j *job) deleteIfVanished(ctx context.Context, tx *sql.Tx, id string) error {
	if j.owners[id] != (owner{source: j.folder.source}) || !j.folder.lacks(id) {
		return nil
	}
	if err := j.mirror.Delete(ctx, tx, j.account, id); err != nil {
		return err
	}
	j.owners[id] = owner{source: j.folder.source, removing: true}
	return setOwner(ctx, tx, j.account, id, j.owners[id])
}

// findChanges includes what an earlier run on this folder left undone.
func (j *job) findChanges(ctx context.Context) error {
	for record, err := range j.mirror.Records(ctx, j.account) {
		switch id := record.ExternalID; {
		case err != nil:
			return err
		case j.owners[id] == owner{source: j.folder.source, removing: true}:
			j.changes[id] = remove
		case !j.read[id]:
		case record.State == sursasql.StateSynced:
			j.report.unchanged++
		case record.CardID == "":
			j.changes[id] = create
		default:
			j.changes[id] = edit
		}
	}
	return nil
}
