// Package sqlite opens the embedded database that is the default for package sursasql. It needs no C compiler.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"
)

// Open opens the database in a file, and creates that if it is missing. Each commit is on
// disk when it returns. Several processes on one machine may use the file at once, and each
// waits up to 5 s for the others' transactions. The file is made readable by its owner alone.
//
// You can keep tables of your own in it. Do not put it on a network file system.
func Open(path string) (*sql.DB, error) {
	db, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("sqlite: %q cannot be opened: %w", path, err)
	}
	return db, nil
}

// A transaction takes the write lock at once, since one that reads first fails if it must then wait for it.
// Without fullfsync, macOS leaves a commit in the drive's cache.
const settings = "_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)"

func open(path string) (*sql.DB, error) {
	if path == "" || path == ":memory:" {
		return nil, errors.New("give the name of a file; for a journal in memory use sursatest.NewJournal")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := create(path); err != nil {
		return nil, err
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	const connections = 16
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	if err = connect(db); err == nil { // only a database has its permissions changed
		err = makePrivate(path)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// create makes the file if it is missing. SQLite gives the two beside it the same permissions.
func create(path string) error {
	// Only a new file is opened here, since closing one drops every lock that this process has on it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600) //nolint:gosec // the caller names the file
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// makePrivate takes a database's three files away from all but their owner.
func makePrivate(path string) error {
	path, err := filepath.EvalSymlinks(path) // SQLite puts the other two beside a link's target
	if err != nil {
		return err
	}
	for _, name := range []string{path, path + "-wal", path + "-shm"} {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 {
			if err := os.Chmod(name, info.Mode().Perm()&0o700); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// connect makes the first connection. SQLite does not wait by itself if several processes switch a new file to WAL at once.
func connect(db *sql.DB) error {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := db.PingContext(context.Background())
		if e, ok := errors.AsType[*sqlite.Error](err); !ok || e.Code()&0xff != sqlitelib.SQLITE_BUSY || time.Since(start) > 5*time.Second {
			return err
		}
	}
}
