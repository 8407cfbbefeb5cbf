package interop_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/sqlite"
)

// newSQLite returns the path of a new file.
func newSQLite(t *testing.T) string { return filepath.Join(t.TempDir(), "sursa.db") }

// newPostgres returns the URL of a new database beside the one at DATABASE_URL. It skips the test if that is not set.
func newPostgres(t *testing.T) string {
	if os.Getenv("DATABASE_URL") == "" {
		t.Skip("DATABASE_URL is not set")
	}
	address, err := url.Parse(os.Getenv("DATABASE_URL"))
	noError(t, err)
	name, server := "test_"+strings.ToLower(rand.Text()), openDatabase(t, address.String())
	_, err = server.ExecContext(t.Context(), "CREATE DATABASE "+name)
	noError(t, err)
	t.Cleanup(func() {
		_, err := server.ExecContext(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
		noError(t, err)
	})
	address.Path = "/" + name
	return address.String()
}

// connect opens the database at an address of either kind.
func connect(address string) (*sql.DB, error) {
	if strings.HasPrefix(address, "postgres") {
		return sql.Open("pgx", address)
	}
	return sqlite.Open(address)
}

// openDatabase is connect for a database that is closed when the test ends.
func openDatabase(t *testing.T, address string) *sql.DB {
	db, err := connect(address)
	noError(t, err)
	t.Cleanup(func() { noError(t, db.Close()) })
	return db
}

func openJournal(t *testing.T, address string) *sursa.Journal {
	journal, err := sursasql.NewJournal(t.Context(), openDatabase(t, address))
	noError(t, err)
	return journal
}
