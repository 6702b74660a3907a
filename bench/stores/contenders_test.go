// Package stores measures Allow on each store, beside what an app would use on
// the same server with the same durability.
package stores

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	ulule "github.com/ulule/limiter/v3"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/bench/internal/contest"
	"github.com/slowmode/slowmode/store"
)

// Every contender enforces this limit.
const (
	limit  = 5
	window = 10 * time.Minute
)

var ctx = context.Background()

type contender struct {
	name  string
	allow func(key string) bool
	aside bool
}

// ours refuses rather than decide without the store, and counts how often.
func ours(s store.Store, undecided *atomic.Int64) (contender, *slowmode.Guard) {
	guard := contest.Must(slowmode.New(slowmode.Config{
		Store: s, OnStoreError: "refuse", Logger: slog.New(slog.DiscardHandler),
		Rules: []slowmode.Rule{{Name: "post", Limit: slowmode.Limit{Count: limit, Per: window}}},
	}))
	return contender{name: "slowmode", allow: func(key string) bool {
		for {
			d, err := guard.Allow(ctx, "post", key)
			if err == nil {
				return d.Allowed
			}
			undecided.Add(1)
			time.Sleep(10 * time.Millisecond)
		}
	}}, guard
}

func redisPeers(client *redis.Client) []contender {
	var peers []contender
	for _, via := range []struct {
		suffix string
		client redis.UniversalClient
	}{{"", client}, {", auto-pipelined", contest.Must(client.AutoPipeline())}} {
		gcra := redis_rate.NewLimiter(via.client)
		counter := ulule.New(contest.Must(ululeredis.NewStore(via.client)), ulule.Rate{Limit: limit, Period: window})
		peers = append(peers,
			contender{"redis_rate" + via.suffix, func(key string) bool {
				return contest.Must(gcra.Allow(ctx, key, redis_rate.Limit{Rate: limit, Burst: limit, Period: window})).Allowed > 0
			}, via.suffix != ""},
			contender{"ulule/limiter" + via.suffix, func(key string) bool {
				return !contest.Must(counter.Get(ctx, key)).Reached
			}, via.suffix != ""})
	}
	return peers
}

// dialect is what differs between the databases in the hand-written checks.
type dialect struct {
	numbered bool   // parameters are $1, $2 and not ?
	upsert   string // follows an INSERT into counters
}

const onConflict = `ON CONFLICT (who) DO UPDATE SET hits = excluded.hits, since = excluded.since`

// sqlPeers are the two checks that apps write by hand, on prepared statements.
func sqlPeers(db *sql.DB, d dialect) []contender {
	for _, statement := range []string{
		`CREATE TABLE hits (who VARCHAR(64) NOT NULL, made BIGINT NOT NULL)`,
		`CREATE INDEX hits_by_who ON hits (who, made)`,
		`CREATE TABLE counters (who VARCHAR(64) PRIMARY KEY, hits INT NOT NULL, since BIGINT NOT NULL)`,
	} {
		contest.Must(db.Exec(statement))
	}
	prepare := func(query string) *sql.Stmt {
		for n := 1; d.numbered && strings.Contains(query, "?"); n++ {
			query = strings.Replace(query, "?", fmt.Sprint("$", n), 1)
		}
		return contest.Must(db.Prepare(query))
	}
	count, insert := prepare(`SELECT COUNT(*) FROM hits WHERE who = ? AND made > ?`), prepare(`INSERT INTO hits VALUES (?, ?)`)
	read, upsert := prepare(`SELECT hits, since FROM counters WHERE who = ?`), prepare(`INSERT INTO counters VALUES (?, ?, ?) `+d.upsert)

	return []contender{
		{name: "count, then insert", allow: func(key string) bool {
			now := time.Now().UnixMilli()
			var hits int
			if err := count.QueryRow(key, now-window.Milliseconds()).Scan(&hits); err != nil {
				panic(err)
			}
			if hits < limit {
				contest.Must(insert.Exec(key, now))
			}
			return hits < limit
		}},
		{name: "select, then upsert", allow: func(key string) bool {
			now := time.Now().UnixMilli()
			var hits, since int64
			if err := read.QueryRow(key).Scan(&hits, &since); err != nil && !errors.Is(err, sql.ErrNoRows) {
				panic(err)
			}
			if now-since >= window.Milliseconds() {
				hits, since = 0, now
			}
			if hits < limit {
				contest.Must(upsert.Exec(key, hits+1, since))
			}
			return hits < limit
		}},
	}
}
