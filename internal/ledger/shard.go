package ledger

import (
	"math/bits"
	"sync"

	"github.com/slowmode/slowmode/internal/window"
)

// shard is an open-addressed table from ids to logs, with next to no pointers
// for the garbage collector to follow. Entries leave, and the space of logs that
// have moved is freed, only when it is rebuilt.
type shard struct {
	// What every request writes has a cache line apart from what it only reads.
	mu          sync.Mutex
	used        int    // slots that have an id
	lastRefused uint64 // see hotKey
	words       int    // in all chunks
	filled      int    // of the last chunk
	latest      int64  // no hit in the shard is later
	_           [16]byte

	slots  []slot
	chunks [][]int64 // the logs of more than one hit
	hot    hotKey
	book   *Book // is told of changes in size; nil for a scratch shard
	rank   int   // shards are locked in this order
	_      [48]byte
}

// slot is free while its id is 0. Its word is 0 for no hits, the time of a lone
// hit, or else negative: the place of a block in a chunk. A block's size is a
// power of two. It holds the time until which the log may answer in the store's
// place, and then the log.
type slot struct {
	id   uint64
	word [1]int64
}

// The parts of a negative word, from the lowest bit: the log's length, the
// block's size as a power of two, its chunk, and its start in the chunk.
const (
	sizeShift  = 16
	chunkShift = 20
	startShift = 28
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

func (s *shard) block(word int64) []int64 {
	start := uint32(word >> startShift)
	return s.chunks[uint8(word>>chunkShift)][start:][: 1<<(word>>sizeShift&15) : 1<<(word>>sizeShift&15)]
}

// log returns the hits of sl. They may be changed in place.
func (s *shard) log(sl *slot) []int64 {
	word := sl.word[0]
	if word >= 0 {
		return sl.word[:min(word, 1)]
	}
	return s.block(word)[1:][:uint16(word)]
}

// fresh reports whether the log of sl may still answer in the store's place.
func (s *shard) fresh(sl *slot, tick int64) bool {
	return sl.word[0] < 0 && s.block(sl.word[0])[0] > tick
}

// add appends a hit for c at now.
func (s *shard) add(c *Claim, now int64) {
	sl := s.insert(c.ID, now)
	log := s.log(sl)
	if len(log) == cap(log) {
		log = window.Remembered(log, now, c.Book.Retention())
		// A short log grows fast toward its limit's count, which saves it some moves.
		s.set(sl, log, max(len(log)+len(log)/4+1, min(4*len(log), c.Limit.Count, 31)), 0)
		log = s.log(sl)
	}
	s.cool(sl.id)
	log[:len(log)+1][len(log)], s.latest = now, max(s.latest, now)
	if sl.word[0] < 0 {
		sl.word[0]++
	}
}

// set makes log, which may be part of the old one, the log of sl, with room
// for so many hits in all.
func (s *shard) set(sl *slot, log []int64, room int, freshUntil int64) {
	s.cool(sl.id)
	if len(log) > 0 {
		s.latest = max(s.latest, log[len(log)-1])
	}
	word := sl.word[0]
	if word >= 0 && room <= 1 && freshUntil == 0 {
		if copy(sl.word[:], log) == 0 {
			sl.word[0] = 0
		}
		return
	}
	if word >= 0 || len(s.block(word)) <= room {
		word = s.allocate(room)
	}
	block := s.block(word)
	block[0] = freshUntil
	copy(block[1:], log) // before the slot's word changes: log may be that word
	sl.word[0] = word>>sizeShift<<sizeShift | int64(len(log))
}

// blockPower returns the size, as a power of two, of a block with room for so many hits.
func blockPower(room int) int { return bits.Len(uint(max(room, 1))) }

// allocate returns the word of a new block with room for so many hits.
func (s *shard) allocate(room int) int64 {
	power := blockPower(room)
	if len(s.chunks) == 0 || s.filled+1<<power > len(s.chunks[len(s.chunks)-1]) {
		s.addChunk(max(1<<power, s.words/4, 32)) // chunks grow, so that 256 are enough
	}
	word := -1<<63 | int64(s.filled)<<startShift | int64(len(s.chunks)-1)<<chunkShift | int64(power)<<sizeShift
	s.filled += 1 << power
	return word
}

func (s *shard) addChunk(words int) {
	s.chunks, s.filled = append(s.chunks, make([]int64, words)), 0
	s.words += words
	s.grew(8 * words)
}

func (s *shard) size() int { return 16*len(s.slots) + 8*s.words }

func (s *shard) grew(bytes int) {
	if s.book != nil {
		s.book.bytes.Add(int64(bytes))
		s.book.ledger.bytes.Add(int64(bytes))
	}
}

// rebuild copies the logs that still hold a remembered hit, less those that
// evict picks by their last hit, to a table of the right size. It returns how
// many were picked.
func (s *shard) rebuild(now int64, evict func(lastHit int64) bool) (evicted int) {
	retention := s.book.Retention()
	old := shard{slots: s.slots, chunks: s.chunks}
	live, words := 0, 0
	for i := range old.slots {
		sl := &old.slots[i]
		log := window.Remembered(old.log(sl), now, retention)
		switch {
		case len(log) == 0:
			sl.id = 0
		case evict != nil && evict(log[len(log)-1]):
			sl.id = 0
			evicted++
		default:
			live++
			if len(log) > 1 {
				words += 1 << blockPower(len(log))
			}
		}
	}
	// Between rebuilds the table fills from 53% to 80%: 30 to 20 bytes a key.
	size := s.size()
	s.slots, s.used, s.chunks, s.words = make([]slot, live*15/8+4), live, nil, 0
	if s.grew(s.size() - size); words > 0 {
		s.addChunk(words)
	}
	s.cool(s.lastRefused)
	for i := range old.slots {
		if from := &old.slots[i]; from.id != 0 {
			to := s.probe(from.id)
			if to.id = from.id; from.word[0] > 0 {
				to.word = from.word
				continue
			}
			log := window.Remembered(old.log(from), now, retention)
			s.set(to, log, len(log), 0)
		}
	}
	return evicted
}

// blank empties a scratch shard, and sizes it so that so many ids need no rebuild.
func (s *shard) blank(ids int) {
	s.slots, s.used = append(s.slots[:0], make([]slot, 2*ids+4)...), 0
	if len(s.chunks) > 1 {
		s.chunks = [][]int64{make([]int64, s.words)}
	}
	s.filled, s.latest = 0, 0
}
