package activity

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxLatest  = 50
	maxTop     = 20
	maxTracked = 100
	// After each samplesPerRate refusals within a second, half as many are sampled.
	samplesPerRate = 256
	// A client leaves the top after this long without a refusal.
	topLife = time.Hour
	// Those refused within this time rank above all others.
	stillActive = time.Minute
)

// Refusal tells of a client that was refused. It holds no cookie, token or text.
type Refusal struct {
	// Time is that of the latest refusal.
	Time time.Time
	// Rule is empty for a blocked client.
	Rule, Code string
	// Address is the address or range to block, if known.
	Address string
	// User is set by rules that count by user.
	User string
	// ID names the hits that refused the client, for a reset.
	ID string
	// Count is how many refusals this stands for: exact at up to 256 a second in
	// all, and estimated from a sample beyond.
	Count uint64
	// Observed is set if the rule only observes, and let the client through.
	Observed bool
}

type refusals struct {
	skip atomic.Uint64 // one in skip+1 is sampled; skip+1 is a power of two

	mu      sync.Mutex
	sampled int
	latest  []Refusal // oldest first
	tracked map[client]*tally
}

type client struct{ rule, address, user, id string }

// tally follows the space-saving algorithm: a newcomer takes over the rank of
// the client that it displaces, so that a heavy one always rises and stays.
type tally struct {
	Refusal
	rank uint64
}

// Sample says for how many refusals the one that Counter.Add numbered n should
// be recorded, which is 0 for most of a flood.
func (r *Recorder) Sample(n uint64) (count uint64) {
	if skip := r.refusals.skip.Load(); (scramble(n)^scramble(n)>>29)>>20&skip == 0 {
		return skip + 1
	}
	return 0
}

// Record notes a refusal, with the Count that Sample gave.
func (r *Recorder) Record(refusal Refusal) {
	s := &r.refusals
	refusal.Time, refusal.User = time.Now(), fmt.Sprintf("%.100s", refusal.User) // a short copy
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sampled++; s.sampled%samplesPerRate == 0 {
		s.skip.Store(s.skip.Load()<<1 | 1)
	}
	s.latest = append(s.latest[max(len(s.latest)+1-maxLatest, 0):], refusal)

	who := client{rule: refusal.Rule, address: refusal.Address, user: refusal.User}
	if who.address == "" {
		who.id = refusal.ID
	}
	t := s.tracked[who]
	if t == nil {
		t = &tally{rank: s.makeRoom()}
		s.tracked[who] = t
	}
	t.rank += refusal.Count
	refusal.Count += t.Count
	t.Refusal = refusal
}

// makeRoom drops the lowest of too many tallies, and returns its rank.
func (s *refusals) makeRoom() (rank uint64) {
	if s.tracked == nil {
		s.tracked = map[client]*tally{}
	}
	if len(s.tracked) < maxTracked {
		return 0
	}
	var lowest client
	for who, t := range s.tracked {
		if rank == 0 || t.rank < rank {
			lowest, rank = who, t.rank
		}
	}
	delete(s.tracked, lowest)
	return rank
}

// tick lets sampling recover: at once after a quiet second, else step by step.
func (s *refusals) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sampled < samplesPerRate/8 {
		s.skip.Store(0)
	} else {
		s.skip.Store(s.skip.Load() >> 1)
	}
	s.sampled = 0
	for who, t := range s.tracked {
		if quiet := time.Since(t.Time); quiet > topLife {
			delete(s.tracked, who)
		} else if quiet > stillActive {
			t.rank = 1 // the first to make room
		}
	}
}

// Refusals returns the clients refused most, the active ones first, and the
// latest refusals, newest first.
func (r *Recorder) Refusals() (top, latest []Refusal) {
	s := &r.refusals
	s.mu.Lock()
	for _, t := range s.tracked {
		top = append(top, t.Refusal)
	}
	latest = slices.Clone(s.latest)
	s.mu.Unlock()
	slices.Reverse(latest)
	now := time.Now()
	quiet := func(r Refusal) time.Duration { return min(now.Sub(r.Time)/stillActive, 1) }
	slices.SortFunc(top, func(a, b Refusal) int {
		return cmp.Or(cmp.Compare(quiet(a), quiet(b)), cmp.Compare(b.Count, a.Count), b.Time.Compare(a.Time))
	})
	return top[:min(len(top), maxTop)], latest
}
