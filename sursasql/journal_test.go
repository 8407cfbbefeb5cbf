package sursasql_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
	"github.com/sursa-go/sursa/sursatest"
)

func TestNameOutlivesItsProcessUntilItIsPruned(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		server := sursatest.NewServer(t)
		run := func() *sursa.Journal {
			journal, err := sursasql.NewJournal(t.Context(), testdb.Open(t, address))
			expect.NoError(t, err)
			card, err := server.Client().Cards.CreateText(t.Context(), sursa.CreateTextCardRequest{Title: "a", BodyMarkdown: "b"}, journal.Once("acme", "a"))
			expect.NoError(t, err)
			expect.Equal(t, "title", card.Title, "a")
			for entry, err := range journal.Unknown(t.Context()) {
				t.Errorf("unknown: %v, %v", entry, err)
			}
			return journal
		}
		run()
		journal := run()
		expect.Equal(t, "requests", len(server.Requests()), 1)
		pruned, err := journal.Prune(t.Context(), time.Now())
		expect.NoError(t, err)
		expect.Equal(t, "pruned", pruned, 1)
		run()
		expect.Equal(t, "cards", len(server.Cards()), 2)
	})
}

// storeRig is a journal on a database, and the server that its calls go to.
type storeRig struct {
	*sursa.Journal
	server *sursatest.Server
	client *sursa.Client
}

func newStoreRig(t *testing.T, db *sql.DB, opts ...sursa.ClientOption) storeRig {
	t.Helper()
	journal, err := sursasql.NewJournal(t.Context(), db)
	expect.NoError(t, err)
	server := sursatest.NewServer(t)
	opts = append(opts, sursa.WithoutPacing(), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1}))
	return storeRig{journal, server, server.Client(opts...)}
}

func (r storeRig) create(ctx context.Context, account, name string) error {
	_, err := r.client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "a", BodyMarkdown: "b"}, r.Once(account, name))
	return err
}

// leaveInDoubt makes a write whose reply is lost.
func (r storeRig) leaveInDoubt(t *testing.T, account, name string) {
	t.Helper()
	r.server.Inject(sursatest.Fault{AfterApply: true, Status: 502, Gateway: true})
	expect.Equal(t, "outcome", sursa.OutcomeOf(r.create(t.Context(), account, name)), sursa.OutcomeUnknown)
}

func (r storeRig) unknown(t *testing.T) (names []string) {
	t.Helper()
	for entry, err := range r.Unknown(t.Context()) {
		expect.NoError(t, err)
		names = append(names, entry.Name)
	}
	return names
}

func mustExec(t *testing.T, db *sql.DB, statement string, args ...any) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement, args...)
	expect.NoError(t, err)
}

// copyRow gives the entry of a name to that many more names, which all share its time.
func copyRow(t *testing.T, db *sql.DB, name string, copies int) {
	t.Helper()
	mustExec(t, db, `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $1)
		INSERT INTO sursa_journal (account, name, version, is_open, at, stored_at, data)
		SELECT account || CAST(n % 3 AS TEXT), name || CAST(n AS TEXT), version, is_open, at, stored_at, data
		FROM sursa_journal, numbers WHERE name = $2`, copies, name)
}

func onPostgres(address string) bool { return strings.HasPrefix(address, "postgres") }

func TestProcessesMayCreateTheTablesAtOnce(t *testing.T) {
	start := func(t *testing.T, address string) {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				db, err := testdb.Connect(address)
				if err == nil {
					defer func() { _ = db.Close() }()
					_, err = sursasql.NewJournal(t.Context(), db)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		expect.NoError(t, newStoreRig(t, testdb.Open(t, address)).create(t.Context(), "acme", "a"))
	}
	testdb.Each(t, start)
	t.Run("PostgreSQL with serializable transactions", func(t *testing.T) {
		start(t, testdb.Postgres(t)+"&default_transaction_isolation=serializable")
	})
}

func TestTablesOfALaterVersionAreRefusedAndLeftAlone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		db := testdb.Open(t, address)
		newStoreRig(t, db)
		mustExec(t, db, `UPDATE sursa_versions SET version = 99`)
		_, err := sursasql.NewJournal(t.Context(), db)
		expect.Says(t, err, "version 99", "upgrade this program")
		var version int
		expect.NoError(t, db.QueryRowContext(t.Context(), `SELECT version FROM sursa_versions`).Scan(&version))
		expect.Equal(t, "version", version, 99)
	})
}

func TestNewJournalSaysWhyItCannotUseADatabase(t *testing.T) {
	_, err := sursasql.NewJournal(t.Context(), nil)
	expect.Says(t, err, "nil")
	testdb.Each(t, func(t *testing.T, address string) {
		db := testdb.Open(t, address)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := sursasql.NewJournal(ended, db)
		expect.Is(t, err, context.Canceled)
		expect.NoError(t, db.Close())
		_, err = sursasql.NewJournal(t.Context(), db)
		expect.Says(t, err, "the journal cannot be opened", "database is closed")
	})
}

// wrappedDriver hides a driver's type and its optional interfaces, as a tracing library may.
type wrappedDriver struct {
	inner   driver.Driver
	address string
}

func (d wrappedDriver) Open(address string) (driver.Conn, error) {
	conn, err := d.inner.Open(address)
	return struct{ driver.Conn }{conn}, err
}
func (d wrappedDriver) Connect(context.Context) (driver.Conn, error) { return d.Open(d.address) }
func (d wrappedDriver) Driver() driver.Driver                        { return d }

func TestWrappedDriverWorks(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		db := sql.OpenDB(wrappedDriver{testdb.Open(t, address).Driver(), address})
		defer func() { _ = db.Close() }()
		r := newStoreRig(t, db)
		expect.NoError(t, r.create(t.Context(), "acme", "a"))
		expect.NoError(t, r.create(t.Context(), "acme", "a"))
		expect.Equal(t, "requests", len(r.server.Requests()), 1)
		r.leaveInDoubt(t, "acme", "b")
		expect.Equal(t, "unknown", fmt.Sprint(r.unknown(t)), "[b]")
		pruned, err := r.Prune(t.Context(), time.Now())
		expect.NoError(t, err)
		expect.Equal(t, "pruned", pruned, 1)
	})
}

func TestUnknownPagesWhileItsLoopWritesOnOneConnection(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		db := testdb.Open(t, address)
		db.SetMaxOpenConns(1)
		r := newStoreRig(t, db)
		for _, name := range []string{"oldest", "middle", "newest"} {
			r.leaveInDoubt(t, "acme", name)
		}
		copyRow(t, db, "middle", 247)

		var listed, left []string
		for entry, err := range r.Unknown(t.Context()) {
			expect.NoError(t, err)
			if listed = append(listed, entry.Name); len(listed)%10 == 1 {
				expect.NoError(t, r.Resolve(t.Context(), entry.Account, entry.Name, sursa.OutcomeApplied))
				expect.NoError(t, r.create(t.Context(), "other", entry.Name))
			} else {
				left = append(left, entry.Name)
			}
			if len(listed) > 250 {
				t.Fatal("an entry was listed twice")
			}
		}
		expect.Equal(t, "names", len(slices.Compact(slices.Sorted(slices.Values(listed)))), 250)
		expect.Equal(t, "first and last", listed[0]+" "+listed[len(listed)-1], "oldest newest")
		expect.Equal(t, "still unknown", fmt.Sprint(r.unknown(t)), fmt.Sprint(left))
	})
}

func TestPruneGoesThroughSeveralPartsAndKeepsTheRest(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		db := testdb.Open(t, address)
		r := newStoreRig(t, db)
		r.leaveInDoubt(t, "acme", "doubt")
		expect.NoError(t, r.create(t.Context(), "acme", "old"))
		copyRow(t, db, "old", 2100)
		cut := time.Now()
		expect.NoError(t, r.create(t.Context(), "acme", "new"))

		for _, want := range []int{2101, 0} {
			pruned, err := r.Prune(t.Context(), cut)
			expect.NoError(t, err)
			expect.Equal(t, "pruned", pruned, want)
		}
		expect.Equal(t, "unknown", fmt.Sprint(r.unknown(t)), "[doubt]")
		expect.NoError(t, r.create(t.Context(), "acme", "new"))
		expect.Equal(t, "requests", len(r.server.Requests()), 3)
	})
}

func TestNamesAreKeptByteForByte(t *testing.T) {
	var long string // random, so that PostgreSQL cannot compress it to fit its index
	for len(long) < 2000 {
		long += rand.Text()
	}
	names := []string{
		long[:1000], long[:999] + "!", strings.Repeat("😀", 250), "a", "A", "a ", " a", "\u00e9", "e\u0301", "1", "01", "1.0", "1e0",
		"NULL", `it's "quoted"; --`, "$1", "?", "%", "_", `\`, `\x41`, "\n", "\x01", "\ufeffa", "\uffff", "2026-01-02 03:04:05",
	}
	testdb.Each(t, func(t *testing.T, address string) {
		r, account := newStoreRig(t, testdb.Open(t, address)), long[1000:2000]
		for _, name := range names {
			r.leaveInDoubt(t, account, name)
		}
		expect.Equal(t, "unknown", fmt.Sprintf("%q", r.unknown(t)), fmt.Sprintf("%q", names))
		for _, name := range names {
			expect.NoError(t, r.create(t.Context(), account, name))
			expect.NoError(t, r.create(t.Context(), name, account))
		}
		expect.Equal(t, "cards", len(r.server.Cards()), 2*len(names))
	})
}

func TestConcurrentCallsEachKeepTheirOwnEntry(t *testing.T) {
	testdb.Each(t, func(t *testing.T, address string) {
		r := newStoreRig(t, testdb.Open(t, address))
		var wg sync.WaitGroup
		for i := range 64 {
			wg.Go(func() {
				if err := r.create(t.Context(), "acme", fmt.Sprint(i/2)); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		expect.Equal(t, "requests", len(r.server.Requests()), 32)
		expect.Equal(t, "unknown", len(r.unknown(t)), 0)
	})
}

func TestPackageLinksNoDriver(t *testing.T) {
	modules := func(pkg string) []string {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", pkg).Output() //nolint:gosec // the test names the package
		expect.NoError(t, err)
		return strings.Fields(string(out))
	}
	const root = "github.com/sursa-go/sursa"
	ofRoot := modules(root)
	others := slices.DeleteFunc(modules("."), func(module string) bool { return slices.Contains(ofRoot, module) })
	expect.Equal(t, "modules beyond the root's", fmt.Sprint(slices.Compact(others)), "["+root+"/sursasql]")
}
