package ledger

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowmode/slowmode/store"
)

var bg = context.Background()

// faulty is a store in memory that misbehaves on request, under a fake clock.
// The real servers meet the same faults end to end.
type faulty struct {
	rows                        atomic.Pointer[store.Memory]
	dead, frozen, mute, noWrite atomic.Bool
	skew, delay                 atomic.Int64
	calls                       atomic.Int64
}

func newFaulty() *faulty {
	f := new(faulty)
	f.empty()
	return f
}

func (f *faulty) empty()                      { f.rows.Store(new(store.Memory)) }
func (f *faulty) Sweep(context.Context) error { return nil }
func (f *faulty) Close() error                { return nil }

func (f *faulty) Update(ctx context.Context, keys []store.Key, edit func(time.Time, []store.Row)) error {
	f.calls.Add(1)
	select {
	case <-time.After(time.Duration(f.delay.Load())):
	case <-ctx.Done():
		return ctx.Err()
	}
	if f.dead.Load() {
		return errors.New("connection refused")
	}
	if f.frozen.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	var full error
	err := f.rows.Load().Update(ctx, keys, func(now time.Time, rows []store.Row) {
		edited := append([]store.Row(nil), rows...)
		edit(now.Add(time.Duration(f.skew.Load())), edited)
		for i := range rows {
			if f.noWrite.Load() && string(rows[i].Value) != string(edited[i].Value) {
				full = errors.New("disk full")
				return
			}
		}
		copy(rows, edited)
	})
	if f.mute.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	return errors.Join(err, full)
}

func fivePerHour(l *Ledger, key string) Claim { return claim(l, "r", key, 5, time.Hour) }

// admits returns how many of ten requests get in.
func admits(l *Ledger, key string) (n int) {
	for range 10 {
		if at, _ := l.Charge([]Claim{fivePerHour(l, key)}); at != 0 {
			n++
		}
	}
	return n
}

func TestLoneInstanceStaysExactThroughAnOutage(t *testing.T) {
	for name, fault := range map[string]func(*faulty, bool){
		"dead":   func(f *faulty, on bool) { f.dead.Store(on) },
		"frozen": func(f *faulty, on bool) { f.frozen.Store(on) },
		"too slow": func(f *faulty, on bool) {
			if f.delay.Store(0); on {
				f.delay.Store(int64(600 * time.Millisecond))
			}
		},
		"replies lost": func(f *faulty, on bool) { f.mute.Store(on) },
		"disk full":    func(f *faulty, on bool) { f.noWrite.Store(on) },
		"emptied":      func(f *faulty, on bool) { f.dead.Store(on); f.empty() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFaulty()
				l := open(t, f)
				for k := range 1000 {
					mustAdmit(t, l, fivePerHour(l, strconv.Itoa(k)))
				}
				refunded := mustAdmit(t, l, fivePerHour(l, "k"))
				time.Sleep(time.Millisecond)
				mustAdmit(t, l, fivePerHour(l, "k"))

				fault(f, true)
				start := time.Now()
				mustAdmit(t, l, fivePerHour(l, "k"))
				if waited := time.Since(start); waited > 500*time.Millisecond {
					t.Errorf("the first request waited %v", waited)
				}
				time.Sleep(5 * time.Second)
				start = time.Now()
				mustAdmit(t, l, fivePerHour(l, "k"))
				if err := l.Refund([]Claim{fivePerHour(l, "k")}, refunded); err != nil || time.Since(start) > 0 {
					t.Errorf("later requests waited %v (%v)", time.Since(start), err)
				}
				if h := l.Health(); h.Up || h.Error == "" || h.StoreErrors == 0 {
					t.Errorf("health during the outage: %+v", h)
				}

				fault(f, false)
				time.Sleep(3 * time.Second)
				if h := l.Health(); !h.Up || h.Error != "" {
					t.Errorf("health after the outage: %+v", h)
				}
				// An instance that has seen nothing shows what the store now holds.
				other := open(t, f)
				if k, old := admits(other, "k"), admits(other, "999"); k != 2 || old != 4 {
					t.Errorf("%d and %d more got in, want 2 and 4", k, old)
				}
			})
		})
	}
}

func TestStoreEmptiedUnnoticedGetsEveryInstancesHitsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFaulty()
		a, b := open(t, f), open(t, f)
		admits(a, "seen by a")
		admits(b, "seen by b")
		f.empty()
		time.Sleep(time.Second)
		if n := admits(b, "seen by a") + admits(a, "seen by b"); n != 0 {
			t.Errorf("%d more got in", n)
		}
	})
}

func TestPolicies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFaulty()
		l := open(t, f)
		f.dead.Store(true)
		l.SetPolicy(Allow)
		if n := admits(l, "k"); n != 10 {
			t.Errorf("allow admitted %d of 10", n)
		}
		l.SetPolicy(Refuse)
		if at, err := l.Charge([]Claim{fivePerHour(l, "k")}); at != 0 || !errors.Is(err, ErrUnavailable) {
			t.Errorf("refuse gave %d, %v", at, err)
		}
	})
}

func TestLongQueueIsNoOutageAndSharesCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFaulty()
		l := open(t, f)
		f.delay.Store(int64(200 * time.Millisecond))
		var callers sync.WaitGroup
		for k := range 3000 {
			c := fivePerHour(l, strconv.Itoa(k))
			callers.Go(func() {
				if at, err := l.Charge([]Claim{c}); at == 0 {
					t.Errorf("refused: %v", err)
				}
			})
		}
		callers.Wait()
		if h := l.Health(); h.StoreErrors != 0 || h.Latency.Count > 10 {
			t.Errorf("%d errors in %d batches", h.StoreErrors, h.Latency.Count)
		}
	})
}

func TestFloodIsRefusedFromMemoryUntilAResetElsewhereShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFaulty()
		a, b := open(t, f), open(t, f)
		admits(a, "k")
		before := f.calls.Load()
		for range 1000 {
			mustRefuse(t, a, fivePerHour(a, "k"))
		}
		if calls := f.calls.Load() - before; calls != 0 {
			t.Errorf("the flood made %d calls to the store", calls)
		}
		if err := b.Reset([]Claim{fivePerHour(b, "k")}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(cacheLife * time.Millisecond)
		mustAdmit(t, a, fivePerHour(a, "k"))
	})
}

func TestTimeComesFromTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFaulty()
		f.skew.Store(int64(2 * time.Hour))
		l := open(t, f)
		cooldown := claim(l, "r", "k", 1, 5*time.Second)
		if at := mustAdmit(t, l, cooldown); at != time.Now().Add(2*time.Hour).UnixMilli() {
			t.Errorf("the hit is stamped %v", time.UnixMilli(at))
		}
		f.skew.Store(int64(time.Hour)) // set back during the cooldown
		if wait := mustRefuse(t, l, cooldown); wait != 5*time.Second {
			t.Errorf("the wait is %v", wait)
		}
		time.Sleep(5 * time.Second)
		mustAdmit(t, l, cooldown)
	})
}

func TestNamespacesAndFormats(t *testing.T) {
	s, quiet := new(store.Memory), slog.New(slog.DiscardHandler)
	admits(open(t, s), "k")
	other, err := Open(bg, s, "other", quiet, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if n := admits(other, "k"); n != 5 {
		t.Errorf("another namespace admitted %d, want 5", n)
	}
	other.Close()

	err = s.Update(bg, []store.Key{NamedKey("new", "identity")}, func(_ time.Time, rows []store.Row) { rows[0].Value = []byte{format + 1} })
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(bg, s, "new", quiet, Options{}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestInstancesWhoseClocksDifferDecideAlike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(store.Memory)
		var instances []*Ledger
		for _, skew := range []time.Duration{-30 * time.Second, 30 * time.Second} {
			l, err := Open(bg, s, "", slog.New(slog.DiscardHandler), Options{Clock: func() int64 { return time.Now().Add(skew).UnixMilli() }})
			if err != nil {
				t.Fatal(err)
			}
			defer l.Close()
			instances = append(instances, l)
		}
		for _, poster := range instances {
			mustAdmit(t, poster, claim(poster, "r", "k", 1, 5*time.Second))
			time.Sleep(2 * time.Second)
			for _, l := range append(instances, instances...) { // the second time from memory
				if wait := mustRefuse(t, l, claim(l, "r", "k", 1, 5*time.Second)); wait != 3*time.Second {
					t.Errorf("the wait is %v, want 3s", wait)
				}
			}
			time.Sleep(3 * time.Second)
		}
	})
}

func TestLostRowIsWrittenBackAtOnceAndAResetOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFaulty()
		a, b := open(t, f), open(t, f)
		for range 5 {
			mustAdmit(t, a, fivePerHour(a, "lost"))
			mustAdmit(t, a, fivePerHour(a, "reset"))
		}
		if err := b.Reset([]Claim{fivePerHour(b, "reset")}); err != nil {
			t.Fatal(err)
		}
		mustAdmit(t, a, fivePerHour(a, "reset"))
		f.empty()
		mustRefuse(t, a, fivePerHour(a, "lost"))
	})
}

func TestLongerWindowExtendsStoredRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFaulty()
		a, b := open(t, f), open(t, f)
		mustAdmit(t, a, claim(a, "r", "k", 1, 5*time.Second))
		time.Sleep(10 * time.Second)
		claim(a, "r", "k", 1, 10*time.Minute)
		time.Sleep(90 * time.Second)
		if wait := mustRefuse(t, b, claim(b, "r", "k", 1, 10*time.Minute)); wait != 500*time.Second {
			t.Errorf("the wait is %v, want 500s", wait)
		}
	})
}

func TestQueueHasADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFaulty()
		l := open(t, f)
		f.delay.Store(int64(300 * time.Millisecond))
		var callers sync.WaitGroup
		var turnedAway atomic.Int32
		start := time.Now()
		for k := range 6000 {
			c := fivePerHour(l, strconv.Itoa(k))
			callers.Go(func() {
				if _, err := l.Charge([]Claim{c}); errors.Is(err, ErrUnavailable) {
					turnedAway.Add(1)
				}
			})
		}
		callers.Wait()
		if took := time.Since(start); took > 3500*time.Millisecond || turnedAway.Load() == 0 || l.Down() {
			t.Errorf("the last waited %v, %d were turned away, and down is %v", took, turnedAway.Load(), l.Down())
		}
	})
}
