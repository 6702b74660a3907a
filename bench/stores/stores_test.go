package stores

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	goredis "github.com/redis/go-redis/v9"

	"github.com/slowmode/slowmode/bench/internal/contest"
	"github.com/slowmode/slowmode/internal/testenv"
	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/mysql"
	"github.com/slowmode/slowmode/store/postgres"
	"github.com/slowmode/slowmode/store/redis"
	"github.com/slowmode/slowmode/store/sqlite"
)

const (
	callers = 64
	runTime = 500 * time.Millisecond
)

// Servers run on their default durability, which is the same for all contenders.
// The peers get a connection for each caller, except on SQLite, where a single
// one is faster than several that fight over the lock.
func BenchmarkStores(b *testing.B) {
	b.Run("SQLite", func(b *testing.B) {
		skipUnwanted(b, "SQLite")
		dir := b.TempDir()
		db := pool(b, "sqlite", filepath.Join(dir, "app.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=cache_size(-4096)", 1)
		compete(b, "SQLite", contest.Must(sqlite.Open(ctx, filepath.Join(dir, "slowmode.db"))), sqlPeers(db, dialect{upsert: onConflict}))
	})
	b.Run("PostgreSQL", func(b *testing.B) {
		skipUnwanted(b, "PostgreSQL")
		server, _ := testenv.Postgres(b)
		peers := sqlPeers(pool(b, "pgx", server.URL, callers), dialect{numbered: true, upsert: onConflict})
		compete(b, "PostgreSQL", contest.Must(postgres.Open(ctx, server.URL)), peers)
	})
	b.Run("MariaDB", func(b *testing.B) {
		skipUnwanted(b, "MariaDB")
		server := testenv.MariaDB(b)
		db := pool(b, "mysql", "slowmode:"+testenv.DatabasePassword+"@tcp("+server.Addr+")/app", callers)
		peers := sqlPeers(db, dialect{upsert: `ON DUPLICATE KEY UPDATE hits = VALUES(hits), since = VALUES(since)`})
		compete(b, "MariaDB", contest.Must(mysql.Open(ctx, server.URL)), peers)
	})
	b.Run("Redis", func(b *testing.B) {
		skipUnwanted(b, "Redis")
		server := testenv.Redis(b)
		client := goredis.NewClient(&goredis.Options{Addr: server.Addr, Password: testenv.DatabasePassword, PoolSize: callers})
		defer client.Close()
		compete(b, "Redis", contest.Must(redis.Open(ctx, server.URL)), redisPeers(client))
	})
}

func titles(name string) (admitted, flood, lone, race string) {
	return name + ": all admitted, 64 callers", name + ": a flood on 100 keys, 64 callers", name + ": one lone caller",
		name + ": admitted of 64 parallel requests under a limit of 5, worst of 20 tries"
}

func skipUnwanted(b *testing.B, name string) {
	admitted, flood, lone, race := titles(name)
	if !contest.Wanted(admitted) && !contest.Wanted(flood) && !contest.Wanted(lone) && !contest.Wanted(race) {
		b.SkipNow()
	}
}

func pool(b *testing.B, driver, source string, size int) *sql.DB {
	db := contest.Must(sql.Open(driver, source))
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	b.Cleanup(func() { _ = db.Close() })
	return db
}

// newKey returns an unused key that is as scattered as visitors' addresses are.
func newKey() string { return strconv.FormatUint(rand.Uint64(), 36) }

func compete(b *testing.B, name string, s store.Store, peers []contender) {
	defer s.Close()
	var undecided atomic.Int64
	first, guard := ours(s, &undecided)
	defer guard.Close()
	all := append([]contender{first}, peers...)
	hold := func(title string, run func(contender) float64) {
		entries := make([]contest.Contender, len(all))
		for i, c := range all {
			entries[i] = contest.Contender{Name: c.name, Aside: c.aside, Run: func() float64 { return run(c) }}
		}
		contest.Hold(title, entries[0], entries[1:]...)
	}
	admitted, flood, lone, race := titles(name)
	for _, c := range all {
		mostAdmitted(c, 2) // opens the connections
	}
	hold(admitted, func(c contender) float64 { return admitRate(b, c, callers) })
	hold(flood, func(c contender) float64 { return floodRate(b, c) })
	hold(lone, func(c contender) float64 { return admitRate(b, c, 1) })
	if contest.Wanted(race) {
		fmt.Printf("\n%s\n", race)
		for _, c := range all {
			fmt.Printf("  %-42s %12d\n", c.name, mostAdmitted(c, 20))
		}
	}
	if n := undecided.Load(); n > 0 {
		fmt.Printf("\n%s stalled, and slowmode had to be asked again %d times\n", name, n)
	}
}

// admitRate has each visitor post twice, so that half the hits make a row and half change one.
func admitRate(b *testing.B, c contender, callers int) float64 {
	return contest.Rate(callers, runTime, func(int) func() {
		var key string
		var again bool
		return func() {
			if !again {
				key = newKey()
			}
			if again = !again; !c.allow(key) {
				b.Errorf("%s refused a post that fits", c.name)
			}
		}
	})
}

func floodRate(b *testing.B, c contender) float64 {
	keys := make([]string, 100)
	var filling sync.WaitGroup
	for i := range keys {
		keys[i] = newKey()
		filling.Go(func() {
			for range limit {
				c.allow(keys[i])
			}
		})
	}
	filling.Wait()
	return contest.Rate(callers, runTime, func(next int) func() {
		return func() {
			if next++; c.allow(keys[next%len(keys)]) {
				b.Errorf("%s admitted a post of the flood", c.name)
			}
		}
	})
}

func mostAdmitted(c contender, tries int) (most int64) {
	for range tries {
		key, start := newKey(), make(chan struct{})
		var admitted atomic.Int64
		var racing sync.WaitGroup
		for range callers {
			racing.Go(func() {
				<-start
				if c.allow(key) {
					admitted.Add(1)
				}
			})
		}
		close(start)
		racing.Wait()
		most = max(most, admitted.Load())
	}
	return most
}
