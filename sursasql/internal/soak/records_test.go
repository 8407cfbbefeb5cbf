//go:build unix

package soak_test

import (
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
)

// record names a record. The accounts use the same external IDs.
type record struct {
	account *account
	id      string
}

func externalID(n int) string { return "docs/" + strconv.Itoa(n) + ".md" }

func (r record) String() string { return r.account.name + " " + r.id }

// content differs for each record and version.
func (r record) content(version int) sursa.UpsertCardRequest {
	return sursa.UpsertCardRequest{Title: r.String(), BodyMarkdown: fmt.Sprint("Version ", version)}
}

// records is the application. It changes its records, tells the mirror, and remembers what is true.
type records struct {
	t      *testing.T
	db     *sql.DB
	mirror *sursasql.Mirror
	events *events

	mu       sync.Mutex
	random   *rand.Rand
	loaded   []record
	versions map[record]int // 0 while a record is deleted
	latest   int
	final    map[record]bool // random edits leave these alone
}

// load puts the first version of each of an account's records, in one transaction.
func (rs *records) load(a *account) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	tx, err := rs.db.BeginTx(rs.t.Context(), nil)
	expect.NoError(rs.t, err)
	for n := range a.size {
		r := record{a, externalID(n)}
		rs.latest++
		rs.loaded, rs.versions[r] = append(rs.loaded, r), rs.latest
		expect.NoError(rs.t, rs.mirror.Put(rs.t.Context(), tx, a.name, r.id, r.content(rs.latest)))
	}
	expect.NoError(rs.t, tx.Commit())
}

// editAtRandom changes one record, sometimes several times in quick succession.
func (rs *records) editAtRandom() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.loaded) == 0 {
		return
	}
	r := rs.loaded[rs.random.IntN(len(rs.loaded))]
	for range max(1, rs.random.IntN(8)-4) {
		if deletes := rs.random.IntN(4) == 0; !rs.final[r] {
			rs.change(r, deletes)
		}
	}
}

// overtake makes a request that is on its way stale, by a change that random edits will not cover up.
func (rs *records) overtake(r record) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.change(r, len(rs.final)%2 == 0)
	rs.final[r] = true
}

func (rs *records) isFinal(r record) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.final[r]
}

// change re-creates a record that is deleted, and otherwise deletes or edits it.
func (rs *records) change(r record, deletes bool) {
	rs.latest++
	version, kind := rs.latest, edited
	if rs.versions[r] == 0 {
		kind = recreated
	} else if deletes {
		version, kind = 0, deleted
	}
	// While the database is down, an error does not say whether the change was stored, so it is repeated.
	err := poll(rs.t.Context(), func() error {
		if version == 0 {
			return rs.mirror.Delete(rs.t.Context(), nil, r.account.name, r.id)
		}
		return rs.mirror.Put(rs.t.Context(), nil, r.account.name, r.id, r.content(version))
	})
	if err != nil && rs.t.Context().Err() == nil {
		rs.t.Errorf("%s cannot be changed: %v", r, err)
	}
	rs.versions[r] = version
	rs.events.add(kind)
}

// keepEditing makes random edits until stop is called.
func (rs *records) keepEditing(every time.Duration) (stop func()) {
	done := make(chan struct{})
	var editor sync.WaitGroup
	editor.Go(func() {
		for tick := time.Tick(every); ; rs.editAtRandom() {
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		editor.Wait()
	})
}

// live returns the content of an account's records that are not deleted, by external ID.
func (rs *records) live(a *account) map[string]sursa.UpsertCardRequest {
	rs.mu.Lock()
	versions := maps.Clone(rs.versions)
	rs.mu.Unlock()
	live := map[string]sursa.UpsertCardRequest{}
	for r, version := range versions {
		if r.account == a && version != 0 {
			live[r.id] = r.content(version)
		}
	}
	return live
}
