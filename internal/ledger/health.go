package ledger

import (
	"slices"
	"time"
)

// Health is the state of a ledger and its store.
type Health struct {
	// Stored is false for a ledger in memory, which is always up.
	Stored bool
	Up     bool
	// Since is when the store last went up or down.
	Since time.Time
	// Error is why the store is down.
	Error string
	// StoreErrors counts failed calls, and Latency times the batches that succeeded.
	StoreErrors uint64
	Latency     Latency
	// Evictions counts keys that were dropped, hits and all, to stay in MaxMemory.
	Evictions         uint64
	Memory, MaxMemory int64
}

// Latency is a histogram in seconds. Buckets are cumulative, by upper bound.
type Latency struct {
	Count   uint64
	Sum     float64
	Buckets map[float64]uint64
}

// Health returns the present state.
func (l *Ledger) Health() Health {
	h := Health{Up: true, Since: l.start, Evictions: l.evictions.Load(), Memory: l.bytes.Load(), MaxMemory: l.maxBytes}
	k := l.link
	if k == nil {
		return h
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	h.Stored, h.Up, h.Since = true, !k.down.Load(), k.outage.since
	h.StoreErrors, h.Latency = k.outage.errors, k.latency.snapshot()
	if k.outage.cause != nil {
		h.Error = k.outage.cause.Error()
	}
	return h
}

var latencyBounds = [...]float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5}

type histogram struct {
	counts [len(latencyBounds) + 1]uint64
	sum    float64
}

func (h *histogram) observe(d time.Duration) {
	i, _ := slices.BinarySearch(latencyBounds[:], d.Seconds())
	h.counts[i]++
	h.sum += d.Seconds()
}

func (h *histogram) snapshot() Latency {
	l := Latency{Sum: h.sum, Buckets: map[float64]uint64{}}
	for i, count := range h.counts {
		l.Count += count
		if i < len(latencyBounds) {
			l.Buckets[latencyBounds[i]] = l.Count
		}
	}
	return l
}
