// Package sqlstore is what the SQL stores share: everything but the statements.
package sqlstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/internal/hold"
)

// ErrContended marks an error after which nothing was written and another try
// may succeed: a busy file, a deadlock, a lock that was taken away.
var ErrContended = errors.New("contended")

// Record is a row of the table. ID is its key, signed as SQL integers are.
type Record struct {
	ID int64
	store.Row
}

// Snapshot holds records, expired or not, and a time taken after reading them.
type Snapshot struct {
	Records []Record
	Now     time.Time
}

// Database is one SQL dialect. Lists of IDs are ascending and never empty, which
// gives locks one order everywhere.
type Database interface {
	// Read returns the records as of one instant, without locking or writing.
	Read(ctx context.Context, ids []int64) (Snapshot, error)
	// Lock locks the IDs, present or not, and then reads them. It may insert
	// records with an empty value to have something to lock.
	Lock(ctx context.Context, ids []int64) (Tx, Snapshot, error)
	// Expired lists up to limit expired IDs, from the given one upwards, without locking.
	Expired(ctx context.Context, from int64, limit int) ([]int64, error)
	// Purge deletes those of the records that are still expired.
	Purge(ctx context.Context, ids []int64) error
	Close() error
}

// Tx holds the locks of one Lock.
type Tx interface {
	Commit(ctx context.Context, put []Record, remove []int64) error
	// Release is always called. It rolls back what was not committed.
	Release(ctx context.Context)
}

// New returns the store kept in db. Its errors begin with name.
func New(name string, db Database) store.Store {
	return &sqlStore{name: name, db: db}
}

type sqlStore struct {
	name string
	db   Database
	// quiet remembers keys that their last Update left alone, such as polled
	// settings and refused clients. The next one will probably need no lock.
	quiet [4096]atomic.Uint64
}

type editFunc = func(time.Time, []store.Row)

// reconnects bounds the tries on pooled connections that died while idle.
const reconnects = 3

func (s *sqlStore) Update(ctx context.Context, keys []store.Key, edit editFunc) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(keys) == 0 { // SQL has no empty list, and edit still wants the time
		return s.Update(ctx, []store.Key{0}, func(now time.Time, _ []store.Row) { edit(now, nil) })
	}
	b := newBatch(keys)
	return s.retry(ctx, func() (bool, error) { return s.try(ctx, b, edit) })
}

// retry repeats attempt for as long as that cannot write twice and may help.
func (s *sqlStore) retry(ctx context.Context, attempt func() (mayHaveWritten bool, err error)) error {
	for failures := 0; ; {
		mayHaveWritten, err := attempt()
		if err == nil {
			return nil
		}
		if !errors.Is(err, ErrContended) {
			if failures++; mayHaveWritten || failures > reconnects {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		if ended := hold.Backoff(ctx); ended != nil {
			if !errors.Is(err, ended) {
				err = fmt.Errorf("%w: %w", ended, err)
			}
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
}

func (s *sqlStore) try(ctx context.Context, b batch, edit editFunc) (mayHaveWritten bool, err error) {
	if s.allQuiet(b.ids) {
		snapshot, err := s.db.Read(ctx, b.ids)
		if err != nil {
			return false, err
		}
		if _, _, changed := s.apply(b, snapshot, edit); !changed {
			return false, nil
		}
	}
	tx, snapshot, err := s.db.Lock(ctx, b.ids)
	if err != nil {
		return false, err
	}
	defer tx.Release(ctx)
	put, remove, changed := s.apply(b, snapshot, edit)
	if !changed {
		return false, nil
	}
	return true, tx.Commit(ctx, put, remove)
}

// apply runs edit on a snapshot and works out the writes. Placeholders and
// expired records are removed along the way, but do not count as a change.
func (s *sqlStore) apply(b batch, snapshot Snapshot, edit editFunc) (put []Record, remove []int64, changed bool) {
	n := len(b.ids)
	before, stored := make([]store.Row, n), make([]bool, n)
	for _, r := range snapshot.Records {
		rank, _ := slices.BinarySearch(b.ids, r.ID)
		i := b.places[rank]
		stored[i] = true
		if len(r.Value) > 0 && (r.Expires == 0 || r.Expires > snapshot.Now.UnixMilli()) {
			before[i] = r.Row
		}
	}
	after := slices.Clone(before)
	edit(snapshot.Now, after)

	put = make([]Record, 0, n)
	for rank, id := range b.ids {
		i := b.places[rank]
		empty := len(after[i].Value) == 0
		same := bytes.Equal(before[i].Value, after[i].Value) && (empty || before[i].Expires == after[i].Expires)
		switch {
		case empty && stored[i]:
			remove = append(remove, id)
		case !same:
			put = append(put, Record{id, after[i]})
		}
		if same {
			s.slot(id).Store(uint64(id))
		} else {
			s.slot(id).CompareAndSwap(uint64(id), ^uint64(id))
			changed = true
		}
	}
	return put, remove, changed
}

func (s *sqlStore) slot(id int64) *atomic.Uint64 {
	return &s.quiet[uint64(id)%uint64(len(s.quiet))]
}

func (s *sqlStore) allQuiet(ids []int64) bool {
	return !slices.ContainsFunc(ids, func(id int64) bool { return s.slot(id).Load() != uint64(id) })
}

// batch is the keys of one Update in locking order.
type batch struct {
	ids    []int64
	places []int // where in the caller's keys each of ids stands
}

func newBatch(keys []store.Key) batch {
	b := batch{make([]int64, len(keys)), make([]int, len(keys))}
	for i := range keys {
		b.places[i] = i
	}
	slices.SortFunc(b.places, func(i, j int) int { return cmp.Compare(int64(keys[i]), int64(keys[j])) })
	for rank, i := range b.places {
		b.ids[rank] = int64(keys[i])
	}
	return b
}

const sweepStep = 1000

// Sweep walks the table in key order. An index on the expiry would spare it the
// walk, once a minute, at the price of a second write for every hit.
func (s *sqlStore) Sweep(ctx context.Context) error {
	for from := int64(math.MinInt64); ; {
		var ids []int64
		var locked time.Duration
		err := s.retry(ctx, func() (_ bool, err error) {
			if ids, err = s.db.Expired(ctx, from, sweepStep); err != nil || len(ids) == 0 {
				return false, err
			}
			start := time.Now()
			err = s.db.Purge(ctx, ids)
			locked = time.Since(start)
			return false, err
		})
		if err != nil || len(ids) < sweepStep || ids[len(ids)-1] == math.MaxInt64 {
			return err
		}
		from = ids[len(ids)-1] + 1
		time.Sleep(min(locked, 10*time.Millisecond)) // other processes' turn
	}
}

func (s *sqlStore) Close() error { return s.db.Close() }
