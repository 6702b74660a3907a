// Package window is the arithmetic of "at most N hits per window", on an exact
// sliding log.
//
// A log is a slice of hit times in milliseconds, oldest first. Nothing here
// reads a clock or keeps state.
package window

import (
	"slices"
	"time"
)

const (
	// MaxCount is the largest count of a limit.
	MaxCount = 10_000
	// MaxWindow is the longest window of a limit.
	MaxWindow = 31 * 24 * time.Hour

	minRetention = 60_000
)

// Limit allows Count hits in any Per milliseconds. Both are positive.
type Limit struct {
	Count int
	Per   int64
}

// Of returns the limit of count hits per duration, rounded up to milliseconds.
func Of(count int, per time.Duration) Limit {
	return Limit{Count: count, Per: (per + time.Millisecond - 1).Milliseconds()}
}

// Retention is how long a hit is remembered: longer than the window, so that a
// limit that is tightened applies to hits already made.
func (l Limit) Retention() int64 { return max(2*l.Per, minRetention) }

// Verdict is what a limit says of one more hit.
type Verdict struct {
	// Free is how many hits fit now.
	Free int
	// Next is the time until one more fits, which is the wait if Free is 0. For
	// an empty window it is the time that a new hit would stay in it.
	Next int64
}

// Judge returns the verdict at now on a log that has no hit after now.
func (l Limit) Judge(log []int64, now int64) Verdict {
	counted := after(log[max(len(log)-l.Count, 0):], now-l.Per)
	if len(counted) == 0 {
		return Verdict{Free: l.Count, Next: l.Per}
	}
	return Verdict{Free: l.Count - len(counted), Next: counted[0] + l.Per - now}
}

// Remembered returns the end of log that any limit could still need: the hits
// younger than retention, and no more of them than the largest count.
func Remembered(log []int64, now, retention int64) []int64 {
	return after(log[max(len(log)-MaxCount, 0):], now-retention)
}

// after returns the hits later than t.
func after(log []int64, t int64) []int64 {
	if len(log) == 0 || log[0] > t {
		return log
	}
	i, _ := slices.BinarySearch(log, t+1)
	return log[i:]
}

// Clamp moves hits that lie after now back to now, in place, so that a clock
// that was set back makes no wait longer than its window.
func Clamp(log []int64, now int64) {
	for i := len(log) - 1; i >= 0 && log[i] > now; i-- {
		log[i] = now
	}
}

// Remove takes one hit made at the given time out of log, in place.
func Remove(log []int64, at int64) []int64 {
	if i, found := slices.BinarySearch(log, at); found {
		return slices.Delete(log, i, i+1)
	}
	return log
}

// Union merges two copies of a log that may each lack hits. A hit that is in
// both counts once, so merging again changes nothing.
func Union(a, b []int64) []int64 {
	merged := make([]int64, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		at := min(a[0], b[0])
		merged = append(merged, at)
		if a[0] == at {
			a = a[1:]
		}
		if b[0] == at {
			b = b[1:]
		}
	}
	return append(append(merged, a...), b...)
}
