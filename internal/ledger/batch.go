package ledger

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slowmode/slowmode/internal/window"
	"github.com/slowmode/slowmode/store"
)

// batch is the actions that share one Update. It works on copies of their
// claims, so that an Update that was given up on can touch nobody's request.
type batch struct {
	ledger *Ledger
	steps  []step
	claims []Claim
	keys   []store.Key
	rows   []rowUse // rows[i] is about keys[i]
	index  map[uint64]int

	// merge adds the hits of the table to those of the rows.
	merge bool
	// stamp is the store's time in the last run of edit, and tick ours.
	stamp     atomic.Int64
	tick      int64
	abandoned atomic.Bool

	scratch shard
	log     []int64
}

// step is an action on claims[from:to].
type step struct {
	action
	from, to int
}

type rowUse struct {
	book *Book
	// cache is set if the row took part in a refusal or a peek, which may repeat.
	cache bool
}

// cacheLife is how long a row may refuse from memory, and so how long a refund
// or reset made on another instance can go unseen.
const cacheLife = 250

func (b *batch) clear() {
	b.steps, b.claims, b.keys, b.rows = b.steps[:0], b.claims[:0], b.keys[:0], b.rows[:0]
	clear(b.index)
	b.merge = false
	b.stamp.Store(0)
	b.abandoned.Store(false)
}

func (b *batch) add(a action, claims []Claim) {
	b.steps = append(b.steps, step{a, len(b.claims), len(b.claims) + len(claims)})
	for _, c := range claims {
		c.shard = &b.scratch
		b.claims = append(b.claims, c)
		b.addRow(c.Book, c.ID)
	}
}

func (b *batch) refunds() bool {
	return slices.ContainsFunc(b.steps, func(s step) bool { return s.kind == refund })
}

func (b *batch) addRow(book *Book, id uint64) {
	if _, known := b.index[id]; !known {
		b.index[id] = len(b.keys)
		b.keys = append(b.keys, store.Key(id))
		b.rows = append(b.rows, rowUse{book: book})
	}
}

// edit runs the steps, in order, on the rows.
func (b *batch) edit(storeTime time.Time, rows []store.Row) {
	if b.abandoned.Load() {
		return
	}
	now := storeTime.UnixMilli()
	b.stamp.Store(now)
	b.tick = b.ledger.tick()
	b.load(rows, now)
	for i := range b.steps {
		s := &b.steps[i]
		if at, _ := b.ledger.apply(s.action, b.claims[s.from:s.to], now); s.kind == charge {
			s.at = at
		}
	}
	for i := range rows {
		log := b.scratch.log(b.scratch.find(uint64(b.keys[i])))
		if len(log) > 0 {
			rows[i] = store.Row{Value: encode(log), Expires: log[len(log)-1] + b.rows[i].book.Retention()}
		} else if len(rows[i].Value) > 0 {
			rows[i].Value = emptied
		}
	}
}

// emptied is the value of a row whose hits were taken back. It stays until they
// would have expired, so that a row that is absent is one that the store has lost.
var emptied = []byte{0}

// load fills the scratch shard with the rows' hits. For a lost row, the table's stand in.
func (b *batch) load(rows []store.Row, now int64) {
	s := &b.scratch
	s.blank(len(rows))
	for i, row := range rows {
		id, book := uint64(b.keys[i]), b.rows[i].book
		b.log = decode(b.log[:0], row.Value)
		log := b.log
		if b.merge || len(row.Value) == 0 {
			mirror := book.shard(id)
			mirror.mu.Lock()
			log = window.Union(log, mirror.log(mirror.find(id)))
			mirror.mu.Unlock()
		}
		window.Clamp(log, now)
		log = window.Remembered(log, now, book.Retention())
		s.set(s.insert(id, now), log, len(log), 0)
	}
}

// mirror copies what a successful Update left in the rows to the table.
func (b *batch) mirror() {
	l, now := b.ledger, b.stamp.Load()
	l.offset.Store(now - b.tick)
	for _, s := range b.steps {
		if s.kind == peek || s.kind == charge && s.at == 0 {
			for _, c := range b.claims[s.from:s.to] {
				b.rows[b.index[c.ID]].cache = true
			}
		}
	}
	for i, row := range b.rows {
		id := uint64(b.keys[i])
		log := b.scratch.log(b.scratch.find(id))
		var freshUntil int64
		if row.cache {
			freshUntil = b.tick + cacheLife
		}
		s := row.book.shard(id)
		s.mu.Lock()
		s.set(s.insert(id, now), log, len(log), freshUntil)
		s.mu.Unlock()
	}
	l.capMemory()
}

// encode writes a log as a row's value: each hit as the unsigned varint of its
// distance from the one before, the first from 0.
func encode(log []int64) []byte {
	value := make([]byte, 0, 6+3*len(log))
	var last int64
	for _, at := range log {
		value = binary.AppendUvarint(value, uint64(at-last))
		last = at
	}
	return value
}

// decode appends the hits of a row's value to log, as far as they make sense.
func decode(log []int64, value []byte) []int64 {
	const latest = 1 << 53
	var at uint64
	for len(value) > 0 {
		gap, size := binary.Uvarint(value)
		if size <= 0 || gap > latest-at || at+gap == 0 {
			break
		}
		at += gap
		log, value = append(log, int64(at)), value[size:]
	}
	return log
}
