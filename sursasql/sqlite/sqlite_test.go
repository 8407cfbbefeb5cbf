package sqlite_test

import (
	"database/sql"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql/sqlite"
)

// open returns a database that has a table of one counter.
func open(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sqlite.Open(path)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, db.Close()) })
	_, err = db.ExecContext(t.Context(), `CREATE TABLE IF NOT EXISTS counter AS SELECT 0 AS n`)
	expect.NoError(t, err)
	return db
}

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has other rules for names and permissions")
	}
}

func permissions(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	expect.NoError(t, err)
	return info.Mode().Perm()
}

func TestPathIsTakenLiterally(t *testing.T) {
	needUnix(t)
	for _, name := range []string{"a?mode=memory", "a#b", "a%41", "100%", "a b&c=d+é", "file:a"} {
		t.Chdir(t.TempDir())
		open(t, name)
		files, err := filepath.Glob("*")
		expect.NoError(t, err)
		expect.Equal(t, "files", strings.Join(files, "|"), name+"|"+name+"-shm|"+name+"-wal")
	}
}

func TestAllThreeFilesAreTheOwnersAlone(t *testing.T) {
	needUnix(t)
	path := filepath.Join(t.TempDir(), "a.db")
	expect.NoError(t, os.Symlink(path, path+".link"))
	for _, name := range []string{path, path, path + ".link"} { // new, then readable by all, and then so behind a link
		open(t, name)
		for _, file := range []string{path, path + "-wal", path + "-shm"} {
			expect.Equal(t, file+", opened as "+name, permissions(t, file), 0o600)
			expect.NoError(t, os.Chmod(file, 0o644)) //nolint:gosec // the test needs a file that all can read
		}
	}
}

func TestEveryConnectionSyncsEachCommitAndWaitsForALock(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "a.db"))
	var conns []*sql.Conn
	for range 3 {
		conn, err := db.Conn(t.Context())
		expect.NoError(t, err)
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1", "busy_timeout": "5000"} {
			var got string
			expect.NoError(t, conn.QueryRowContext(t.Context(), "PRAGMA "+pragma).Scan(&got))
			expect.Equal(t, pragma, got, want)
		}
		expect.NoError(t, conn.Close())
	}
}

func TestTransactionsThatReadAndThenWriteTakeTurns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	increment := func(db *sql.DB) error {
		tx, err := db.BeginTx(t.Context(), nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		var n int
		if err := tx.QueryRowContext(t.Context(), `SELECT n FROM counter`).Scan(&n); err != nil {
			return err
		}
		runtime.Gosched()
		if _, err := tx.ExecContext(t.Context(), `UPDATE counter SET n = $1`, n+1); err != nil {
			return err
		}
		return tx.Commit()
	}
	var wg sync.WaitGroup
	for _, db := range []*sql.DB{open(t, path), open(t, path), open(t, path), open(t, path)} {
		wg.Go(func() {
			for range 10 {
				if err := increment(db); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	var n int
	expect.NoError(t, open(t, path).QueryRowContext(t.Context(), `SELECT n FROM counter`).Scan(&n))
	expect.Equal(t, "counter", n, 40)
}

func TestFileThatIsNoDatabaseIsRefusedAndLeftAlone(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "notes.txt"), strings.Repeat("These are notes.\n", 100)
	expect.NoError(t, os.WriteFile(path, []byte(text), 0o644)) //nolint:gosec // the test needs a file that all can read
	before := permissions(t, path)
	_, err := sqlite.Open(path)
	expect.Says(t, err, "notes.txt", "not a database")
	after, err := os.ReadFile(path) //nolint:gosec // it is the test's own file
	expect.NoError(t, err)
	expect.Equal(t, "content", string(after), text)
	expect.Equal(t, "permissions", permissions(t, path), before)
}

func TestPathThatNamesNoFileIsRefused(t *testing.T) {
	for _, path := range []string{"", ":memory:"} {
		_, err := sqlite.Open(path)
		expect.Says(t, err, "give the name of a file")
	}
	_, err := sqlite.Open(filepath.Join(t.TempDir(), "missing", "a.db"))
	expect.Is(t, err, fs.ErrNotExist)
	_, err = sqlite.Open(t.TempDir())
	expect.Says(t, err, "cannot be opened")
}
