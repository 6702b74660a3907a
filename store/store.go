// Package store defines where a guard keeps what must outlive it or be shared:
// rows of opaque bytes, read and written atomically.
//
// A store holds no limit logic. Its subpackages implement it for SQLite,
// PostgreSQL, MySQL and Redis, and storetest is the suite that all must pass.
package store

import (
	"context"
	"time"
)

// Key names a row. Keys are keyed hashes, spread evenly over all 64 bits.
type Key uint64

// Row is what a store holds under one key. The zero Row is an absent one.
type Row struct {
	// Value is empty for a row that is absent or has expired.
	Value []byte
	// Expires is when the row ends, in Unix milliseconds on the store's clock.
	// Zero means never.
	Expires int64
}

// Store is a set of rows with a clock. It is safe for concurrent use.
type Store interface {
	// Update reads the rows under keys, which are distinct and in any order, and
	// lets edit replace them: rows[i] belongs to keys[i], and emptying a Value
	// deletes the row. No other Update, in any process, comes between the read
	// and the write. Rows that edit leaves equal are not written.
	//
	// edit gets the store's time, which is no earlier than that of any Update
	// whose writes it sees, unless the store's clock was set back. It may run
	// more than once, also on rows that turn out to be stale; only its last run
	// counts. It must not modify the bytes of a Value in place.
	//
	// Update gives up when ctx ends. After an error the write may or may not
	// have happened, in whole or in part, but it never happens twice.
	Update(ctx context.Context, keys []Key, edit func(now time.Time, rows []Row)) error

	// Sweep deletes expired rows, in steps short enough not to stall Update.
	Sweep(ctx context.Context) error

	// Close releases what the store opened. A pool or client that the caller
	// supplied stays open.
	Close() error
}
