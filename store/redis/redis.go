// Package redis keeps a guard's rows in Redis or Valkey: one server, a master
// found through Sentinel, or a Cluster. Its keys begin with "slowmode:".
//
// An update guesses the rows and the server's time, and a script writes the
// result only if the guesses were right, so the usual cost is one round trip.
// An update that keeps losing races, or that writes to several of a Cluster's
// slots, first takes short leases on its rows.
package redis

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/internal/hold"
)

// guesses is how often an update tries without leases: once on what this
// instance saw last, and once on what the server then returned.
const guesses = 2

var errPartial = errors.New("a lease ran out while writing to several slots")

type redisStore struct {
	name    string
	client  redis.UniversalClient
	owned   bool
	sharded bool // a script may touch one slot only
	// mindsDeadlines is whether the client gives up at a context's deadline.
	mindsDeadlines bool

	seen   cache
	clocks [len(tags)]clock // by group
}

// update is the state of one call of Update.
type update struct {
	*redisStore
	token  string
	keys   []store.Key
	stored [][]byte // what the server is believed to hold, by place in keys
	groups []group
}

func (s *redisStore) newUpdate(keys []store.Key) *update {
	return &update{s, strconv.FormatUint(rand.Uint64(), 36), keys, make([][]byte, len(keys)), s.group(keys)}
}

func (s *redisStore) Update(ctx context.Context, keys []store.Key, edit func(time.Time, []store.Row)) error {
	u := s.newUpdate(keys)
	s.seen.load(keys, u.stored, u.now())
	if err := u.run(ctx, edit); err != nil {
		if cluster, ok := s.client.(*redis.ClusterClient); ok {
			cluster.ReloadState(ctx) // in the background; a replica may have taken over
		}
		return fmt.Errorf("%s: %w", s.name, err)
	}
	s.seen.save(keys, u.stored)
	return nil
}

func (u *update) run(ctx context.Context, edit func(time.Time, []store.Row)) error {
	for attempt, leased := 1, false; ; attempt++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if leased {
			if err := u.lease(ctx); err != nil {
				return err
			}
		}
		now := u.now()
		writes := u.apply(now, edit)
		if len(u.groups) > 1 && !leased && slices.ContainsFunc(writes, write.changes) {
			leased = true
			continue
		}
		if done, err := u.swap(ctx, writes, leased); done || err != nil {
			return err
		}
		leased = leased || attempt >= guesses
	}
}

// now is the latest of the clocks of the servers involved.
func (u *update) now() time.Time {
	var now int64
	for i := range u.groups {
		g := &u.groups[i]
		g.editTime, g.timed = u.clocks[g.id].now()
		now = max(now, g.editTime)
	}
	return time.UnixMicro(now)
}

// write is the change to one row, in the script's terms.
type write struct {
	value    []byte
	lifetime string
}

func (w write) changes() bool { return w.lifetime != "" }

func (u *update) apply(now time.Time, edit func(time.Time, []store.Row)) []write {
	rows := make([]store.Row, len(u.keys))
	for i, stored := range u.stored {
		rows[i] = decode(stored, now)
	}
	edit(now, rows)

	writes := make([]write, len(rows))
	for i, row := range rows {
		before := decode(u.stored[i], now)
		if len(row.Value) == 0 || expired(row, now) {
			row = store.Row{}
		}
		switch {
		case row.Expires == before.Expires && bytes.Equal(row.Value, before.Value):
		case row.Expires == 0:
			writes[i] = write{encode(row), "0"}
		default:
			writes[i] = write{encode(row), strconv.FormatInt(row.Expires-now.UnixMilli(), 10)}
		}
	}
	return writes
}

// swap sends the writes. If it is not done, nothing was written and u.stored is newer.
func (u *update) swap(ctx context.Context, writes []write, leased bool) (done bool, err error) {
	limit := hold.Limit(ctx)
	replies, err := u.call(ctx, "swap", u.groups, func(args []any, g *group) []any {
		// The time that edit saw must not be ahead of the server's, nor far
		// behind: a write that waited in a frozen server has been given up on.
		earliest, latest := g.editTime, int64(0)
		if g.timed {
			now, _ := u.clocks[g.id].now()
			latest = now + limit.Microseconds()
		}
		if leased {
			earliest = 0 // it came with the lease
		}
		args = append(args, earliest, latest)
		for _, i := range g.places {
			args = append(args, u.stored[i], writes[i].value, writes[i].lifetime)
		}
		return args
	})
	if err != nil {
		return false, err
	}
	done = true
	wrote := false
	for n, g := range u.groups {
		if replies[n] != outcomeDone {
			done = false
			continue
		}
		for _, i := range g.places {
			if writes[i].changes() {
				u.stored[i], wrote = writes[i].value, true
			}
		}
	}
	if wrote && !done {
		return false, errPartial
	}
	return done, nil
}

// lease reserves all the rows and reads them. While it waits for a group it holds
// only earlier ones, so two updates never wait for each other.
func (u *update) lease(ctx context.Context) error {
	for asked := u.groups; ; {
		limit, start := hold.Limit(ctx), time.Now()
		replies, err := u.call(ctx, "lease", asked, func(args []any, _ *group) []any {
			return append(args, limit.Microseconds())
		})
		if err != nil {
			_, _ = u.call(ctx, "release", asked, nil) // failing that, they run out
			return err
		}
		busy := slices.Index(replies, outcomeBusy)
		if busy < 0 {
			// Writing to several slots on leases about to end could succeed in part.
			if len(asked) == len(u.groups) && (len(asked) == 1 || time.Since(start) < limit/2) {
				return nil
			}
			asked = u.groups
			continue
		}
		if _, err := u.call(ctx, "release", asked[busy+1:], nil); err != nil {
			return err
		}
		asked = asked[:busy+1]
		if err := hold.Backoff(ctx); err != nil {
			return err
		}
	}
}

// Sweep leaves expiry to the server. It only puts back the format's number,
// which a server that keeps nothing on disk forgets when it restarts.
func (s *redisStore) Sweep(ctx context.Context) error {
	if err := s.checkFormat(ctx); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (s *redisStore) Close() error {
	if !s.owned {
		return nil
	}
	return s.client.Close()
}
