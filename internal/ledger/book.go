package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/slowmode/slowmode/internal/window"
)

const shardsPerBook = 64

// Book holds the hits of one rule.
type Book struct {
	shards    [shardsPerBook]shard
	ledger    *Ledger
	name      string
	seed      maphash.Seed
	retention atomic.Int64
	grown     atomic.Bool // the retention, since the store's rows were written
	bytes     atomic.Int64
	victim    int // the shard to evict from next; guarded by ledger.evicting
}

// Book returns the book of the rule of that name, the same one every time.
func (l *Ledger) Book(name string) *Book {
	l.booksMu.Lock()
	defer l.booksMu.Unlock()
	if b := l.books[name]; b != nil {
		return b
	}
	b := &Book{ledger: l, name: name, seed: maphash.MakeSeed()}
	b.retention.Store(window.Limit{}.Retention())
	for i := range b.shards {
		b.shards[i].book = b
		b.shards[i].rank = len(l.books)*shardsPerBook + i
	}
	l.books[name] = b
	return b
}

func (l *Ledger) allBooks() []*Book {
	l.booksMu.Lock()
	defer l.booksMu.Unlock()
	return slices.Collect(maps.Values(l.books))
}

// Retain sets for how many milliseconds hits are remembered: at first a minute.
// It must cover the window of every limit that is claimed from the book.
func (b *Book) Retain(retention int64) {
	if retention > b.retention.Load() {
		b.sweep() // what is already forgotten must not come back
		defer b.grown.Store(true)
	}
	b.retention.Store(retention)
}

// Retention returns what Retain set.
func (b *Book) Retention() int64 { return b.retention.Load() }

// Remembers reports whether a hit made at that time is still remembered.
func (b *Book) Remembers(at int64) bool { return b.ledger.now()-at < b.Retention() }

// ID returns the keyed hash under which the hits of key are kept. Over a store
// it is the same on every instance, and names the key's row.
func (b *Book) ID(key []byte) uint64 {
	if b.ledger.link != nil {
		return sharedID(b, key)
	}
	return max(maphash.Bytes(b.seed, key), 1)
}

// StringID is ID for a string.
func (b *Book) StringID(key string) uint64 {
	if b.ledger.link != nil {
		return sharedID(b, key)
	}
	return max(maphash.String(b.seed, key), 1)
}

func sharedID[T string | []byte](b *Book, key T) uint64 {
	input := append(make([]byte, 0, 128), b.ledger.Secret()...)
	input = binary.AppendUvarint(input, uint64(len(b.name)))
	sum := sha256.Sum256(append(append(input, b.name...), key...))
	return max(binary.BigEndian.Uint64(sum[:]), 1)
}

func (b *Book) shard(id uint64) *shard { return &b.shards[id%shardsPerBook] }

// Sweep frees the memory of hits that are no longer remembered. A table also
// does so by itself before it grows.
func (l *Ledger) Sweep() {
	for _, b := range l.allBooks() {
		b.sweep()
	}
}

func (b *Book) sweep() {
	for i := range b.shards {
		s := &b.shards[i]
		s.mu.Lock()
		if s.used > 0 {
			s.rebuild(b.ledger.now(), nil)
		}
		s.mu.Unlock()
	}
}

// evict brings memory back under its cap. It takes from the book that holds
// the most, so that a flood of unique keys on one rule erases no other's hits.
func (l *Ledger) evict() {
	l.evicting.Lock()
	defer l.evicting.Unlock()
	books := l.allBooks()
	for range shardsPerBook {
		if l.bytes.Load() <= l.maxBytes {
			return
		}
		largest := slices.MaxFunc(books, func(a, b *Book) int { return int(a.bytes.Load() - b.bytes.Load()) })
		largest.victim = (largest.victim + 1) % shardsPerBook
		l.evictions.Add(uint64(largest.shards[largest.victim].evictOlderHalf(l.now())))
	}
}

func (s *shard) evictOlderHalf(now int64) (evicted int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used == 0 {
		return 0
	}
	size := s.size()
	if s.rebuild(now, nil); s.size() <= size*7/8 {
		return 0 // what was forgotten or had moved made room enough
	}
	// Ids are hashes, so the first slots are a fair sample.
	sample := make([]int64, 0, 128)
	for i := 0; i < len(s.slots) && len(sample) < cap(sample); i++ {
		if log := s.log(&s.slots[i]); len(log) > 0 {
			sample = append(sample, log[len(log)-1])
		}
	}
	if len(sample) == 0 {
		return 0
	}
	slices.Sort(sample)
	median, tie := sample[len(sample)/2], false
	return s.rebuild(now, func(lastHit int64) bool {
		if lastHit == median {
			tie = !tie
			return tie
		}
		return lastHit < median
	})
}
