// Package storetest is the suite that every [store.Store] must pass.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/slowmode/slowmode/store"
)

// Opener opens one more instance on the same rows, as another process would.
type Opener func(ctx context.Context) (store.Store, error)

// Run tests a store, which should be new and on this machine's clock. It first
// opens several instances at once, and closes them at the end.
func Run(t *testing.T, open Opener) {
	instances := make([]store.Store, 3)
	together(len(instances), func(i int) {
		s, err := open(t.Context())
		if err != nil {
			t.Errorf("opening instances at once: %v", err)
			return
		}
		instances[i] = s
		t.Cleanup(func() {
			if err := s.Close(); err != nil {
				t.Errorf("Close: %v", err)
			}
		})
	})
	if t.Failed() {
		return
	}
	for _, test := range []struct {
		name string
		run  func(*testing.T, []store.Store)
	}{
		{"keeps any bytes under any key", keepsAnyBytes},
		{"keeps large rows and batches", keepsLargeRows},
		{"agrees with a map", agreesWithMap},
		{"tells the time", tellsTime},
		{"expires rows", expiresRows},
		{"sweeps only expired rows", sweepsOnlyExpired},
		{"gives up when the context ends", givesUp},
		{"lets one caller make a missing row", oneMakesRow},
		{"loses no write to overlapping updates", losesNoWrite},
		{"guards rows that are only read", guardsReadRows},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, instances) })
	}
}

// Keys returns n keys that nobody has used.
func Keys(n int) []store.Key {
	keys := make([]store.Key, n)
	for i := range keys {
		keys[i] = store.Key(rand.Uint64())
	}
	return keys
}

// Get returns the rows under keys.
func Get(t testing.TB, s store.Store, keys ...store.Key) (found []store.Row) {
	t.Helper()
	must(t, update(s, keys, func(_ time.Time, rows []store.Row) { found = slices.Clone(rows) }))
	return found
}

// Put sets the rows under keys to one value, which lasts for lifetime, or for ever if that is 0.
func Put(t testing.TB, s store.Store, value string, lifetime time.Duration, keys ...store.Key) {
	t.Helper()
	must(t, update(s, keys, func(now time.Time, rows []store.Row) {
		for i := range rows {
			rows[i] = store.Row{Value: []byte(value)}
			if lifetime != 0 {
				rows[i].Expires = now.Add(lifetime).UnixMilli()
			}
		}
	}))
}

// update is Update with a deadline that only a stuck store reaches.
func update(s store.Store, keys []store.Key, edit func(time.Time, []store.Row)) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	return s.Update(ctx, keys, edit)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, s store.Store, keys []store.Key, want []store.Row) {
	t.Helper()
	must(t, update(s, keys, func(_ time.Time, rows []store.Row) { copy(rows, want) }))
}

func expect(t *testing.T, got, want []store.Row) {
	t.Helper()
	for i := range want {
		if !bytes.Equal(got[i].Value, want[i].Value) || got[i].Expires != want[i].Expires {
			t.Fatalf("row %d is %.40q (%d bytes) until %d, want %.40q (%d bytes) until %d",
				i, got[i].Value, len(got[i].Value), got[i].Expires, want[i].Value, len(want[i].Value), want[i].Expires)
		}
	}
}

func keepsAnyBytes(t *testing.T, instances []store.Store) {
	keys := []store.Key{math.MaxUint64, 0, 1 << 63, 1<<63 - 1, 1<<53 + 1, 1 << 53}
	later := time.Now().Add(62 * 24 * time.Hour).UnixMilli()
	want := []store.Row{
		{Value: []byte{0}}, {Value: []byte("0"), Expires: later}, {Value: []byte(" ")},
		{Value: []byte("\xff\xfe'\"\\\r\n\x00"), Expires: later + 1}, {Value: []byte("1e3")}, {Value: []byte("投稿 ")},
	}
	write(t, instances[0], keys, want)
	slices.Reverse(keys)
	slices.Reverse(want)
	expect(t, Get(t, instances[1], keys...), want)

	Put(t, instances[2], "", time.Hour, keys...)
	expect(t, Get(t, instances[0], keys...), make([]store.Row, len(keys)))
}

func keepsLargeRows(t *testing.T, instances []store.Store) {
	keys, random := Keys(1500), rand.NewChaCha8([32]byte{})
	want := make([]store.Row, len(keys))
	for i := range want {
		size := 1 + i%60
		switch {
		case i == 0:
			size = 3 << 20
		case i <= 12:
			size = 100_000
		}
		want[i].Value = make([]byte, size)
		_, _ = random.Read(want[i].Value)
	}
	write(t, instances[0], keys, want)
	expect(t, Get(t, instances[1], keys...), want)
	Put(t, instances[1], "", 0, keys...)
}

// agreesWithMap takes turns on the instances, so that whatever one remembers goes stale.
func agreesWithMap(t *testing.T, instances []store.Store) {
	random := rand.New(rand.NewPCG(1, 2))
	pool, model := Keys(8), map[store.Key]store.Row{}
	later := time.Now().Add(time.Hour).UnixMilli()
	for range 200 {
		random.Shuffle(len(pool), func(i, j int) { pool[i], pool[j] = pool[j], pool[i] })
		keys := pool[:1+random.IntN(4)]
		before, after := make([]store.Row, len(keys)), make([]store.Row, len(keys))
		for i, key := range keys {
			before[i], after[i] = model[key], model[key]
			switch random.IntN(6) {
			case 0:
				after[i] = store.Row{}
			case 1:
				after[i] = store.Row{Value: []byte{byte(random.IntN(2))}}
			case 2:
				if after[i].Value != nil {
					after[i].Expires = later + random.Int64N(2)
				}
			}
			model[key] = after[i]
		}
		var got []store.Row
		must(t, update(instances[random.IntN(len(instances))], keys, func(_ time.Time, rows []store.Row) {
			got = slices.Clone(rows)
			copy(rows, after)
		}))
		expect(t, got, before)
	}
}

func tellsTime(t *testing.T, instances []store.Store) {
	for _, keys := range [][]store.Key{nil, Keys(1), Keys(20)} {
		var now time.Time
		earliest := time.Now().Add(-2 * time.Second)
		must(t, update(instances[0], keys, func(storeTime time.Time, _ []store.Row) { now = storeTime }))
		if now.Before(earliest) || now.After(time.Now()) {
			t.Errorf("the store's time is %v at %v", now, time.Now())
		}
	}
}

func expiresRows(t *testing.T, instances []store.Store) {
	keys := Keys(1)
	var expires int64
	must(t, update(instances[0], keys, func(now time.Time, rows []store.Row) {
		expires = now.UnixMilli() + 50
		rows[0] = store.Row{Value: []byte("brief"), Expires: expires}
	}))
	for i, over := 0, 0; over < len(instances); i++ {
		var got []store.Row
		var now int64
		must(t, update(instances[i%len(instances)], keys, func(storeTime time.Time, rows []store.Row) {
			got, now = slices.Clone(rows), storeTime.UnixMilli()
		}))
		if now >= expires {
			expect(t, got, []store.Row{{}})
			over++
		} else if time.Now().UnixMilli() < expires {
			expect(t, got, []store.Row{{Value: []byte("brief"), Expires: expires}})
		}
	}
	Put(t, instances[1], "again", 0, keys...)
	expect(t, Get(t, instances[0], keys...), []store.Row{{Value: []byte("again")}})
}

func sweepsOnlyExpired(t *testing.T, instances []store.Store) {
	dead, revived, live := Keys(2500), Keys(200), Keys(2)
	Put(t, instances[0], "dead", -time.Second, slices.Concat(dead, revived)...)
	Put(t, instances[0], "for ever", 0, live[0])
	Put(t, instances[0], "for an hour", time.Hour, live[1])
	want := Get(t, instances[0], live...)

	together(len(instances), func(i int) {
		var err error
		if i > 0 {
			err = instances[i].Sweep(t.Context())
		}
		for start := 0; i == 0 && err == nil && start < len(revived); start += 20 {
			err = update(instances[i], revived[start:start+20], func(_ time.Time, rows []store.Row) {
				for i := range rows {
					rows[i] = want[1]
				}
			})
		}
		if err != nil {
			t.Error(err)
		}
	})
	expect(t, Get(t, instances[1], live...), want)
	expect(t, Get(t, instances[1], revived...), slices.Repeat(want[1:], len(revived)))
	expect(t, Get(t, instances[1], dead[:100]...), make([]store.Row, 100))
}

func givesUp(t *testing.T, instances []store.Store) {
	keys := Keys(1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := instances[0].Update(ctx, keys, func(_ time.Time, rows []store.Row) { rows[0].Value = []byte("late") })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("Update with an ended context: %v", err)
	}
	expect(t, Get(t, instances[0], keys...), []store.Row{{}})

	// Ending it halfway must leave no lock behind.
	ctx, cancel = context.WithCancel(t.Context())
	defer cancel()
	_ = instances[0].Update(ctx, keys, func(_ time.Time, rows []store.Row) {
		rows[0].Value = []byte("perhaps")
		cancel()
	})
	Put(t, instances[1], "next", 0, keys...)
	expect(t, Get(t, instances[0], keys...), []store.Row{{Value: []byte("next")}})
}
