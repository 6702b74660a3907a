package ledger

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/slowmode/slowmode/internal/window"
)

// shard is an open-addressed table from ids to logs. It holds no pointers for
// the garbage collector to follow. Entries leave only when it is rebuilt.
type shard struct {
	mu    sync.Mutex
	slots []slot
	arena []int64 // the logs of more than one hit, each behind a header
	used  int     // slots that have an id
	book  *Book   // is told of changes in size; nil for a scratch shard
	rank  int     // shards are locked in this order
	hot   hotKey
	_     [24]byte // to 128 bytes, so that neighbours share no cache line
}

// slot is free while its id is 0. Its word is 0 for no hits, the time of a lone
// hit, or the complement of where a longer log's header starts in the arena.
type slot struct {
	id   uint64
	word [1]int64
}

// A log's header is two words: its length and capacity, and the time until
// which it may answer in the store's place.
const (
	sizeWord = iota
	freshWord
	headerWords
)

// probe returns the slot of id, or the free one where it would go.
func (s *shard) probe(id uint64) *slot {
	i, _ := bits.Mul64(id, uint64(len(s.slots)))
	for {
		if sl := &s.slots[i]; sl.id == id || sl.id == 0 {
			return sl
		}
		if i++; i == uint64(len(s.slots)) {
			i = 0
		}
	}
}

// find returns the slot of id or, if it has none, one with no hits that must
// not be written.
func (s *shard) find(id uint64) *slot {
	if len(s.slots) == 0 {
		return &absent
	}
	return s.probe(id)
}

var absent slot

// insert returns the slot of id, and makes one if need be. Other slots may move.
func (s *shard) insert(id uint64, now int64) *slot {
	sl := s.find(id)
	if sl.id == id {
		return sl
	}
	if (s.used+1)*5 > len(s.slots)*4 {
		s.rebuild(now, nil)
		sl = s.probe(id)
	}
	sl.id = id
	s.used++
	return sl
}

// log returns the hits of sl. They may be changed in place.
func (s *shard) log(sl *slot) []int64 {
	word := sl.word[0]
	if word >= 0 {
		return sl.word[:min(word, 1)]
	}
	size, start := s.arena[^word+sizeWord], ^word+headerWords
	return s.arena[start : start+int64(uint32(size)) : start+size>>32]
}

// fresh reports whether the log of sl may still answer in the store's place.
func (s *shard) fresh(sl *slot, tick int64) bool {
	return sl.word[0] < 0 && s.arena[^sl.word[0]+freshWord] > tick
}

// add appends a hit at now to the log of sl.
func (s *shard) add(sl *slot, now, retention int64) {
	log := s.log(sl)
	if len(log) == cap(log) {
		log = window.Remembered(log, now, retention)
		s.set(sl, log, len(log)+len(log)/4+1, 0)
		log = s.log(sl)
	}
	s.hot.forget(sl.id)
	log[:len(log)+1][len(log)] = now
	if sl.word[0] < 0 {
		s.arena[^sl.word[0]+sizeWord]++
	}
}

// set makes log, which may be part of the old one, the log of sl, with room
// for so many hits in all.
func (s *shard) set(sl *slot, log []int64, room int, freshUntil int64) {
	s.hot.forget(sl.id)
	if sl.word[0] >= 0 && room <= 1 && freshUntil == 0 {
		if copy(sl.word[:], log) == 0 {
			sl.word[0] = 0
		}
		return
	}
	start, capacity := ^sl.word[0], cap(s.log(sl))
	if start < 0 || capacity < room {
		capacity = room + room/2 + 1
		start = s.allocate(headerWords + capacity)
	}
	copy(s.arena[start+headerWords:], log) // before the word changes: log may be that word
	s.arena[start+sizeWord] = int64(capacity)<<32 | int64(len(log))
	s.arena[start+freshWord] = freshUntil
	sl.word[0] = ^start
}

// allocate returns the start of so many new words in the arena. Logs may move,
// but slices of them stay readable.
func (s *shard) allocate(words int) int64 {
	if len(s.arena)+words > cap(s.arena) {
		s.compact(words)
	}
	start := len(s.arena)
	s.arena = s.arena[:start+words]
	return int64(start)
}

// compact moves the logs to a new arena without gaps and with words to spare.
func (s *shard) compact(spare int) {
	live := 0
	for i := range s.slots {
		if sl := &s.slots[i]; sl.word[0] < 0 {
			live += headerWords + cap(s.log(sl))
		}
	}
	// The room beyond what is asked for pays for this walk over the slots.
	arena := make([]int64, 0, live+spare+max(live/2, len(s.slots)/8))
	for i := range s.slots {
		if sl := &s.slots[i]; sl.word[0] < 0 {
			start := int(^sl.word[0])
			whole := s.arena[start : start+headerWords+cap(s.log(sl))]
			sl.word[0] = ^int64(len(arena))
			arena = append(arena, whole...)
		}
	}
	s.replace(s.slots, arena)
}

// rebuild copies the logs that still hold a remembered hit, less those that
// evict picks, to a table of the right size. It returns how many were picked.
func (s *shard) rebuild(now int64, evict func(id uint64, lastHit int64) bool) (evicted int) {
	retention := int64(1) << 62
	if s.book != nil {
		retention = s.book.retention.Load()
	}
	old := shard{slots: s.slots, arena: s.arena}
	live, words := 0, 0
	for i := range old.slots {
		sl := &old.slots[i]
		log := window.Remembered(old.log(sl), now, retention)
		switch {
		case len(log) == 0:
			sl.id = 0
		case evict != nil && evict(sl.id, log[len(log)-1]):
			sl.id = 0
			evicted++
		default:
			live++
			if len(log) > 1 {
				words += headerWords + len(log) + len(log)/2 + 1
			}
		}
	}
	// Between rebuilds the table fills from 53% to 80%: 30 to 20 bytes a key.
	s.replace(make([]slot, live*15/8+4), make([]int64, 0, words))
	s.used = live
	s.hot.forget(s.hot.id)
	for i := range old.slots {
		if from := &old.slots[i]; from.id != 0 {
			log := window.Remembered(old.log(from), now, retention)
			to := s.probe(from.id)
			to.id = from.id
			s.set(to, log, len(log), 0)
		}
	}
	return evicted
}

func (s *shard) replace(slots []slot, arena []int64) {
	grown := int64(16*(len(slots)-len(s.slots)) + 8*(cap(arena)-cap(s.arena)))
	s.slots, s.arena = slots, arena
	if s.book != nil {
		s.book.bytes.Add(grown)
		s.book.ledger.bytes.Add(grown)
	}
}

// hotKey lets a key that is refused again and again be answered without the
// shard's lock. Readers check until against seal, so a torn read is a miss.
type hotKey struct {
	until atomic.Int64
	seal  atomic.Uint64
	id    uint64 // the key refused last; guarded by the shard's lock
}

func seal(c *Claim, until int64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return c.ID ^ (uint64(until)^uint64(c.Limit.Per)<<32)*odd + uint64(c.Limit.Count)
}

// wait returns how long c is known to be refused, or 0 or less.
func (h *hotKey) wait(c *Claim, now int64) int64 {
	if until := h.until.Load(); h.seal.Load() == seal(c, until) {
		return until - now
	}
	return 0
}

// refused notes that c was refused at now. The second refusal in a row makes it hot.
func (h *hotKey) refused(c *Claim, now int64) {
	if h.id != c.ID {
		h.forget(h.id)
		h.id = c.ID
		return
	}
	h.until.Store(now + c.Next)
	h.seal.Store(seal(c, now+c.Next))
}

// forget is called whenever the log of id changes.
func (h *hotKey) forget(id uint64) {
	if h.id == id && h.until.Load() != 0 {
		h.until.Store(0)
	}
}
