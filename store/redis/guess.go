package redis

import (
	"sync"
	"time"

	"github.com/slowmode/slowmode/store"
)

const (
	cacheSize     = 4 << 20
	entryOverhead = 64
	maxCachedRow  = cacheSize / 16
)

// cache holds rows as this instance last saw them. It only improves guesses:
// a wrong or missing entry costs one more round trip.
type cache struct {
	mu   sync.Mutex
	rows map[store.Key][]byte
	size int
}

func (c *cache) load(keys []store.Key, stored [][]byte, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, key := range keys {
		if row := c.rows[key]; decode(row, now).Value != nil {
			stored[i] = row
		}
	}
}

func (c *cache) save(keys []store.Key, stored [][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rows == nil {
		c.rows = map[store.Key][]byte{}
	}
	for i, key := range keys {
		c.remove(key)
		if size := len(stored[i]); size > 0 && size <= maxCachedRow {
			c.rows[key] = stored[i]
			c.size += size + entryOverhead
		}
	}
	if c.size <= cacheSize {
		return
	}
	for key := range c.rows { // in random order
		if c.remove(key); c.size <= cacheSize*7/8 {
			return
		}
	}
}

func (c *cache) remove(key store.Key) {
	if row, ok := c.rows[key]; ok {
		delete(c.rows, key)
		c.size -= len(row) + entryOverhead
	}
}

// clock estimates a server's time, in Unix microseconds, from this machine's
// monotonic clock. It errs on the early side, by the quickest reply's travel time.
type clock struct {
	mu      sync.Mutex
	reading int64
	taken   time.Time
}

// now falls back on this machine's time, and says so, before the first reading.
func (c *clock) now() (micros int64, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taken.IsZero() {
		return time.Now().UnixMicro(), false
	}
	return c.at(time.Now()), true
}

func (c *clock) at(t time.Time) int64 { return c.reading + t.Sub(c.taken).Microseconds() }

// observe takes a reading that the server made between sent and now. It replaces
// the estimate if it proves that too early or too late.
func (c *clock) observe(reading int64, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := time.Now(); c.taken.IsZero() || reading > c.at(now) || reading < c.at(sent) {
		c.reading, c.taken = reading, now
	}
}
