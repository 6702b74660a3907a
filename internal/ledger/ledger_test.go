package ledger

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/slowmode/slowmode/internal/window"
	"github.com/slowmode/slowmode/store"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.steps": "120", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	}
	goleak.VerifyTestMain(m)
}

type testingT interface {
	Fatal(...any)
	Cleanup(func())
}

func open(t testingT, s store.Store) *Ledger {
	l, err := Open(bg, s, "", slog.New(slog.DiscardHandler), Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func claim(l *Ledger, rule, key string, count int, per time.Duration) Claim {
	b, limit := l.Book(rule), window.Of(count, per)
	if limit.Retention() > b.Retention() {
		b.Retain(limit.Retention())
	}
	return Claim{Book: b, ID: b.StringID(key), Limit: limit}
}

// reference is the naive log: every hit, counted afresh for each question.
type reference map[string][]int64

func (r reference) free(key string, limit window.Limit, now int64) int {
	free := limit.Count
	for _, at := range r[key] {
		if now-at < limit.Per {
			free--
		}
	}
	return max(free, 0)
}

// TestAgainstReference holds exactness, all-or-nothing, the honest wait and live
// limits against the naive log, in memory and over a store.
func TestAgainstReference(t *testing.T) {
	for _, stored := range []bool{false, true} {
		t.Run(fmt.Sprint("stored=", stored), rapid.MakeCheck(func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) { playAgainstReference(t, stored) })
		}))
	}
}

func playAgainstReference(t *rapid.T, stored bool) {
	l := New(Options{})
	if stored {
		l = open(t, new(store.Memory))
	}
	type request struct {
		claims []Claim
		keys   []string
		at     int64
	}
	var admitted []request
	hits := reference{}
	limit := rapid.Custom(func(t *rapid.T) window.Limit {
		return window.Limit{Count: rapid.IntRange(1, 7).Draw(t, "count"), Per: rapid.Int64Range(1, 30_000).Draw(t, "per")}
	})
	limits := rapid.SliceOfN(limit, 3, 3).Draw(t, "limits")
	draw := func(t *rapid.T) (r request) {
		for _, rule := range rapid.SliceOfNDistinct(rapid.IntRange(0, 2), 1, 3, rapid.ID).Draw(t, "rules") {
			book, key := l.Book(strconv.Itoa(rule)), rapid.SampledFrom([]string{"a", "b"}).Draw(t, "key")
			r.claims = append(r.claims, Claim{Book: book, ID: book.StringID(key), Limit: limits[rule], Observe: rule == 2})
			r.keys = append(r.keys, book.name+key)
		}
		return r
	}
	charge := func(t *rapid.T) {
		r, now := draw(t), l.now()
		var err error
		if r.at, err = l.Charge(r.claims); err != nil {
			t.Fatal(err)
		}
		fits := true
		for i, c := range r.claims {
			key, free := r.keys[i], hits.free(r.keys[i], c.Limit, now)
			if c.Free != free {
				t.Fatalf("%s: %d free, want %d", key, c.Free, free)
			}
			if free == 0 && (hits.free(key, c.Limit, now+c.Next) == 0 || hits.free(key, c.Limit, now+c.Next-1) > 0) {
				t.Fatalf("%s: the wait of %d ms is not the exact one", key, c.Next)
			}
			fits = fits && (free > 0 || c.Observe)
		}
		if fits != (r.at != 0) {
			t.Fatalf("admitted at %d, but fits is %v", r.at, fits)
		}
		if fits {
			charged := request{at: r.at}
			for i, c := range r.claims {
				if c.Charged() {
					hits[r.keys[i]] = append(hits[r.keys[i]], now)
					charged.claims, charged.keys = append(charged.claims, c), append(charged.keys, r.keys[i])
				}
			}
			admitted = append(admitted, charged)
		}
	}
	t.Repeat(map[string]func(*rapid.T){
		"charge": charge, "charge again": charge, "charge more": charge,
		"wait": func(t *rapid.T) {
			time.Sleep(time.Duration(rapid.IntRange(1, 20_000).Draw(t, "ms")) * time.Millisecond)
		},
		"change a limit": func(t *rapid.T) {
			limits[rapid.IntRange(0, 2).Draw(t, "rule")] = limit.Draw(t, "limit")
		},
		"sweep": func(*rapid.T) { l.Sweep() },
		"refund": func(t *rapid.T) {
			if len(admitted) == 0 {
				return
			}
			r := admitted[len(admitted)-1]
			admitted = admitted[:len(admitted)-1]
			if err := l.Refund(r.claims, r.at); err != nil {
				t.Fatal(err)
			}
			for _, key := range r.keys {
				if i := slices.Index(hits[key], r.at); i >= 0 {
					hits[key] = slices.Delete(hits[key], i, i+1)
				}
			}
		},
		"reset": func(t *rapid.T) {
			r := draw(t)
			if err := l.Reset(r.claims[:1]); err != nil {
				t.Fatal(err)
			}
			delete(hits, r.keys[0])
		},
	})
}

func TestRacingRequestsAreExactAndAllOrNothing(t *testing.T) {
	shared := new(store.Memory)
	for name, ledgers := range map[string][]*Ledger{
		"memory":          {New(Options{})},
		"three instances": {open(t, shared), open(t, shared), open(t, shared)},
	} {
		var admitted atomic.Int32
		var racers sync.WaitGroup
		for i := range 96 {
			l := ledgers[i%len(ledgers)]
			claims := []Claim{claim(l, "tight", "k", 5, time.Hour), claim(l, "loose", "k", 50, time.Hour)}
			if i%2 == 0 {
				slices.Reverse(claims)
			}
			racers.Go(func() {
				if at, _ := l.Charge(claims); at != 0 {
					admitted.Add(1)
				}
			})
		}
		racers.Wait()
		loose := []Claim{claim(ledgers[0], "loose", "k", 50, time.Hour)}
		if err := ledgers[0].Peek(loose); err != nil || admitted.Load() != 5 || loose[0].Free != 45 {
			t.Errorf("%s: %d admitted and %d free (%v), want 5 and 45", name, admitted.Load(), loose[0].Free, err)
		}
	}
}

func TestTableKeepsEveryLogAsItGrows(t *testing.T) {
	now := int64(1)
	l := New(Options{Clock: func() int64 { return now }})
	const keys = 5000
	for round := range 40 {
		for k := range keys {
			if round < k%40 {
				now += int64(k % 2)
				mustAdmit(t, l, claim(l, "r", strconv.Itoa(k), 100, time.Hour))
			}
		}
	}
	for k := range keys {
		c := []Claim{claim(l, "r", strconv.Itoa(k), 100, time.Hour)}
		if err := l.Peek(c); err != nil || c[0].Free != 100-k%40 {
			t.Fatalf("key %d has %d free (%v), want %d", k, c[0].Free, err, 100-k%40)
		}
	}
	now += 2 * time.Hour.Milliseconds()
	if l.Sweep(); l.Health().Memory > 8<<10 {
		t.Errorf("%d bytes are held for forgotten hits", l.Health().Memory)
	}
}

func TestSpaceFollowsHits(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	for _, c := range []struct{ keys, bytesPerKey int64 }{{1000, 200}, {1_000_000, 32}} {
		before, l := heap(), New(Options{})
		one := []Claim{claim(l, "r", "", window.MaxCount, time.Hour)}
		for k := range c.keys {
			one[0].ID = one[0].Book.StringID(strconv.FormatInt(k, 10))
			_, _ = l.Charge(one)
		}
		if got := (heap() - before) / c.keys; got > c.bytesPerKey {
			t.Errorf("%d keys take %d bytes each, want at most %d", c.keys, got, c.bytesPerKey)
		}
		runtime.KeepAlive(l)
	}
}

func TestFloodOfKeysStaysCappedAndSparesOtherRules(t *testing.T) {
	now := int64(1)
	l := New(Options{MaxMemory: 1 << 20, Clock: func() int64 { return now }})
	for k := range 2000 {
		mustAdmit(t, l, claim(l, "cooldown", strconv.Itoa(k), 1, time.Hour))
	}
	for k := range 300_000 {
		now = 1 + int64(k/100)
		mustAdmit(t, l, claim(l, "texts", strconv.Itoa(k), 1, time.Hour))
		if h := l.Health(); h.Memory > h.MaxMemory {
			t.Fatalf("%d bytes in use, over the cap", h.Memory)
		}
	}
	if l.Health().Evictions < 200_000 {
		t.Errorf("only %d evictions were counted", l.Health().Evictions)
	}
	for k := range 2000 {
		mustRefuse(t, l, claim(l, "cooldown", strconv.Itoa(k), 1, time.Hour))
		mustRefuse(t, l, claim(l, "texts", strconv.Itoa(299_999-k), 1, time.Hour))
	}
}

func TestForgottenHitsStayForgottenWhenTheWindowGrows(t *testing.T) {
	now := int64(1)
	l := New(Options{Clock: func() int64 { return now }})
	mustAdmit(t, l, claim(l, "r", "old", 1, 5*time.Second))
	now += 30_000
	mustAdmit(t, l, claim(l, "r", "recent", 1, 5*time.Second))
	now += 31_000
	mustAdmit(t, l, claim(l, "r", "old", 1, time.Hour))
	mustRefuse(t, l, claim(l, "r", "recent", 1, time.Hour))
}

func mustAdmit(t *testing.T, l *Ledger, claims ...Claim) (at int64) {
	at, err := l.Charge(claims)
	if at == 0 {
		t.Helper()
		t.Fatalf("refused for %d ms (%v), want admitted", claims[0].Next, err)
	}
	return at
}

func mustRefuse(t *testing.T, l *Ledger, claims ...Claim) (wait time.Duration) {
	if at, err := l.Charge(claims); at != 0 || err != nil {
		t.Helper()
		t.Fatalf("admitted at %d (%v), want refused", at, err)
	}
	return time.Duration(claims[0].Next) * time.Millisecond
}

func FuzzDecode(f *testing.F) {
	f.Add(encode([]int64{1_700_000_000_000, 1_700_000_000_000, 1_700_000_005_000}))
	f.Add([]byte{0, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, value []byte) {
		log := decode(nil, value)
		if !slices.IsSorted(log) || len(log) > 0 && log[0] <= 0 || !slices.Equal(decode(nil, encode(log)), log) {
			t.Errorf("% x decodes to %v", value, log)
		}
	})
}
