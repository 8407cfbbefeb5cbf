//go:build unix

package soak_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
	"github.com/sursa-go/sursa/sursatest"
)

const (
	patience  = 90 * time.Second // for any one thing to happen, so that a test which goes wrong ends
	faultRate = 0.08
)

// scale is the size of a run.
type scale struct {
	records        [3]int // of each account
	lag, editEvery time.Duration
	lateShare      float64 // of the writes
}

type account struct {
	name, key string // each key starts with the name
	size      int
	tenant    *sursatest.Fake
	foreign   map[string]sursa.Card // the cards that are not the mirror's, by ID
}

// world is a test with its server, its database and its workers.
type world struct {
	*testing.T
	settings    settings
	random      *rand.Rand
	postgres    *postgres // nil on SQLite
	db          *sql.DB
	mirror      *sursasql.Mirror // which only the workers run
	fake        *sursatest.Fake
	gateway     *gateway
	accounts    []*account
	records     *records
	stopEditing func()
	events      *events
	workers     map[string]*worker
	log         *os.File // of all workers
}

func newWorld(t *testing.T, s scale, onPostgres bool) *world {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SURSA_SEED"), "1"), 10, 64)
	expect.NoError(t, err)
	random := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) } //nolint:gosec // it must be repeatable
	w := &world{
		T: t, settings: settings{Database: testdb.SQLite(t), Keys: t.TempDir(), Lag: s.lag}, random: random(1),
		fake: sursatest.New(), events: &events{counts: map[event]int{}}, workers: map[string]*worker{},
	}
	if onPostgres {
		w.postgres = startPostgres(t)
		w.settings.Database = w.postgres.url()
	}
	for i, name := range []string{"acme", "globex", "initech"} {
		w.addAccount(name, s.records[i]).tenant.SetFaultRate(faultRate, w.random.Uint64())
	}
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	w.settings.Server = "http://" + server.Listener.Addr().String()
	w.db, w.log = testdb.Open(t, w.settings.Database), newLog(t)
	w.mirror, err = sursasql.NewMirror(t.Context(), w.db, sursasql.MirrorConfig{ClientFor: w.settings.clientFor, Lag: s.lag})
	expect.NoError(t, err)
	w.records = &records{
		t: t, db: w.db, mirror: w.mirror, events: w.events, random: random(2), versions: map[record]int{}, final: map[record]bool{},
	}
	w.gateway = &gateway{
		fake: w.fake, accounts: w.accounts, records: w.records, events: w.events, random: random(3), stalled: map[string]bool{},
		lateShare: s.lateShare, lateness: s.lag * 3 / 4, // the rest is for a busy machine
	}
	server.Config.Handler = w.gateway
	server.Start()
	w.stopEditing = w.records.keepEditing(s.editEvery)
	t.Cleanup(w.stopEditing)
	return w
}

// addAccount gives each tenant a different number of foreign cards. Their IDs, and some of
// their external IDs, are then those of another account's records.
func (w *world) addAccount(name string, size int) *account {
	a := &account{name: name, size: size, tenant: w.fake.Tenant(name), foreign: map[string]sursa.Card{}}
	w.accounts = append(w.accounts, a)
	for n := range 5 * len(w.accounts) {
		a.tenant.AddCards(
			sursa.Card{Title: "Written in the app"},
			sursa.Card{Title: "From another tool", ExternalID: externalID(size + n)},
			sursa.Card{Title: "With a similar ID", ExternalID: externalID(n) + ".old"},
		)
	}
	for _, card := range a.tenant.Cards() {
		a.foreign[card.ID] = card
	}
	w.publishKey(a, name)
	return a
}

// publishKey renames a file, so that no worker reads half a key.
func (w *world) publishKey(a *account, key string) {
	file := filepath.Join(w.settings.Keys, a.name)
	expect.NoError(w, os.WriteFile(file+".new", []byte(key), 0o600))
	expect.NoError(w, os.Rename(file+".new", file))
	a.key = key
}

func (w *world) startWorker() {
	started := spawn(w.T, w.settings, w.log)
	w.workers[started.id()] = started
}

// newLog returns a file whose end is shown if the test fails.
func newLog(t *testing.T) *os.File {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	expect.NoError(t, err)
	t.Cleanup(func() {
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the workers' log ends:\n%s", text[max(0, len(text)-4000):])
		}
		expect.NoError(t, log.Close())
	})
	return log
}

// poll calls check until it returns nil, or else returns its last error. Real processes need the real clock.
func poll(ctx context.Context, check func() error) error {
	for start := time.Now(); ; {
		began := time.Now()
		if err := check(); err == nil || ctx.Err() != nil || time.Since(start) > patience {
			return err
		}
		time.Sleep(25*time.Millisecond + min(10*time.Since(began), 250*time.Millisecond)) // a costly check runs less often
	}
}

// await ends the test if something does not happen, and at once if a worker has crashed.
func (w *world) await(what string, check func() error) {
	w.Helper()
	start := time.Now()
	err := poll(w.Context(), func() error {
		for _, running := range w.workers {
			if running.ended.Load() {
				w.Fatal("a worker has ended by itself")
			}
		}
		return check()
	})
	if err != nil {
		w.Fatalf("waited in vain until %s: %v", what, err)
	}
	w.Logf("%4.1f s until %s", time.Since(start).Seconds(), what)
}

// unless returns an error if ok is false.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
