package sursatest

import (
	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/memstore"
)

// NewJournal returns a journal that keeps its entries in memory, for tests. Its leases follow
// the clock of [testing/synctest] inside a bubble.
func NewJournal() *sursa.Journal { return sursa.NewJournal(new(memstore.Store)) }
