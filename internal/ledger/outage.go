package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/slowmode/slowmode/internal/window"
	"github.com/slowmode/slowmode/store"
)

// Policy says how requests are decided while the store is down.
type Policy string

// The policies.
const (
	Local  Policy = "local"  // go on from the hits that this instance has seen
	Allow  Policy = "allow"  // admit everything, and count nothing
	Refuse Policy = "refuse" // fail with ErrUnavailable
)

const (
	// A call that spans patience beats is given up on: after 350 to 400 ms.
	beat     = 50 * time.Millisecond
	patience = 8

	probeEvery = 250 * time.Millisecond

	// maxOwed is how many refunds are kept for the store's return.
	maxOwed = 100_000
	// restoreKeys is how many keys of the backlog ride along in each batch.
	restoreKeys = 128
)

var errSilent = errors.New("the store did not answer in time")

// outage is the state of the link to the store, guarded by link.mu.
type outage struct {
	since  time.Time // of the last change between up and down
	cause  error
	errors uint64
	// restoring is set from the store's return until it has all the table's hits.
	restoring bool
	// logged is set while the log's last word is that the store is down.
	logged bool

	owedMu sync.Mutex
	owed   []owedRefund
}

// owedRefund is a refund that the table has seen and the store has not.
type owedRefund struct {
	claim Claim
	at    int64
}

type backlogged struct {
	book *Book
	id   uint64
}

// SetPolicy chooses what happens during an outage. It starts as Local.
func (l *Ledger) SetPolicy(p Policy) {
	if l.link != nil {
		l.link.policy.Store(p)
	}
}

// Down reports whether the store is known to be unreachable.
func (l *Ledger) Down() bool { return l.link != nil && l.link.down.Load() }

// watch gives up on a call that hangs, and on requests that have queued too
// long. It counts beats instead of reading the clock: a process that is starved
// or paused misses beats too, and so does not blame the store.
func (k *link) watch() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if f := k.flight; f != nil {
		// Nobody waits for a probe during an outage, and it may have to connect.
		if beats := f.beats.Add(1); beats >= patience && !k.down.Load() || beats >= 5*patience {
			k.fail(errSilent)
		}
	}
	for k.beats++; len(k.queue) > 0 && k.beats-k.queue[0].queued > maxQueueBeats; k.queue = k.queue[1:] {
		r := k.queue[0]
		r.at, r.err = 0, ErrUnavailable
		r.done <- struct{}{}
	}
}

// fail begins or continues an outage, and answers everyone who waits. The
// caller holds mu.
func (k *link) fail(cause error) {
	if f := k.flight; f != nil {
		k.flight = nil
		k.batch.abandoned.Store(true)
		f.cancel()
		// The write may have landed. With the same stamps, its hits and those
		// made here count once when the table is merged into the store.
		k.answerLocally(f.requests, cmp.Or(k.batch.stamp.Load(), k.ledger.now()))
	}
	k.answerLocally(k.queue, k.ledger.now())
	k.queue = nil

	o := &k.outage
	o.cause = cause
	o.errors++
	if !k.down.Swap(true) {
		o.since = time.Now()
	}
	if !o.logged && !k.closed {
		o.logged = true
		k.logger.Error("the store is down", "error", cause, "on_store_error", k.policy.Load())
	}
}

func (k *link) answerLocally(requests []*request, now int64) {
	for _, r := range requests {
		r.at, r.err = k.standIn(r.action, r.claims, now)
		r.done <- struct{}{}
	}
}

// standIn runs an action without the store.
func (k *link) standIn(a action, claims []Claim, now int64) (at int64, err error) {
	switch policy := k.policy.Load(); {
	case a.kind == refund:
		k.outage.owe(claims, a.at)
	case a.anyPolicy:
	case a.kind == reset, policy == Refuse:
		return 0, ErrUnavailable
	case policy == Allow:
		for i := range claims {
			claims[i].Verdict = claims[i].Limit.Judge(nil, now)
		}
		return now, nil
	}
	return k.ledger.local(a, claims, now), nil
}

func (o *outage) owe(claims []Claim, at int64) {
	o.owedMu.Lock()
	defer o.owedMu.Unlock()
	for _, c := range claims {
		if len(o.owed) < maxOwed {
			o.owed = append(o.owed, owedRefund{c, at})
		}
	}
}

// probe finds out whether the store is there, and whether it has lost its rows.
func (k *link) probe() {
	wasDown := k.down.Load()
	ok := k.call(func(ctx context.Context) error {
		// Where only part of a cluster is down, the keys that failed tell when it is back.
		if wasDown && len(k.batch.keys) > 0 {
			if err := k.store.Update(ctx, k.batch.keys, func(time.Time, []store.Row) {}); err != nil {
				return err
			}
		}
		return k.meet(ctx, wasDown)
	})
	if !ok || !k.payRefunds() {
		return
	}
	books := k.ledger.allBooks()
	if !wasDown && !k.identity.lost {
		// Rows must not expire by a retention that has since grown.
		k.backlog = appendKeys(k.backlog, slices.DeleteFunc(books, func(b *Book) bool { return !b.grown.Swap(false) }))
		return
	}
	k.mu.Lock()
	if k.closed {
		k.mu.Unlock()
		return
	}
	k.outage.restoring, k.outage.cause = true, nil
	k.standing.Lock()
	if k.down.Swap(false) {
		k.outage.since = time.Now()
	}
	k.standing.Unlock()
	k.mu.Unlock()
	if k.identity.lost {
		k.identity.lost = false
		k.logger.Warn("the store has lost its rows; writing back the hits that this instance has seen")
	}
	k.backlog = appendKeys(nil, books)
}

// call makes a call to the store under the watch, and reports whether it
// succeeded soon enough for a request.
func (k *link) call(do func(context.Context) error) bool {
	k.mu.Lock()
	ctx, f := k.takeOff(nil)
	k.mu.Unlock()
	defer f.cancel()
	err := do(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.land(f, err) && f.beats.Load() < patience
}

// payRefunds makes the refunds of an outage in the store. It leaves the table
// alone, which has made them, and whose other hits the store may still lack.
func (k *link) payRefunds() bool {
	o, b := &k.outage, &k.batch
	for {
		o.owedMu.Lock()
		owed := slices.Clone(o.owed[:min(len(o.owed), maxBatchKeys)])
		o.owedMu.Unlock()
		if len(owed) == 0 {
			return true
		}
		b.clear()
		for _, r := range owed {
			b.add(action{kind: refund, at: r.at}, []Claim{r.claim})
		}
		if !k.call(func(ctx context.Context) error { return k.store.Update(ctx, b.keys, b.edit) }) {
			return false
		}
		o.owedMu.Lock()
		o.owed = o.owed[len(owed):]
		o.owedMu.Unlock()
	}
}

// appendKeys appends the keys that have hits in books.
func appendKeys(keys []backlogged, books []*Book) []backlogged {
	for _, b := range books {
		now := b.ledger.now()
		for i := range b.shards {
			s := &b.shards[i]
			s.mu.Lock()
			for j := range s.slots {
				if sl := &s.slots[j]; len(window.Remembered(s.log(sl), now, b.Retention())) > 0 {
					keys = append(keys, backlogged{b, sl.id})
				}
			}
			s.mu.Unlock()
		}
	}
	return keys
}

func (k *link) addBacklog(b *batch) {
	keep := max(len(k.backlog)-restoreKeys, 0)
	for _, key := range k.backlog[keep:] {
		b.addRow(key.book, key.id)
	}
	if k.backlog = k.backlog[:keep]; keep == 0 {
		k.backlog = nil
	}
}

// restored ends an outage. The caller holds mu.
func (k *link) restored() {
	k.outage.restoring = false
	if k.outage.logged {
		k.outage.logged = false
		k.logger.Info("the store is back, and has the hits made meanwhile")
	}
}
