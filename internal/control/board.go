package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/store"
)

const (
	// format is the version of the stored settings.
	format = 1

	pollEvery    = 250 * time.Millisecond
	storeTimeout = 3 * time.Second
)

// Clock is the ledger's view of the store.
type Clock interface {
	Time() time.Time
	Down() bool
}

// Board holds the settings of one namespace, and follows changes to them in the
// store. It is safe for concurrent use.
type Board struct {
	store store.Store
	// keys name two rows: a short random revision, which is polled, and the
	// settings, which are read when it changes.
	keys     []store.Key
	clock    Clock
	onChange func()
	banned   chan struct{} // wakes Run
	changed  chan struct{} // wakes endOverrides

	turn     chan struct{} // a lock on talking to the store, whose waiters can give up
	snapshot atomic.Pointer[snapshot]

	bansMu       sync.RWMutex
	unsaved      map[netip.Prefix]Block
	unsavedIndex blockIndex
	anyUnsaved   atomic.Bool
}

// snapshot is never changed once it is published.
type snapshot struct {
	Settings
	revision []byte
	index    blockIndex
}

type stored struct {
	Format int `json:"format"`
	Settings
}

// Open reads the settings from s. From then on onChange is called whenever
// Overrides may have another result.
func Open(ctx context.Context, s store.Store, namespace string, clock Clock, onChange func()) (*Board, error) {
	b := &Board{
		store:    s,
		keys:     []store.Key{ledger.NamedKey(namespace, "revision"), ledger.NamedKey(namespace, "settings")},
		clock:    clock,
		onChange: func() {},
		banned:   make(chan struct{}, 1),
		changed:  make(chan struct{}, 1),
		turn:     make(chan struct{}, 1),
		unsaved:  map[netip.Prefix]Block{},
	}
	b.snapshot.Store(&snapshot{})
	if err := b.sync(ctx, nil); err != nil {
		return nil, fmt.Errorf("reading the stored settings: %w", err)
	}
	b.onChange = onChange
	return b, nil
}

// Overrides returns the overrides that have not run out, by rule name.
func (b *Board) Overrides() map[string]Override {
	s := Settings{Overrides: b.snapshot.Load().Overrides}
	return s.current(b.clock.Time()).Overrides
}

// Changes returns the change log, oldest first. The caller must not modify it.
func (b *Board) Changes() []Change { return b.snapshot.Load().Changes }

// Edit changes the latest settings atomically, and puts them in force here
// before it returns. edit may run more than once; its error cancels the change.
func (b *Board) Edit(ctx context.Context, edit func(s *Settings, now time.Time) error) error {
	if b.clock.Down() {
		return ledger.ErrUnavailable
	}
	return b.sync(ctx, edit)
}

// sync reads the settings, and writes them back if there is an edit to make, a
// ban to save, or a store that has lost them.
func (b *Board) sync(ctx context.Context, edit func(*Settings, time.Time) error) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ledger.ErrUnavailable, ctx.Err())
	}
	known, bans := b.snapshot.Load(), b.unsavedBans()
	var next *snapshot
	var failure error
	err := b.store.Update(ctx, b.keys, func(now time.Time, rows []store.Row) {
		next, failure = known.read(rows)
		lost := len(rows[0].Value) == 0 && known.revision != nil
		if failure != nil || edit == nil && len(bans) == 0 && !lost {
			return
		}
		next = &snapshot{Settings: next.current(now), revision: []byte(rand.Text())}
		next.addBans(bans)
		if edit != nil {
			failure = edit(&next.Settings, now.UTC().Truncate(time.Millisecond))
		}
		if failure == nil {
			failure = next.write(rows)
		}
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ledger.ErrUnavailable, err)
	}
	if failure != nil || next == known {
		return failure
	}
	for _, block := range next.Blocks {
		next.index.add(block)
	}
	b.snapshot.Store(next)
	b.markSaved(bans)
	b.onChange()
	nudge(b.changed)
	return nil
}

// read returns the snapshot that rows hold: s itself if they are the same or gone.
func (s *snapshot) read(rows []store.Row) (*snapshot, error) {
	if len(rows[0].Value) == 0 || bytes.Equal(rows[0].Value, s.revision) {
		return s, nil
	}
	var in stored
	err := json.Unmarshal(rows[1].Value, &in)
	if in.Format > format {
		return nil, fmt.Errorf("they are in format %d, and this release of slowmode reads format %d; upgrade slowmode", in.Format, format)
	}
	return &snapshot{Settings: in.Settings, revision: bytes.Clone(rows[0].Value)}, err
}

func (s *snapshot) write(rows []store.Row) error {
	value, err := json.Marshal(stored{format, s.Settings})
	if err == nil {
		rows[0], rows[1] = store.Row{Value: s.revision}, store.Row{Value: value}
	}
	return err
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Run follows the store, saves bans and ends overrides, until ctx is done.
// Errors are left to the ledger to report, and the next poll tries again.
func (b *Board) Run(ctx context.Context) {
	var ending sync.WaitGroup
	defer ending.Wait()
	ending.Go(func() { b.endOverrides(ctx) })
	polls := time.NewTicker(pollEvery)
	defer polls.Stop()
	for last := false; !last; {
		select {
		case <-ctx.Done():
			last = true
		case <-polls.C:
		case <-b.banned:
		}
		started := time.Now()
		switch {
		case b.clock.Down():
		case b.anyUnsaved.Load():
			_ = b.sync(context.WithoutCancel(ctx), nil) // also on the way out
			// A raid of bans may take a tenth of one core, and no more.
			sleep(ctx, min(9*time.Since(started), 2*pollEvery), nil)
		case !last && b.stale(ctx):
			_ = b.sync(ctx, nil)
		}
	}
}

// stale reports whether the store holds another revision.
func (b *Board) stale(ctx context.Context) (differs bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*pollEvery)
	defer cancel()
	err := b.store.Update(ctx, b.keys[:1], func(_ time.Time, rows []store.Row) {
		differs = !bytes.Equal(rows[0].Value, b.snapshot.Load().revision)
	})
	return err == nil && differs
}

// endOverrides calls onChange when an override runs out, store or no store.
func (b *Board) endOverrides(ctx context.Context) {
	for ctx.Err() == nil {
		pause := time.Minute // the store's clock may be set meanwhile
		for _, o := range b.Overrides() {
			if !o.Until.IsZero() {
				pause = min(pause, o.Until.Sub(b.clock.Time()))
			}
		}
		b.onChange()
		sleep(ctx, max(pause, time.Millisecond), b.changed)
	}
}

func sleep(ctx context.Context, d time.Duration, interrupt <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-interrupt:
	case <-timer.C:
	}
}
