package ledger

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowmode/slowmode/store"
)

const (
	// maxBatchKeys keeps one Update, and so everybody's wait, short.
	maxBatchKeys = 512
	// So many requests may wait for a store that answers, for so many beats: 3 s.
	maxQueue      = 16_384
	maxQueueBeats = 60
	// clockSlack is how far behind the store's clock ours may be. A shorter wait
	// is not answered from memory, since it may be over.
	clockSlack = 10

	sweepEvery = time.Minute
)

// link joins a ledger to its store by group commit: requests queue while one
// batch is in flight, and go together in the next.
type link struct {
	ledger   *Ledger
	store    store.Store
	logger   *slog.Logger
	identity identity
	policy   atomic.Value // Policy
	wake     chan struct{}
	life     context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	requests sync.Pool

	down atomic.Bool // written under mu
	// standing is held for reading while the table stands in, so that an outage
	// cannot end before the hits made in it are there to be restored.
	standing sync.RWMutex

	mu      sync.Mutex
	queue   []*request
	beats   int
	flight  *flight
	outage  outage
	latency histogram
	closed  bool

	// turn holds a token during calls to the store, and guards the rest.
	turn    chan struct{}
	batch   batch
	commits uint
	backlog []backlogged // keys whose rows are to be rewritten
}

// request is an action that waits for the store.
type request struct {
	action
	claims []Claim
	queued int // at which beat
	err    error
	done   chan struct{}
}

// flight is a call to the store that has not returned.
type flight struct {
	requests []*request
	cancel   context.CancelFunc
	beats    atomic.Int32 // see watch
}

// Open returns a ledger that keeps hits in s, apart from those of other
// namespaces. The caller closes s, after the ledger.
func Open(ctx context.Context, s store.Store, namespace string, logger *slog.Logger, o Options) (*Ledger, error) {
	l := New(o)
	k := &link{ledger: l, store: s, logger: logger, wake: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
	k.identity.key = NamedKey(namespace, "identity")
	k.batch.ledger, k.batch.index = l, map[uint64]int{}
	k.requests.New = func() any { return &request{done: make(chan struct{}, 1)} }
	k.policy.Store(Local)
	k.outage.since = time.Now()
	l.link = k
	if err := k.meet(ctx, false); err != nil {
		return nil, fmt.Errorf("opening the store: %w", err)
	}
	k.life, k.stop = context.WithCancel(context.WithoutCancel(ctx))
	k.running.Go(k.run)
	k.running.Go(func() { k.every(beat, k.watch) })
	k.running.Go(func() { k.every(sweepEvery, k.sweep) })
	return l, nil
}

// Close stops the work on the store. Later requests are decided as in an outage.
func (l *Ledger) Close() {
	k := l.link
	if k == nil {
		return
	}
	k.mu.Lock()
	k.closed = true
	k.fail(context.Canceled)
	k.mu.Unlock()
	k.stop()
	k.running.Wait()
}

// do runs an action, in the store unless memory can answer for it.
func (k *link) do(a action, claims []Claim) (at int64, err error) {
	if k.down.Load() {
		k.standing.RLock()
		if k.down.Load() {
			defer k.standing.RUnlock()
			return k.standIn(a, claims, k.ledger.now())
		}
		k.standing.RUnlock()
	}
	if (a.kind == charge || a.kind == peek) && k.cached(a, claims) {
		return 0, nil
	}
	r := k.requests.Get().(*request)
	defer k.requests.Put(r)
	r.action, r.claims, r.err = a, append(r.claims[:0], claims...), nil

	k.mu.Lock()
	switch {
	case k.down.Load():
		defer k.mu.Unlock()
		return k.standIn(a, claims, k.ledger.now())
	case len(k.queue) >= maxQueue:
		k.mu.Unlock()
		return 0, ErrUnavailable
	}
	r.queued, k.queue = k.beats, append(k.queue, r)
	k.mu.Unlock()
	k.dispatch()
	<-r.done
	copy(claims, r.claims)
	return r.at, r.err
}

// cached answers a peek, or refuses a charge, from rows that were just read.
func (k *link) cached(a action, claims []Claim) bool {
	l := k.ledger
	tick := l.tick()
	defer unlock(lock(make([]*shard, 0, 8), claims))
	for i := range claims {
		if c := &claims[i]; !c.shard.fresh(c.shard.find(c.ID), tick) {
			return false
		}
	}
	l.apply(action{kind: peek}, claims, tick+l.offset.Load())
	for i := range claims {
		if c := &claims[i]; c.Refuses() && c.Next > clockSlack {
			return true
		}
	}
	return a.kind == peek
}

// dispatch gets the queue moving. A request that finds the store idle makes
// the call itself, which saves it a third of its time on Redis.
func (k *link) dispatch() {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
		k.commit()
	default:
		select {
		case k.wake <- struct{}{}:
		default:
		}
	}
}

// run commits what has queued, and probes the store, also under steady load.
func (k *link) run() {
	probes := time.NewTicker(probeEvery)
	defer probes.Stop()
	for {
		select {
		case <-k.life.Done():
			return
		case <-probes.C:
			k.turn <- struct{}{}
			k.probe()
		case <-k.wake:
			k.turn <- struct{}{}
		}
		for k.commit() {
			select {
			case <-probes.C:
				k.probe()
			default:
			}
		}
		<-k.turn
	}
}

// commit sends one batch, and reports whether there was anything to send.
func (k *link) commit() bool {
	b := &k.batch
	// Under load, let others queue first. On one core nobody else runs during a
	// call to SQLite, so now and then find out whether there is load.
	if k.commits++; len(b.steps) > 1 || k.commits%16 == 0 {
		runtime.Gosched()
	}
	k.mu.Lock()
	if k.down.Load() || len(k.queue) == 0 && len(k.backlog) == 0 && !k.outage.restoring {
		k.mu.Unlock()
		return false
	}
	b.clear()
	taken := 0
	for ; taken < len(k.queue) && len(b.keys) < maxBatchKeys; taken++ {
		b.add(k.queue[taken].action, k.queue[taken].claims)
	}
	ctx, f := k.takeOff(slices.Clone(k.queue[:taken]))
	defer f.cancel()
	k.queue = slices.Delete(k.queue, 0, taken)
	b.merge = k.outage.restoring
	k.mu.Unlock()

	k.addBacklog(b)
	started := time.Now()
	var err error
	if len(b.keys) > 0 {
		err = k.update(ctx, f, b)
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.land(f, err) {
		return false
	}
	if len(b.keys) > 0 {
		k.latency.observe(time.Since(started))
		b.mirror()
	}
	for i, r := range f.requests {
		s := b.steps[i]
		r.at = s.at
		copy(r.claims, b.claims[s.from:s.to])
		r.done <- struct{}{}
	}
	if b.merge && len(k.backlog) == 0 {
		k.restored()
	}
	return true
}

// update runs a batch in the store.
func (k *link) update(ctx context.Context, f *flight, b *batch) error {
	// Some clients mind only a deadline. This one is just past the watch's.
	first, cancel := context.WithTimeout(ctx, patience*beat+beat*4/5)
	defer cancel()
	started := time.Now()
	err := k.store.Update(first, b.keys, b.edit)
	// Try again if nothing was read, as on a stale connection, or if this process
	// stalled, so that the store dropped the transaction. At worst a hit
	// then counts twice; a refund must not.
	stalled := time.Since(started) > time.Duration(f.beats.Load()+1)*beat
	if err != nil && ctx.Err() == nil && (b.stamp.Load() == 0 || stalled && !b.refunds()) {
		return k.store.Update(ctx, b.keys, b.edit)
	}
	return err
}

// takeOff notes the start of a call to the store. The caller holds mu.
func (k *link) takeOff(requests []*request) (context.Context, *flight) {
	ctx, cancel := context.WithCancel(k.life)
	k.flight = &flight{requests: requests, cancel: cancel}
	return ctx, k.flight
}

// land notes the end of a call, and reports whether it succeeded in time. If
// not, its requests have been answered. The caller holds mu.
func (k *link) land(f *flight, err error) bool {
	if k.flight != f {
		return false
	}
	if err != nil {
		k.fail(err)
		return false
	}
	k.flight = nil
	return true
}

// sweep has the store delete expired rows.
func (k *link) sweep() {
	if k.down.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(k.life, sweepEvery)
	defer cancel()
	if err := k.store.Sweep(ctx); err != nil && ctx.Err() == nil {
		k.logger.Warn("could not delete expired hits", "error", err)
	}
}

func (k *link) every(interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-k.life.Done():
			return
		case <-ticker.C:
			do()
		}
	}
}
