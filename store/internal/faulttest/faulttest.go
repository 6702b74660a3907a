// Package faulttest puts the stores that live on a server through its faults.
package faulttest

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/storetest"
)

// Opener opens a store by its URL.
type Opener func(ctx context.Context, url string) (store.Store, error)

// At fixes the URL.
func (open Opener) At(url string) storetest.Opener {
	return func(ctx context.Context) (store.Store, error) { return open(ctx, url) }
}

// Must opens a store that lasts until the end of the test.
func (open Opener) Must(t *testing.T, url string) store.Store {
	t.Helper()
	s, err := open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// Fails checks that url does not open, and that the error says want and shows no password.
func (open Opener) Fails(t *testing.T, url, want string) {
	t.Helper()
	s, err := open(t.Context(), url)
	if err == nil {
		_ = s.Close()
		t.Errorf("%s opened", url)
	} else if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testenv.DatabasePassword) {
		t.Errorf("%s: got %q, want %q and no password", url, err, want)
	}
}

// Run tests how the store at db.URL bears faults. It kills and restarts db.
func Run(t *testing.T, db *testenv.Database, open Opener) {
	t.Run("wrong password", func(t *testing.T) {
		open.Fails(t, strings.Replace(db.URL, testenv.DatabasePassword, testenv.DatabasePassword+"0", 1), db.Addr)
	})
	t.Run("nobody listens", func(t *testing.T) {
		open.Fails(t, strings.Replace(db.URL, db.Addr, testenv.FreeAddr(t), 1), "connection refused")
	})
	t.Run("stalled instance", func(t *testing.T) { Stall(t, open.Must(t, db.URL), open.Must(t, db.URL)) })
	t.Run("lost reply", func(t *testing.T) { LoseReplies(t, db, open) })

	s, keys := open.Must(t, db.URL), storetest.Keys(3)
	storetest.Put(t, s, "before", time.Hour, keys...)
	db.Freeze()
	for range 6 { // more than a pool holds
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(20*time.Millisecond, cancel)
		if s.Update(ctx, keys, Append) == nil {
			t.Error("a frozen server took a write")
		}
	}
	db.Thaw()
	Recover(t, s)

	db.Kill()
	if s.Update(t.Context(), keys, Append) == nil {
		t.Error("a dead server took a write")
	}
	db.Restart()
	Recover(t, s)
}

// Append is an edit that adds a byte to every row.
func Append(_ time.Time, rows []store.Row) {
	for i := range rows {
		rows[i].Value = append([]byte{'x'}, rows[i].Value...)
	}
}

// Recover waits until s takes writes again.
func Recover(t *testing.T, s store.Store) {
	t.Helper()
	testenv.Eventually(t, "the store to take a write", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		return s.Update(ctx, storetest.Keys(64), Append) == nil
	})
}

// Stall stops one instance in the middle of an update, with its locks held, and
// checks that another gets past it and that neither write is lost.
func Stall(t *testing.T, stalled, other store.Store) {
	keys := storetest.Keys(20)
	storetest.Put(t, other, "x", 0, keys...) // which spoils any guess
	holding, resume, result := make(chan struct{}), make(chan struct{}), make(chan error)
	stall := sync.OnceFunc(func() {
		close(holding)
		<-resume
	})
	go func() {
		result <- stalled.Update(t.Context(), keys, func(now time.Time, rows []store.Row) {
			if len(rows[0].Value) > 0 {
				stall()
			}
			Append(now, rows)
		})
	}()
	select {
	case <-holding:
	case err := <-result:
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if err := other.Update(ctx, keys, Append); err != nil {
		t.Error(err)
	}
	close(resume)
	err := <-result
	if got := string(storetest.Get(t, other, keys[0])[0].Value); got != "xxx" && (err == nil || got != "xx") {
		t.Errorf("the row is %q, and the stalled update ended with %v", got, err)
	}
}
