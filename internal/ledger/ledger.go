// Package ledger keeps hits and decides on requests, all or nothing.
//
// Every ledger has a table in memory, of capped size. Without a store that
// table is the truth. With one it mirrors the rows that this instance has
// seen: it answers repeated refusals, and stands in during an outage.
package ledger

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowmode/slowmode/internal/window"
)

// DefaultMaxMemory caps the table unless Options say otherwise.
const DefaultMaxMemory = 128 << 20

// ErrUnavailable means that the store is down, or has too many requests waiting.
var ErrUnavailable = errors.New("the store is unavailable")

// Options tune a ledger. The zero value is valid.
type Options struct {
	// MaxMemory caps the table, in bytes.
	MaxMemory int64
	// Clock replaces the monotonic clock. It returns positive milliseconds.
	Clock func() int64
}

// Ledger is safe for concurrent use.
type Ledger struct {
	link     *link // nil without a store
	start    time.Time
	clock    func() int64
	offset   atomic.Int64 // the store's time less the local tick
	secret   atomic.Pointer[[secretSize]byte]
	maxBytes int64

	booksMu sync.Mutex
	books   map[string]*Book

	evicting  sync.Mutex
	bytes     atomic.Int64
	evictions atomic.Uint64
}

const secretSize = 16

// New returns a ledger that keeps hits in memory. It starts no goroutine.
func New(o Options) *Ledger {
	l := &Ledger{
		start:    time.Now().Add(-time.Millisecond), // a time of 0 marks no hit
		clock:    o.Clock,
		maxBytes: cmp.Or(o.MaxMemory, DefaultMaxMemory),
		books:    map[string]*Book{},
	}
	secret := new([secretSize]byte)
	_, _ = rand.Read(secret[:]) // never fails
	l.secret.Store(secret)
	return l
}

// Stored reports whether the ledger has a store.
func (l *Ledger) Stored() bool { return l.link != nil }

// Secret returns a random key that all instances on one store share.
func (l *Ledger) Secret() []byte { return l.secret.Load()[:] }

// tick reads this process's own clock.
func (l *Ledger) tick() int64 {
	if l.clock != nil {
		return l.clock()
	}
	return time.Since(l.start).Milliseconds()
}

// now is the time that hits are stamped with. Over a store it is the store's,
// as last seen and carried on, and never ahead of it.
func (l *Ledger) now() int64 { return l.tick() + l.offset.Load() }

// Time returns the time of day on which all instances agree.
func (l *Ledger) Time() time.Time {
	if l.link == nil {
		return time.Now()
	}
	return time.UnixMilli(l.now())
}

// Claim asks for one hit in one book. The claims of a request differ in ID.
type Claim struct {
	Book  *Book
	ID    uint64 // from Book.ID
	Limit window.Limit
	// Observe makes a claim that is charged if it fits and refuses nothing.
	Observe bool

	// Verdict is set by Charge and Peek, as it stood before any charge.
	window.Verdict

	shard *shard // where the hits are while an action runs
}

// Refuses reports whether the claim's verdict refuses the request.
func (c *Claim) Refuses() bool { return c.Free == 0 && !c.Observe }

// Charged reports whether the claim took a hit, given that the request was admitted.
func (c *Claim) Charged() bool { return c.Free > 0 }

// action is something to do to the logs of some claims.
type action struct {
	kind kind
	// at is when the hits were made: the result of a charge, which leaves it 0
	// if it refuses, and the argument of a refund.
	at int64
	// anyPolicy has the table decide during an outage, whatever the policy.
	anyPolicy bool
}

type kind uint8

const (
	charge kind = iota
	peek
	refund
	reset
)

// Charge sets the verdicts of claims and, unless one refuses, takes a hit for
// each that fits. It returns the time of those hits, or 0 if it refused.
func (l *Ledger) Charge(claims []Claim) (at int64, err error) {
	if l.link != nil || len(claims) != 1 {
		return l.do(action{kind: charge}, claims)
	}
	now, c := l.tick(), &claims[0]
	s := c.Book.shard(c.ID)
	if wait := s.hot.wait(c, now); wait > 0 && !c.Observe {
		c.Free, c.Next = 0, wait
		return 0, nil
	}
	c.shard = s
	s.mu.Lock()
	at, now = l.apply(action{kind: charge}, claims, now)
	if at == 0 {
		s.heat(c, now)
	}
	s.mu.Unlock()
	l.capMemory()
	return at, nil
}

// Mark is Charge for the guard's own records, which no policy suspends.
func (l *Ledger) Mark(claims []Claim) (at int64, err error) {
	return l.do(action{kind: charge, anyPolicy: true}, claims)
}

// Peek sets the verdicts of claims and charges nothing.
func (l *Ledger) Peek(claims []Claim) error {
	_, err := l.do(action{kind: peek}, claims)
	return err
}

// Screen reports whether claims are refused, and then sets their verdicts. It
// asks the store only to confirm a refusal, so it may miss one.
func (l *Ledger) Screen(claims []Claim) bool {
	l.local(action{kind: peek}, claims, l.now())
	if l.link != nil && refused(claims) && l.Peek(claims) != nil {
		return false
	}
	return refused(claims)
}

// Refund takes back one hit made at the given time from each of claims.
func (l *Ledger) Refund(claims []Claim, at int64) error {
	_, err := l.do(action{kind: refund, at: at}, claims)
	return err
}

// Reset forgets all hits of claims.
func (l *Ledger) Reset(claims []Claim) error {
	_, err := l.do(action{kind: reset}, claims)
	return err
}

// do runs an action where the truth is: in the store, or else in the table.
func (l *Ledger) do(a action, claims []Claim) (at int64, err error) {
	if l.link != nil {
		return l.link.do(a, claims)
	}
	return l.local(a, claims, l.tick()), nil
}

func refused(claims []Claim) bool {
	for i := range claims {
		if claims[i].Refuses() {
			return true
		}
	}
	return false
}

// local runs an action on the table.
func (l *Ledger) local(a action, claims []Claim, now int64) (at int64) {
	held := lock(make([]*shard, 0, 8), claims)
	at, _ = l.apply(a, claims, now)
	unlock(held)
	l.capMemory()
	return at
}

func (l *Ledger) capMemory() {
	if l.bytes.Load() > l.maxBytes {
		l.evict()
	}
}

// lock locks the shards of claims in the one order that cannot deadlock, and
// appends them to held.
func lock(held []*shard, claims []Claim) []*shard {
	for i := range claims {
		c := &claims[i]
		c.shard = c.Book.shard(c.ID)
		held = append(held, c.shard)
	}
	if len(held) > 1 {
		slices.SortFunc(held, func(a, b *shard) int { return a.rank - b.rank })
		held = slices.Compact(held)
	}
	for _, s := range held {
		s.mu.Lock()
	}
	return held
}

func unlock(held []*shard) {
	for _, s := range held {
		s.mu.Unlock()
	}
}

// apply runs an action on the shards that claims point to. Every decision, in
// memory or in a store, is made here. It also returns the time that it went by.
func (l *Ledger) apply(a action, claims []Claim, now int64) (at, judged int64) {
	if a.kind == refund || a.kind == reset {
		takeBack(a, claims)
		return 0, now
	}
	admitted := a.kind == charge
	for i := 0; i < len(claims); i++ {
		c := &claims[i]
		log := c.shard.log(c.shard.find(c.ID))
		if c.shard.latest > now {
			// Either another request got the lock first, or the clock was set back.
			if later := l.now(); later > now {
				now, admitted, i = later, a.kind == charge, -1
				continue
			}
			window.Clamp(log, now)
		}
		c.Verdict = c.Limit.Judge(log, now)
		admitted = admitted && !c.Refuses()
	}
	if !admitted {
		return 0, now
	}
	for i := range claims {
		if c := &claims[i]; c.Charged() {
			c.shard.add(c, now)
		}
	}
	return now, now
}

func takeBack(a action, claims []Claim) {
	for i := range claims {
		c := &claims[i]
		sl := c.shard.find(c.ID)
		if sl.id != c.ID {
			continue
		}
		var log []int64
		if a.kind == refund {
			log = window.Remove(c.shard.log(sl), a.at)
		}
		c.shard.set(sl, log, len(log), 0)
	}
}
