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
	"sync"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/internal/format"
	"github.com/slowmode/slowmode/store/internal/hold"
	"github.com/slowmode/slowmode/store/internal/sqlstore"
)

const (
	applicationID = 0x736c6f77 // "slow"
	// Every hit lands on a page of its own and the log takes whole pages, so
	// small ones are cheaper.
	pageSize    = 1024
	minFileSize = 512 // SQLite's smallest page
	lockWait    = 10 * time.Second
)

var pragmas = []string{
	"synchronous(NORMAL)",
	"cache_size(-4096)",            // KiB
	"wal_autocheckpoint(8192)",     // pages
	"journal_size_limit(16777216)", // bytes
}

var (
	errDamaged = errors.New("it is damaged or not a SQLite database, and was left untouched: restore it, or move it away to start afresh")
	errForeign = errors.New("it is another program's database, and was left untouched: give slowmode a file of its own")
)

// Open opens the database at path, which is a file name and not a URI. A missing
// file is made, with its folders, for its owner's eyes only. A file that is
// damaged, foreign or of a newer format is reported and left as it is.
func Open(ctx context.Context, path string) (store.Store, error) {
	if path == "" {
		return nil, errors.New("sqlite: the file name is empty")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("sqlite: %w", err)
	}
	db, err := open(ctx, path)
	for deadline := time.Now().Add(lockWait); primaryCode(err) == sqlite3.SQLITE_BUSY; db, err = open(ctx, path) {
		if hold.Backoff(ctx) != nil || time.Now().After(deadline) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("sqlite %s: %w", path, err)
	}
	return sqlstore.New("sqlite "+path, db), nil
}

func open(ctx context.Context, path string) (*database, error) {
	if err := create(path); err != nil {
		return nil, err
	}
	if err := inspect(ctx, path); err != nil {
		return nil, err
	}
	pool, err := connect(path, url.Values{"mode": {"rw"}, "_pragma": pragmas})
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(3) // the writer, a poll and a sweep
	var db *database
	if err = prepare(ctx, pool); err == nil {
		db, err = newDatabase(ctx, pool)
	}
	if err != nil {
		_ = pool.Close()
	}
	return db, err
}

func connect(path string, options url.Values) (*sql.DB, error) {
	options.Set("_error_rc", "1")
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options.Encode()}
	return sql.Open("sqlite", uri.String())
}

// creating keeps this process from locking a file that it still has open in
// create: closing any descriptor drops all of a process's POSIX locks on a file.
var creating sync.Mutex

// create makes the file if it is missing, since SQLite would let everybody read it.
func create(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// inspect accepts an empty database or a sound one of ours, and changes neither.
func inspect(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a file: name one, such as slowmode.db")
	case info.Size() == 0:
		return nil
	case info.Size() < minFileSize:
		return errDamaged
	}
	// A writable connection would replay a log or journal into the file. Where
	// there is none, a read-only one would leave an empty log behind. A single
	// page with a journal is what a kill during prepare leaves, and holds no data.
	mode := "rw"
	if hasSibling(path, "-wal") || hasSibling(path, "-journal") && info.Size() != pageSize {
		mode = "ro"
	}
	db, err := connect(path, url.Values{"mode": {mode}})
	if err != nil {
		return err
	}
	defer db.Close()

	verdict := "ok"
	empty, err := identify(ctx, db)
	if err == nil && !empty {
		err = db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict)
	}
	switch code := primaryCode(err); {
	case verdict != "ok", code == sqlite3.SQLITE_CORRUPT, code == sqlite3.SQLITE_NOTADB:
		return errDamaged
	case extendedCode(err) == sqlite3.SQLITE_READONLY_ROLLBACK:
		return errForeign // ours have no rollback journal
	}
	return err
}

func hasSibling(path, suffix string) bool {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	_, err := os.Stat(path + suffix)
	return err == nil
}

type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// identify returns an error unless the database is empty, or ours and in our format.
func identify(ctx context.Context, db querier) (empty bool, err error) {
	var id, version, objects int
	err = db.QueryRowContext(ctx, `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &version, &objects)
	switch {
	case err != nil:
		return false, err
	case id == 0 && version == 0 && objects == 0:
		return true, nil
	case id != applicationID:
		return false, errForeign
	}
	return false, format.Check(version)
}

// prepare sets up an empty database, and proves that any other can be written.
func prepare(ctx context.Context, pool *sql.DB) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, fmt.Sprintf(`PRAGMA page_size = %d; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE`, pageSize)); err != nil {
		return err
	}
	empty, err := identify(ctx, conn)
	if err != nil {
		return err
	}
	script := `DELETE FROM slowmode_rows WHERE false; COMMIT`
	if empty {
		script = fmt.Sprintf(`CREATE TABLE slowmode_rows (id INTEGER PRIMARY KEY, value BLOB NOT NULL, expires INTEGER NOT NULL);
			PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT`, applicationID, format.Version)
	}
	_, err = conn.ExecContext(ctx, script)
	return err
}
