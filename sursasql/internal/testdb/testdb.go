// Package testdb gives a test an empty database of each kind.
package testdb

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

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql/sqlite"
)

// Each runs a test on SQLite, and on PostgreSQL if DATABASE_URL is set. It gives it the address of an empty database.
func Each(t *testing.T, test func(t *testing.T, address string)) {
	t.Helper()
	t.Run("SQLite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns the path of a new file.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "test.db") }

// Postgres returns the URL of a new schema at DATABASE_URL. It skips the test if that is not set.
func Postgres(t testing.TB) string {
	if os.Getenv("DATABASE_URL") == "" {
		t.Skip("DATABASE_URL is not set")
	}
	address, err := url.Parse(os.Getenv("DATABASE_URL"))
	expect.NoError(t, err)
	schema, db := "test_"+strings.ToLower(rand.Text()), Open(t, address.String())
	_, err = db.ExecContext(t.Context(), "CREATE SCHEMA "+schema)
	expect.NoError(t, err)
	t.Cleanup(func() {
		_, err := db.ExecContext(context.Background(), "DROP SCHEMA "+schema+" CASCADE")
		expect.NoError(t, err)
	})
	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

// Connect opens the database at an address, as another process would.
func Connect(address string) (*sql.DB, error) {
	if !strings.HasPrefix(address, "postgres") {
		return sqlite.Open(address)
	}
	db, err := sql.Open("pgx", address)
	if err == nil {
		const connections = 8
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
	}
	return db, err
}

// Open is Connect for a database that is closed when the test ends.
func Open(t testing.TB, address string) *sql.DB {
	db, err := Connect(address)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, db.Close()) })
	return db
}
