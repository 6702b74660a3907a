// Package mysql keeps a guard's rows in MySQL or MariaDB, in the tables
// slowmode_rows and slowmode_format.
package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/slowmode/slowmode/store/internal/hold"
	"github.com/slowmode/slowmode/store/internal/sqlstore"
)

// Statements carry their values as literals, all of them numbers or hexadecimal,
// so that several fit in one round trip.
const (
	nowMicros = `TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))`
	isExpired = `expires BETWEEN 1 AND ` + nowMicros + ` DIV 1000`
	// Without the hint a small table is scanned, which waits on others' locks.
	byID = `slowmode_rows FORCE INDEX (PRIMARY) WHERE id IN `
	// This level spares us gap locks.
	readCommitted = `TRANSACTION ISOLATION LEVEL READ COMMITTED`
	// The server drops a caller that stalls with locks held.
	shortenWait = `SET @slowmode_wait = @@SESSION.wait_timeout, SESSION wait_timeout = `
	restoreWait = `SET SESSION wait_timeout = @slowmode_wait`

	packetSize = 1 << 20 // far below any usual max_allowed_packet
)

const (
	noSuchTable = 1146
	deadlock    = 1213
)

type database struct {
	pool            *sql.DB
	owned           bool
	multiStatements bool
}

func (d *database) Read(ctx context.Context, ids []int64) (sqlstore.Snapshot, error) {
	s, err := d.session(ctx)
	if err != nil {
		return sqlstore.Snapshot{}, err
	}
	snapshot, err := s.read(ctx, selectStatement(ids))
	s.close(err)
	return snapshot, d.classify(ctx, err)
}

func (d *database) Lock(ctx context.Context, ids []int64) (sqlstore.Tx, sqlstore.Snapshot, error) {
	s, err := d.session(ctx)
	if err != nil {
		return nil, sqlstore.Snapshot{}, err
	}
	seconds := int((hold.Limit(ctx) + time.Second - 1) / time.Second)
	// FOR UPDATE cannot lock a missing row, and INSERT IGNORE takes shared locks.
	lock := `INSERT INTO slowmode_rows VALUES (` + sqlstore.Join(ids, `,'',0),(`) + `,'',0) ON DUPLICATE KEY UPDATE expires = expires`
	// The rows are ours by then, yet only a locking read is sure to see their last
	// commit: MariaDB frees a new row an instant before snapshots include it.
	snapshot, err := s.read(ctx, append(d.isolate(), shortenWait+strconv.Itoa(seconds), `START TRANSACTION`, lock, selectStatement(ids)+` FOR UPDATE`)...)
	if err != nil {
		s.close(err)
		return nil, snapshot, d.classify(ctx, err)
	}
	return &transaction{session: s}, snapshot, nil
}

// isolate returns what sets the level of the next transaction only, as a shared
// pool needs. Our own connections have it already.
func (d *database) isolate() []string {
	if d.owned {
		return nil
	}
	return []string{`SET ` + readCommitted}
}

type transaction struct {
	session
	ended bool
	err   error
}

func (tx *transaction) Commit(ctx context.Context, put []sqlstore.Record, remove []int64) error {
	statements := putStatements(put)
	if len(remove) > 0 {
		statements = append(statements, deleteStatement(remove))
	}
	tx.ended, tx.err = true, tx.exec(ctx, append(statements, `COMMIT`, restoreWait)...)
	return markContention(tx.err)
}

func (tx *transaction) Release(ctx context.Context) {
	if !tx.ended {
		tx.err = tx.exec(ctx, `ROLLBACK`, restoreWait)
	}
	tx.close(tx.err)
}

func putStatements(put []sqlstore.Record) (statements []string) {
	var values []byte
	for i, r := range put {
		values = strconv.AppendInt(append(values, ",("...), r.ID, 10)
		values = hex.AppendEncode(append(values, ",X'"...), r.Value)
		values = append(strconv.AppendInt(append(values, "',"...), r.Expires, 10), ')')
		if len(values) >= packetSize || i == len(put)-1 {
			statements = append(statements, `INSERT INTO slowmode_rows VALUES `+string(values[1:])+
				` ON DUPLICATE KEY UPDATE value = VALUES(value), expires = VALUES(expires)`)
			values = values[:0]
		}
	}
	return statements
}

func selectStatement(ids []int64) string { return `SELECT id, value, expires FROM ` + byID + list(ids) }

func deleteStatement(ids []int64) string { return `DELETE slowmode_rows FROM ` + byID + list(ids) }

func list(ids []int64) string { return "(" + sqlstore.Join(ids, ",") + ")" }

func (d *database) Expired(ctx context.Context, from int64, limit int) ([]int64, error) {
	return sqlstore.ScanIDs(d.pool.QueryContext(ctx,
		fmt.Sprintf(`SELECT id FROM slowmode_rows WHERE id >= %d AND %s ORDER BY id LIMIT %d`, from, isExpired, limit)))
}

func (d *database) Purge(ctx context.Context, ids []int64) error {
	s, err := d.session(ctx)
	if err != nil {
		return err
	}
	err = s.exec(ctx, append(d.isolate(), deleteStatement(ids)+` AND `+isExpired)...)
	s.close(err)
	return markContention(err)
}

func (d *database) Close() error {
	if !d.owned {
		return nil
	}
	return d.pool.Close()
}

// session is a connection taken from the pool.
type session struct {
	conn            *sql.Conn
	multiStatements bool
}

func (d *database) session(ctx context.Context) (session, error) {
	conn, err := d.pool.Conn(ctx)
	return session{conn, d.multiStatements}, err
}

// close hands the connection back. After an error its state is unknown, and it is dropped.
func (s session) close(err error) {
	if err != nil {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = s.conn.Close()
}

// packets joins statements into as few round trips as the connection allows.
func (s session) packets(statements []string) (packets []string) {
	if !s.multiStatements {
		return statements
	}
	first, size := 0, 0
	for i, statement := range statements {
		if size += len(statement); size >= packetSize || i == len(statements)-1 {
			packets = append(packets, strings.Join(statements[first:i+1], ";"))
			first, size = i+1, 0
		}
	}
	return packets
}

func (s session) exec(ctx context.Context, statements ...string) error {
	for _, packet := range s.packets(statements) {
		if _, err := s.conn.ExecContext(ctx, packet); err != nil {
			return err
		}
	}
	return nil
}

// read runs the statements, of which the last selects the rows, then reads the clock.
func (s session) read(ctx context.Context, statements ...string) (snapshot sqlstore.Snapshot, err error) {
	// The clock is a statement of its own, since it gives the time at which its statement began.
	for _, packet := range s.packets(append(statements, `SELECT `+nowMicros)) {
		if err := s.query(ctx, packet, &snapshot); err != nil {
			return snapshot, err
		}
	}
	return snapshot, nil
}

func (s session) query(ctx context.Context, packet string, snapshot *sqlstore.Snapshot) error {
	rows, err := s.conn.QueryContext(ctx, packet)
	if err != nil {
		return err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		columns, err := rows.Columns()
		switch {
		case len(columns) > 1:
			snapshot.Records, err = sqlstore.ScanRecords(rows)
		case len(columns) == 1 && rows.Next():
			var micros int64
			err = rows.Scan(&micros)
			snapshot.Now = time.UnixMicro(micros)
		}
		if err != nil {
			return err
		}
	}
	return rows.Err()
}

// classify also makes the tables again, for the next try, if the database was emptied.
func (d *database) classify(ctx context.Context, err error) error {
	if errorNumber(err) == noSuchTable {
		return errors.Join(err, d.prepare(ctx))
	}
	return markContention(err)
}

// markContention covers the deadlocks that sorted locks cannot prevent: InnoDB
// turns the locks on a row that vanishes into locks on the gap.
func markContention(err error) error {
	if errorNumber(err) == deadlock {
		return fmt.Errorf("%w: %w", sqlstore.ErrContended, err)
	}
	return err
}

func errorNumber(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}
