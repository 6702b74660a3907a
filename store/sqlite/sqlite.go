// Package sqlite keeps a guard's rows in a SQLite file, in pure Go. Several
// processes on one machine may share the file.
//
// A killed process loses nothing. A power cut may lose the latest writes, but
// does not damage the file.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/slowmode/slowmode/store/internal/sqlstore"
)

const selectRows = `SELECT r.id, r.value, r.expires FROM json_each(?) j CROSS JOIN slowmode_rows r ON r.id = j.value`

// database writes on one connection and reads without locks on others.
//
// The writer's statements are short and never wait for a lock, so they run
// without the caller's context, which would cost a goroutine each.
type database struct {
	pool   *sql.DB
	read   *sql.Stmt
	writer *sql.Conn
	turn   chan struct{} // holds a token while the writer is in use

	begin, commit, rollback, lockedRead, put, remove, purge *sql.Stmt
}

func newDatabase(ctx context.Context, pool *sql.DB) (_ *database, err error) {
	d := &database{pool: pool, turn: make(chan struct{}, 1)}
	if d.read, err = pool.PrepareContext(ctx, selectRows); err != nil {
		return nil, err
	}
	if d.writer, err = pool.Conn(ctx); err != nil {
		return nil, err
	}
	for stmt, text := range d.statements() {
		if *stmt, err = d.writer.PrepareContext(ctx, text); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	return d, nil
}

func (d *database) statements() map[**sql.Stmt]string {
	return map[**sql.Stmt]string{
		&d.begin:      `BEGIN IMMEDIATE`,
		&d.commit:     `COMMIT`,
		&d.rollback:   `ROLLBACK`,
		&d.lockedRead: selectRows,
		&d.put:        `INSERT OR REPLACE INTO slowmode_rows (id, value, expires) VALUES (?, ?, ?)`,
		&d.remove:     `DELETE FROM slowmode_rows WHERE id = ?`,
		&d.purge:      `DELETE FROM slowmode_rows WHERE id IN (SELECT value FROM json_each(?)) AND expires BETWEEN 1 AND ?`,
	}
}

func (d *database) Read(_ context.Context, ids []int64) (sqlstore.Snapshot, error) {
	return snapshot(d.read, ids)
}

func snapshot(query *sql.Stmt, ids []int64) (sqlstore.Snapshot, error) {
	rows, err := query.Query(jsonList(ids))
	if err != nil {
		return sqlstore.Snapshot{}, classify(err)
	}
	defer rows.Close()
	records, err := sqlstore.ScanRecords(rows)
	return sqlstore.Snapshot{Records: records, Now: time.Now()}, classify(err)
}

func (d *database) Lock(ctx context.Context, ids []int64) (sqlstore.Tx, sqlstore.Snapshot, error) {
	if err := d.takeTurn(ctx); err != nil {
		return nil, sqlstore.Snapshot{}, err
	}
	if _, err := d.begin.Exec(); err != nil {
		<-d.turn
		return nil, sqlstore.Snapshot{}, classify(err)
	}
	tx := &transaction{database: d}
	s, err := snapshot(d.lockedRead, ids)
	if err != nil {
		tx.Release(ctx)
		return nil, s, err
	}
	return tx, s, nil
}

func (d *database) takeTurn(ctx context.Context) error {
	select {
	case d.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type transaction struct {
	*database
	committed bool
}

func (tx *transaction) Commit(_ context.Context, put []sqlstore.Record, remove []int64) error {
	for _, r := range put {
		if _, err := tx.put.Exec(r.ID, r.Value, r.Expires); err != nil {
			return err
		}
	}
	for _, id := range remove {
		if _, err := tx.remove.Exec(id); err != nil {
			return err
		}
	}
	_, err := tx.commit.Exec()
	tx.committed = err == nil
	return err
}

func (tx *transaction) Release(context.Context) {
	if !tx.committed {
		_, _ = tx.rollback.Exec() // fails where SQLite has rolled back by itself, as on a full disk
	}
	<-tx.turn
}

func (d *database) Expired(ctx context.Context, from int64, limit int) ([]int64, error) {
	ids, err := sqlstore.ScanIDs(d.pool.QueryContext(ctx,
		`SELECT id FROM slowmode_rows WHERE id >= ? AND expires BETWEEN 1 AND ? ORDER BY id LIMIT ?`,
		from, time.Now().UnixMilli(), limit))
	return ids, classify(err)
}

func (d *database) Purge(ctx context.Context, ids []int64) error {
	if err := d.takeTurn(ctx); err != nil {
		return err
	}
	defer func() { <-d.turn }()
	_, err := d.purge.Exec(jsonList(ids), time.Now().UnixMilli())
	return classify(err)
}

func (d *database) Close() error {
	d.turn <- struct{}{}
	defer func() { <-d.turn }()
	// A statement left open would keep the connection, and the log file, alive.
	for stmt := range d.statements() {
		if *stmt != nil {
			_ = (*stmt).Close()
		}
	}
	_ = d.writer.Close() // only hands it back to the pool
	return d.pool.Close()
}

func jsonList(ids []int64) string { return "[" + sqlstore.Join(ids, ",") + "]" }

// classify marks a busy file as worth another try. SQLite's own busy handler
// backs off to 100 ms, which starves a process whose neighbour is never idle.
func classify(err error) error {
	if primaryCode(err) == sqlite3.SQLITE_BUSY {
		return fmt.Errorf("%w: %w", sqlstore.ErrContended, err)
	}
	return err
}

func primaryCode(err error) int { return extendedCode(err) & 0xff }

func extendedCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return 0
}
