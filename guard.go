// Package slowmode stops write floods before they reach an app's database, and
// tells honest people exactly how long to wait.
//
// Every rule is "at most N hits per window, per key", kept as an exact sliding
// log: no window ever holds more, however many requests race, and nothing that
// fits is refused. A request that several rules match is charged to all of them
// or to none.
//
// [Guard.Wrap] guards an [net/http.Handler]. [Guard.Allow] decides for code that
// knows the key. Hits are kept in memory unless [Config.Store] names a store.
package slowmode

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowmode/slowmode/internal/activity"
	"github.com/slowmode/slowmode/internal/control"
	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/match"
	"github.com/slowmode/slowmode/internal/window"
	"github.com/slowmode/slowmode/store"
)

var (
	// ErrUnknownRule means that no rule has the given name.
	ErrUnknownRule = errors.New("unknown rule")
	// ErrUnavailable means that the store is down, or has too many requests waiting.
	ErrUnavailable = ledger.ErrUnavailable
)

// Guard enforces a set of rules. It is safe for concurrent use.
type Guard struct {
	plan     atomic.Pointer[plan]
	ledger   *ledger.Ledger
	board    *control.Board
	logger   *slog.Logger
	spool    *match.Spool
	bans     *bans
	activity activity.Recorder

	changing sync.Mutex // held while the plan or its settings change
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// New returns a guard that runs until Close. A wrong Config gives [Mistakes].
func New(c Config) (*Guard, error) {
	p, err := compile(c)
	if err != nil {
		return nil, err
	}
	strikeMemory := p.MaxMemory / 32
	tableMemory := p.MaxMemory - strikeMemory
	if c.Store != nil {
		tableMemory -= p.MaxMemory / 4 // for the store's own caches
	}
	g := &Guard{logger: cmp.Or(c.Logger, slog.Default()), spool: match.NewSpool(), bans: newBans(strikeMemory)}
	if err := g.open(c.Store, c.Namespace, ledger.Options{MaxMemory: tableMemory}); err != nil {
		return nil, err
	}
	g.adopt(p)

	ctx, stop := context.WithCancel(context.Background())
	g.stop = stop
	g.running.Go(func() { g.board.Run(ctx) })
	g.running.Go(func() { g.keepHouse(ctx) })
	return g, nil
}

func (g *Guard) open(s store.Store, namespace string, o ledger.Options) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if s == nil {
		s, g.ledger = new(store.Memory), ledger.New(o)
	} else if g.ledger, err = ledger.Open(ctx, s, namespace, g.logger, o); err != nil {
		return err
	}
	if g.board, err = control.Open(ctx, s, namespace, g.ledger, g.followOverrides); err != nil {
		g.ledger.Close()
	}
	return err
}

// Reload replaces the configuration, and keeps the hits of each rule whose name
// stays. Store, Namespace, MaxMemory and Logger remain those given to New. A
// wrong Config gives [Mistakes] and changes nothing.
func (g *Guard) Reload(c Config) error {
	p, err := compile(c)
	if err != nil {
		return err
	}
	if old := g.plan.Load(); slices.Equal(old.TrustedProxies, p.TrustedProxies) && old.ClientIPHeader == p.ClientIPHeader {
		p.proxyNotice.Store(old.proxyNotice.Load())
	}
	g.adopt(p)
	return nil
}

// adopt puts a plan in force.
func (g *Guard) adopt(p *plan) {
	g.changing.Lock()
	overrides := g.board.Overrides()
	for _, r := range p.rules {
		r.book, r.counter = g.ledger.Book(r.Name), g.activity.Counter(r.Name)
		r.override(overrides[r.Name])
	}
	g.ledger.SetPolicy(p.policy)
	g.bans.book.Retain(window.Of(1, p.Ban.After.Per).Retention())
	g.plan.Store(p)
	g.changing.Unlock()

	// An override that has lapsed must not return with the value that it replaced.
	lapsed := func(name string, o control.Override) bool { return p.byName[name] != nil && !p.byName[name].fits(o) }
	before := len(overrides)
	if maps.DeleteFunc(overrides, lapsed); len(overrides) == before {
		return
	}
	err := g.board.Edit(context.Background(), func(s *control.Settings, now time.Time) error {
		for name, o := range s.Overrides {
			if lapsed(name, o) {
				p.byName[name].clearOverride(s, now, "configuration")
			}
		}
		return nil
	})
	if err != nil {
		g.logger.Warn("could not delete the overrides that this configuration replaces", "error", err)
	}
}

func (g *Guard) followOverrides() {
	g.changing.Lock()
	defer g.changing.Unlock()
	if p := g.plan.Load(); p != nil {
		overrides := g.board.Overrides()
		for _, r := range p.rules {
			r.override(overrides[r.Name])
		}
	}
}

func (g *Guard) keepHouse(ctx context.Context) {
	seconds, minutes := time.NewTicker(time.Second), time.NewTicker(time.Minute)
	defer seconds.Stop()
	defer minutes.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-seconds.C:
			g.activity.Tick()
		case <-minutes.C:
			g.ledger.Sweep()
			g.bans.strikes.Sweep()
			g.logBans()
		}
	}
}

// Close ends the guard's background work. It leaves the store open. Requests
// that still arrive are decided from memory, as during an outage of the store.
func (g *Guard) Close() error {
	g.stop()
	g.running.Wait()
	g.ledger.Close()
	return nil
}
