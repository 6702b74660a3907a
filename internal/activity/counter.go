// Package activity counts this instance's decisions for the panel and the
// metrics, in bounded memory and at next to no cost to a request.
package activity

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// Outcome is what happened to a request under one rule.
type Outcome int

// The outcomes. Refunded comes on top of Admitted.
const (
	Admitted Outcome = iota
	Refused
	WouldRefuse
	Refunded
	outcomes
)

const (
	// Step is the width of a bucket of the history, which covers an hour.
	Step    = 10 * time.Second
	buckets = int(time.Hour / Step)

	stripes = 16
)

// Counter counts the outcomes of one rule.
type Counter struct {
	// Each stripe has a cache line of its own, so that cores do not fight over one.
	stripes [stripes]struct {
		counts [outcomes]atomic.Uint64
		_      [32]byte
	}
	// marks are the totals at the start of each bucket, in a ring. They wrap, and
	// their differences are right all the same.
	marks [buckets][Refunded]uint32
}

// Add counts one outcome, and returns a number that differs from call to call.
func (c *Counter) Add(o Outcome) uint64 {
	// Goroutines have stacks of their own, so the address of a local tells them apart.
	var local byte
	stack := uint64(uintptr(unsafe.Pointer(&local))) >> 11
	return c.stripes[scramble(stack)>>60].counts[o].Add(1)
}

func scramble(n uint64) uint64 { return n * 0x9e3779b97f4a7c15 }

// Total returns how often o was counted.
func (c *Counter) Total(o Outcome) (total uint64) {
	for i := range c.stripes {
		total += c.stripes[i].counts[o].Load()
	}
	return total
}

// Recorder holds the counters of all rules, and a sample of who was refused.
// It is safe for concurrent use.
type Recorder struct {
	mu       sync.Mutex
	counters map[string]*Counter
	bucket   int // the one being filled
	ticks    int

	refusals refusals
}

// Counter returns the counter of the rule of that name, the same one every time.
func (r *Recorder) Counter(rule string) *Counter {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counters[rule] == nil {
		if r.counters == nil {
			r.counters = map[string]*Counter{}
		}
		r.counters[rule] = new(Counter)
	}
	return r.counters[rule]
}

// Tick must be called every second.
func (r *Recorder) Tick() {
	r.refusals.tick()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ticks++; r.ticks%int(Step/time.Second) != 0 {
		return
	}
	r.bucket = (r.bucket + 1) % buckets
	for _, c := range r.counters {
		for o := range Refunded {
			c.marks[r.bucket][o] = uint32(c.Total(o))
		}
	}
}

// History is the last hour in buckets of Step, oldest first. The last bucket,
// which is still filling, closes at End.
type History struct {
	End   time.Time
	Step  time.Duration
	Rules []Series
}

// Series is the history of one rule.
type Series struct {
	Rule                           string
	Admitted, Refused, WouldRefuse []uint32
}

// History returns the history of the named rules, which all have a Counter.
func (r *Recorder) History(rules []string) History {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := History{End: time.Now().Add(Step - time.Duration(r.ticks)*time.Second%Step), Step: Step}
	for _, rule := range rules {
		c := r.counters[rule]
		h.Rules = append(h.Rules, Series{rule, r.series(c, Admitted), r.series(c, Refused), r.series(c, WouldRefuse)})
	}
	return h
}

func (r *Recorder) series(c *Counter, o Outcome) []uint32 {
	counts := make([]uint32, buckets)
	end := uint32(c.Total(o))
	for age := range buckets {
		start := c.marks[(r.bucket-age+buckets)%buckets][o]
		counts[buckets-1-age], end = end-start, start
	}
	return counts
}
