// Package postgres keeps a guard's rows in PostgreSQL, in the tables
// slowmode_rows and slowmode_format.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/slowmode/slowmode/store/internal/hold"
	"github.com/slowmode/slowmode/store/internal/sqlstore"
)

const (
	// The settings end with the transaction, so they suit a shared pool. The
	// server drops a caller that stalls with locks held; statements are planned
	// once, and not for a table that was tiny at the time.
	settings = `SELECT set_config('idle_in_transaction_session_timeout', $1, true),
		set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)`
	// FOR UPDATE cannot lock a missing row. This inserts those, and locks the
	// others without making a new version of them.
	lockRows = `INSERT INTO slowmode_rows SELECT unnest($1::bigint[]), '', 0
		ON CONFLICT (id) DO UPDATE SET expires = 0 WHERE false`
	selectRows = `SELECT id, value, expires FROM slowmode_rows WHERE id = ANY($1::bigint[])`
	putRows    = `INSERT INTO slowmode_rows SELECT * FROM unnest($1::bigint[], $2::bytea[], $3::bigint[])
		ON CONFLICT (id) DO UPDATE SET value = excluded.value, expires = excluded.expires`
	removeRows = `DELETE FROM slowmode_rows WHERE id = ANY($1::bigint[])`
	isExpired  = `expires BETWEEN 1 AND (SELECT floor(extract(epoch FROM now()) * 1000)::bigint)`
)

type database struct {
	pool  *pgxpool.Pool
	owned bool
}

func (d *database) Read(ctx context.Context, ids []int64) (s sqlstore.Snapshot, err error) {
	var batch pgx.Batch
	queueSettings(ctx, &batch)
	queueRead(&batch, ids, &s)
	err = d.pool.SendBatch(ctx, &batch).Close()
	return s, d.classify(ctx, err)
}

func (d *database) Lock(ctx context.Context, ids []int64) (_ sqlstore.Tx, s sqlstore.Snapshot, err error) {
	conn, err := d.pool.Acquire(ctx)
	if err != nil {
		return nil, s, err
	}
	var batch pgx.Batch
	batch.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	queueSettings(ctx, &batch)
	batch.Queue(lockRows, ids)
	queueRead(&batch, ids, &s)
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		conn.Release() // closes a connection that is within a transaction
		return nil, s, d.classify(ctx, err)
	}
	return transaction{conn}, s, nil
}

func queueSettings(ctx context.Context, batch *pgx.Batch) {
	batch.Queue(settings, strconv.FormatInt(hold.Limit(ctx).Milliseconds(), 10))
}

func queueRead(batch *pgx.Batch, ids []int64, s *sqlstore.Snapshot) {
	batch.Queue(selectRows, ids).Query(func(rows pgx.Rows) error {
		var r sqlstore.Record
		_, err := pgx.ForEachRow(rows, []any{&r.ID, &r.Value, &r.Expires}, func() error {
			s.Records = append(s.Records, r)
			return nil
		})
		return err
	})
	batch.Queue(`SELECT clock_timestamp()`).QueryRow(func(row pgx.Row) error { return row.Scan(&s.Now) })
}

type transaction struct{ conn *pgxpool.Conn }

func (tx transaction) Commit(ctx context.Context, put []sqlstore.Record, remove []int64) error {
	var batch pgx.Batch
	if n := len(put); n > 0 {
		ids, values, expiries := make([]int64, n), make([][]byte, n), make([]int64, n)
		for i, r := range put {
			ids[i], values[i], expiries[i] = r.ID, r.Value, r.Expires
		}
		batch.Queue(putRows, ids, values, expiries)
	}
	if len(remove) > 0 {
		batch.Queue(removeRows, remove)
	}
	batch.Queue(`COMMIT`)
	return markContention(tx.conn.SendBatch(ctx, &batch).Close())
}

func (tx transaction) Release(ctx context.Context) {
	const idle = 'I'
	if tx.conn.Conn().PgConn().TxStatus() != idle {
		_, _ = tx.conn.Exec(ctx, `ROLLBACK`) // failing that, the pool closes the connection
	}
	tx.conn.Release()
}

func (d *database) Expired(ctx context.Context, from int64, limit int) ([]int64, error) {
	rows, _ := d.pool.Query(ctx, `SELECT id FROM slowmode_rows WHERE id >= $1 AND `+isExpired+` ORDER BY id LIMIT $2`, from, limit)
	return pgx.CollectRows(rows, pgx.RowTo[int64])
}

func (d *database) Purge(ctx context.Context, ids []int64) error {
	var batch pgx.Batch
	queueSettings(ctx, &batch)
	batch.Queue(`DELETE FROM slowmode_rows WHERE id = ANY(ARRAY(
		SELECT id FROM slowmode_rows WHERE id = ANY($1::bigint[]) AND `+isExpired+` FOR UPDATE SKIP LOCKED))`, ids)
	return markContention(d.pool.SendBatch(ctx, &batch).Close())
}

// closeWait bounds Close: the driver gives a frozen server 15 s to say goodbye.
const closeWait = time.Second

func (d *database) Close() error {
	if !d.owned {
		return nil
	}
	closed := make(chan struct{})
	go func() {
		d.pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeWait):
	}
	return nil
}

// classify also makes the tables again, for the next try, if the database was emptied.
func (d *database) classify(ctx context.Context, err error) error {
	const undefinedTable = "42P01"
	if sqlState(err) == undefinedTable {
		return errors.Join(err, d.prepare(ctx))
	}
	return markContention(err)
}

func markContention(err error) error {
	const serializationFailure, deadlock, idleTooLong = "40001", "40P01", "25P03"
	switch sqlState(err) {
	case serializationFailure, deadlock, idleTooLong:
		return fmt.Errorf("%w: %w", sqlstore.ErrContended, err)
	}
	return err
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
