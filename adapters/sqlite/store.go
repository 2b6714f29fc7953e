// Package sqlite keeps the bot's state in one SQLite file, which several processes may share.
package sqlite

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
)

//go:embed schema.sql
var schema string

const (
	// schemaVersion is the user_version that schema.sql sets.
	schemaVersion = 1
	// lockTimeout is how long to wait for another process's write.
	lockTimeout = 10 * time.Second
	maxReaders  = 4
	// pageSize bounds the rows that one step of a long read or sweep touches.
	pageSize = 256
)

// Store is a bot.Store in a SQLite file. Its signals reach only the process that sends them.
type Store struct {
	db       *sql.DB
	reads    *statements
	writer   *writer
	watchers watchers
}

var (
	_ bot.Store    = (*Store)(nil)
	_ backup.Store = (*Store)(nil)
)

// Open opens the file at path, creating it and its folder, for the owner alone, if need be.
func Open(ctx context.Context, path string) (*Store, error) {
	store, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open SQLite store %s: %w", path, err)
	}
	return store, nil
}

func open(ctx context.Context, path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := createPrivately(path); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", dataSource(path))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1 + maxReaders)
	db.SetMaxIdleConns(maxReaders)
	db.SetConnMaxIdleTime(time.Minute)

	if err := prepareFile(ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{db: db, reads: &statements{on: db}, writer: startWriter(conn)}, nil
}

// Close waits for the writes under way and closes the file.
func (s *Store) Close() error {
	return errors.Join(s.writer.stop(), s.db.Close())
}

// createPrivately makes the file before SQLite can, which gives its journal files the same mode.
// It never opens an existing file: closing one would drop this process's locks on it.
func createPrivately(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func dataSource(path string) string {
	options := url.Values{
		"_txlock": {"immediate"},
		"_pragma": {
			fmt.Sprintf("busy_timeout(%d)", lockTimeout.Milliseconds()),
			"synchronous(FULL)",
			"fullfsync(ON)", // a plain fsync does not reach the disk on macOS
			"journal_size_limit(16777216)",
			"secure_delete(ON)", // or Erase would miss consumed inputs and earlier states
			"temp_store(MEMORY)",
		},
	}
	// A Windows path starts with its drive, which a URI puts after a slash.
	uriPath := "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	return (&url.URL{Scheme: "file", Path: uriPath, RawQuery: options.Encode()}).String()
}

// prepareFile checks the schema's version, and writes only to a new file or a restored backup.
func prepareFile(ctx context.Context, db *sql.DB) error {
	ready, err := hasSchema(db.QueryRowContext(ctx, "PRAGMA user_version"))
	if err != nil {
		return err
	}
	if err := enableWAL(ctx, db); ready || err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after Commit
	// Another process may have got here first.
	if ready, err := hasSchema(tx.QueryRowContext(ctx, "PRAGMA user_version")); ready || err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, schema); err != nil {
		return err
	}
	return tx.Commit()
}

func hasSchema(userVersion *sql.Row) (bool, error) {
	var version int
	if err := userVersion.Scan(&version); err != nil {
		return false, err
	}
	if version > schemaVersion {
		return false, fmt.Errorf("the file has schema %d and this program knows only %d: upgrade countersign", version, schemaVersion)
	}
	return version == schemaVersion, nil
}

// enableWAL retries by itself, because SQLite ignores busy_timeout when two processes switch at once.
func enableWAL(ctx context.Context, db *sql.DB) error {
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(10 * time.Millisecond) {
		_, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		failure, ok := errors.AsType[*sqlite.Error](err)
		if !ok || failure.Code()&0xff != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}
