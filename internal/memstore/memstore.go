// Package memstore keeps the rows of a journal in memory.
package memstore

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sursa-go/sursa"
)

// Store is a [sursa.JournalStore]. Its zero value is empty and ready to use.
type Store struct {
	mu   sync.Mutex
	rows map[[2]string]stored
}

type stored struct {
	sursa.JournalRow
	at time.Time
}

func (s stored) row() sursa.JournalRow {
	s.Data, s.Age = slices.Clone(s.Data), time.Since(s.at)
	return s.JournalRow
}

// Load implements [sursa.JournalStore].
func (s *Store) Load(_ context.Context, account, name string) (sursa.JournalRow, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows[[2]string{account, name}].row(), nil
}

// Swap implements [sursa.JournalStore].
func (s *Store) Swap(_ context.Context, old int64, row sursa.JournalRow) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := [2]string{row.Account, row.Name}
	switch {
	case s.rows[key].Version != old:
		return false, nil
	case row.Version == 0:
		delete(s.rows, key)
		return true, nil
	case s.rows == nil:
		s.rows = map[[2]string]stored{}
	}
	row.Data = slices.Clone(row.Data)
	s.rows[key] = stored{row, time.Now()}
	return true, nil
}

// ListOpen implements [sursa.JournalStore].
func (s *Store) ListOpen(_ context.Context, after sursa.JournalRow, limit int) (rows []sursa.JournalRow, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.rows {
		if r.Open && (after.Version == 0 || compare(r.JournalRow, after) > 0) {
			rows = append(rows, r.row())
		}
	}
	slices.SortFunc(rows, compare)
	return rows[:min(len(rows), limit)], nil
}

func compare(a, b sursa.JournalRow) int {
	return cmp.Or(a.Time.Round(0).Compare(b.Time), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Name, b.Name))
}

// DeleteClosed implements [sursa.JournalStore].
func (s *Store) DeleteClosed(_ context.Context, before time.Time, limit int) (deleted int, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, r := range s.rows {
		if deleted < limit && !r.Open && r.Time.Before(before) {
			delete(s.rows, key)
			deleted++
		}
	}
	return deleted, nil
}
